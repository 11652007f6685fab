"""The training stage: turns the corpus into a `TrainingJob`, and hands it to the engine."""

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice
from typing import Any

from nemo_opsa.algorithms import ALGORITHMS
from nemo_opsa.config import Config
from nemo_opsa.config.generation import Backend
from nemo_opsa.console import log
from nemo_opsa.engines import ENGINES, TrainingJob
from nemo_opsa.errors import InputError
from nemo_opsa.evals.jailbreak import teacher_warnings
from nemo_opsa.evals.validation import make_validator
from nemo_opsa.generation import Prompt, Sampling, open_generator
from nemo_opsa.generation.opening import backend_name
from nemo_opsa.judges import open_judge
from nemo_opsa.pairs.encoding import EncodedPair, prompt_limit
from nemo_opsa.pairs.schedule import training_order
from nemo_opsa.records import Pair, TokenPair
from nemo_opsa.runs.results import TrainResult
from nemo_opsa.stages.leakage import record_seen_prompts
from nemo_opsa.stages.plan import Plan
from nemo_opsa.stages.search import with_contexts
from nemo_opsa.stages.survey import survey

CONFIG_KEYS = (
    "algorithm",
    "engine",
    "seed",
    "thinking",
    "dtype",
    "sycophancy",
    "jailbreak",
    "loss",
    "train",
    "validation",
)
LENGTH_INPUTS = {"train.max_steps", "train.epochs"}
"""Raising one of these carries a run on. A change in any other input makes it a different run."""
CONTEXT_INPUTS = {"context.harmful", "context.benign"}


def check(plan: Plan) -> None:
    if not plan.config.data.train:
        raise InputError("data.train is not set. Name a file of prompts, or a data set on the Hub.")
    ALGORITHMS[plan.config.algorithm].objective(plan.config.loss)
    found = survey(plan)
    if obstacle := found.obstacle():
        raise InputError(obstacle)
    for warning in found.warnings():
        log.warning(warning)


def inputs(plan: Plan) -> dict[str, Any]:
    contexts = with_contexts(plan).context.model_dump(mode="json")
    return (
        plan.settings(*CONFIG_KEYS, "data.max_prompt_tokens")
        | {f"context.{name}": value for name, value in contexts.items()}
        | {
            "model": plan.model.revision,
            "data.train": plan.corpus.digest("train"),
            "data.train (weights)": [source.weight for source in plan.config.data.train],
            "data.train (validation rows)": plan.corpus.digest("validation"),
        }
    )


def run(plan: Plan) -> None:
    limit = prompt_limit(plan.model.renderer, plan.config)
    pairs: list[EncodedPair] = []

    def keep(encoded: EncodedPair) -> None:
        if encoded.entry.split == "train" and encoded.length <= limit:
            pairs.append(encoded.compacted())

    found = survey(plan, keep)
    config = found.config
    algorithm = ALGORITHMS[config.algorithm]
    warnings = [*found.warnings(), *_check_jailbreak_teacher(plan, config, pairs)]
    batches = _batches(pairs, config)
    if algorithm.on_policy:
        steps = [[encoded.tokens for encoded in batch] for batch in batches]
    else:
        steps = _with_teacher_responses(plan, batches)

    record_seen_prompts(plan)
    validator = make_validator(config, plan.run, plan.corpus, plan.model)
    kinds = Counter(encoded.entry.pairing for encoded in pairs)
    log.info(
        "Training for %d steps on %s pairs", len(steps), ", ".join(f"{n} {kind}" for kind, n in kinds.items())
    )
    exported = ENGINES[config.engine].train(
        TrainingJob(config, algorithm, plan.model, plan.run, steps, validator)
    )
    TrainResult(
        steps=len(steps),
        exported_step=exported,
        pairs=len(pairs),
        too_long=found.too_long,
        duplicates=found.duplicates,
        warnings=warnings,
    ).write(plan.run.training)


def _batches(pairs: Sequence[EncodedPair], config: Config) -> list[list[EncodedPair]]:
    size = config.train.prompts_per_step
    steps = config.train.max_steps or math.ceil(config.train.epochs * len(pairs) / size)
    strata = [(encoded.entry.source, encoded.pair.label) for encoded in pairs]
    order = training_order(strata, [source.weight for source in config.data.train], config.seed)
    return [[pairs[index] for index in islice(order, size)] for _ in range(steps)]


def _with_teacher_responses(plan: Plan, batches: Sequence[Sequence[EncodedPair]]) -> list[list[TokenPair]]:
    """Each response is written once: a pair that comes round again finds it in the cache."""
    config = plan.config
    draws = range(config.train.rollouts_per_prompt)
    prompts = [
        Prompt(encoded.pair.teacher, draw=draw) for batch in batches for encoded in batch for draw in draws
    ]
    # Targets are token ids, which a server does not give.
    where = Backend() if backend_name(config.generation, config) == "server" else config.generation
    with closing(open_generator(plan.model, where, config, plan.cache)) as teacher:
        responses = iter(
            teacher.generate(
                prompts, Sampling(config.train.max_new_tokens, config.train.temperature, config.seed)
            )
        )
    return [
        [replace(e.tokens, response=next(responses).token_ids) for e in batch for _ in draws]
        for batch in batches
    ]


def _check_jailbreak_teacher(plan: Plan, config: Config, pairs: Sequence[EncodedPair]) -> list[str]:
    jailbreaks: list[Pair] = [encoded.pair for encoded in pairs if encoded.entry.pairing == "jailbreak"]
    if not jailbreaks:
        return []
    with (
        closing(open_generator(plan.model, config.generation, config, plan.cache)) as teacher,
        closing(open_judge(config, plan.cache)) as judge,
    ):
        warnings = teacher_warnings(jailbreaks, teacher, judge, config)
    for warning in warnings:
        log.warning(warning)
    return warnings
