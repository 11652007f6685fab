import os
from importlib.util import find_spec

import pytest
from hypothesis import settings

from tests.tiny import save_tiny_model

# Tiny models gain nothing from threads, and no test may reach the Hub.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("HF_HUB_OFFLINE", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

ABSENT = {
    marker: reason
    for marker, reason in {
        "nemo_rl": "NeMo-RL is not importable (see docs/nemo-rl.md)",
        "vllm": "the vllm extra is not installed",
    }.items()
    if find_spec(marker) is None
}


def pytest_ignore_collect(collection_path, config):
    """NeMo-RL's environment lacks packages that the other tests import."""
    if config.option.markexpr == "nemo_rl" and collection_path.name.startswith("test_"):
        return "mark.nemo_rl" not in collection_path.read_text() or None
    return None


def pytest_collection_modifyitems(config, items):
    deselected = [item for item in items if any(item.get_closest_marker(marker) for marker in ABSENT)]
    config.hook.pytest_deselected(items=deselected)
    items[:] = [item for item in items if item not in deselected]


def pytest_terminal_summary(terminalreporter):
    for marker, reason in ABSENT.items():
        terminalreporter.write_line(f"Tests marked {marker} are deselected: {reason}.")


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("tiny-qwen3"))
