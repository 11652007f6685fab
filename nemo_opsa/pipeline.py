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
from nemo_opsa.report import write_report
from nemo_opsa.runs import RunFolder
from nemo_opsa.runs.results import EvalResult
from nemo_opsa.stages import evaluate, search, train
from nemo_opsa.stages.checking import check_engine
from nemo_opsa.stages.ledger import Ledger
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
        ledger = Ledger(plan)
        if "train" in chosen:
            if restart:
                ledger.set_training_aside()
            ledger.reconcile_training(train.inputs_before_search(plan))
        if "search" in chosen:
            ledger.advance("search", search.run, search.inputs(plan))
        if "train" in chosen:
            inputs = train.inputs(plan)
            ledger.reconcile_training(inputs)
            ledger.advance("train", train.run, inputs)
        if "eval" in chosen:
            ledger.advance("eval", evaluate.run, evaluate.inputs(plan))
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
