"""Calls a function in a Python that has an extra, which NeMo-RL's environment lacks.

The process's exit also frees the GPU, and keeps the extra's global settings out of ours.
"""

import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from pydantic import BaseModel

from nemo_opsa.config import Config
from nemo_opsa.console import show_log
from nemo_opsa.environments import own_interpreter
from nemo_opsa.errors import InputError, OpsaError, Stopped
from nemo_opsa.failures import explained
from nemo_opsa.models.source import ModelSource
from nemo_opsa.runs.files import read_json, write_json

_SETTINGS = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_DATASETS_DISABLE_PROGRESS_BARS": "1",
    "TQDM_DISABLE": "1",
    "VLLM_NO_USAGE_STATS": "1",
}


class Job(BaseModel):
    function: str
    """`module:name` of a function that takes this job and returns JSON."""
    config: Config
    model: ModelSource | None = None
    cache: Path | None = None


def run_job(job: Job, extras: Sequence[str]) -> Any:
    """The function's result. An `OpsaError` that it raises is raised here."""
    python = own_interpreter(*extras)
    with tempfile.TemporaryDirectory() as folder:
        reply = Path(folder, "reply.json")
        command = [*python.command, "-m", __name__, str(reply)]
        # The job goes by pipe because a config can hold a key. Libraries' prints go to standard error.
        with subprocess.Popen(command, env=python.env | _SETTINGS, stdin=subprocess.PIPE, stdout=2) as child:
            assert child.stdin is not None
            child.stdin.write(job.model_dump_json(exclude_unset=True).encode() + b"\n")
            child.stdin.flush()
            child.wait()
        if not reply.exists():
            raise OpsaError(
                f"The {extras[0]} test stopped with status {child.returncode}. Any message of its is above."
            )
        outcome = read_json(reply)
    if "error" in outcome:
        kinds = {kind.exit_status: kind for kind in (InputError, Stopped)}
        raise kinds.get(outcome["status"], OpsaError)(outcome["error"])
    return outcome["result"]


def _serve(reply: Path) -> None:
    job = Job.model_validate_json(sys.stdin.buffer.readline())
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    show_log()
    try:
        with explained():
            write_json(reply, {"result": resolve_name(job.function)(job)})
    except OpsaError as error:
        write_json(reply, {"error": str(error), "status": error.exit_status})


def _exit_with_parent() -> None:
    """The pipe closes when the parent dies, however it dies."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
