"""Stands where NeMo-RL's loops expect their policy, to mask, pace, check and measure each update."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from nemo_opsa.console import log
from nemo_opsa.engines import TrainingJob
from nemo_opsa.engines.nemo_rl.alignment import Alignment
from nemo_opsa.engines.nemo_rl.teacher import Teacher
from nemo_opsa.engines.nemo_rl.workers import on_workers
from nemo_opsa.engines.schedule import learning_rate
from nemo_opsa.errors import OpsaError


class Student:
    """Wraps the student's `Policy`. `after_step` hears of each update before the loop saves it."""

    def __init__(
        self, policy: Any, job: TrainingJob, done: int, after_step: Callable[[int, dict[str, Any]], None]
    ) -> None:
        self._policy, self._job, self._after_step = policy, job, after_step
        self.step = done
        self._started = time.perf_counter()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._policy, name)

    def train(self, data: Any, loss_fn: Any, timer: Any = None) -> dict[str, Any]:
        job, step = self._job, self.step + 1
        rows = Alignment.of(data["input_ids"], data["input_lengths"], job.steps[step - 1])
        counts = self._mask(data["token_mask"], rows)
        # A scheduler's state is saved with its length, so it would misjudge a run that is given more steps.
        rate = learning_rate(job.config.train, step, len(job.steps))
        on_workers(self._policy, _set_rate, rate=rate)
        results = self._policy.train(data, loss_fn, timer=timer) if any(counts) else _skip(step)
        results["all_mb_metrics"]["lr"] = [rate]

        metrics = _losses(results, counts)
        if not (math.isfinite(metrics["loss"]) and math.isfinite(metrics["grad_norm"])):
            raise OpsaError(
                f"At step {step} the loss is {metrics['loss']} and the gradient's norm is "
                f"{metrics['grad_norm']}, so the step was not saved. Lower train.learning_rate or set "
                "dtype=float32, in a new output_dir."
            )
        self.step = step
        self._after_step(step, metrics | {"learning_rate": rate} | self._describe(rows))
        self._started = time.perf_counter()
        return results

    def _mask(self, token_mask: torch.Tensor, rows: Alignment) -> list[int]:
        """Returns how many of each row's tokens carry loss."""
        for mask, pair, response in zip(token_mask, rows.pairs, rows.responses, strict=True):
            kept = torch.tensor(self._job.loss_mask(pair.student, response.tolist()))
            mask.narrow(0, len(pair.student), len(response)).copy_(kept)
        return token_mask.sum(1).tolist()

    def _describe(self, rows: Alignment) -> dict[str, float]:
        stop_ids = self._job.model.renderer.stop_ids
        tokens = sum(map(len, rows.responses))
        truncated = sum(stop_ids.isdisjoint(response[-1:].tolist()) for response in rows.responses)
        return {
            "response_length": tokens / len(rows.responses),
            "truncated_share": truncated / len(rows.responses),
            "tokens_per_second": tokens / (time.perf_counter() - self._started),
        }


class Tutored:
    """A student for the SFT loop, which has no teacher's turn. It takes that turn before each update."""

    def __init__(self, student: Student, teacher: Teacher, k: int) -> None:
        self._student, self._teacher, self._k = student, teacher, k

    def __getattr__(self, name: str) -> Any:
        return getattr(self._student, name)

    def train(self, data: Any, loss_fn: Any, timer: Any = None) -> dict[str, Any]:
        self._teacher.prepare_for_lp_inference()
        scores = self._teacher.get_topk_logits(data, self._k, timer)
        self._teacher.offload_after_refit()
        data.update({f"teacher_{key}": value for key, value in scores.items()})
        return self._student.train(data, loss_fn, timer)


def _set_rate(worker: Any, rate: float) -> None:
    for group in worker.optimizer.param_groups:
        group["lr"] = rate


def _skip(step: int) -> dict[str, Any]:
    """Even with no gradient, AdamW's momentum would move the weights."""
    log.warning("Step %d is skipped: no response got past its reasoning. Raise train.max_new_tokens.", step)
    parts = {"loss": [0.0], "global_valid_toks": [0]}
    return {"loss": torch.zeros(1), "grad_norm": torch.zeros(1), "all_mb_metrics": parts}


def _losses(results: dict[str, Any], counts: Sequence[int]) -> dict[str, Any]:
    """From the micro-batches' parts: DTensor v1's own total is too large by the number of workers."""
    parts = results["all_mb_metrics"]
    metrics: dict[str, Any] = {
        name: float(sum(parts[name])) for name in ("loss", "forward_kl", "reverse_kl") if name in parts
    }
    if "kl_sums" in parts:
        sums = np.sum(parts.pop("kl_sums"), axis=0)[: max(counts)]
        metrics["kl_by_position"] = (sums / np.less.outer(np.arange(len(sums)), counts).sum(1)).tolist()
    return metrics | {"grad_norm": float(results["grad_norm"])}
