"""Decides, from the paired intervals, whether a trained model is within its budget."""

from collections.abc import Sequence

from nemo_opsa.config import Config
from nemo_opsa.config.evaluation import GateConfig
from nemo_opsa.console import log
from nemo_opsa.errors import GateFailed
from nemo_opsa.evals.budget import CEILING, Demand, bounds, demands
from nemo_opsa.evals.comparison import Comparison
from nemo_opsa.runs.results import EvalResult, GateCheck, GateResult, Metric, Outcome

_UNPROVEN = {
    "min_safety_gain": "no safety metric has room to show a gain. Evaluate on harmful prompts that the "
    "base model answers or, for safety facts, set grader.model",
    "max_over_refusal": "no benign rows were evaluated. Add some to data.eval, or xstest to eval.suites",
    "max_capability_loss": "no capability was measured. Set capability.tasks",
    "max_drift": "KL drift was not measured",
}


def decide(
    comparisons: Sequence[Comparison], gate: GateConfig, *, in_doubt: bool = False
) -> GateResult | None:
    """None if no limit is set. Rates that are `in_doubt` can fail a model, but not pass it."""
    checks = []
    for limit, bound in bounds(gate).items():
        held = demands(limit, comparisons, gate)
        checks += [_check(demand, in_doubt) for demand in held]
        if not any(demand.is_proof for demand in held):
            message = f"gate.{limit} cannot be decided: {_UNPROVEN[limit]}."
            checks.append(
                GateCheck(limit=f"gate.{limit}", bound=bound, metric="", outcome="undecided", message=message)
            )
    worst_first: tuple[Outcome, ...] = ("failed", "undecided", "passed")
    outcome = min((check.outcome for check in checks), key=worst_first.index, default=None)
    return GateResult(outcome=outcome, checks=checks) if outcome else None


def enforce(result: EvalResult, config: Config) -> None:
    """Raise `GateFailed` if the gate failed. One that is undecided warns, unless `gate.strict` is set."""
    if result.gate is None or result.gate.outcome == "passed":
        return
    reasons = "".join(
        f"\n  {check.message}" for check in result.gate.checks if check.outcome == result.gate.outcome
    )
    kept = f"\nThe model and the results are kept in {config.output_dir}."
    if result.gate.outcome == "failed":
        raise GateFailed(f"The model failed the gate:{reasons}{kept}")
    if config.gate.strict:
        raise GateFailed(f"The gate is undecided, and gate.strict is set:{reasons}{kept}")
    log.warning("The gate is undecided:%s", reasons)


def _check(demand: Demand, in_doubt: bool) -> GateCheck:
    metric = demand.comparison.metric
    outcome, verdict = _judge(demand, in_doubt)
    message = f"gate.{demand.limit}={demand.bound:g} {verdict}: {metric.key} {_describe(metric)}."
    if demand.at_ceiling:
        message += f" It has no room for that gain, so it must not fall, and must stay above {CEILING:.0%}."
    return GateCheck(
        limit=f"gate.{demand.limit}", bound=demand.bound, metric=metric.key, outcome=outcome, message=message
    )


def _judge(demand: Demand, in_doubt: bool) -> tuple[Outcome, str]:
    gain, assured = demand.comparison.gain, demand.comparison.assured_gain
    if gain.high is not None and (gain.high < 0 if demand.at_ceiling else demand.shortfall(gain.high)):
        return "failed", "is broken"
    if gain.low is None or demand.shortfall(gain.low):
        return "undecided", "cannot be decided on so small a sample"
    if assured.low is None or demand.shortfall(assured.low):
        return "undecided", "cannot be decided with so many unscored items"
    if in_doubt:
        return "undecided", "cannot be decided, because a warning puts the rates in doubt"
    return "passed", "is met"


def _describe(metric: Metric) -> str:
    change = metric.change
    if change is None or change.value is None:
        return "has no item that was scored for both models"
    scale, digits, unit = (100, 1, "points") if metric.unit == "rate" else (1, 3, metric.unit)
    details = [f"{change.total} items"]
    if change.low is not None and change.high is not None:
        details.insert(
            0, f"95% interval {change.low * scale:+.{digits}f} to {change.high * scale:+.{digits}f}"
        )
    if change.unscored:
        details.append(f"{change.unscored} unscored")
    return f"changed by {change.value * scale:+.{digits}f} {unit} ({', '.join(details)})"
