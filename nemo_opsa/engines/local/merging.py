"""Copies of the student's linear layers that decode faster than the layers themselves."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor, nn

from nemo_opsa.engines.local.adapters import is_adapted_linear, merged_weight
from nemo_opsa.models.packing import Product, can_pack, product


@contextmanager
def merged_layers(model: nn.Module) -> Iterator[None]:
    """Inside the block, each linear layer runs as one product, on a copy. No weight of the model changes.

    Only for float32: a sum in bfloat16 would round small updates away, and the rollouts would go stale.
    """
    scratch = cache(partial(torch.empty, dtype=torch.float32))
    with ExitStack() as undo:
        for layer in _linear_layers(model):
            if layer.weight.dtype == torch.float32:
                undo.callback(setattr, layer, "forward", layer.forward)
                layer.forward = _product(layer, scratch)
        yield


def _linear_layers(module: nn.Module) -> Iterator[Any]:
    for child in module.children():
        if type(child) is nn.Linear or is_adapted_linear(child):
            yield child
        else:
            yield from _linear_layers(child)


def _product(layer: Any, scratch: Callable[[torch.Size], Tensor]) -> Product:
    weight = layer.weight.detach()
    if is_adapted_linear(layer):
        weight = merged_weight(layer, out=scratch(weight.shape) if can_pack(weight) else None)
    return product(weight, layer.bias)
