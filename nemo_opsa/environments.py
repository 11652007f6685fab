"""Which Python a stage runs in: this project's, or NeMo-RL's, into which nothing is ever installed.

The launcher imports this before any dependency exists, so it uses only the standard library.
"""

import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from nemo_opsa.errors import InputError, OpsaError

_PACKAGE = Path(__file__).resolve().parent
_PROJECT = _PACKAGE.parent

_OWN_MODULES = (
    "datasets filelock httpx jinja2 matplotlib numpy omegaconf openpyxl peft pyarrow pydantic rich "
    "safetensors scipy torch transformers typer yaml"
)
_EXTRA_MODULES = {"attack": "trl", "capability": "lm_eval math_verify"}
"""An extra that is not listed brings one module, of its own name."""

# PyPI's `nemo-rl` is an empty placeholder, so the package's name alone proves nothing.
_HAS_NEMO_RL = """
import os, sys
from importlib.util import find_spec
specs = [find_spec(name) for name in ("nemo_rl", "ray", "torch", "torchdata")]
folders = specs[0].submodule_search_locations or [] if all(specs) else []
sys.exit(not any(os.path.isdir(os.path.join(folder, "algorithms")) for folder in folders))
"""


@dataclass(frozen=True)
class Interpreter:
    """A Python that can import `nemo_opsa`."""

    command: list[str]
    env: dict[str, str]
    """The whole environment to start it with."""


def own_interpreter(*extras: str) -> Interpreter:
    """This Python if it has our dependencies and `extras`. Otherwise the checkout's `.venv`, synced."""
    modules = " ".join([_OWN_MODULES, *(_EXTRA_MODULES.get(extra, extra) for extra in extras)]).split()
    missing = [module for module in modules if find_spec(module) is None]
    if not missing:
        return Interpreter([sys.executable], _with_python_path([_PROJECT] if _is_checkout() else []))
    uv = os.environ.get("UV") or shutil.which("uv")
    if not uv or not _is_checkout():
        wanted = f"nemo-opsa[{','.join(extras)}]" if extras else "nemo-opsa"
        raise InputError(f"{sys.executable} lacks {', '.join(missing)}. Install '{wanted}'.")
    return _sync(uv, extras)


def nemo_rl_interpreter() -> Interpreter:
    """The first Python that has NeMo-RL's dependencies, and imports it or is given `NEMO_RL_HOME`."""
    home = _nemo_rl_home()
    env = _with_python_path([_folder_of_package_alone(), *([home] if home else [])])
    for python in _pythons(home):
        with suppress(OSError):
            if subprocess.run([python, "-c", _HAS_NEMO_RL], env=env, capture_output=True).returncode == 0:
                return Interpreter([str(python)], env)
    if home:
        raise InputError(
            f"NEMO_RL_HOME is {home}, but no Python here has NeMo-RL's dependencies. Run `uv sync` in that "
            "folder or activate its environment, or set engine=local to train without it."
        )
    raise InputError(
        "NeMo-RL was not found. Run in its container or set NEMO_RL_HOME to a checkout, "
        "or set engine=local to train without it."
    )


def _is_checkout() -> bool:
    return (_PROJECT / "uv.lock").is_file() and (_PROJECT / "launch" / "distill.py").is_file()


def _sync(uv: str, extras: tuple[str, ...]) -> Interpreter:
    # NeMo-RL's container points UV_PROJECT_ENVIRONMENT at its own environment, which uv would rewrite.
    venv = _PROJECT / ".venv"
    env = _with_python_path([_PROJECT]) | {"UV_PROJECT_ENVIRONMENT": str(venv), "VIRTUAL_ENV": str(venv)}
    options = ["--frozen", "--inexact", "--no-dev", *(f"--extra={extra}" for extra in extras)]
    if subprocess.run([uv, "sync", "--project", _PROJECT, *options], env=env).returncode != 0:
        raise OpsaError(f"uv could not install the dependencies into {venv}. Its message is above.")
    return Interpreter([str(venv / "bin" / "python")], env)


def _nemo_rl_home() -> Path | None:
    if not os.environ.get("NEMO_RL_HOME"):
        return None
    home = Path(os.environ["NEMO_RL_HOME"]).expanduser().absolute()
    if not (home / "nemo_rl" / "algorithms").is_dir():
        raise InputError(
            f"NEMO_RL_HOME is {home}, which holds no nemo_rl/algorithms. Point it at a NeMo-RL checkout, "
            "or set engine=local to train without one."
        )
    return home


def _pythons(home: Path | None) -> Iterator[Path]:
    venvs = [home and home / ".venv", os.environ.get("UV_PROJECT_ENVIRONMENT")]
    candidates = [
        *(Path(venv, "bin", "python").absolute() for venv in venvs if venv),
        Path(sys.executable),
        *(Path(folder, "python").absolute() for folder in os.get_exec_path() if folder),
    ]
    return (python for python in dict.fromkeys(candidates) if os.access(python, os.X_OK))


def _folder_of_package_alone() -> Path:
    """An installed copy lies beside our torch and Transformers, which must not shadow NeMo-RL's."""
    if _is_checkout():
        return _PROJECT
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = cache / "nemo_opsa" / hashlib.sha256(bytes(_PACKAGE)).hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        (folder / _PACKAGE.name).symlink_to(_PACKAGE)
    return folder


def _with_python_path(folders: list[Path]) -> dict[str, str]:
    entries = [*map(str, folders), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    return {**os.environ, "PYTHONPATH": os.pathsep.join(dict.fromkeys(filter(None, entries)))}
