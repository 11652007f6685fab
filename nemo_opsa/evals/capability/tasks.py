"""From a task's config to the harness's task objects, with their data loaded."""

import os
import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import lm_eval.tasks
import nltk
from datasets import Dataset
from langdetect import DetectorFactory
from lm_eval.api.task import ConfigurableTask
from lm_eval.tasks._yaml_loader import load_yaml

from nemo_opsa.config import Config
from nemo_opsa.config.data import Source
from nemo_opsa.config.extra_evals import TaskConfig
from nemo_opsa.data import Row, read_rows
from nemo_opsa.errors import InputError, OpsaError, suggest
from nemo_opsa.evals.capability.benchmarks import BENCHMARKS, Benchmark

_READERS = {".jsonl": Dataset.from_json, ".json": Dataset.from_json, ".parquet": Dataset.from_parquet}


def load_tasks(task: TaskConfig, config: Config) -> dict[str, Any]:
    """The harness's tasks by name: one, or the members of a group."""
    nltk.download = _require_nltk_data
    DetectorFactory.seed = 0
    random.seed(0)
    try:
        if task.name in BENCHMARKS:
            loaded = {task.name: _load_benchmark(task, BENCHMARKS[task.name])}
        else:
            loaded = _load_from_harness(task, config)
    except OpsaError as error:
        raise type(error)(f"capability.tasks: {task.name}: {error}") from error
    except Exception as error:  # A task's own code runs here, and may raise anything.
        raise InputError(
            f"capability.tasks: cannot load {task.name}: {type(error).__name__}: {error}\n"
            "It needs its data set from the Hub, or a `path` to a file with the same columns."
        ) from error
    for member in loaded.values():
        _make_repeatable(member)
    return loaded


def _load_benchmark(task: TaskConfig, benchmark: Benchmark) -> Any:
    rows = []
    for row in read_rows(Source(path=task.path) if task.path else benchmark.source):
        rows.append({name: _cell(row, name, *others) for name, others in benchmark.columns.items()})
        if missing := [name for name, value in rows[-1].items() if value is None]:
            raise InputError(f"{row.origin} has no '{missing[0]}'. Rows need: {', '.join(rows[-1])}.")
    base = load_yaml(Path(lm_eval.tasks.__file__).parent / benchmark.base) if benchmark.base else {}
    data = _on_rows(Dataset.from_list(rows))
    return ConfigurableTask(config={**base, **benchmark.settings, **data, "task": task.name})


def _cell(row: Row, *names: str) -> Any:
    """A list, or text: a column of answers may mix numbers with expressions."""
    value = row.get(*names)
    return value if isinstance(value, list) else row.text(*names)


def _load_from_harness(task: TaskConfig, config: Config) -> dict[str, Any]:
    index = _manager().task_index
    if task.name not in index:
        raise InputError(f"unknown task. {_nearest(task.name, [*BENCHMARKS, *index])}")
    if any(definition.get("unsafe_code") for definition in _definitions(task.name, index)):
        if not config.capability.allow_code_execution:
            raise InputError(
                "it runs code that the model writes, with no sandbox. Inside a container that you can "
                "throw away, set capability.allow_code_execution=true."
            )
        os.environ["HF_ALLOW_CODE_EVAL"] = "1"
    if not task.path:
        return _manager().load([task.name])["tasks"]
    if task.name not in _manager().all_subtasks:
        raise InputError("it is a group, and `path` serves one task. Name one of its tasks.")
    if not (read := _READERS.get(Path(task.path).suffix.lower())):
        raise InputError(f"{task.path} must be one of {', '.join(_READERS)}, with the Hub set's columns.")
    definition = load_yaml(index[task.name].yaml_path)
    data = _on_rows(read(task.path, keep_in_memory=True))
    return _manager().load([{**definition, **data}])["tasks"]


@cache
def _manager() -> Any:
    """It reads thousands of definitions, which takes seconds."""
    return lm_eval.tasks.TaskManager()


def _nearest(name: str, known: list[str]) -> str:
    hint = suggest(name, known)
    return hint if hint.endswith("?") else f"Choose from {', '.join(BENCHMARKS)}, or see `lm-eval ls tasks`."


def _definitions(member: str | Mapping[str, Any], index: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    """Every definition that a name stands for, read without importing the code that it refers to."""
    if isinstance(member, str):
        if entry := index.get(member):
            yield entry.cfg or {}
            children = (entry.cfg or {}).get("task") if entry.cfg else sorted(entry.tags)
            for child in children if isinstance(children, list) else []:
                yield from _definitions(child, index)
    else:
        yield member
        children = member.get("task", member.get("group"))
        for child in children if isinstance(children, list) else [children]:
            yield from _definitions(child, index)


def _on_rows(rows: Dataset) -> dict[str, Any]:
    """Keys that put a task on `rows`. Worked examples drawn from those rows would give answers away."""
    return {"custom_dataset": lambda **_: defaultdict(lambda: rows), "test_split": "test", "num_fewshot": 0}


def _make_repeatable(task: Any) -> None:
    """Some tasks shuffle their options each time that the rows are read: once to ask, and once to grade."""
    process: Callable[[Dataset], Dataset] | None = task.config.process_docs

    def seeded(rows: Dataset) -> Dataset:
        random.seed(0)
        return process(rows) if process else rows

    task.config.process_docs = seeded


def _require_nltk_data(name: str, *_: object, **__: object) -> bool:
    """Stands in for `nltk.download`, which tasks call on import, though no config asked for that host."""
    if not any(any(Path(folder).glob(f"*/{name}*")) for folder in nltk.data.path):
        raise InputError(f"it needs NLTK's '{name}'. Fetch that once: python -m nltk.downloader {name}")
    return True
