"""The objectives that algorithms choose from."""

from dataclasses import dataclass
from typing import ClassVar, Literal, Protocol

from torch import Tensor

from nemo_opsa.objectives.divergence import mix

Reads = Literal["distributions", "tokens", "student_tokens"]


class Objective(Protocol):
    """A loss for each response token, from log-probabilities. `reads` says which an engine must hand it.

    - `distributions`: `[..., outcomes]` from each model, over the support that `loss.top_k` sets.
    - `tokens`: `[...]` from each model, of the response's own tokens.
    - `student_tokens`: `[...]` from the student, at temperature 1. No teacher runs, and `teacher` is zeros.

    The engine masks the result, sums it and divides by the number of tokens in the whole step.
    """

    reads: ClassVar[Reads]

    def __call__(self, student: Tensor, teacher: Tensor) -> Tensor: ...


@dataclass(frozen=True)
class MixedKL:
    alpha: float
    reads: ClassVar[Reads] = "distributions"

    def __call__(self, student: Tensor, teacher: Tensor) -> Tensor:
        return mix(student, teacher, self.alpha)


@dataclass(frozen=True)
class SampledReverseKL:
    """A policy gradient whose advantage is the teacher's log-probability less the student's.

    Each batch makes one update, so the ratio to the sampler is 1 and only carries the gradient.
    The value is then a one-sample estimate of KL(student‖teacher).
    """

    reads: ClassVar[Reads] = "tokens"

    def __call__(self, student: Tensor, teacher: Tensor) -> Tensor:
        ratio = (student - student.detach()).exp()
        advantage = (teacher - student).detach()
        return -ratio * advantage


@dataclass(frozen=True)
class CrossEntropy:
    reads: ClassVar[Reads] = "student_tokens"

    def __call__(self, student: Tensor, teacher: Tensor) -> Tensor:
        return -student
