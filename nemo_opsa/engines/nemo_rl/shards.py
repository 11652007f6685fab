"""A worker's share of the logits, under tensor and context parallelism. This code runs on the workers."""

from dataclasses import dataclass
from typing import Self

import torch
import torch.distributed as dist
from torch import Tensor
from torch.distributed.tensor import DTensor
from torch.nn.functional import pad

from nemo_opsa.objectives import restrict
from nemo_opsa.objectives.divergence import LOG_ZERO


@dataclass(frozen=True)
class Shard:
    logits: Tensor
    """`[batch, positions held here, tokens held here]`."""
    first_token: int = 0
    vocabulary_group: dist.ProcessGroup | None = None
    """The workers that hold the other tokens, if there are any."""
    context_group: dist.ProcessGroup | None = None
    """The workers that hold the other positions, if there are any."""

    @classmethod
    def of(cls, logits: Tensor, *, megatron: bool) -> Self:
        if megatron:
            from megatron.core import parallel_state

            vocabulary = _if_shared(parallel_state.get_tensor_model_parallel_group())
            context = _if_shared(parallel_state.get_context_parallel_group())
            return cls(logits, vocabulary.rank() * logits.shape[-1] if vocabulary else 0, vocabulary, context)
        if not isinstance(logits, DTensor):
            return cls(logits)
        groups = {
            placement.dim % logits.ndim: _if_shared(logits.device_mesh.get_group(axis))
            for axis, placement in enumerate(logits.placements)
            if isinstance(placement, torch.distributed.tensor.Shard)
        }
        vocabulary = groups.get(2)
        first = vocabulary.rank() * -(-logits.shape[-1] // vocabulary.size()) if vocabulary else 0
        return cls(logits.to_local(), first, vocabulary, groups.get(1))

    @property
    def context_size(self) -> int:
        return self.context_group.size() if self.context_group else 1

    def own_positions(self, whole: Tensor) -> Tensor:
        """The part of `[batch, sequence, ...]` that lines up with `logits`. Padding gets zeros."""
        missing = self.logits.shape[1] * self.context_size - whole.shape[1]
        if missing:
            whole = pad(whole, (0, 0) * (whole.ndim - 2) + (0, missing))
        if self.context_group is None:
            return whole
        # To balance causal attention, a worker holds one chunk from the front and its mirror from the back.
        chunks = whole.chunk(2 * self.context_size, dim=1)
        rank = self.context_group.rank()
        return torch.cat([chunks[rank], chunks[-1 - rank]], dim=1)

    def own_outcomes(self, logits: Tensor, tokens: Tensor) -> Tensor:
        """This worker's part in `restrict(all the logits, tokens)`, for rows of its logits."""
        if self.vocabulary_group is None:
            return restrict(logits, tokens)
        logits, width = logits.float(), logits.shape[-1]
        columns = tokens - self.first_token
        # Another worker's token reads an added column, which has no mass.
        columns = columns.masked_fill((columns < 0) | (columns >= width), width)
        return restrict(pad(logits, (0, 1), value=LOG_ZERO), columns) + logits.logsumexp(-1, keepdim=True)

    def merge_outcomes(self, own: Tensor) -> Tensor:
        if self.vocabulary_group is None:
            return own
        return torch.stack(gather(own, self.vocabulary_group)).logsumexp(0).log_softmax(-1)


def gather(own: Tensor, group: dist.ProcessGroup | None) -> list[Tensor]:
    """Every worker's tensor. All go on to the same loss, so each takes the gradient of its own alone."""
    if group is None:
        return [own]
    parts = [torch.empty_like(own, memory_format=torch.contiguous_format) for _ in range(group.size())]
    dist.all_gather(parts, own.detach().contiguous(), group=group)
    parts[group.rank()] = own
    return parts


def _if_shared(group: dist.ProcessGroup) -> dist.ProcessGroup | None:
    return group if group.size() > 1 else None
