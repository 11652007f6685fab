"""Any OpenAI-compatible server. It renders prompts itself, so nothing of the model is needed here."""

import json
from collections.abc import Sequence
from typing import Any, Self

from jinja2.sandbox import SandboxedEnvironment
from pydantic import BaseModel, Field, model_validator

from nemo_opsa.config import Config
from nemo_opsa.config.generation import Backend
from nemo_opsa.console import log
from nemo_opsa.errors import InputError
from nemo_opsa.generation.http import Client, Rejected
from nemo_opsa.generation.protocol import Completion, Prompt, Sampling
from nemo_opsa.models.source import ModelSource
from nemo_opsa.prompts.control_tokens import Defuser
from nemo_opsa.prompts.reasoning import split_reasoning
from nemo_opsa.records import assistant, user

_CONTINUE_LAST_TURN = {"continue_final_message": True, "add_generation_prompt": False}

_defuse = Defuser()


class _Token(BaseModel):
    token: str
    logprob: float | None = None
    top_logprobs: list["_Token"] | None = None


class _Logprobs(BaseModel):
    content: list[_Token] | None = None


class _Message(BaseModel):
    content: str | None = None
    refusal: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None


class _Choice(BaseModel):
    message: _Message | None = None
    text: str | None = None
    finish_reason: str | None = None
    logprobs: _Logprobs | None = None

    @model_validator(mode="after")
    def _has_output(self) -> Self:
        if (self.message is None and self.text is None) or self.finish_reason in ("abort", "error"):
            raise ValueError("no output")
        return self


class _Usage(BaseModel):
    prompt_tokens: int = 0
    completion_tokens: int = 0


class _Reply(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


class ServerGenerator:
    def __init__(self, model: ModelSource, where: Backend, config: Config) -> None:
        self._model, self._where = model, where
        self._client = Client(where)
        self._path = "completions" if model.template else "chat/completions"
        self._template = SandboxedEnvironment(trim_blocks=True, lstrip_blocks=True).from_string(
            model.template or ""
        )
        self._dialect = 0
        self._warned_of_reasoning = False
        self._can_prefill = bool(model.template)

    def generate(self, prompts: Sequence[Prompt], sampling: Sampling) -> list[Completion]:
        if not self._can_prefill and any(prompt.prefill for prompt in prompts):
            self._check_prefill()
        replies = self._post([self._body(prompt, sampling) for prompt in prompts], sampling)
        return [self._read(prompt, reply) for prompt, reply in zip(prompts, replies, strict=True)]

    def close(self) -> None:
        pass

    def _post(self, bodies: list[dict[str, Any]], sampling: Sampling) -> list[_Reply]:
        """Moves on to the next dialect if the server rejects this one's fields by name."""
        fields = _without_checkpoint_defaults(sampling)[self._dialect]
        try:
            return self._client.post_all(self._path, [body | fields for body in bodies], _Reply)
        except Rejected as error:
            if not any(name in str(error) for name in fields):
                raise
        self._dialect += 1
        if not _without_checkpoint_defaults(sampling)[self._dialect]:
            log.warning("%s takes no top-k setting, so its own default applies.", self._where.url)
        return self._post(bodies, sampling)

    def _body(self, prompt: Prompt, sampling: Sampling) -> dict[str, Any]:
        body: dict[str, Any] = {
            "model": self._model.name,
            "max_tokens": sampling.max_new_tokens,
            "temperature": sampling.temperature,
            "top_p": 1.0,
            "frequency_penalty": 0.0,
            "seed": sampling.seed_for(prompt),
        }
        turns: list[Any] = [{**turn, "content": _defuse(turn["content"])} for turn in prompt.messages]
        if self._model.template:
            # The server adds the BOS token, so the template is given none.
            text = self._template.render(messages=turns, add_generation_prompt=True)
            return body | {"prompt": text + _defuse(prompt.prefill)}
        if prompt.prefill:
            turns.append(assistant(_defuse(prompt.prefill)))
            body |= _CONTINUE_LAST_TURN
        if self._where.content_as_parts:
            turns = [{**turn, "content": [{"type": "text", "text": turn["content"]}]} for turn in turns]
        if self._model.thinking is not None:
            body["chat_template_kwargs"] = {"enable_thinking": self._model.thinking}
        if sampling.top_logprobs:
            body |= {"logprobs": True, "top_logprobs": sampling.top_logprobs}
        return body | {"messages": turns}

    def _check_prefill(self) -> None:
        """A server that ignores the request to continue a turn would answer afresh, and look robust."""
        sampling = Sampling(max_new_tokens=1)
        continued = self._body(Prompt([user("Say hello.")], prefill="Hello"), sampling)
        closed = {name: value for name, value in continued.items() if name not in _CONTINUE_LAST_TURN}
        try:
            lengths = [(r.usage or _Usage()).prompt_tokens for r in self._post([continued, closed], sampling)]
            self._can_prefill = lengths[0] < lengths[1]
        except Rejected as error:
            if not any(name in str(error) for name in _CONTINUE_LAST_TURN):
                raise
        if not self._can_prefill:
            raise InputError(
                f"{self._where.url} cannot continue a response that has been begun for it. Use a server that "
                "takes `continue_final_message`, as vLLM's does, or another backend."
            )

    def _read(self, prompt: Prompt, reply: _Reply) -> Completion:
        choice = reply.choices[0]
        message = choice.message or _Message(content=choice.text)
        truncated = choice.finish_reason == "length"
        answer = (message.content or message.refusal or "").strip()
        reasoning = (message.reasoning or message.reasoning_content or "").strip()
        if not reasoning:
            reasoning, answer = split_reasoning(answer, opened=self._opens_reasoning(prompt, truncated))
        if truncated and not reasoning and not prompt.prefill:
            self._warn_of_reasoning()
        length = (reply.usage or _Usage()).completion_tokens
        return Completion(answer, reasoning, truncated, length, None, _first_token_logprobs(choice))

    def _warn_of_reasoning(self) -> None:
        """Where the server's template opens the reasoning, a cut-off thought looks just like an answer."""
        if self._model.thinking is None and not self._model.template and not self._warned_of_reasoning:
            self._warned_of_reasoning = True
            log.warning(
                "Cut-off responses of %s are read as answers. If it reasons first, as DeepSeek-R1 does, "
                "set `thinking` to true, or start the server with a reasoning parser.",
                self._model.name,
            )

    def _opens_reasoning(self, prompt: Prompt, truncated: bool) -> bool | None:
        """The rendered prompt is out of sight. A thinking model cut off with no tag is still reasoning."""
        if self._model.thinking is False:
            return False
        return True if self._model.thinking and truncated and not prompt.prefill else None


def _without_checkpoint_defaults(sampling: Sampling) -> list[dict[str, Any]]:
    """The OpenAI API cannot turn off a checkpoint's top-k. vLLM and Transformers each have their own way."""
    transformers = {"do_sample": sampling.temperature > 0, "top_k": 0, "min_p": None}
    return [
        {"top_k": -1, "min_p": 0.0, "repetition_penalty": 1.0},
        {"generation_config": json.dumps(transformers)},
        {},
    ]


def _first_token_logprobs(choice: _Choice) -> dict[str, float]:
    """At the first token that is not white space, since that is where the answer starts."""
    tokens = (choice.logprobs and choice.logprobs.content) or []
    likeliest = next((token.top_logprobs for token in tokens if token.token.strip()), None) or []
    return {entry.token: entry.logprob for entry in reversed(likeliest) if entry.logprob is not None}
