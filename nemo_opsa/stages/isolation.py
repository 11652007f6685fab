"""Runs a piece of work in a process of its own, in the environment that its engine needs."""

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

from nemo_opsa.config import Config
from nemo_opsa.environments import nemo_rl_interpreter, own_interpreter
from nemo_opsa.errors import InputError, OpsaError, Stopped
from nemo_opsa.failures import INTERRUPTED, explained, signals_handled
from nemo_opsa.stages.plan import Plan

Work = Callable[[Plan], None]


def run_isolated(work: Work, plan: Plan) -> None:
    """Raises here what `work` raises there. The config goes by pipe, to keep any secret off the disk."""
    if not plan.config.isolate_stages:
        work(plan)
        return
    interpreter = nemo_rl_interpreter() if plan.config.engine == "nemo_rl" else own_interpreter()
    with TemporaryDirectory() as scratch:
        failure = Path(scratch) / "failure"
        command = [
            *interpreter.command,
            "-m",
            "nemo_opsa.stages",
            f"{work.__module__}:{work.__name__}",
            str(failure),
        ]
        with (
            subprocess.Popen(command, env=interpreter.env, stdin=subprocess.PIPE) as child,
            signals_handled(lambda _: child.send_signal(signal.SIGTERM)),
        ):
            assert child.stdin is not None
            with suppress(BrokenPipeError):
                child.stdin.write(plan.config.model_dump_json(exclude_unset=True).encode() + b"\n")
                child.stdin.flush()
            status = child.wait()
        if status:
            raise _failure(status, failure.read_text("utf-8") if failure.exists() else "")


def serve(work: str, failure: Path) -> int:
    """The other process's side of `run_isolated`. Returns its exit status."""
    config = Config.model_validate_json(sys.stdin.buffer.readline())
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    try:
        with explained():
            resolve_name(work)(Plan(config))
    except OpsaError as error:
        with suppress(OSError):
            failure.write_text(str(error), "utf-8", "backslashreplace")
        return error.exit_status
    return 0


def _exit_with_parent() -> None:
    """The pipe closes when the parent is killed. An orphan would go on writing to an unlocked run folder."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(Stopped.exit_status)


def _failure(status: int, message: str) -> OpsaError:
    if message:
        kinds = {kind.exit_status: kind for kind in (InputError, Stopped)}
        return kinds.get(status, OpsaError)(message)
    if status in (-signal.SIGINT, -signal.SIGTERM, 128 + signal.SIGTERM):
        return Stopped(INTERRUPTED)
    if status in (-signal.SIGKILL, 128 + signal.SIGKILL):
        return OpsaError(
            "The stage was killed, most likely for want of memory. "
            "Lower train.micro_batch_size or generation.batch_size, and run the same command."
        )
    return OpsaError(f"The stage failed with exit status {status}. Its own messages are above.")
