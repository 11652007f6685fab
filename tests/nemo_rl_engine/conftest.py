from importlib.util import find_spec

import pytest

from tests.nemo_rl_engine.cluster import cpu_cluster

BACKEND_OF_FILE = {"test_dtensor_v2.py": "nemo_automodel", "test_megatron.py": "megatron"}
collect_ignore = [file for file, backend in BACKEND_OF_FILE.items() if find_spec(backend) is None]


def pytest_terminal_summary(terminalreporter):
    for file in collect_ignore if find_spec("nemo_rl") else ():
        terminalreporter.write_line(f"{file} is left out: {BACKEND_OF_FILE[file]} is not installed.")


@pytest.fixture(scope="package")
def cluster():
    with cpu_cluster(gpus=2):
        yield
