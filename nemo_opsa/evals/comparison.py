"""Sets the trained model's scores beside the base model's, item by item."""

from collections.abc import Sequence
from dataclasses import dataclass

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
    trained_scores = {measurement.name: measurement.scores for measurement in trained or ()}
    comparisons = []
    for before in base:
        metric = Metric(
            suite=suite,
            name=before.name,
            title=before.title,
            role=before.role,
            unit=before.unit,
            higher_is_better=before.higher_is_better,
            base=mean(before.scores, before.clusters),
        )
        scores = ItemScores(base=before.scores, clusters=before.clusters)
        if trained is not None:
            scores.trained = trained_scores.get(before.name, dict.fromkeys(before.scores))
            metric.trained = mean(scores.trained, before.clusters)
            metric.change = paired_change(before.scores, scores.trained, before.clusters)
        comparisons.append(Comparison(metric, scores))
    return comparisons
