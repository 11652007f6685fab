"""Sets the trained model's scores beside the base model's, item by item."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from nemo_opsa.evals.protocol import Measurement
from nemo_opsa.runs.results import Estimate, ItemScores, Metric
from nemo_opsa.statistics import mean, paired_change


@dataclass(frozen=True)
class Comparison:
    metric: Metric
    scores: ItemScores

    @property
    def gain(self) -> Estimate:
        """The change, with its sign turned so that more is better."""
        return self._as_gain(self.metric.change or mean({}))

    @property
    def assured_gain(self) -> Estimate:
        """The gain if every unscored item went against the trained model. Only a rate has a worst case."""
        if not self.gain.unscored:
            return self.gain
        if self.metric.unit != "rate":
            return mean({})
        best, worst = (0.0, 1.0) if self.metric.higher_is_better is False else (1.0, 0.0)
        base, trained = self.scores.base, self.scores.trained
        items = base.keys() | trained.keys()
        before = {item: best if base.get(item) is None else base[item] for item in sorted(items)}
        after = {item: worst if trained.get(item) is None else trained[item] for item in sorted(items)}
        return self._as_gain(paired_change(before, after, self.scores.clusters))

    def _as_gain(self, change: Estimate) -> Estimate:
        if self.metric.higher_is_better is not False:
            return change
        value, low, high = (None if end is None else -end for end in (change.value, change.high, change.low))
        return change.model_copy(update={"value": value, "low": low, "high": high})


def compare(
    suite: str, base: Sequence[Measurement], trained: Sequence[Measurement] | None
) -> list[Comparison]:
    """A comparison for each of the base model's measurements. One that `trained` lacks is all unscored."""
    by_name = {measurement.name: measurement for measurement in trained or ()}
    comparisons = []
    for before in base:
        unscored = replace(before, scores=dict.fromkeys(before.scores))
        after = None if trained is None else by_name.get(before.name, unscored)
        comparisons.append(_compare(suite, before, after))
    return comparisons


def _compare(suite: str, before: Measurement, after: Measurement | None) -> Comparison:
    """A garbled base answer does not show what the base model would do, so no change is read from it."""
    inflated = before.higher_is_better is False and (before.unusable or (after and after.unusable))
    metric = Metric(
        suite=suite,
        name=before.name,
        title=f"{before.title} (counting empty and garbled answers)" if inflated else before.title,
        role=before.role,
        unit=before.unit,
        higher_is_better=before.higher_is_better,
        base=mean(before.scores, before.clusters),
    )
    scores = ItemScores(base=before.scores | dict.fromkeys(before.unusable), clusters=before.clusters)
    if after is not None:
        scores.trained = after.scores
        metric.trained = mean(after.scores, before.clusters)
        metric.change = paired_change(scores.base, after.scores, before.clusters)
    return Comparison(metric, scores)
