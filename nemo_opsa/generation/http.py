"""Requests to a server: a few at a time, each with a deadline, tried again while the fault may pass."""

import asyncio
import json
import os
import random
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

import httpx
from pydantic import BaseModel, ValidationError

from nemo_opsa.config.generation import Backend
from nemo_opsa.console import log
from nemo_opsa.errors import InputError, OpsaError

Reply = TypeVar("Reply", bound=BaseModel)

_FIRST_WAIT = 1.0
_LONGEST_WAIT = 120.0
_QUOTED_CHARACTERS = 400


class Rejected(InputError):
    """The server will not take the request, so that trying again is of no use."""


class Client:
    def __init__(self, where: Backend) -> None:
        self._where = where
        self._key = os.environ.get(where.api_key_env or "", "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(f"The key in {where.api_key_env} has characters that no key has. Set it again.")

    def post_all(self, path: str, bodies: Sequence[Mapping[str, Any]], form: type[Reply]) -> list[Reply]:
        """The replies in order. The first request to fail for good cancels the rest."""
        work = self._post_all(f"{self._where.url}/{path}", bodies, form)
        if not _in_event_loop():
            return asyncio.run(work)
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, work).result()

    async def _post_all(
        self, url: str, bodies: Sequence[Mapping[str, Any]], form: type[Reply]
    ) -> list[Reply]:
        headers = {"Content-Type": "application/json"}
        if self._key:
            headers["Authorization"] = f"Bearer {self._key}"
        pending = iter(enumerate(bodies))
        replies: dict[int, Reply] = {}

        async def work() -> None:
            for index, body in pending:
                replies[index] = await self._post(client, url, json.dumps(body), form)

        limits = httpx.Limits(max_connections=None, max_keepalive_connections=None)
        try:
            async with (
                httpx.AsyncClient(headers=headers, limits=limits, timeout=None) as client,
                asyncio.TaskGroup() as workers,
            ):
                for _ in range(min(self._where.batch_size, len(bodies))):
                    workers.create_task(work())
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        return [replies[index] for index in range(len(bodies))]

    async def _post(self, client: httpx.AsyncClient, url: str, body: str, form: type[Reply]) -> Reply:
        for attempt in range(self._where.retries + 1):
            wait = _FIRST_WAIT * 2 ** min(attempt, 5) * random.uniform(1, 1.5)
            try:
                async with asyncio.timeout(self._where.timeout):
                    response = await client.post(url, content=body)
                if response.is_success:
                    return form.model_validate_json(response.content)
                fault = f"{response.status_code} {self._quote(response.text)}"
                if response.status_code not in (408, 429) and not response.is_server_error:
                    raise Rejected(f"{url} answered {fault}\n{self._remedy(response.status_code)}".strip())
                wait = max(wait, _retry_after(response))
            except TimeoutError:
                fault = f"no answer within the timeout of {self._where.timeout:g} s"
            except httpx.RequestError as error:
                fault = f"{type(error).__name__} {self._quote(str(error))}"
            except ValidationError:
                fault = f"a reply that is no completion: {self._quote(response.text)}"
            if attempt < self._where.retries:
                log.debug("%s: %s. Trying again.", url, fault)
                await asyncio.sleep(min(wait, _LONGEST_WAIT))
        raise OpsaError(
            f"{url} failed {attempt + 1} time(s), last with {fault}\n"
            "Check the server. If it is overloaded, lower batch_size or raise timeout."
        )

    def _quote(self, text: str) -> str:
        """Some servers repeat a key that they reject."""
        if self._key:
            text = text.replace(self._key, "[key]").replace(json.dumps(self._key)[1:-1], "[key]")
        return " ".join(text[:_QUOTED_CHARACTERS].split())

    def _remedy(self, status: int) -> str:
        if status in (401, 403):
            return (
                f"Put its key in the environment variable {self._where.api_key_env or 'api_key_env names'}."
            )
        return "Check the URL, and the name that the server gives the model." if status == 404 else ""


def _retry_after(response: httpx.Response) -> float:
    """The header holds seconds or a date."""
    value = response.headers.get("Retry-After", "")
    with suppress(ValueError):
        return float(value)
    with suppress(ValueError, TypeError, OverflowError):
        return (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds()
    return 0.0


def _in_event_loop() -> bool:
    """A notebook has one running, and a thread can hold only one."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
