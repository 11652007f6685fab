"""`run.json`: what made a run, and how far each stage has come."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, Field

from nemo_opsa import __version__
from nemo_opsa.errors import InputError
from nemo_opsa.runs.files import read_json
from nemo_opsa.runs.folder import RunFolder
from nemo_opsa.runs.results import Stored

FORMAT_VERSION = 1

_RECORDED_PACKAGES = ("torch", "transformers", "peft", "vllm", "nemo-rl", "ray")


class StageRecord(BaseModel):
    state: Literal["started", "done"]
    inputs: dict[str, Any]
    """All that the stage's result depends on, by dotted name."""


class Manifest(Stored):
    format_version: int = FORMAT_VERSION
    created: date = Field(default_factory=date.today)
    """The date that chat templates write, for as long as the run lasts."""
    model: str = ""
    revision: str = ""
    versions: dict[str, str] = {}
    data: dict[str, str] = {}
    """A digest of each split."""
    stages: dict[str, StageRecord] = {}

    @classmethod
    def of(cls, run: RunFolder) -> Self:
        """The run's manifest, or a new one where nothing has run."""
        if not run.manifest.is_file():
            return cls()
        stored = read_json(run.manifest)
        found = stored.get("format_version") if isinstance(stored, dict) else None
        if found != FORMAT_VERSION:
            raise InputError(
                f"{run.manifest} has format version {found}, and this release reads {FORMAT_VERSION}. "
                "Upgrade nemo_opsa, or set another output_dir."
            )
        return cls.read(run.manifest)

    def is_done(self, stage: str) -> bool:
        return stage in self.stages and self.stages[stage].state == "done"

    def changes(self, stage: str, inputs: Mapping[str, Any]) -> dict[str, str]:
        """How `inputs` differ from those that the stage last ran with, in words, by name.

        An input that was not recorded is new to this release, and its default keeps the old behaviour.
        """
        old = self.stages[stage].inputs if stage in self.stages else {}
        return {
            name: f"{name} was {_brief(old[name])} and is now {_brief(value)}"
            for name, value in inputs.items()
            if name in old and old[name] != value
        }


def open_run(path: Path) -> RunFolder:
    """A stored run, in a format that this release reads."""
    run = RunFolder(path)
    if not run.manifest.is_file():
        raise InputError(f"{path} is not a run folder: it has no run.json. Name a run's output_dir.")
    Manifest.of(run)
    return run


def package_versions() -> dict[str, str]:
    versions = {"nemo-opsa": __version__}
    for package in _RECORDED_PACKAGES:
        with suppress(PackageNotFoundError):
            versions[package] = version(package)
    return versions


def _brief(value: Any) -> str:
    text = repr(value)
    return text if len(text) <= 80 else f"{text[:77]}..."
