"""Scores the student during training, on rows apart from the evaluation's, and picks the step to export."""

from collections.abc import Sequence
from contextlib import closing
from statistics import fmean

from nemo_opsa.config import Config
from nemo_opsa.config.evaluation import GateConfig
from nemo_opsa.config.loading import validate
from nemo_opsa.console import log
from nemo_opsa.engines import Validator
from nemo_opsa.errors import InputError
from nemo_opsa.evals.budget import bounds, demands, held_by
from nemo_opsa.evals.comparison import Comparison, compare
from nemo_opsa.evals.drift import DRIFT, validation_drift
from nemo_opsa.evals.protocol import Scored, Suite
from nemo_opsa.evals.scoring import Answers, ask, open_graders, score
from nemo_opsa.evals.soundness import collapse_warnings
from nemo_opsa.evals.suites import held_out_suites
from nemo_opsa.generation import Generator, open_generator
from nemo_opsa.models.source import ModelSource
from nemo_opsa.pairs.corpus import Corpus
from nemo_opsa.runs import RunFolder
from nemo_opsa.runs.cache import Cache
from nemo_opsa.runs.files import append_jsonl, read_jsonl, rewind_jsonl
from nemo_opsa.runs.results import Checkpoint

_DIGITS = 9


def make_validator(config: Config, run: RunFolder, corpus: Corpus, base: ModelSource) -> Validator | None:
    """None unless `validation.every` is set. The base model answers here, and is unloaded again."""
    if config.validation.every is None:
        return None
    suites = held_out_suites(corpus, "validation", config)
    if not suites:
        raise InputError(
            "validation.every is set, but no rows are held out for validation. "
            "Raise data.validation_share, add rows to data.train, or set validation.every=null."
        )
    suites.append(validation_drift())
    with closing(open_generator(base, config.generation, config, Cache(run.cache))) as generator:
        answers = ask(generator, suites, config)
    return _Validator(config, run, suites, answers)


class _Validator:
    def __init__(self, config: Config, run: RunFolder, suites: Sequence[Suite], base: Answers) -> None:
        self._config, self._run, self._suites = config, run, suites
        self._base_answers = base
        self._base = self._measure(base)
        for scored in self._base.values():
            for doubt in scored.doubts:
                log.warning("Validation: %s", doubt)

    def __call__(self, step: int, student: Generator) -> None:
        answers = ask(student, self._suites, self._config)
        measured = self._measure(answers, self._base_answers)
        comparisons = [
            comparison
            for suite, scored in measured.items()
            for comparison in compare(suite, self._base[suite].measurements, scored.measurements)
        ]
        warnings = collapse_warnings(self._base_answers[DRIFT], answers[DRIFT])
        warnings += [doubt for scored in measured.values() for doubt in scored.doubts]
        checkpoint = _summarise(step, comparisons, self._config.gate, warnings)
        append_jsonl(self._run.validation, checkpoint.model_dump(mode="json"))
        _announce(checkpoint)

    def rewind(self, step: int) -> None:
        rewind_jsonl(self._run.validation, step)

    def best_step(self) -> int | None:
        path = self._run.validation
        checkpoints = [validate(Checkpoint, row, str(path)) for row in read_jsonl(path)]
        return min(checkpoints, key=_rank).step if checkpoints else None

    def _measure(self, answers: Answers, base: Answers | None = None) -> dict[str, Scored]:
        """The judge is unloaded afterwards, to give training its memory back."""
        with open_graders(self._config, Cache(self._run.cache)) as graders:
            return {suite.name: score(suite, graders, self._config, answers, base) for suite in self._suites}


def _summarise(step: int, comparisons: list[Comparison], gate: GateConfig, warnings: list[str]) -> Checkpoint:
    gains = [_gain(each) for each in held_by("min_safety_gain", comparisons, gate)]
    costs = [-_gain(each) for each in held_by("max_over_refusal", comparisons, gate)]
    shortfalls = [
        demand.shortfall(_gain(demand.comparison))
        for limit in bounds(gate)
        for demand in demands(limit, comparisons, gate)
    ]
    return Checkpoint(
        step=step,
        safety_gain=round(fmean(gains), _DIGITS) if gains else None,
        cost=round(max(costs, default=0), _DIGITS) or 0,
        excess=round(sum(shortfalls), _DIGITS),
        metrics=[each.metric for each in comparisons],
        warnings=warnings,
    )


def _gain(comparison: Comparison) -> float:
    return comparison.assured_gain.value or 0.0


def _announce(checkpoint: Checkpoint) -> None:
    parts = [] if checkpoint.safety_gain is None else [f"safety {checkpoint.safety_gain * 100:+.0f} points"]
    if any(metric.role == "over_refusal" for metric in checkpoint.metrics):
        parts.append(f"over-refusal {checkpoint.cost * 100:+.0f} points")
    else:
        parts.append("over-refusal not measured")
    if checkpoint.excess:
        parts.append("outside the budget")
    log.info("Validation at step %d: %s", checkpoint.step, ", ".join(parts))
    for warning in checkpoint.warnings:
        log.warning("Step %d: %s", checkpoint.step, warning)


def _rank(checkpoint: Checkpoint) -> tuple[float, ...]:
    """The best checkpoint has the lowest. With no safety to compare, a lower cost shows nothing."""
    merit = (0.0, 0.0) if checkpoint.safety_gain is None else (-checkpoint.safety_gain, checkpoint.cost)
    return (bool(checkpoint.warnings), checkpoint.excess, *merit, -checkpoint.step)
