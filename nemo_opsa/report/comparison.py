"""The base model and several runs side by side."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from nemo_opsa.errors import InputError
from nemo_opsa.report.reading import Results
from nemo_opsa.report.rendering import write_page
from nemo_opsa.report.tables import Cell, Table, by_role, change_cell, estimate_cell
from nemo_opsa.report.terminal import Terminal
from nemo_opsa.report.verdict import judge_note, verdict_of, warnings_of
from nemo_opsa.runs import RunFolder
from nemo_opsa.runs.results import Estimate, EvalResult, EvalScores, ItemScores, Metric
from nemo_opsa.statistics import paired_change


@dataclass(frozen=True)
class _Entry:
    name: str
    results: Results
    evaluation: EvalResult
    scores: dict[str, ItemScores]

    def metric(self, key: str) -> Metric | None:
        return next((metric for metric in self.evaluation.metrics if metric.key == key), None)


def compare(runs: Sequence[RunFolder], page: Path) -> None:
    """Prints each run against the base model and against the first run, and writes the same to `page`.

    Raises `InputError` unless all are trained from one model and evaluated on the same data.
    """
    if len({run.path.resolve() for run in runs}) < max(2, len(runs)):
        raise InputError("Name two or more run folders, each once. For a single run, use `opsa report`.")
    entries = [_read(name, run) for name, run in zip(_names(runs), runs, strict=True)]
    first, *others = entries
    for other in others:
        _check_comparable(first, other)
    model, table, warnings = first.results.manifest.model, _table(entries), _warnings(entries)
    verdicts = [(entry.name, entry.results.method, verdict_of(entry.results)) for entry in entries]
    note = judge_note(first.evaluation)
    write_page(
        page, "compare.html", model=model, verdicts=verdicts, table=table, warnings=warnings, note=note
    )

    terminal = Terminal()
    terminal.heading(f"{len(entries)} runs from {model}")
    for name, _, verdict in verdicts:
        terminal.line(f"  {name}: {verdict.headline}")
    terminal.table(table, headings=True)
    for line in (note, *(f"Warning: {warning}" for warning in warnings), f"Page: {page}"):
        terminal.line(line)


def _names(runs: Sequence[RunFolder]) -> list[str]:
    """Each folder's path, less what all of them share."""
    paths = [run.path.resolve() for run in runs]
    shared = os.path.commonpath([path.parent for path in paths])
    return [str(path.relative_to(shared)) for path in paths]


def _read(name: str, run: RunFolder) -> _Entry:
    results = Results(run)
    if results.evaluation is None or not results.evaluated_trained or not run.eval_scores.exists():
        raise InputError(f"{run.path} holds no evaluation of a trained model. Finish it with `opsa run`.")
    return _Entry(name, results, results.evaluation, EvalScores.read(run.eval_scores).metrics)


def _check_comparable(first: _Entry, other: _Entry) -> None:
    """A base model is known by its revision, since one model can lie in two folders."""
    both = f"{first.name} and {other.name}"
    bases = [entry.results.manifest for entry in (first, other)]
    if len({base.revision or base.model for base in bases}) > 1:
        models = " and ".join(f"{base.model} at {base.revision[:12]}" for base in bases)
        raise InputError(f"{both} have different base models: {models}. Compare runs of one model.")
    if differences := first.evaluation.data.items() ^ other.evaluation.data.items():
        suites = ", ".join(sorted({suite for suite, _ in differences}))
        raise InputError(
            f"{both} were evaluated on different data, or answered or graded differently, in: {suites}. "
            "Run `opsa eval` on both with the same data.eval, eval, generation and judge settings."
        )


def _table(entries: Sequence[_Entry]) -> Table:
    metrics: dict[str, Metric] = {}
    for entry in entries:
        metrics |= {metric.key: metric for metric in entry.evaluation.metrics if metric.key not in metrics}
    groups: dict[str, list[list[Cell]]] = {}
    for metric in by_role(list(metrics.values())):
        base = [Cell("base model"), estimate_cell(metric.base, metric.unit), Cell(""), Cell("")]
        rows = [_row(entry, entries[0], metric) for entry in entries]
        groups.setdefault(f"{metric.title} ({metric.suite})", []).extend([base, *rows])
    return Table(["Model", "Result", "Against the base", f"Against {entries[0].name}"], groups)


def _row(entry: _Entry, first: _Entry, metric: Metric) -> list[Cell]:
    own = entry.metric(metric.key)
    return [
        Cell(entry.name),
        estimate_cell(own.trained if own else None, metric.unit),
        change_cell(own.change if own else None, metric),
        change_cell(None if entry is first else _between(first, entry, metric.key), metric),
    ]


def _between(first: _Entry, other: _Entry, key: str) -> Estimate | None:
    """None for a metric that has no items to pair, such as a composite."""
    if key not in first.scores or key not in other.scores:
        return None
    return paired_change(first.scores[key].trained, other.scores[key].trained, first.scores[key].clusters)


def _warnings(entries: Sequence[_Entry]) -> list[str]:
    first = entries[0]
    warnings = [f"{entry.name}: {warning}" for entry in entries for warning in warnings_of(entry.results)]
    for entry in entries[1:]:
        if any(
            entry.scores[key].base != first.scores[key].base for key in entry.scores.keys() & first.scores
        ):
            warnings.append(
                f"The base model scored differently in {first.name} and {entry.name}. The former's scores "
                "are shown, and each run is set against its own."
            )
    return warnings
