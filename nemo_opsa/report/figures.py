"""How a figure is written, the same on the page and in the terminal."""

from typing import Literal

from nemo_opsa.runs.results import Estimate, Metric, Unit

Tone = Literal["good", "bad", "unsure", "plain"]

_FORMATS: dict[Unit, tuple[int, str, str, str]] = {
    # The scale, the digits, and what follows an amount and a difference.
    "rate": (100, ".1f", "%", " points"),
    "nats": (1, ".3f", " nats", " nats"),
    "tokens": (1, ".1f", " tokens", " tokens"),
}


def amount(value: float, unit: Unit = "rate") -> str:
    scale, digits, suffix, _ = _FORMATS[unit]
    return f"{value * scale:z{digits}}{suffix}"


def difference(value: float, unit: Unit) -> str:
    scale, digits, _, suffix = _FORMATS[unit]
    return f"{value * scale:+z{digits}}{suffix}"


def interval(estimate: Estimate, unit: Unit = "rate", *, signed: bool = False) -> str:
    if estimate.low is None or estimate.high is None:
        return "no interval"
    scale, digits, *_ = _FORMATS[unit]
    spec = f"{'+' if signed else ''}z{digits}"
    return f"{estimate.low * scale:{spec}} to {estimate.high * scale:{spec}}"


def counts(estimate: Estimate) -> str:
    scored = f"n={estimate.total}" if estimate.count is None else f"{estimate.count}/{estimate.total}"
    return f"{scored}, {estimate.unscored} unscored" if estimate.unscored else scored


def tone(change: Estimate | None, metric: Metric) -> Tone:
    """A change is good or bad only if its interval leaves out zero."""
    if change is None or change.low is None or change.high is None or metric.higher_is_better is None:
        return "plain"
    if change.low <= 0 <= change.high:
        return "plain"
    return "good" if (change.low > 0) == metric.higher_is_better else "bad"
