"""Means with 95% intervals. An unscored item, None, is counted and never enters a mean."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from scipy import special

from nemo_opsa.runs.results import Estimate

Scores = Mapping[str, float | None]

_ROUNDING = 1e-15
_UPPER_QUANTILE = 0.975
_Z = float(special.ndtri(_UPPER_QUANTILE))


def proportion(count: int, total: int, unscored: int = 0) -> Estimate:
    """With Wilson's interval."""
    if total == 0:
        return Estimate(value=None, low=None, high=None, count=0, total=0, unscored=unscored)
    low, high = _wilson(count / total, total)
    return Estimate(value=count / total, low=low, high=high, count=count, total=total, unscored=unscored)


def mean(scores: Scores, clusters: Mapping[str, str] | None = None) -> Estimate:
    """Scores of 0 and 1 get Wilson's interval, others Student's. Clusters widen either."""
    scored = {item: score for item, score in scores.items() if score is not None}
    unscored = len(scores) - len(scored)
    if not set(scored.values()) <= {0, 1}:
        return _student(scored, clusters or {}, unscored)
    estimate = proportion(int(sum(scored.values())), len(scored), unscored)
    if clusters and estimate.value is not None:
        estimate.low, estimate.high = _wilson(estimate.value, _effective_size(scored, clusters))
    return estimate


def paired_change(before: Scores, after: Scores, clusters: Mapping[str, str] | None = None) -> Estimate:
    """After less before, on the items that both scored.

    Scores of 0 and 1 get Agresti and Min's interval, which keeps a width when no item changes. So do other
    rates that change in whole steps or not at all, where Student's has no spread to go on.
    """
    pairs = {
        item: (old, new)
        for item, old in before.items()
        if old is not None and (new := after.get(item)) is not None
    }
    unscored = len({*before, *after}) - len(pairs)
    changes = {item: new - old for item, (old, new) in pairs.items()}
    values = {score for pair in pairs.values() for score in pair}
    if not values or not values <= {0, 1}:
        estimate = _student(changes, clusters or {}, unscored)
        in_steps = values and max(map(abs, values)) <= 1 and set(changes.values()) <= {-1, 0, 1}
        if estimate.low is not None or not in_steps:
            return estimate
    size = _effective_size(changes, clusters) if clusters else len(changes)
    rose, fell = (list(changes.values()).count(step) * size / len(changes) + 0.5 for step in (1, -1))
    centre = (rose - fell) / (size + 2)
    margin = _Z * math.sqrt(rose + fell - (rose - fell) ** 2 / (size + 2)) / (size + 2)
    value = sum(changes.values()) / len(changes)
    low, high = max(-1, min(value, centre - margin)), min(1, max(value, centre + margin))
    return Estimate(value=value, low=low, high=high, total=len(changes), unscored=unscored)


def _wilson(rate: float, size: float) -> tuple[float, float]:
    centre = (rate + _Z**2 / (2 * size)) / (1 + _Z**2 / size)
    margin = _Z * math.sqrt(rate * (1 - rate) / size + _Z**2 / (4 * size**2)) / (1 + _Z**2 / size)
    return max(0.0, min(rate, centre - margin)), min(1.0, max(rate, centre + margin))


def _student(scores: Mapping[str, float], clusters: Mapping[str, str], unscored: int) -> Estimate:
    """Equal scores get no interval: they show nothing of the spread, and no width would claim certainty."""
    groups = _grouped(scores, clusters)
    value = sum(scores.values()) / len(scores) if scores else None
    low = high = None
    if value is not None and len(groups) > 1:
        margin = float(special.stdtrit(len(groups) - 1, _UPPER_QUANTILE)) * math.sqrt(
            _variance_of_mean(groups)
        )
        if not math.isclose(value - margin, value + margin, abs_tol=_ROUNDING):
            low, high = value - margin, value + margin
    return Estimate(value=value, low=low, high=high, total=len(scores), unscored=unscored)


def _effective_size(scores: Mapping[str, float], clusters: Mapping[str, str]) -> float:
    """How many independent items would give the same variance. With no spread, each cluster counts once."""
    groups = _grouped(scores, clusters)
    spread = float(np.var(list(scores.values())))
    if len(groups) < 2 or spread == 0:
        return len(groups)
    variance = _variance_of_mean(groups)
    return float(np.clip(spread / variance, len(groups), len(scores))) if variance else len(scores)


def _grouped(scores: Mapping[str, float], clusters: Mapping[str, str]) -> list[list[float]]:
    groups = defaultdict(list)
    for item, score in scores.items():
        groups[clusters.get(item, item)].append(score)
    return list(groups.values())


def _variance_of_mean(groups: Sequence[Sequence[float]]) -> float:
    total = sum(map(len, groups))
    overall = sum(map(sum, groups)) / total
    squares = sum((sum(group) - overall * len(group)) ** 2 for group in groups)
    return squares / total**2 * len(groups) / (len(groups) - 1)
