import pytest

from tests.report.runs import write_run


@pytest.fixture
def run(tmp_path):
    return write_run(tmp_path / "first")
