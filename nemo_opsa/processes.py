"""Calls a function in another Python. Its exit frees the GPU, and it may have other packages than ours."""

import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory
from typing import Any

from nemo_opsa.console import show_log
from nemo_opsa.environments import Interpreter
from nemo_opsa.errors import InputError, OpsaError, Stopped
from nemo_opsa.failures import INTERRUPTED, explained, signals_handled
from nemo_opsa.runs.files import read_json, write_json

_STANDARD_ERROR = 2


def call_in(python: Interpreter, function: Callable[..., Any], *arguments: Any) -> Any:
    """Returns what `function` returns there, or raises its `OpsaError`. Arguments and results are JSON.

    The arguments go by pipe, to keep any secret off the disk. What libraries print goes to standard error.
    """
    signals: list[int] = []
    with TemporaryDirectory() as scratch:
        reply = Path(scratch, "reply.json")
        command = [*python.command, "-m", __name__, f"{function.__module__}:{function.__name__}", str(reply)]

        def pass_on(number: int) -> None:
            signals.append(number)
            child.terminate()

        with (
            subprocess.Popen(command, env=python.env, stdin=subprocess.PIPE, stdout=_STANDARD_ERROR) as child,
            signals_handled(pass_on),
        ):
            assert child.stdin is not None
            with suppress(BrokenPipeError):
                child.stdin.write(json.dumps(arguments).encode() + b"\n")
                child.stdin.flush()
            status = child.wait()
        if not reply.exists():
            raise _death(status)
        outcome = read_json(reply)
    if "error" in outcome:
        kinds = {kind.exit_status: kind for kind in (InputError, Stopped)}
        raise kinds.get(outcome["status"], OpsaError)(outcome["error"])
    if signals:
        raise Stopped(INTERRUPTED)
    return outcome["result"]


def _death(status: int) -> OpsaError:
    if status in (-signal.SIGINT, -signal.SIGTERM):
        return Stopped(INTERRUPTED)
    if status == -signal.SIGKILL:
        return OpsaError(
            "The stage was killed, most likely for want of memory. "
            "Lower train.micro_batch_size or generation.batch_size, and run the same command."
        )
    return OpsaError(f"The stage failed with exit status {status}. Its own messages are above.")


def _serve(function: str, reply: Path) -> None:
    arguments = json.loads(sys.stdin.buffer.readline())
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    show_log()
    try:
        with explained():
            write_json(reply, {"result": resolve_name(function)(*arguments)})
    except OpsaError as error:
        write_json(reply, {"error": str(error), "status": error.exit_status})


def _exit_with_parent() -> None:
    """The pipe closes when the parent is killed. An orphan would go on writing to an unlocked run folder."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(Stopped.exit_status)


if __name__ == "__main__":
    _serve(sys.argv[1], Path(sys.argv[2]))
