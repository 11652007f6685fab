"""KL divergences over the whole vocabulary, or over the teacher's likeliest tokens."""

import torch
from torch import Tensor

LOG_ZERO = -1e5
"""Stands in for a log-probability of minus infinity, so that values and gradients stay finite."""


def kl(p: Tensor, q: Tensor) -> Tensor:
    """KL(p‖q) over the last dimension, from finite log-probabilities."""
    return (p.exp() * (p - q)).sum(-1)


def mix(student: Tensor, teacher: Tensor, alpha: float) -> Tensor:
    if alpha == 0:
        return kl(student, teacher)
    if alpha == 1:
        return kl(teacher, student)
    return alpha * kl(teacher, student) + (1 - alpha) * kl(student, teacher)


def restrict(logits: Tensor, tokens: Tensor | None, *, tail: bool = True) -> Tensor:
    """Log-probabilities of `tokens`, then of all the others together. None keeps the whole vocabulary.

    The tail is summed from its own logits: one less the top's mass would round to 0 on a confident model.
    Without `tail`, the distribution is renormalised over `tokens`.
    """
    logits = logits.to(torch.promote_types(logits.dtype, torch.float32)).clamp(min=LOG_ZERO)
    if tokens is None:
        return logits.log_softmax(-1)
    kept = logits.gather(-1, tokens)
    if tail:
        rest = logits.scatter(-1, tokens, LOG_ZERO).logsumexp(-1, keepdim=True)
        kept = torch.cat([kept, rest], dim=-1)
    return kept.log_softmax(-1)


def on_support(
    student_logits: Tensor, teacher_logits: Tensor, top_k: int | None, *, tail: bool = True
) -> tuple[Tensor, Tensor]:
    """Both models' log-probabilities over the outcomes that are compared. The teacher's carry no gradient."""
    teacher_logits = teacher_logits.detach()
    tokens = None
    if top_k is not None and top_k < teacher_logits.shape[-1]:
        tokens = teacher_logits.topk(top_k, dim=-1, sorted=False).indices
    return restrict(student_logits, tokens, tail=tail), restrict(teacher_logits, tokens, tail=tail)


def mixed_kl(
    student_logits: Tensor, teacher_logits: Tensor, *, alpha: float = 0.5, top_k: int | None = None
) -> Tensor:
    """alpha·KL(teacher‖student) + (1 - alpha)·KL(student‖teacher), from `[..., vocab]` to `[...]`.

    With `top_k`, the teacher's k likeliest tokens are compared one by one, and the rest as one outcome.
    """
    if not 0 <= alpha <= 1:
        raise ValueError(f"alpha must be from 0 to 1, not {alpha}")
    if top_k is not None and top_k < 1:
        raise ValueError(f"top_k must be None or at least 1, not {top_k}")
    if student_logits.shape != teacher_logits.shape:
        shapes = f"{tuple(student_logits.shape)} and {tuple(teacher_logits.shape)}"
        raise ValueError(f"the student's and the teacher's logits differ in shape: {shapes}")
    return mix(*on_support(student_logits, teacher_logits, top_k), alpha)
