"""Hands each task to the harness's process, and keeps its scores."""

import hashlib
from pathlib import Path
from typing import Any

from nemo_opsa.config import Config
from nemo_opsa.config.extra_evals import TaskConfig
from nemo_opsa.errors import InputError
from nemo_opsa.evals.capability.benchmarks import BENCHMARKS
from nemo_opsa.evals.protocol import Measurement
from nemo_opsa.evals.trained import side_of
from nemo_opsa.evals.worker import Job, run_job
from nemo_opsa.hashing import digest
from nemo_opsa.models.source import ModelSource
from nemo_opsa.runs import RunFolder
from nemo_opsa.runs.cache import Cache

_HARNESS = "nemo_opsa.evals.capability.harness"


def check_capability(config: Config) -> None:
    """Loads every task and its data, so that none fails after training. It loads no weights."""
    for task in config.capability.tasks:
        file_digest(task)
    if config.capability.tasks:
        run_job(Job(function=f"{_HARNESS}:check", config=config), _extras(config))


def measure_capability(config: Config, model: ModelSource, run: RunFolder) -> list[Measurement]:
    """One measurement for each task."""
    return [_measure(task, config, model, run) for task in config.capability.tasks]


def file_digest(task: TaskConfig) -> str | None:
    """Of the task's own file, if it has one."""
    if not task.path:
        return None
    if not Path(task.path).is_file():
        raise InputError(f"capability.tasks: {task.name}: there is no file {task.path}. Correct `path`.")
    return hashlib.sha256(Path(task.path).read_bytes()).hexdigest()


def backend_of(config: Config) -> str:
    return config.capability.backend or ("vllm" if config.generation.backend == "vllm" else "transformers")


def _measure(task: TaskConfig, config: Config, model: ModelSource, run: RunFolder) -> Measurement:
    alone = config.model_copy(update={"capability": config.capability.model_copy(update={"tasks": [task]})})
    job = Job(function=f"{_HARNESS}:score", config=alone, model=model, cache=run.cache)
    title = BENCHMARKS[task.name].title if task.name in BENCHMARKS else task.name
    [result] = Cache(run.cache).map(
        lambda _: [run_job(job, _extras(config))],
        [job],
        [digest("capability", _settings(task, config, model))],
        chunk_size=1,
        title=title,
    )
    warning = (
        f"{title}: {result['truncated']} answers of the {side_of(model, config)} model were cut off, which "
        "lowers its score. Raise capability.max_new_tokens."
    )
    if task.metric or task.name not in BENCHMARKS:
        title = f"{title} ({result['metric']})"
    return Measurement(
        task.name,
        title,
        "capability",
        result["higher_is_better"],
        result["scores"],
        warnings=[warning] if result["truncated"] else [],
    )


def _settings(task: TaskConfig, config: Config, model: ModelSource) -> list[Any]:
    """All that a task's scores depend on."""
    return [
        [task.name, file_digest(task), task.limit, task.metric],
        [model.revision, model.thinking, model.template, config.dtype],
        [backend_of(config), config.generation.vllm],
        [config.capability.max_new_tokens, config.generation.temperature, config.seed],
    ]


def _extras(config: Config) -> list[str]:
    return ["capability", "vllm"] if backend_of(config) == "vllm" else ["capability"]
