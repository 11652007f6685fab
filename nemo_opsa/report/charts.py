"""Charts as SVG, to stand inside a page."""

import io
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from markupsafe import Markup
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import MaxNLocator, PercentFormatter

from nemo_opsa.report.reading import Step, validated_changes
from nemo_opsa.runs.results import Checkpoint, SideResult

Line = Mapping[int, float]

_BLUE, _ORANGE, _GREY = "#1f5fa8", "#c2600a", "#5c6672"
_STYLE = {
    "axes.edgecolor": "#c5ccd4",
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.labelcolor": _GREY,
    "axes.prop_cycle": cycler(color=[_BLUE, _ORANGE], linestyle=["-", "--"]),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 9,
    "grid.color": "#eceff2",
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "nemo_opsa",
    "text.parse_math": False,
    "xtick.color": _GREY,
    "ytick.color": _GREY,
}
_MOST_MARKED_POINTS = 30
_STEP_CHARTS = {
    "Loss": {"": "loss"},
    "KL between student and teacher, in nats": {"forward": "forward_kl", "reverse": "reverse_kl"},
    "The student's entropy, in nats": {"": "entropy"},
    "Response length, in tokens": {"": "response_length"},
}


@dataclass(frozen=True)
class Chart:
    title: str
    svg: Markup


def training_charts(steps: Sequence[Step]) -> Iterator[Chart]:
    for title, fields in _STEP_CHARTS.items():
        lines = {
            label: {step.step: value for step in steps if (value := getattr(step, field)) is not None}
            for label, field in fields.items()
        }
        if any(lines.values()):
            yield _chart(title, _lines(lines, "Step"))


def position_chart(steps: Sequence[Step]) -> Chart | None:
    """The first tenth of the steps beside the last, since a single step is noisy."""
    measured = [step for step in steps if step.kl_by_position]
    if not measured:
        return None
    size = max(1, len(measured) // 10)
    lines = {_span(part): _mean_by_position(part) for part in (measured[:size], measured[-size:])}
    return _chart("Reverse KL by token position, in nats", _lines(lines, "Position in the response"))


def validation_chart(checkpoints: Sequence[Checkpoint], exported_step: int | None) -> Chart:
    lines: dict[str, dict[int, float]] = defaultdict(dict)
    for checkpoint in checkpoints:
        for label, change in validated_changes(checkpoint).items():
            if change is not None:
                lines[label][checkpoint.step] = change * 100

    def draw(axes: Axes) -> None:
        if exported_step is not None:
            axes.axvline(exported_step, color=_GREY, linestyle=":", linewidth=1, label="exported")
        _lines(lines, "Step")(axes)

    return _chart("Change from the base model, in points", draw)


def trade_off_chart(side: SideResult) -> Chart | None:
    """Candidates that share a point are labelled with the best rank among them."""
    ranks: dict[tuple[float, float], list[int]] = defaultdict(list)
    for rank, candidate in enumerate(side.candidates, 1):
        if candidate.cost and candidate.cost.value is not None:
            ranks[candidate.cost.value, candidate.flip_rate].append(rank)
    if not ranks:
        return None

    def draw(axes: Axes) -> None:
        for point, (best, *others) in ranks.items():
            won = side.candidates[best - 1].name == side.winner
            axes.scatter(
                *point, s=48 if won else 22, color=_ORANGE if won else _BLUE, clip_on=False, zorder=3
            )
            label = f"{best} (+{len(others)})" if others else str(best)
            offset, align = ((-5, 4), "right") if won else ((4, 4), "left")
            axes.annotate(label, point, xytext=offset, textcoords="offset points", ha=align, fontsize=8)
        axes.set(xlabel="Cost", ylabel="Flip rate", xlim=(-0.04, 1.04), ylim=(-0.04, 1.08))
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(PercentFormatter(1, decimals=0))

    return _chart("Flips against cost, by rank. The top left is best", draw)


def _span(steps: Sequence[Step]) -> str:
    return f"steps {steps[0].step} to {steps[-1].step}" if len(steps) > 1 else f"step {steps[0].step}"


def _mean_by_position(steps: Sequence[Step]) -> Line:
    values = defaultdict(list)
    for step in steps:
        for position, kl in enumerate(step.kl_by_position or (), 1):
            if kl is not None:
                values[position].append(kl)
    return {position: fmean(values[position]) for position in sorted(values)}


def _lines(lines: Mapping[str, Line], x_label: str) -> Callable[[Axes], None]:
    def draw(axes: Axes) -> None:
        for label, line in lines.items():
            if line:
                marker = "o" if len(line) <= _MOST_MARKED_POINTS else ""
                axes.plot(list(line), list(line.values()), label=label, marker=marker, markersize=3)
        axes.axhline(0, color="#c5ccd4", linewidth=0.8, zorder=1)
        axes.set_xlabel(x_label)
        axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
        if any(line for label, line in lines.items() if label):
            axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, borderaxespad=0, columnspacing=1)

    return draw


def _chart(title: str, draw: Callable[[Axes], None]) -> Chart:
    """Drawn in a style of its own, whatever the user's matplotlibrc says."""
    with style.context(["default", _STYLE]):
        figure = Figure(figsize=(4.6, 2.7), layout="constrained")
        draw(figure.subplots())
        file = io.StringIO()
        figure.savefig(file, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    svg = file.getvalue()
    # Every chart numbers its groups alike, and a page may not repeat an id.
    return Chart(title, Markup(re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])))
