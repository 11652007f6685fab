"""Time a training step of the local engine and of TRL's SDFTTrainer, on the CPU, on the same work.

uv run --group bench benchmarks/step.py --json
"""

import argparse
import json
import sys
from collections import defaultdict
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import asdict, dataclass, field
from itertools import pairwise
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

from isolation import in_new_process, peak_gigabytes
from workloads import MODEL, WORKLOADS, Workload, our_trainer, trl_trainer


@dataclass(frozen=True)
class Timing:
    """Seconds for each step but the first, which warms up."""

    steps: list[float]
    peak_gigabytes: float
    phases: dict[str, list[float]] = field(default_factory=dict)

    def __str__(self) -> str:
        spread = f"{min(self.steps):.2f} to {max(self.steps):.2f}"
        return f"{median(self.steps):.2f} s a step ({spread}), peak {self.peak_gigabytes:.2f} GB"


def time_ours(model: str, workload: Workload, steps: int) -> Timing:
    seconds: dict[str, list[float]] = defaultdict(lambda: [0.0] * steps)

    def timed(phase: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def wrapper(*arguments: Any) -> Any:
            started = perf_counter()
            result = function(*arguments)
            seconds[phase][step - 1] += perf_counter() - started
            return result

        return wrapper

    with TemporaryDirectory() as folder:
        trainer: Any = our_trainer(model, workload, steps, folder)
        trainer.teacher.states = timed("teacher", trainer.teacher.states)
        for step in range(1, steps + 1):
            rollouts = timed("rollouts", trainer.roll_out)(step)
            tally = timed("student and loss", trainer.backward)(rollouts)
            seconds["student and loss"][step - 1] -= seconds["teacher"][step - 1]
            timed("update", trainer.update)(step, tally)
            check_lengths(workload, [len(rollout.response) for rollout in rollouts])
    phases = {phase: times[1:] for phase, times in seconds.items()}
    return Timing([sum(parts) for parts in zip(*phases.values(), strict=True)], peak_gigabytes(), phases)


def time_trl(model: str, workload: Workload, steps: int) -> Timing:
    from transformers import TrainerCallback

    ends = []

    class Clock(TrainerCallback):
        def on_step_end(self, *_: Any, **__: Any) -> None:
            ends.append(perf_counter())

        def on_self_distillation_batch_prepared(self, completion_ids: Any, **_: Any) -> None:
            check_lengths(workload, [len(row) for row in completion_ids])

    with TemporaryDirectory() as folder, redirect_stdout(sys.stderr):
        trainer = trl_trainer(model, workload, steps, folder)
        trainer.add_callback(Clock())
        trainer.train()
    return Timing([end - start for start, end in pairwise(ends)], peak_gigabytes())


def check_lengths(workload: Workload, lengths: list[int]) -> None:
    if lengths != [workload.tokens] * (workload.prompts * workload.rollouts):
        raise RuntimeError(f"responses of {lengths} tokens are not the work of {workload}")


def compare(name: str, options: argparse.Namespace) -> dict[str, Any]:
    workload = WORKLOADS[name]
    print(
        f"{name}: {workload.prompts} prompts x {workload.rollouts} rollouts x {workload.tokens} tokens",
        flush=True,
    )
    trl, ours = (
        in_new_process(options.threads, measure, options.model, workload, options.steps + 1)
        for measure in (time_trl, time_ours)
    )
    speedup, memory_ratio = median(trl.steps) / median(ours.steps), ours.peak_gigabytes / trl.peak_gigabytes
    print(f"  TRL   {trl}\n  ours  {ours}")
    print("        " + ", ".join(f"{phase} {median(times):.2f} s" for phase, times in ours.phases.items()))
    print(f"  {speedup:.2f} times the speed, in {memory_ratio:.2f} of the memory", flush=True)
    return {"speedup": speedup, "memory_ratio": memory_ratio, "trl": asdict(trl), "ours": asdict(ours)}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--json", action="store_true", help="end with one line of JSON, led by the first workload"
    )
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument(
        "--steps", type=int, choices=range(1, 13), default=3, help="timed steps, after a warm-up"
    )
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--model", default=MODEL)
    options = parser.parse_args()
    results = {name: compare(name, options) for name in options.workloads}
    if options.json:
        first = results[options.workloads[0]]
        print(
            json.dumps(
                {"speedup": first["speedup"], "memory_ratio": first["memory_ratio"], "workloads": results}
            )
        )


if __name__ == "__main__":
    main()
