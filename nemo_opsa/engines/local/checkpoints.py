"""Checkpoints: a folder for each step, with one safetensors file and its checksum. Nothing is pickled."""

import hashlib
import json
import shutil
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from nemo_opsa.console import log
from nemo_opsa.engines.local.optimiser import Optimiser
from nemo_opsa.errors import OpsaError
from nemo_opsa.runs.files import atomic_directory, write_json

_STATE, _RECORD = "state.safetensors", "checkpoint.json"


class Checkpoints:
    """Keeps the two newest, and for each the one that validation had found best by then."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._newest, self._its_best = 0, 0

    def newest_sound(self) -> int:
        """The step to resume after, or 0."""
        for step in sorted(self._steps(), reverse=True):
            best = self._verify(step)
            if best is not None and (best in (0, step) or self._verify(best) is not None):
                self._newest, self._its_best = step, best
                return step
            damaged = self._path(step if best is None else best)
            log.warning(
                "Cannot resume after step %d, because %s is damaged. Going further back.", step, damaged
            )
        return 0

    def save(self, step: int, optimiser: Optimiser, best: int | None) -> None:
        if step == self._newest:
            return
        try:
            with atomic_directory(self._path(step)) as folder:
                save_file(optimiser.state(), folder / _STATE)
                write_json(
                    folder / _RECORD, {"step": step, "best_step": best or 0, "sha256": _checksum(folder)}
                )
        except (OSError, SafetensorError) as error:
            raise OpsaError(
                f"Cannot save {self._path(step)}: {error}. Earlier checkpoints are intact. "
                "Free some space, and run the same command to carry on."
            ) from error
        for old in self._steps() - {step, best, self._newest, self._its_best}:
            shutil.rmtree(self._path(old))
        self._newest, self._its_best = step, best or 0

    def restore(self, step: int, optimiser: Optimiser) -> None:
        if self._verify(step) is None:
            raise OpsaError(f"{self._path(step)} is damaged. Run the same command to train that step again.")
        optimiser.load_state(load_file(self._path(step) / _STATE))

    def _verify(self, step: int) -> int | None:
        """The best step that a checkpoint records, which is 0 for none. None if it is damaged."""
        try:
            record = json.loads((self._path(step) / _RECORD).read_bytes())
            sound = record["step"] == step and record["sha256"] == _checksum(self._path(step))
            return int(record["best_step"]) if sound else None
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None

    def _steps(self) -> set[int]:
        numbers = (path.name.removeprefix("step_") for path in self._folder.glob("step_*"))
        return {int(number) for number in numbers if number.isdecimal()}

    def _path(self, step: int) -> Path:
        return self._folder / f"step_{step}"


def _checksum(folder: Path) -> str:
    with (folder / _STATE).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
