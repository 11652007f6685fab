"""Linear layers for decoding. On a CPU, oneDNN multiplies by a packed weight faster."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

_TYPICAL_ROWS = 8
_MOST_COPIED_BYTES = 2 * 2**30

Product = Callable[[Tensor], Tensor]


def can_pack(weight: Tensor) -> bool:
    has_onednn = hasattr(torch.ops.mkldnn, "_reorder_linear_weight")
    return has_onednn and weight.is_cpu and weight.dtype == torch.float32


def product(weight: Tensor, bias: Tensor | None) -> Product:
    """Multiplies by a packed copy of `weight` where it can, and else by `weight` itself."""
    if not can_pack(weight):
        return partial(nn.functional.linear, weight=weight, bias=bias)
    packed = torch.ops.mkldnn._reorder_linear_weight(weight, _TYPICAL_ROWS)
    multiply = torch.ops.mkldnn._linear_pointwise.default
    return lambda states: multiply(states, packed, bias, "none", [], "")


def pack_frozen(model: nn.Module) -> None:
    """For a model whose weights will never change. A large one is left alone, to spare the second copy."""
    layers = [layer for layer in model.modules() if type(layer) is nn.Linear and can_pack(layer.weight)]
    if sum(layer.weight.nbytes for layer in layers) <= _MOST_COPIED_BYTES:
        for layer in layers:
            vars(layer)["forward"] = product(layer.weight.detach(), layer.bias)
