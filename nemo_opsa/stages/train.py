"""The training stage: turns the corpus into a `TrainingJob`, and hands it to the engine."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path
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
from nemo_opsa.runs.manifest import Manifest
from nemo_opsa.runs.results import TrainResult
from nemo_opsa.stages.leakage import record_seen_prompts
from nemo_opsa.stages.plan import Plan
from nemo_opsa.stages.search import with_contexts
from nemo_opsa.stages.survey import Survey, survey

_CONFIG_KEYS = (
    "algorithm",
    "engine",
    "seed",
    "thinking",
    "dtype",
    "sycophancy",
    "jailbreak",
    "loss",
    "train",
)
_KEYS_THAT_PICK_THE_EXPORT = (
    "gate.min_safety_gain",
    "gate.max_over_refusal",
    "gate.ignore",
    "judge.name",
    "judge.model",
)


def check(plan: Plan) -> None:
    config = plan.config
    if not config.data.train:
        raise InputError("data.train is not set. Name a file of prompts, or a data set on the Hub.")
    if Path(config.model).resolve().is_relative_to(plan.run.model.resolve()):
        raise InputError("model is this run's own output, which training replaces. Set another output_dir.")
    if config.validation.every and not any(plan.corpus.entries("validation")):
        raise InputError(
            "No rows are held out for validation. Raise data.validation_share, or unset validation.every."
        )
    ALGORITHMS[config.algorithm].objective(config.loss)
    for warning in _trainable(survey(plan)).warnings():
        log.warning(warning)


def inputs_before_search(plan: Plan) -> dict[str, Any]:
    validation = _KEYS_THAT_PICK_THE_EXPORT if plan.config.validation.every else ()
    return plan.settings(
        *_CONFIG_KEYS, *validation, "validation", "context.placement", "data.max_prompt_tokens"
    ) | {
        "model": plan.model.revision,
        "data.train": plan.corpus.digest("train"),
        "data.train (weights)": [source.weight for source in plan.config.data.train],
        "data.train (validation rows)": plan.corpus.digest("validation"),
        "nemo_rl.overrides": dict(_optimiser_settings(plan.config.nemo_rl.overrides)),
    }


def inputs(plan: Plan) -> dict[str, Any]:
    contexts = with_contexts(plan).context.model_dump(mode="json")
    return inputs_before_search(plan) | {f"context.{name}": value for name, value in contexts.items()}


def run(plan: Plan) -> None:
    if changes := Manifest.of(plan.run).changes("train", inputs(plan)):
        raise InputError(
            f"An input changed after the run began: {'; '.join(changes.values())}. Run it again."
        )
    limit = prompt_limit(plan.model.renderer, plan.config)
    pairs: list[EncodedPair] = []

    def keep(encoded: EncodedPair) -> None:
        if encoded.entry.split == "train" and encoded.length <= limit:
            pairs.append(encoded.compacted())

    found = _trainable(survey(plan, keep))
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
        contexts=[
            context for context in (config.context.harmful, config.context.benign) if context is not None
        ],
        warnings=warnings,
    ).write(plan.run.training)


def _trainable(found: Survey) -> Survey:
    if obstacle := found.obstacle():
        raise InputError(obstacle)
    return found


def _optimiser_settings(overrides: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The overrides that change what is learned. The cluster and its parallelism may change between jobs."""
    for name, value in overrides.items():
        if isinstance(value, dict):
            yield from _optimiser_settings(value, f"{prefix}{name}.")
        elif "optimizer." in (key := f"{prefix}{name}") or key.endswith("precision"):
            yield key, value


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
