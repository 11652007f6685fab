"""Calls a function in a Python that has an extra, which NeMo-RL's environment lacks.

The process's exit also frees the GPU, and keeps the extra's global settings out of ours.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from pydantic import BaseModel

from nemo_opsa.config import Config
from nemo_opsa.environments import own_interpreter
from nemo_opsa.models.source import ModelSource
from nemo_opsa.processes import call_in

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
    return call_in(replace(python, env=python.env | _SETTINGS), _do, job.model_dump_json(exclude_unset=True))


def _do(request: str) -> Any:
    job = Job.model_validate_json(request)
    return resolve_name(job.function)(job)
