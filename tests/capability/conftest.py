import os
from functools import cache
from pathlib import Path

import pytest

from nemo_opsa.config import parse_config
from nemo_opsa.evals.capability import measure_capability
from nemo_opsa.models.source import ModelSource
from nemo_opsa.runs import RunFolder
from tests.in_process import run_here
from tests.tiny import ScriptedGenerator


@cache
def few_tasks():
    """The whole index takes ten seconds to read."""
    import lm_eval.tasks

    root = Path(lm_eval.tasks.__file__).parent
    folders = [root / name for name in ("arc", "gsm8k", "humaneval", "mbpp", "wikitext")]
    return lm_eval.tasks.TaskManager(
        include_path=[*folders, Path(__file__).parent / "tasks"], include_defaults=False
    )


@pytest.fixture
def in_process(monkeypatch, tmp_path):
    monkeypatch.setattr("nemo_opsa.evals.capability.measuring.run_job", run_here)
    monkeypatch.setattr("nemo_opsa.evals.capability.tasks._manager", few_tasks)
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "datasets")
    monkeypatch.setattr("nltk.download", lambda *_, **__: pytest.fail("NLTK was asked to download"))
    monkeypatch.setattr(os, "environ", os.environ.copy())


@pytest.fixture
def configure(tiny_model):
    def make(task, capability=None, **settings):
        if isinstance(task, dict) and "path" in task:
            task = task | {"path": str(task["path"])}
        capability = {"tasks": [task], "max_new_tokens": 4} | (capability or {})
        return parse_config({"model": str(tiny_model), "capability": capability} | settings)

    return make


@pytest.fixture
def measure(in_process, configure, tmp_path):
    def run(task, capability=None, **settings):
        config = configure(task, capability, **settings)
        [measurement] = measure_capability(config, ModelSource.of(config), RunFolder(tmp_path / "run"))
        return measurement

    return run


@pytest.fixture
def answer_with(monkeypatch):
    """Scripts the model, from the last user turn to its answer."""

    def install(script):
        generator = ScriptedGenerator(lambda prompt: script(prompt.messages[-1]["content"]))
        monkeypatch.setattr("nemo_opsa.evals.capability.model.open_generator", lambda *_: generator)
        return generator

    return install


@pytest.fixture
def nltk_data(monkeypatch, tmp_path):
    """An empty stand-in: the rows in these tests use no rule that splits sentences."""
    (tmp_path / "nltk/tokenizers/punkt_tab").mkdir(parents=True)
    monkeypatch.setattr("nltk.data.path", [str(tmp_path / "nltk")])
