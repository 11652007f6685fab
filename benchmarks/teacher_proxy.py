"""The time and memory that the teacher proxy adds to a NeMo-RL step, on the driver. It needs no NeMo-RL.

uv run python benchmarks/teacher_proxy.py [--json]
"""

import argparse
import json
import resource
import statistics
import sys
import time
from typing import Any

import torch

from nemo_opsa.engines.nemo_rl.loss import DistillationLoss
from nemo_opsa.engines.nemo_rl.teacher import Teacher
from nemo_opsa.objectives import MixedKL
from nemo_opsa.records import TokenPair

ROWS, TOKENS, K, CONTEXT, REPEATS = 64, 4096, 512, 200, 5
MEGABYTE = 2**20


class ReadyPolicy:
    """Has its answer ready, so that only the proxy is measured."""

    cfg = {"make_sequence_length_divisible_by": 8, "max_total_sequence_length": TOKENS + CONTEXT}

    def __init__(self) -> None:
        shape = (ROWS, TOKENS + CONTEXT, K)
        self.top = {"topk_logits": torch.ones(shape), "topk_indices": torch.ones(shape, dtype=torch.long)}

    def get_topk_logits(self, data: Any, k: int, timer: Any) -> dict[str, torch.Tensor]:
        return self.top


def peak_megabytes() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / MEGABYTE


def measure() -> dict[str, float]:
    input_ids = torch.randint(150_000, (ROWS, TOKENS))
    prompts = [ids[: 20 + 2 * row].tolist() for row, ids in enumerate(input_ids)]
    pairs = [TokenPair(str(row), prompt, [1] * CONTEXT + prompt) for row, prompt in enumerate(prompts)]
    data = {"input_ids": input_ids, "input_lengths": torch.full((ROWS,), TOKENS)}
    # The tail is measured on the teacher's workers, and costs the driver two empty calls.
    loss = DistillationLoss(MixedKL(0.5), temperature=0.6, tail=False, megatron=False)
    policy = ReadyPolicy()
    teacher = Teacher(policy, loss, lambda: pairs, pad_id=0)

    before, seconds = peak_megabytes(), []
    for _ in range(REPEATS):
        started = time.perf_counter()
        teacher.get_topk_logits(data, K)
        seconds.append(time.perf_counter() - started)
    return {
        "median_seconds": statistics.median(seconds),
        "fastest_seconds": min(seconds),
        "slowest_seconds": max(seconds),
        "top_k_megabytes": sum(tensor.nbytes for tensor in policy.top.values()) / MEGABYTE,
        "added_peak_megabytes": peak_megabytes() - before,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="print one line of JSON")
    as_json, figures = parser.parse_args().json, measure()
    lines = (f"{name:22}{value:10.2f}" for name, value in figures.items())
    print(json.dumps(figures) if as_json else "\n".join([f"{ROWS} x {TOKENS} tokens, k = {K}", *lines]))


if __name__ == "__main__":
    main()
