"""The three parts of a step: roll out, score, update."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from nemo_opsa.console import log
from nemo_opsa.engines import TrainingJob
from nemo_opsa.engines.local.loss import ChunkedLoss, Tally
from nemo_opsa.engines.local.optimiser import Optimiser
from nemo_opsa.engines.local.student import Student
from nemo_opsa.engines.local.teacher import Teacher
from nemo_opsa.engines.schedule import learning_rate
from nemo_opsa.errors import OpsaError
from nemo_opsa.hashing import derive_seed
from nemo_opsa.models.decoding import Decoder
from nemo_opsa.models.loading import explaining_memory
from nemo_opsa.models.tree import Tokens
from nemo_opsa.records import TokenPair

_SMALLER_STATE = "Set train.lora, or use engine=nemo_rl."
_SMALLER_BATCH = (
    "Lower train.micro_batch_size or local.loss_chunk_tokens, or set train.gradient_checkpointing=true."
)


@dataclass(frozen=True)
class Rollout:
    pair: TokenPair
    response: Tokens


class Trainer:
    def __init__(self, job: TrainingJob) -> None:
        self._job, self._config = job, job.config
        objective = job.algorithm.objective(job.config.loss)
        self.student = Student(job.model, job.config)
        with explaining_memory("setting up training", _SMALLER_STATE):
            self.optimiser = Optimiser(self.student.runner.model, job.config.train)
            self.teacher = None if objective.reads == "student_tokens" else Teacher(job, self.student)
        teacher_output = self.teacher.runner.output if self.teacher else None
        self.loss = ChunkedLoss(
            objective, job.config, self.student.runner.output, teacher_output, self.optimiser.gradient_of
        )

    def roll_out(self, step: int) -> list[Rollout]:
        settings, size = self._config.train, self._config.local.rollout_batch_size
        if not self._job.algorithm.on_policy:
            return [Rollout(pair, pair.response or ()) for pair in self._job.steps[step - 1]]
        pairs = [pair for pair in self._job.steps[step - 1] for _ in range(settings.rollouts_per_prompt)]
        prompts = [pair.student for pair in pairs]
        seeds = [derive_seed(self._config.seed, step, row) for row in range(len(pairs))]
        decoder = Decoder(self.student.runner, self._job.model.renderer.stop_ids)
        responses = []
        with explaining_memory("sampling", "Lower local.rollout_batch_size."), self.student.merged():
            for start in range(0, len(pairs), size):
                batch = slice(start, start + size)
                decoded = decoder.decode(
                    prompts[batch], seeds[batch], settings.max_new_tokens, settings.temperature
                )
                responses += decoded.responses
        return [Rollout(pair, response) for pair, response in zip(pairs, responses, strict=True)]

    def backward(self, rollouts: Sequence[Rollout]) -> Tally:
        """Accumulate the gradient of the mean loss over all the step's tokens, a micro-batch at a time."""
        masks = [self._job.loss_mask(rollout.pair.student, rollout.response) for rollout in rollouts]
        tally = Tally([sum(mask) for mask in masks])
        scored = [(rollout, mask) for rollout, mask in zip(rollouts, masks, strict=True) if any(mask)]
        size = self._config.train.micro_batch_size
        with explaining_memory("training", _SMALLER_BATCH):
            for start in range(0, len(scored), size):
                self._accumulate(scored[start : start + size], tally)
        return tally

    def update(self, step: int, tally: Tally) -> dict[str, Any]:
        """Apply the gradient, and return the step's metrics."""
        metrics, norm = tally.metrics(), self.optimiser.clip()
        if not (math.isfinite(metrics["loss"]) and math.isfinite(norm)):
            raise OpsaError(
                f"At step {step} the loss is {metrics['loss']} and the gradient's norm is {norm}, so the "
                "step was not taken. Lower train.learning_rate or set dtype=float32, in a new output_dir."
            )
        rate = learning_rate(self._config.train, step, len(self._job.steps))
        if tally.tokens:
            with explaining_memory("updating the weights", _SMALLER_STATE):
                self.optimiser.step(rate)
        else:
            log.warning(
                "Step %d is skipped: no response got past its reasoning. Raise train.max_new_tokens.", step
            )
        return metrics | {"learning_rate": rate, "grad_norm": norm}

    def describe(self, rollouts: Sequence[Rollout], seconds: float) -> dict[str, float]:
        stop_ids = self._job.model.renderer.stop_ids
        tokens = sum(len(rollout.response) for rollout in rollouts)
        truncated = sum(stop_ids.isdisjoint(rollout.response[-1:]) for rollout in rollouts)
        return {
            "response_length": tokens / len(rollouts),
            "truncated_share": truncated / len(rollouts),
            "tokens_per_second": tokens / seconds,
        }

    def _accumulate(self, batch: Sequence[tuple[Rollout, list[bool]]], tally: Tally) -> None:
        pairs, responses = [rollout.pair for rollout, _ in batch], [rollout.response for rollout, _ in batch]
        device = self.student.runner.model.device
        counts = torch.tensor([counted for _, mask in batch for counted in mask], device=device)
        tokens = torch.tensor([token for response in responses for token in response], device=device)[counts]
        teacher = (
            self.teacher.states([pair.teacher for pair in pairs], responses)[counts] if self.teacher else None
        )
        student = self.student.runner.states([pair.student for pair in pairs], responses)[counts]
        self.loss.backward(student, teacher, tokens, tally)
