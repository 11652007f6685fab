"""Keeps a copy of a run before it is trained again, so that redoing a stage loses nothing."""

import os
import shutil
from itertools import count
from pathlib import Path

from nemo_opsa.runs.files import atomic_directory
from nemo_opsa.runs.folder import RunFolder


def keep_copy(run: RunFolder) -> Path:
    """Copies the run to `superseded/N`, which opens as a run of its own. Weights are linked, not copied."""
    target = next(path for number in count(1) if not (path := run.superseded / str(number)).exists())
    with atomic_directory(target) as copy:
        for path in {run.manifest, run.config, *run.search_results, *run.results}:
            if path.is_dir():
                never_rewritten = path in (run.model, run.checkpoints)
                shutil.copytree(
                    path, copy / path.name, copy_function=_link if never_rewritten else shutil.copy2
                )
            elif path.exists():
                shutil.copy2(path, copy)
    return target


def remove(paths: set[Path]) -> None:
    for path in paths:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def _link(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)
