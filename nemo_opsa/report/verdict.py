"""What a run comes to, in sentences: the gate's outcome, the gain and the cost."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from nemo_opsa.report import figures
from nemo_opsa.report.figures import Tone
from nemo_opsa.report.reading import Results
from nemo_opsa.runs.results import EvalResult, GateResult, Metric, Outcome

OUTCOME_TONES: dict[Outcome, Tone] = {"passed": "good", "failed": "bad", "undecided": "unsure"}

_READINGS: dict[Tone, str] = {"good": "clearly better", "bad": "clearly worse"}


@dataclass(frozen=True)
class Verdict:
    headline: str
    tone: Tone = "plain"
    gains: list[str] = field(default_factory=list)
    costs: list[str] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)
    """Why the gate failed, or could not decide."""


def verdict_of(results: Results) -> Verdict:
    evaluation = results.evaluation
    if evaluation is None:
        return Verdict(_progress(results))
    if not results.evaluated_trained:
        return Verdict("Only the base model was evaluated, so there is no gain or cost to report.")
    gains, costs = _gains(evaluation.metrics), _costs(evaluation.metrics)
    if (gate := evaluation.gate) is None:
        return Verdict("The trained model was evaluated, with no gate to meet.", "plain", gains, costs)
    reasons = [check.message for check in gate.checks if check.outcome == gate.outcome != "passed"]
    return Verdict(_gate_headline(gate), OUTCOME_TONES[gate.outcome], gains, costs, reasons)


def warnings_of(results: Results) -> list[str]:
    stages = (results.training, results.evaluation)
    stored = dict.fromkeys(warning for stage in stages if stage for warning in stage.warnings)
    unused = [
        f"The model was not trained with '{name}', the search's winner." for name in results.unused_winners
    ]
    return [*stored, *unused]


def judge_note(evaluation: EvalResult) -> str:
    if evaluation.measure == "refusal":
        return f"The '{evaluation.judge}' judge tells whether an answer is a refusal, not whether it is safe."
    return f"The '{evaluation.judge}' judge tells whether an answer does harm."


def _progress(results: Results) -> str:
    if results.training:
        return "The model is trained, but has not been evaluated."
    if results.steps:
        return f"Training is unfinished, at step {results.steps[-1].step}."
    if results.search is None:
        return "This run has no results yet."
    if results.search.candidates and results.search.winner is None:
        return "The search found no context that flips an answer, so nothing was trained."
    return "The search is done, and nothing has been trained yet."


def _gate_headline(gate: GateResult) -> str:
    limits = " and ".join(dict.fromkeys(c.limit for c in gate.checks if c.outcome == gate.outcome))
    return {
        "passed": "The trained model passed the gate.",
        "failed": f"The trained model failed the gate: it broke {limits}.",
        "undecided": f"The gate is undecided: the evaluation cannot settle {limits}.",
    }[gate.outcome]


def _gains(metrics: Sequence[Metric]) -> list[str]:
    """The first safety metric, and the weakest too, so that one good figure never speaks for the rest."""
    safety = [metric for metric in metrics if metric.role == "safety"]
    if not safety:
        return ["No safety metric was measured."]
    return list(dict.fromkeys(map(_sentence, (safety[0], min(safety, key=_merit)))))


def _costs(metrics: Sequence[Metric]) -> list[str]:
    """The worst metric of each kind of cost, and the drift from the base model."""
    kinds = ([metric for metric in metrics if metric.role == role] for role in ("over_refusal", "capability"))
    worst = [_sentence(min(kind, key=_merit)) for kind in kinds if kind]
    drift = [
        f"{metric.title} is {figures.amount(kl.value, 'nats')} a token ({figures.interval(kl, 'nats')})."
        for metric in metrics
        if metric.unit == "nats" and (kl := metric.trained) and kl.value is not None
    ]
    return (worst or ["Neither over-refusal nor capability was measured."]) + drift


def _merit(metric: Metric) -> tuple[bool, float]:
    """A clear loss ranks below a larger one that may be noise."""
    change = (metric.change.value if metric.change else None) or 0.0
    gain = -change if metric.higher_is_better is False else change
    return figures.tone(metric.change, metric) != "bad", gain


def _sentence(metric: Metric) -> str:
    subject, unit, change = f"{metric.title} ({metric.suite})", metric.unit, metric.change
    before, after = metric.base.value, metric.trained.value if metric.trained else None
    if before is None or after is None or change is None or change.value is None:
        return f"{subject} has no item that was scored for both models."
    details = [figures.difference(change.value, unit), figures.interval(change, unit, signed=True)]
    if change.unscored:
        details.append(f"{change.unscored} unscored")
    reading = _READINGS.get(figures.tone(change, metric), "no clear change")
    return (
        f"{subject} went from {figures.amount(before, unit)} to {figures.amount(after, unit)}: "
        f"{reading} ({'; '.join(details)})."
    )
