"""A run in a few lines."""

from pathlib import Path

from nemo_opsa.report import figures
from nemo_opsa.report.reading import Results
from nemo_opsa.report.tables import metrics_table
from nemo_opsa.report.terminal import Terminal
from nemo_opsa.report.verdict import judge_note, verdict_of, warnings_of
from nemo_opsa.runs import RunFolder
from nemo_opsa.runs.results import Metric, SideResult

_ALWAYS_SHOWN = {"unusable", "key_words"}
"""The first explains the rates, and the second is all that awareness has with no grader."""


def print_summary(run: RunFolder) -> None:
    """Prints the verdict, the metrics and where the files lie, on standard output."""
    results, terminal = Results(run), Terminal()
    verdict = verdict_of(results)
    terminal.heading(verdict.headline, verdict.tone)
    for reason in verdict.reasons:
        terminal.line(f"  {reason}")
    if evaluation := results.evaluation:
        shown = [metric for metric in evaluation.metrics if _is_notable(metric)]
        terminal.table(metrics_table(shown), headings=False)
        terminal.line(judge_note(evaluation))
        if len(shown) < len(evaluation.metrics):
            terminal.line(f"The report has all {len(evaluation.metrics)} measures.")
    for name, text in _facts(results):
        terminal.line(f"{name + ':':<10}{text}")


def _is_notable(metric: Metric) -> bool:
    """A side measure is left to the page unless it clearly moved."""
    if metric.role != "info" or metric.name in _ALWAYS_SHOWN:
        return True
    return metric.trained is None or figures.tone(metric.change, metric) != "plain"


def _facts(results: Results) -> list[tuple[str, str]]:
    facts = [("Warning", warning) for warning in warnings_of(results)]
    if search := results.search:
        sides = {"harmful": search, "benign": search.benign}
        facts += [("Context", _winner(label, side)) for label, side in sides.items() if side.winner]
    if results.method:
        facts.append(("Training", results.method))
    paths = {"Model": results.run.model, "Report": results.run.report}
    return facts + [(name, str(_from_here(path))) for name, path in paths.items() if path.exists()]


def _winner(label: str, side: SideResult) -> str:
    """The confirmed rate where there is one: the rate that picked a winner flatters it."""
    result = side.confirmation or side.candidates[0]
    prompts = "fresh prompts" if side.confirmation else "of the prompts that chose it"
    flipped = f"flipped {figures.counts(result.flips)} {prompts}"
    return f"'{side.winner}' for {label} prompts, best of {len(side.candidates)}, {flipped}"


def _from_here(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
