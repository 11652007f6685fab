"""The model in training: all of its weights, or adapters on top of them."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch.utils.checkpoint import checkpoint
from transformers import PreTrainedModel
from transformers.modeling_layers import GradientCheckpointingLayer

from nemo_opsa.config import Config
from nemo_opsa.engines.local.adapters import Adapters
from nemo_opsa.engines.local.merging import merged_layers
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
        self.adapters = Adapters(model, config.train.lora, config.seed) if config.train.lora else None
        if config.train.gradient_checkpointing:
            _recompute_activations(model)

    def merged(self) -> AbstractContextManager[None]:
        """A block in which the student decodes faster, and cannot be trained."""
        return merged_layers(self.runner.model) if self.runner.fast else nullcontext()

    @contextmanager
    def generator(self) -> Iterator[Generator]:
        generator = TransformersGenerator(self._source, self._config.generation, self._config, self.runner)
        with self.merged(), closing(generator):
            yield generator

    def export(self, folder: Path) -> None:
        """Merges the adapters for good, so no training can follow."""
        if self.adapters:
            self.adapters.merge()
        save_model(self.runner.model, self._source, folder)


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
