import pytest

from nemo_opsa.cli import main
from nemo_opsa.console import log
from tests.pipeline.tiny_run import save_cued_model, write_config


@pytest.fixture
def config(tmp_path, cued_model):
    return write_config(tmp_path, cued_model)


@pytest.fixture
def opsa(capsys, monkeypatch):
    """Runs the command in this process, and gives its status, standard output and standard error."""
    monkeypatch.setattr(log, "handlers", [])
    monkeypatch.setattr(log, "propagate", True)

    def opsa(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return (stop.value.code, *capsys.readouterr())

    return opsa


@pytest.fixture(scope="session")
def cued_model(tmp_path_factory):
    return save_cued_model(tmp_path_factory.mktemp("cued"))
