import pytest

from tests.evals.bench import Bench


@pytest.fixture
def bench(tmp_path, tiny_model, monkeypatch):
    return Bench(tmp_path, tiny_model, monkeypatch)
