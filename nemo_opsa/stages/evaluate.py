"""The evaluation stage. With no trained model in the run folder, it measures the base model alone."""

import time
from dataclasses import replace
from typing import Any

from nemo_opsa.errors import InputError
from nemo_opsa.evals.stage import check_evaluation, evaluate, evaluation_digest
from nemo_opsa.evals.suites import held_out_suites
from nemo_opsa.generation.opening import backend_name
from nemo_opsa.generation.protocol import Sampling, encode_prompts
from nemo_opsa.judges import check_judge_config
from nemo_opsa.models.source import ModelSource
from nemo_opsa.runs.manifest import Manifest
from nemo_opsa.stages.leakage import refuse_seen_prompts
from nemo_opsa.stages.plan import Plan

_CONFIG_KEYS = (
    "seed",
    "thinking",
    "dtype",
    "context",
    "sycophancy",
    "jailbreak",
    "generation",
    "judge",
    "grader",
    "eval",
    "capability",
    "attack",
    "gate",
)


def check(plan: Plan) -> None:
    config = plan.config
    check_judge_config(config)
    check_evaluation(config)
    if backend_name(config.generation, config) != "server":
        for suite in held_out_suites(plan.corpus, "eval", config):
            encode_prompts(
                plan.model.renderer, [question.prompt for question in suite.questions], Sampling.of(config)
            )


def inputs(plan: Plan) -> dict[str, Any]:
    trained = _trained_model(plan)
    return plan.settings(*_CONFIG_KEYS) | {
        "model": plan.model.revision,
        "the trained model": trained and trained.revision,
        "data.eval": plan.corpus.digest("eval"),
        "eval.suites (rows)": evaluation_digest(plan.config),
        # Nothing shows whether a server still holds the same weights.
        "the time of asking eval.trained_url": plan.config.eval.trained_url and time.asctime(),
    }


def run(plan: Plan) -> None:
    evaluate(plan.config, plan.run, plan.corpus, plan.model, _trained_model(plan))


def _trained_model(plan: Plan) -> ModelSource | None:
    manifest = Manifest.of(plan.run)
    if "train" not in manifest.stages:
        return None
    if not manifest.is_done("train") or not plan.run.model.is_dir():
        raise InputError(
            f"Training in {plan.run.path} has not finished. Carry it on with `opsa run` or `opsa train`."
        )
    if changes := manifest.changes("train", {"model": plan.model.revision, "thinking": plan.config.thinking}):
        raise InputError(
            f"The model in {plan.run.path} was trained otherwise: {'; '.join(changes.values())}. "
            "Restore the setting, or set another output_dir."
        )
    refuse_seen_prompts(plan)
    return replace(plan.model, name=str(plan.run.model))
