"""Decides from `run.json` what is still to do, and records what has been done."""

from collections.abc import Mapping
from typing import Any

from nemo_opsa.console import log
from nemo_opsa.errors import InputError
from nemo_opsa.records import Split
from nemo_opsa.runs.manifest import Manifest, StageRecord, package_versions
from nemo_opsa.runs.saved_config import save_config
from nemo_opsa.runs.superseding import keep_copy, remove
from nemo_opsa.stages.isolation import Work, run_isolated
from nemo_opsa.stages.plan import Plan

_LENGTH = {"train.max_steps", "train.epochs"}
_SPLITS_READ: dict[str, tuple[Split, ...]] = {
    "search": (),
    "train": ("train", "validation"),
    "eval": ("eval",),
}
_KEYS_AFTER_TRAINING = {
    "search": ("search",),
    "eval": ("data.eval", "generation", "judge", "grader", "eval", "capability", "attack", "gate"),
}
"""What each stage may change in the saved config of a trained model. The rest says how that was made."""


class Ledger:
    """Use it only while the run folder is locked."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._run = plan, plan.run
        self._manifest = Manifest.of(plan.run)
        if not self._run.manifest.exists():
            for path in sorted({self._run.config, *self._run.results}):
                if path.exists():
                    raise InputError(
                        f"{path} is not from a run, and would be overwritten. Set another output_dir."
                    )

    def advance(self, stage: str, work: Work, inputs: dict[str, Any]) -> None:
        """Runs the stage, unless it is done and its inputs are as they were."""
        run, manifest = self._run, self._manifest
        changes = manifest.changes(stage, inputs)
        output = {"search": run.search, "train": run.model, "eval": run.eval}[stage]
        if manifest.is_done(stage) and not changes and output.exists():
            log.info("%s: already done", stage)
            return
        log.info("%s%s", stage, f": {'; '.join(changes.values())}" if changes else "")
        if stage != "search":
            remove(run.results if stage == "train" and stage not in manifest.stages else run.eval_results)
        self._record(stage, StageRecord(state="started", inputs=inputs))
        run_isolated(work, self._plan)
        self._record(stage, StageRecord(state="done", inputs=inputs))

    def reconcile_training(self, inputs: Mapping[str, Any]) -> None:
        """Settles what becomes of earlier training with other inputs, before any of it is overwritten."""
        changes, finished = self._manifest.changes("train", inputs), self._manifest.is_done("train")
        if not changes or (changes.keys() <= _LENGTH and not finished):
            return
        differences = "; ".join(sorted(changes.values()))
        if changes.keys() <= _LENGTH and self._is_longer(inputs):
            log.info("The shorter run is kept in %s", keep_copy(self._run))
            self._manifest.stages["train"].state = "started"
            self._manifest.write(self._run.manifest)
        elif not finished and any(self._run.checkpoints.glob("[!.]*")):
            raise InputError(
                f"{self._run.path} holds unfinished training with other settings: {differences}. "
                "Restore them, set another output_dir, or pass --restart to set the old run aside."
            )
        else:
            log.warning("Training again, as %s.", differences)
            self.set_training_aside()

    def set_training_aside(self) -> None:
        if "train" in self._manifest.stages:
            log.info("The earlier run is kept in %s", keep_copy(self._run))
            del self._manifest.stages["train"]
            self._manifest.stages.pop("eval", None)
            self._manifest.write(self._run.manifest)
            remove(self._run.results)

    def _is_longer(self, inputs: Mapping[str, Any]) -> bool:
        old = self._manifest.stages["train"].inputs
        key = "train.max_steps" if inputs["train.max_steps"] else "train.epochs"
        return bool(old["train.max_steps"]) == bool(inputs["train.max_steps"]) and inputs[key] >= old[key]

    def _record(self, stage: str, record: StageRecord) -> None:
        manifest, plan = self._manifest, self._plan
        speaks_for_run = stage == "train" or "train" not in manifest.stages
        if speaks_for_run:
            manifest.model, manifest.revision = plan.config.model, plan.model.revision
            manifest.versions = package_versions()
        manifest.data |= {split: plan.corpus.digest(split) for split in _SPLITS_READ[stage]}
        manifest.stages[stage] = record
        manifest.write(self._run.manifest)
        save_config(
            plan.config, self._run.config, only=None if speaks_for_run else _KEYS_AFTER_TRAINING[stage]
        )
