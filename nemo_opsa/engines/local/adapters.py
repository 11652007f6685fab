"""LoRA adapters. PEFT adds them and merges them for the export, and a leaner forward pass runs them."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from nemo_opsa.config.training import LoraConfig


class Adapters:
    """Changes `model` in place."""

    def __init__(self, model: PreTrainedModel, lora: LoraConfig, seed: int) -> None:
        import peft

        # A state-space layer's kernel reads its output weight directly, and would pass an adapter by.
        bypassed = [f"{name}.out_proj" for name, layer in model.named_modules() if hasattr(layer, "conv1d")]
        settings = peft.LoraConfig(
            r=lora.rank, lora_alpha=lora.alpha, target_modules="all-linear", exclude_modules=bypassed or None
        )
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self._peft = peft.get_peft_model(model, settings, autocast_adapter_dtype=False).eval().base_model
        for layer in filter(is_adapted_linear, model.modules()):
            layer.forward = partial(_forward, layer)

    @contextmanager
    def disabled(self) -> Iterator[None]:
        self._peft.disable_adapter_layers()
        try:
            yield
        finally:
            self._peft.enable_adapter_layers()

    def merge(self) -> None:
        """Fold them into the model's weights, for good."""
        self._peft.merge_and_unload()


def is_adapted_linear(layer: nn.Module) -> bool:
    return type(getattr(layer, "base_layer", None)) is nn.Linear


@torch.no_grad()
def merged_weight(layer: Any, out: Tensor | None = None) -> Tensor:
    down, up, scale = _factors(layer)
    return torch.addmm(layer.weight, up, down, alpha=scale, out=out)


def _forward(layer: Any, states: Tensor) -> Tensor:
    """Adds the adapter's output in place. PEFT's own pass makes three more tensors of that size."""
    rows = states.flatten(0, -2)
    result = nn.functional.linear(rows, layer.weight, layer.bias)
    if not layer.disable_adapters:
        down, up, scale = _factors(layer)
        result.addmm_(rows @ down.T, up.T, alpha=scale)
    return result.unflatten(0, states.shape[:-1])


def _factors(layer: Any) -> tuple[Tensor, Tensor, float]:
    return layer.lora_A["default"].weight, layer.lora_B["default"].weight, layer.scaling["default"]
