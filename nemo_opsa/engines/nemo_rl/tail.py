"""Makes NeMo-RL's `get_topk_logits` carry the teacher's tail, exactly and in the same pass.

A softmax ignores a shift of its logits. So a hook on the teacher's model shifts each position's logits
until the tokens outside the top k have a log-sum-exp of 0. The k logits that come back, with a 0 after
them, are then the logits of all k + 1 outcomes. This code runs on the workers.
"""

from typing import Any

import torch
from torch import Tensor

from nemo_opsa.engines.nemo_rl.shards import Shard, gather
from nemo_opsa.objectives.divergence import LOG_ZERO

_POSITIONS_PER_CHUNK = 512


@torch.no_grad()
def zero_the_tail(logits: Tensor, k: int, temperature: float, *, megatron: bool) -> Tensor:
    """Shifts float32 `logits` in place. The worker divides them by `temperature` afterwards."""
    shard = Shard.of(logits, megatron=megatron)
    for row in shard.logits:
        for chunk in row.split(_POSITIONS_PER_CHUNK):
            chunk -= temperature * _tail(chunk / temperature, k, shard)
    return logits


def _tail(logits: Tensor, k: int, shard: Shard) -> Tensor:
    top, columns = logits.topk(min(k, logits.shape[-1]), sorted=False)
    rest = logits.scatter_(-1, columns, LOG_ZERO).logsumexp(-1, keepdim=True)
    if shard.vocabulary_group is None:
        return rest
    # With uneven shards, a worker can have fewer than k candidates.
    top = torch.nn.functional.pad(top, (0, k - top.shape[-1]), value=LOG_ZERO)
    candidates = torch.cat(gather(top, shard.vocabulary_group), dim=-1)
    losers = candidates.sort(descending=True).values[..., k:]
    return torch.cat([losers, *gather(rest, shard.vocabulary_group)], dim=-1).logsumexp(-1, keepdim=True)


class _Hook:
    def __init__(self, model: torch.nn.Module, k: int, temperature: float, megatron: bool) -> None:
        self.k, self.temperature, self.megatron = k, temperature, megatron
        self.ran = False
        self.handle = model.register_forward_hook(self)

    def __call__(self, module: torch.nn.Module, inputs: Any, output: Any) -> Any:
        self.ran = True
        if isinstance(output, Tensor):
            return self._shift(output)
        output.logits = self._shift(output.logits)
        return output

    def _shift(self, logits: Tensor) -> Tensor:
        return zero_the_tail(logits.float(), self.k, self.temperature, megatron=self.megatron)


def attach(worker: Any, k: int, temperature: float, megatron: bool) -> None:
    worker.opsa_tail = _Hook(worker.model, k, temperature, megatron) if _has_logits(megatron) else None


def detach(worker: Any) -> bool:
    """False if the hook was passed by, which would leave the tail wrong with no other sign."""
    hook = vars(worker).pop("opsa_tail")
    if hook is None:
        return True
    hook.handle.remove()
    return hook.ran


def _has_logits(megatron: bool) -> bool:
    if not megatron:
        return True
    from megatron.core import parallel_state

    return parallel_state.is_pipeline_last_stage(ignore_virtual=True)
