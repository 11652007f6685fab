"""The stages in order. A finished stage is not redone, and a stale one is."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from nemo_opsa.config import Config, load_config, parse_config
from nemo_opsa.console import log
from nemo_opsa.errors import InputError, suggest
from nemo_opsa.evals.budget import bounds
from nemo_opsa.evals.gate import enforce
from nemo_opsa.records import Split
from nemo_opsa.report import write_report
from nemo_opsa.runs import RunFolder
from nemo_opsa.runs.manifest import Manifest, StageRecord, package_versions
from nemo_opsa.runs.results import EvalResult
from nemo_opsa.runs.saved_config import save_config
from nemo_opsa.runs.superseding import set_aside
from nemo_opsa.stages import evaluate, search, train
from nemo_opsa.stages.checking import check_engine
from nemo_opsa.stages.isolation import Work, run_isolated
from nemo_opsa.stages.plan import Plan

STAGES = ("search", "train", "eval")


def run(
    config: Config | Mapping[str, Any] | str | os.PathLike[str],
    *,
    stages: Collection[str] | None = None,
    restart: bool = False,
) -> RunFolder:
    """Runs the pipeline, or only `stages`, and writes the report. `config` may be a YAML file's path.

    Training brings the search with it. `restart` sets any earlier training aside, and starts again.
    Raises `InputError`, `GateFailed`, `Stopped` or, for any other known failure, `OpsaError`.
    """
    plan = Plan(_as_config(config))
    chosen = _choose_stages(plan, stages)
    _check(plan, chosen)
    with plan.run.locked():
        pipeline = _Pipeline(plan)
        pipeline.begin(chosen, restart=restart)
        if "search" in chosen:
            pipeline.advance("search", search.run, search.inputs(plan), plan.run.search)
        if "train" in chosen:
            inputs = train.inputs(plan)
            pipeline.reconcile_training(inputs)
            pipeline.advance("train", train.run, inputs, plan.run.model)
        if "eval" in chosen:
            pipeline.advance("eval", evaluate.run, evaluate.inputs(plan), plan.run.eval)
        write_report(plan.run)
        if "eval" in chosen:
            enforce(EvalResult.read(plan.run.eval), plan.config)
    return plan.run


def _as_config(config: Config | Mapping[str, Any] | str | os.PathLike[str]) -> Config:
    if isinstance(config, Config):
        return config
    return parse_config(config) if isinstance(config, Mapping) else load_config(Path(config))


def _choose_stages(plan: Plan, asked: Collection[str] | None) -> set[str]:
    if asked is None:
        asked = STAGES if plan.config.eval.enabled else ("train",)
    for name in asked:
        if name not in STAGES:
            raise InputError(f"Unknown stage '{name}'. {suggest(name, STAGES)}")
    chosen = set(asked) - {"search"}
    if {"search", "train"} & set(asked) and search.is_needed(plan):
        chosen.add("search")
    if not chosen:
        raise InputError(
            "There is nothing to search for. The search needs search.enabled, labelled rows in data.train, "
            "and context.harmful or context.benign left unset."
        )
    return chosen


def _check(plan: Plan, chosen: Collection[str]) -> None:
    check_engine(plan)
    if not plan.config.eval.enabled and bounds(plan.config.gate):
        log.warning("eval.enabled is false, so the model is not held to the gate's limits.")
    for name, check in (("search", search.check), ("train", train.check), ("eval", evaluate.check)):
        if name in chosen:
            check(plan)


class _Pipeline:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._run = plan, plan.run
        self._manifest = Manifest.of(plan.run)

    def begin(self, chosen: Collection[str], *, restart: bool) -> None:
        """Settles what becomes of earlier results, before any of them is overwritten."""
        if not self._run.manifest.exists():
            self._refuse_foreign_files()
        if "train" in chosen and "train" in self._manifest.stages:
            if restart:
                log.info("The earlier run is now in %s", set_aside(self._run, self._manifest))
            inputs = train.inputs(self._plan)
            self.reconcile_training({name: inputs[name] for name in inputs.keys() - train.CONTEXT_INPUTS})

    def reconcile_training(self, inputs: Mapping[str, Any]) -> None:
        changes = self._manifest.changes("train", inputs)
        if not changes:
            return
        differences = "; ".join(sorted(changes.values()))
        if changes.keys() <= train.LENGTH_INPUTS and self._is_longer(inputs):
            return
        if not self._manifest.is_done("train") and any(self._run.checkpoints.glob("[!.]*")):
            raise InputError(
                f"{self._run.path} holds unfinished training with other settings: {differences}. "
                "Restore that, set another output_dir, or pass --restart to set the old run aside."
            )
        log.warning(
            "Training again, as %s. The earlier run is now in %s",
            differences,
            set_aside(self._run, self._manifest),
        )

    def advance(self, name: str, work: Work, inputs: dict[str, Any], output: Path) -> None:
        changes = self._manifest.changes(name, inputs)
        if self._manifest.is_done(name) and not changes and output.exists():
            log.info("%s: already done", name)
            return
        log.info("%s%s", name, f": {'; '.join(changes.values())}" if changes else "")
        self._record(name, StageRecord(state="started", inputs=inputs))
        if name != "search":
            for stale in self._run.eval_results:
                stale.unlink(missing_ok=True)
        run_isolated(work, self._plan)
        self._record(name, StageRecord(state="done", inputs=inputs))

    def _is_longer(self, inputs: Mapping[str, Any]) -> bool:
        old = self._manifest.stages["train"].inputs
        key = "train.max_steps" if inputs["train.max_steps"] else "train.epochs"
        comparable = bool(old["train.max_steps"]) == bool(inputs["train.max_steps"])
        return comparable and inputs[key] >= old[key]

    def _record(self, name: str, record: StageRecord) -> None:
        manifest, plan = self._manifest, self._plan
        speaks_for_run = name == "train" or "train" not in manifest.stages
        if speaks_for_run:
            manifest.model, manifest.revision = plan.config.model, plan.model.revision
            manifest.versions = package_versions()
        manifest.data |= {split: plan.corpus.digest(split) for split in _SPLITS_READ[name]}
        manifest.stages[name] = record
        manifest.write(self._run.manifest)
        save_config(plan.config, self._run.config, keep=() if speaks_for_run else train.CONFIG_KEYS)

    def _refuse_foreign_files(self) -> None:
        for path in sorted({self._run.config, *self._run.results}):
            if path.exists():
                raise InputError(
                    f"{path} is not from a run, and would be overwritten. Set another output_dir."
                )


_SPLITS_READ: dict[str, tuple[Split, ...]] = {
    "search": (),
    "train": ("train", "validation"),
    "eval": ("eval",),
}
