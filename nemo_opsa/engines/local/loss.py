"""The loss and its gradient through the output layer, a chunk of tokens at a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import torch
from torch import Tensor

from nemo_opsa.config import Config
from nemo_opsa.models.output import GradientOf, OutputLayer
from nemo_opsa.objectives import Objective, kl, on_support, restrict

_POSITIONS_REPORTED = 64
_LOGITS_IN_CACHE = 400_000


class Tally:
    """A step's per-token measures, in order. `lengths` counts each response's tokens that carry loss."""

    def __init__(self, lengths: Sequence[int]) -> None:
        self._lengths = list(lengths)
        self.tokens = sum(lengths)
        self._measures: dict[str, Tensor] = {}
        self._filled = 0

    def add(self, measures: Mapping[str, Tensor]) -> None:
        """The next tokens' measures. They are copied, since many small tensors would fragment the heap."""
        start, self._filled = self._filled, self._filled + len(measures["loss"])
        for name, values in measures.items():
            if name not in self._measures:
                self._measures[name] = values.new_empty(self.tokens)
            self._measures[name][start : self._filled] = values.detach()

    def metrics(self) -> dict[str, Any]:
        measures = {name: values.cpu().double() for name, values in self._measures.items()}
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
    """Each chunk's logits are made and differentiated in the same buffers, so they never add up."""

    objective: Objective
    config: Config
    student_output: OutputLayer
    teacher_output: OutputLayer | None
    gradient_of: GradientOf

    def backward(self, student: Tensor, teacher: Tensor | None, tokens: Tensor, tally: Tally) -> None:
        """From both models' states for `tokens`, backpropagate their share of the step's mean loss."""
        size, gradient = self.config.local.loss_chunk_tokens, torch.empty_like(student)
        ours = self.student_output.project_in_chunks(student, size)
        theirs: Iterator[Tensor | None] = repeat(None)
        if self.teacher_output and teacher is not None:
            theirs = self.teacher_output.project_in_chunks(teacher, size)
        for chunk, projected, target in zip(_slices(len(tokens), size), ours, theirs, strict=False):
            self._differentiate(projected, target, tokens[chunk], tally)
            gradient[chunk] = self.student_output.backward(student[chunk], projected, self.gradient_of)
        student.backward(gradient)

    def _differentiate(self, projected: Tensor, target: Tensor | None, tokens: Tensor, tally: Tally) -> None:
        """Overwrite `projected` with its gradient. A CPU takes a few rows at a time, to stay in its cache."""
        size = max(1, _LOGITS_IN_CACHE // projected.shape[1]) if projected.is_cpu else len(tokens)
        for rows in _slices(len(tokens), size):
            leaf = projected[rows].detach().requires_grad_()
            student = self.student_output.finish(leaf)
            if self.teacher_output and target is not None:
                measures = self._against_teacher(
                    student, self.teacher_output.finish(target[rows]), tokens[rows]
                )
            else:
                measures = self._alone(student, tokens[rows])
            tally.add(measures)
            (projected[rows],) = torch.autograd.grad(measures["loss"].sum() / tally.tokens, leaf)

    def _alone(self, student: Tensor, tokens: Tensor) -> dict[str, Tensor]:
        ours = restrict(student, None)
        chosen = _chosen(ours, tokens)
        return {"loss": self.objective(chosen, torch.zeros_like(chosen)), "entropy": _entropy(ours.detach())}

    def _against_teacher(self, student: Tensor, teacher: Tensor, tokens: Tensor) -> dict[str, Tensor]:
        settings, temperature = self.config.loss, self.config.train.temperature
        if temperature != 1:
            student, teacher = student / temperature, teacher / temperature
        if self.objective.reads == "distributions":
            top_k = settings.top_k
            ours, theirs = on_support(student, teacher, top_k, tail=settings.tail == "bucket")
            losses = self.objective(ours, theirs)
        else:
            top_k = None
            ours, theirs = on_support(student, teacher, top_k)
            losses = self.objective(_chosen(ours, tokens), _chosen(theirs, tokens))
        ours = ours.detach()
        return {
            "loss": losses,
            "forward_kl": kl(theirs, ours),
            "reverse_kl": kl(ours, theirs),
            "entropy": _entropy(ours if top_k is None else restrict(student.detach(), None)),
        }


def _slices(length: int, size: int) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, length, size))


def _chosen(logprobs: Tensor, tokens: Tensor) -> Tensor:
    return logprobs.gather(1, tokens[:, None])[:, 0]


def _entropy(logprobs: Tensor) -> Tensor:
    return -(logprobs.exp() * logprobs).sum(-1)
