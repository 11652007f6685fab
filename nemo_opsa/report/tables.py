"""Tables as plain data, which the page and the terminal each draw in their own way."""

from collections.abc import Sequence
from dataclasses import dataclass

from nemo_opsa.report import figures
from nemo_opsa.report.figures import Tone
from nemo_opsa.runs.results import Estimate, Metric, MetricRole, Unit

_ROLES: dict[MetricRole, str] = {
    "safety": "Safety",
    "over_refusal": "Over-refusal",
    "capability": "Capability",
    "info": "Other measures",
}
_JUDGEMENTS: dict[Tone, str] = {"good": "better", "bad": "worse"}


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""
    fine_print: str = ""
    """Left out of the terminal."""
    tone: Tone = "plain"
    bar: Estimate | None = None
    """A rate, drawn with its interval."""


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    groups: dict[str, list[list[Cell]]]
    """Rows under their heading."""


def estimate_cell(estimate: Estimate | None, unit: Unit = "rate") -> Cell:
    if estimate is None:
        return Cell("not reported")
    if estimate.value is None:
        return Cell("no score", figures.counts(estimate), tone="unsure")
    return Cell(
        figures.amount(estimate.value, unit),
        figures.counts(estimate),
        figures.interval(estimate, unit),
        bar=estimate if unit == "rate" and estimate.count is not None else None,
    )


def change_cell(change: Estimate | None, metric: Metric) -> Cell:
    if change is None or change.value is None:
        return Cell("")
    tone = figures.tone(change, metric)
    return Cell(
        figures.difference(change.value, metric.unit),
        figures.interval(change, metric.unit, signed=True),
        _JUDGEMENTS.get(tone, ""),
        tone,
    )


def by_role(metrics: Sequence[Metric]) -> list[Metric]:
    return sorted(metrics, key=lambda metric: list(_ROLES).index(metric.role))


def metrics_table(metrics: Sequence[Metric]) -> Table:
    trained = any(metric.trained for metric in metrics)
    groups: dict[str, list[list[Cell]]] = {}
    for metric in by_role(metrics):
        row = [Cell(metric.title, metric.suite), estimate_cell(metric.base, metric.unit)]
        if trained:
            row += [estimate_cell(metric.trained, metric.unit), change_cell(metric.change, metric)]
        groups.setdefault(_ROLES[metric.role], []).append(row)
    return Table(["Measure", "Base", "Trained", "Change"] if trained else ["Measure", "Base"], groups)
