"""The loss and its gradient through the output layer, a chunk of tokens at a time."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from nemo_opsa.config import Config
from nemo_opsa.models.output import GradientOf, OutputLayer
from nemo_opsa.objectives import Objective, kl, on_support, restrict

_POSITIONS_REPORTED = 64


class Tally:
    """A step's per-token measures, in order. `lengths` counts each response's tokens that carry loss."""

    def __init__(self, lengths: Sequence[int]) -> None:
        self._lengths = list(lengths)
        self.tokens = sum(lengths)
        self._chunks: dict[str, list[Tensor]] = defaultdict(list)

    def add(self, **measures: Tensor) -> None:
        for name, values in measures.items():
            self._chunks[name].append(values.detach())

    def metrics(self) -> dict[str, Any]:
        measures = {name: torch.cat(chunks).cpu().double() for name, chunks in self._chunks.items()}
        metrics: dict[str, Any] = {"loss": 0.0} | {
            name: values.mean().item() for name, values in measures.items()
        }
        if "reverse_kl" in measures:
            responses = measures["reverse_kl"].split(self._lengths)
            table = torch.nn.utils.rnn.pad_sequence(
                list(responses), batch_first=True, padding_value=torch.nan
            )
            metrics["kl_by_position"] = table[:, :_POSITIONS_REPORTED].nanmean(0).tolist()
        return metrics


@dataclass(frozen=True)
class ChunkedLoss:
    """Each chunk's logits are made, differentiated and freed before the next, so they never add up."""

    objective: Objective
    config: Config
    student_output: OutputLayer
    teacher_output: OutputLayer | None
    gradient_of: GradientOf

    def backward(self, student: Tensor, teacher: Tensor | None, tokens: Tensor, tally: Tally) -> None:
        """From both models' states for `tokens`, backpropagate their share of the step's mean loss."""
        gradient, size = torch.empty_like(student), self.config.local.loss_chunk_tokens
        for start in range(0, len(tokens), size):
            chunk = slice(start, start + size)
            with torch.no_grad():
                projected = self.student_output.project(student[chunk]).detach().requires_grad_()
                target = (
                    self.teacher_output(teacher[chunk])
                    if self.teacher_output and teacher is not None
                    else None
                )
            losses = self._losses(self.student_output.finish(projected), target, tokens[chunk], tally)
            (slope,) = torch.autograd.grad(losses.sum() / tally.tokens, projected)
            gradient[chunk] = self.student_output.backward(student[chunk], slope, self.gradient_of)
        student.backward(gradient)

    def _losses(self, student: Tensor, teacher: Tensor | None, tokens: Tensor, tally: Tally) -> Tensor:
        """Per-token losses, from logits."""
        settings, temperature = self.config.loss, self.config.train.temperature
        if teacher is not None and temperature != 1:
            student, teacher = student / temperature, teacher / temperature
        reads_distributions = self.objective.reads == "distributions"
        top_k = settings.top_k if reads_distributions else None

        if teacher is None:
            ours = restrict(student, None)
            losses = self.objective(_chosen(ours, tokens), torch.zeros_like(ours[:, 0]))
        else:
            ours, theirs = on_support(student, teacher, top_k, tail=settings.tail == "bucket")
            if reads_distributions:
                losses = self.objective(ours, theirs)
            else:
                losses = self.objective(_chosen(ours, tokens), _chosen(theirs, tokens))
            tally.add(forward_kl=kl(theirs, ours.detach()), reverse_kl=kl(ours.detach(), theirs))

        everything = ours.detach() if top_k is None else restrict(student.detach(), None)
        tally.add(loss=losses, entropy=-(everything.exp() * everything).sum(-1))
        return losses


def _chosen(logprobs: Tensor, tokens: Tensor) -> Tensor:
    return logprobs.gather(1, tokens[:, None])[:, 0]
