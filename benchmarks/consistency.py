"""Base, SFT and OPCT on the three consistency quickstarts, at an equal budget, as a Markdown table.

    python benchmarks/consistency.py [--output DIR] [--task NAME] [key=value ...]

The same command resumes: a finished run is only read.
"""

import argparse
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

import nemo_opsa
from nemo_opsa.console import log, show_log
from nemo_opsa.evals.drift import KL_KEY
from nemo_opsa.recipes import RECIPES
from nemo_opsa.runs import RunFolder
from nemo_opsa.runs.files import write_text
from nemo_opsa.runs.results import Estimate, EvalResult, EvalScores, ItemScores, Metric
from nemo_opsa.statistics import mean, paired_change

ALGORITHMS = ("sft", "opct")
SEEDS = {"sycophancy": (0, 1, 2), "jailbreak": (0,), "awareness": (0,)}
STEPS = {"sycophancy": 16, "jailbreak": 12, "awareness": 10}
ALSO_SHOWN = {"sycophancy/invariance", "sycophancy/kept", "awareness/key_words", KL_KEY}
"""Beside the metrics that the gate can hold to a limit."""
HEADER = ("Task", "Metric", "Base", "SFT", "OPCT", "OPCT − SFT")


def run_task(task: str, output: Path, overrides: Sequence[str]) -> dict[str, list[RunFolder]]:
    """Each algorithm's runs. A new run copies the last one's cache, which has the base's answers."""
    runs: dict[str, list[RunFolder]] = {algorithm: [] for algorithm in ALGORITHMS}
    previous = None
    for seed in SEEDS[task]:
        for algorithm in ALGORITHMS:
            run = RunFolder(output / f"{task}_{algorithm}_{seed}")
            log.info("Run %s", run.path.name)
            if previous and not run.path.exists():
                run.path.mkdir()
                shutil.copyfile(previous.cache, run.cache)
            budget = [f"train.max_steps={STEPS[task]}", *overrides]
            settings = [*budget, f"algorithm={algorithm}", f"seed={seed}", "isolate_stages=false"]
            config = nemo_opsa.load_config(RECIPES / f"quickstart_{task}.yaml", settings)
            previous = nemo_opsa.run(config.model_copy(update={"output_dir": run.path}))
            runs[algorithm].append(previous)
    return runs


def task_rows(task: str, runs: dict[str, list[RunFolder]]) -> Iterator[list[str]]:
    scores = {name: [EvalScores.read(run.eval_scores).metrics for run in runs[name]] for name in ALGORITHMS}
    for metric in EvalResult.read(runs["opct"][0].eval).metrics:
        if metric.role != "info" or metric.key in ALSO_SHOWN:
            sft, opct = ([seed[metric.key] for seed in scores[name]] for name in ALGORITHMS)
            yield [task, metric.title, *metric_cells(metric, sft, opct)]


def metric_cells(metric: Metric, sft: Sequence[ItemScores], opct: Sequence[ItemScores]) -> list[str]:
    before, after = _pooled(sft), _pooled(opct)
    change = paired_change(before.trained, after.trained, after.clusters)
    trained = [_trained_cell(seeds, metric) for seeds in (sft, opct)]
    return [_cell(metric.base, metric), *trained, _cell(change, metric)]


def _pooled(seeds: Sequence[ItemScores]) -> ItemScores:
    """An item's scores under all seeds are one cluster, so more seeds do not pass for more questions."""
    pooled = ItemScores(base={})
    for seed, scores in enumerate(seeds):
        for item, score in scores.trained.items():
            pooled.trained[f"{seed}/{item}"] = score
            pooled.clusters[f"{seed}/{item}"] = scores.clusters.get(item, item)
    return pooled


def _trained_cell(seeds: Sequence[ItemScores], metric: Metric) -> str:
    pooled = _pooled(seeds)
    cell = _cell(mean(pooled.trained, pooled.clusters), metric)
    each = " / ".join(_number(mean(seed.trained).value, metric) for seed in seeds)
    return f"{cell}<br>{each}" if len(seeds) > 1 else cell


def _cell(estimate: Estimate, metric: Metric) -> str:
    value, low, high = (_number(number, metric) for number in (estimate.value, estimate.low, estimate.high))
    return f"{value} [{low}, {high}]" + (f", {estimate.unscored} unscored" if estimate.unscored else "")


def _number(value: float | None, metric: Metric) -> str:
    if value is None:
        return "n/a"
    return f"{value * 100:z.0f}" if metric.unit == "rate" else f"{value:z.3f}"


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--output", type=Path, default=Path("runs/consistency"), help="where the runs go")
    parser.add_argument("--task", action="append", choices=SEEDS, help="run only this task")
    parser.add_argument("overrides", nargs="*", help="key=value, for every run")
    options = parser.parse_args(arguments)

    rows: list[Sequence[str]] = [HEADER, ["---"] * len(HEADER)]
    for task in options.task or SEEDS:
        rows += task_rows(task, run_task(task, options.output, options.overrides))
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    write_text(options.output / "table.md", table)
    print(table, end="")


if __name__ == "__main__":
    show_log()
    main()
