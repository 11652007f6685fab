"""The model in training: all of its weights, or adapters on top of them."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.nn.functional import linear
from torch.utils.checkpoint import checkpoint
from transformers import PreTrainedModel
from transformers.modeling_layers import GradientCheckpointingLayer

from nemo_opsa.config import Config
from nemo_opsa.config.training import LoraConfig
from nemo_opsa.errors import InputError
from nemo_opsa.generation import Generator
from nemo_opsa.generation.transformers import TransformersGenerator
from nemo_opsa.models.loading import load_model
from nemo_opsa.models.runner import Runner
from nemo_opsa.models.saving import save_model
from nemo_opsa.models.source import ModelSource


class Student:
    """Dropout stays off throughout: the model that is scored must be the one that sampled."""

    def __init__(self, source: ModelSource, config: Config) -> None:
        self._source, self._config = source, config
        model = load_model(source, config)
        self.runner = Runner(model, fast_path=config.local.fast_path)
        self.adapters = _add_adapters(model, config.train.lora, config.seed) if config.train.lora else None
        if config.train.gradient_checkpointing:
            _recompute_activations(model)

    @contextmanager
    def merged(self) -> Iterator[None]:
        """For decoding, each adapted layer runs as one product, on a copy that leaves the teacher as it is.

        Not in bfloat16, where the sum would round small updates away and the rollouts would go stale.
        """
        model = self.runner.model
        mergeable = self.adapters is not None and self.runner.fast and model.dtype == torch.float32
        layers = [layer for layer in model.modules() if mergeable and _is_adapted_linear(layer)]
        try:
            for layer in layers:
                layer.forward = partial(linear, weight=_merged_weight(layer), bias=layer.base_layer.bias)
            yield
        finally:
            for layer in layers:
                vars(layer).pop("forward", None)

    @contextmanager
    def generator(self) -> Iterator[Generator]:
        generator = TransformersGenerator(self._source, self._config.generation, self._config, self.runner)
        with self.merged(), closing(generator):
            yield generator

    def export(self, folder: Path) -> None:
        """Merges the adapters for good, so no training can follow."""
        model = self.adapters.merge_and_unload() if self.adapters else self.runner.model
        save_model(model, self._source, folder)


def _add_adapters(model: PreTrainedModel, lora: LoraConfig, seed: int) -> Any:
    """Changes `model` in place, and returns PEFT's handle on it."""
    import peft

    settings = peft.LoraConfig(r=lora.rank, lora_alpha=lora.alpha, target_modules="all-linear")
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return peft.get_peft_model(model, settings, autocast_adapter_dtype=False).eval()


def _is_adapted_linear(layer: nn.Module) -> bool:
    return isinstance(getattr(layer, "base_layer", None), nn.Linear)


@torch.no_grad()
def _merged_weight(layer: Any) -> torch.Tensor:
    up, down = layer.lora_B["default"].weight, layer.lora_A["default"].weight
    return torch.addmm(layer.base_layer.weight, up, down, alpha=layer.scaling["default"])


def _recompute_activations(model: PreTrainedModel) -> None:
    """Transformers' own switch works only in training mode, which would turn dropout on."""
    layers = [layer for layer in model.modules() if isinstance(layer, GradientCheckpointingLayer)]
    if not layers:
        raise InputError(
            f"{type(model).__name__} cannot recompute activations. Remove train.gradient_checkpointing."
        )
    for layer in layers:
        layer.forward = partial(_checkpointed, layer.forward)


def _checkpointed(forward: Any, *arguments: Any, **options: Any) -> Any:
    if not torch.is_grad_enabled():
        return forward(*arguments, **options)
    return checkpoint(partial(forward, **options), *arguments, use_reentrant=False, preserve_rng_state=False)
