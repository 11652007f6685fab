"""Moves a run's results out of the way of new ones, so that redoing a stage loses nothing."""

import shutil
from itertools import count
from pathlib import Path

from nemo_opsa.runs.folder import RunFolder
from nemo_opsa.runs.manifest import Manifest


def set_aside(run: RunFolder, manifest: Manifest) -> Path:
    """Moves all that training and evaluation wrote to `superseded/N`, which opens as a run of its own.

    The manifest forgets them last, so after a crash the next command comes back here and finishes the move.
    """
    pending = run.superseded / ".partial"
    pending.mkdir(parents=True, exist_ok=True)
    shared = {run.manifest, run.config, run.search, run.search_transcripts}
    for path in list(run.path.iterdir()):
        if path in shared:
            shutil.copy2(path, pending)
        elif path in run.results:
            path.rename(pending / path.name)
    target = next(path for number in count(1) if not (path := run.superseded / str(number)).exists())
    pending.rename(target)
    manifest.stages = {name: record for name, record in manifest.stages.items() if name == "search"}
    manifest.write(run.manifest)
    return target
