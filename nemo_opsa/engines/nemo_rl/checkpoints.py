"""Which of NeMo-RL's checkpoints to keep, and which to resume from."""

import json
import shutil
from pathlib import Path

from nemo_opsa.console import log
from nemo_opsa.runs.files import write_json

_SEAL = "seal.json"


class Checkpoints:
    """Keeps the two newest, and for each the one that validation had found best by then.

    A seal lists a checkpoint's files and their sizes. Reading them all for a checksum would take minutes.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def path(self, step: int) -> Path:
        return self._folder / f"step_{step}"

    def newest_sound(self) -> int:
        """The step to resume after, or 0."""
        for step in self._steps():
            best = self._best_at(step)
            if best is not None and (best == 0 or self._best_at(best) is not None):
                return step
            damaged = self.path(step if best is None else best)
            log.warning("Cannot resume after step %d, because %s is incomplete.", step, damaged)
        return 0

    def discard_after(self, step: int) -> None:
        """NeMo-RL resumes from the highest number that it finds, and saves into any folder left half done."""
        unfinished = self._folder.glob("tmp_step_*")
        for path in [*unfinished, *(self.path(later) for later in self._steps() if later > step)]:
            shutil.rmtree(path)

    def seal(self, step: int, best: int | None) -> None:
        """Call it once NeMo-RL has finished writing `step`."""
        write_json(self.path(step) / _SEAL, {"best_step": best or 0, "sizes": self._sizes(step)})
        newest = self._steps()[:2]
        for old in {*self._steps()} - {*newest, *map(self._best_at, newest)}:
            shutil.rmtree(self.path(old))

    def _best_at(self, step: int) -> int | None:
        """The best step that a checkpoint records, which is 0 for none. None if it is damaged."""
        try:
            seal = json.loads((self.path(step) / _SEAL).read_bytes())
            return int(seal["best_step"]) if seal["sizes"].items() <= self._sizes(step).items() else None
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            return None

    def _sizes(self, step: int) -> dict[str, int]:
        files = (file for file in self.path(step).rglob("*") if file.is_file() and file.name != _SEAL)
        return {str(file.relative_to(self.path(step))): file.stat().st_size for file in files}

    def _steps(self) -> list[int]:
        numbers = (path.name.removeprefix("step_") for path in self._folder.glob("step_*"))
        return sorted((int(number) for number in numbers if number.isdecimal()), reverse=True)
