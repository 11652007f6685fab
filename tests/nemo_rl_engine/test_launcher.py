"""The launcher and the choice of interpreter, on a copy of the project whose command only reports."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from nemo_opsa import environments
from nemo_opsa.errors import InputError

ROOT = Path(environments.__file__).parents[1]
REPORTING_MAIN = """
import json, signal, sys, time
signal.signal(signal.SIGTERM, lambda *_: sys.exit(4))
print(json.dumps({"prefix": sys.prefix, "arguments": sys.argv[1:], "path": sys.path}), flush=True)
time.sleep(60 * ("wait=true" in sys.argv))
sys.exit(3)
"""
FAKE_UV = """#!/bin/sh
echo "$UV_PROJECT_ENVIRONMENT $*" > "$0.called"
exec {python} -m venv --without-pip "$UV_PROJECT_ENVIRONMENT"
"""


def make_environment(folder, *packages):
    venv.create(folder, symlinks=True)
    [site] = folder.glob("lib/*/site-packages")
    for package in packages:
        (site / package).mkdir(parents=True)
    return folder


def copy_package(folder):
    (folder / "nemo_opsa").mkdir(parents=True)
    for name in ("__init__.py", "environments.py", "errors.py"):
        shutil.copy(ROOT / "nemo_opsa" / name, folder / "nemo_opsa")
    (folder / "nemo_opsa" / "__main__.py").write_text(REPORTING_MAIN)


@pytest.fixture
def clone(tmp_path):
    copy_package(tmp_path / "clone")
    shutil.copytree(ROOT / "launch", tmp_path / "clone" / "launch")
    for name in ("pyproject.toml", "uv.lock"):
        shutil.copy(ROOT / name, tmp_path / "clone")
    return tmp_path / "clone"


@pytest.fixture
def container(tmp_path):
    return make_environment(tmp_path / "container", "nemo_rl/algorithms", "ray", "torch", "torchdata")


@pytest.fixture
def launch(clone, tmp_path):
    """Starts the launcher on a Python with no packages, as uv does."""
    python, uv = make_environment(tmp_path / "bare") / "bin" / "python", tmp_path / "uv"
    uv.write_text(FAKE_UV.format(python=sys.executable))
    uv.chmod(0o755)

    def start(*arguments, **variables):
        env = {"PATH": "", "UV": str(uv)} | {name: str(value) for name, value in variables.items()}
        return subprocess.Popen(
            [python, clone / "launch/distill.py", *arguments], env=env, stdout=subprocess.PIPE
        )

    return start


def report_of(process):
    return json.loads(process.communicate()[0])


def listing(folder):
    return sorted((path, path.lstat().st_mtime_ns) for path in folder.rglob("*"))


@pytest.mark.skipif(not shutil.which("uv"), reason="needs uv")
def test_uv_run_hands_over_to_the_containers_python_and_leaves_it_unchanged(clone, container, tmp_path):
    before = listing(container)
    env = os.environ | {
        "NEMO_RL_HOME": "",
        "UV_CACHE_DIR": str(tmp_path / "cache"),
        "UV_OFFLINE": "1",
        "UV_PROJECT_ENVIRONMENT": str(container),
        "UV_PYTHON": os.path.realpath(sys.executable),
    }
    command = ["uv", "run", "launch/distill.py", "--config", "c.yaml", "seed=1"]
    done = subprocess.run(command, cwd=clone, env=env, stdout=subprocess.PIPE)
    report = json.loads(done.stdout)
    assert (report["prefix"], done.returncode) == (str(container), 3)
    assert report["arguments"] == ["run", "--config", "c.yaml", "seed=1"]
    assert listing(container) == before
    assert not (clone / ".venv").exists()


def test_other_commands_pass_through(launch, container):
    assert report_of(launch("check", "--json", PATH=container / "bin"))["arguments"] == ["check", "--json"]


def test_a_signal_reaches_the_command(launch, container):
    with launch("wait=true", UV_PROJECT_ENVIRONMENT=container) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGTERM)
        assert process.wait(timeout=30) == 4


def test_a_checkout_runs_in_its_own_venv(launch, tmp_path):
    home = tmp_path / "RL"
    (home / "nemo_rl" / "algorithms").mkdir(parents=True)
    make_environment(home / ".venv", "ray", "torch", "torchdata")
    report = report_of(launch("check", NEMO_RL_HOME=home))
    assert report["prefix"] == str(home / ".venv")
    assert str(home) in report["path"]


def test_an_environment_that_is_not_nemo_rls_is_neither_used_nor_synced(launch, clone, tmp_path):
    placeholder = make_environment(tmp_path / "other", "nemo_rl", "ray", "torch", "torchdata")
    assert report_of(launch("check", UV_PROJECT_ENVIRONMENT=placeholder))["prefix"] == str(clone / ".venv")
    assert (
        (tmp_path / "uv.called").read_text().startswith(f"{clone / '.venv'} sync --project {clone} --frozen")
    )


def test_an_installed_copy_brings_none_of_its_neighbours_into_nemo_rls_python(container, tmp_path):
    ours = make_environment(tmp_path / "ours", "neighbour")
    copy_package(next(ours.glob("lib/*/site-packages")))
    code = (
        "import subprocess, nemo_opsa.environments as e; python = e.nemo_rl_interpreter();"
        "imports = 'import nemo_opsa; print(1); import neighbour';"
        "subprocess.run([*python.command, '-c', imports], env=python.env)"
    )
    env = {"HOME": str(tmp_path), "PATH": "", "UV_PROJECT_ENVIRONMENT": str(container)}
    done = subprocess.run(
        [ours / "bin/python", "-c", code], env=env, cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout == "1\n"
    assert "No module named 'neighbour'" in done.stderr


@pytest.mark.parametrize("home", ["", "empty", "unsynced"])
def test_without_nemo_rl_the_message_names_both_ways_out(tmp_path, monkeypatch, home):
    (tmp_path / "unsynced" / "nemo_rl" / "algorithms").mkdir(parents=True)
    monkeypatch.setattr(sys, "executable", str(make_environment(tmp_path / "bare") / "bin" / "python"))
    monkeypatch.setattr(os, "environ", {"PATH": "", "NEMO_RL_HOME": home and str(tmp_path / home)})
    with pytest.raises(InputError, match=r"NEMO_RL_HOME.*engine=local"):
        environments.nemo_rl_interpreter()


def test_a_python_that_has_the_dependencies_is_used_as_it_is(monkeypatch):
    monkeypatch.setattr(environments, "find_spec", lambda _: True)
    assert environments.own_interpreter().command == [sys.executable]


def test_every_dependency_is_looked_for():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    names = {Requirement(line).name.removeprefix("py") for line in declared}
    assert {module.removeprefix("py") for module in environments._OWN_MODULES.split()} == names
