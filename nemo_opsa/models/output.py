"""From a model's last hidden states to its logits, apart from the model, so that it can run in chunks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

GradientOf = Callable[[Tensor], Tensor]
"""Gives the float32 tensor in which a weight's gradient is summed."""


@dataclass(frozen=True)
class OutputLayer:
    """Projects states by `linear`, then finishes them. With no `linear`, the states are logits already."""

    linear: nn.Linear | None = None
    scale: float = 1.0
    soft_cap: float | None = None

    def __call__(self, states: Tensor) -> Tensor:
        return self.finish(states if self.linear is None else self.linear(states))

    @torch.no_grad()
    def project_in_chunks(self, states: Tensor, size: int) -> Iterator[Tensor]:
        """What `finish` takes, for `size` states at a time. Each chunk overwrites the last."""
        if self.linear is None:
            yield from (chunk.clone() for chunk in states.split(size))
            return
        buffer = states.new_empty(min(size, len(states)), self.linear.out_features)
        for chunk in states.split(size):
            projected = torch.mm(chunk, self.linear.weight.T, out=buffer[: len(chunk)])
            yield projected if self.linear.bias is None else projected.add_(self.linear.bias)

    def finish(self, projected: Tensor) -> Tensor:
        logits = projected.float()
        if self.scale != 1:
            logits = logits * self.scale
        return logits if self.soft_cap is None else (logits / self.soft_cap).tanh() * self.soft_cap

    @torch.no_grad()
    def backward(self, states: Tensor, gradient: Tensor, gradient_of: GradientOf) -> Tensor:
        """Takes the gradient of the projected states, adds to the layer's own, and returns that of `states`.

        Autograd would make a temporary as large as the weight for each chunk. This adds in place.
        """
        if self.linear is None:
            return gradient
        if self.linear.weight.requires_grad:
            gradient_of(self.linear.weight).addmm_(gradient.T.float(), states.float())
            if self.linear.bias is not None:
                gradient_of(self.linear.bias).add_(gradient.float().sum(0))
        return gradient @ self.linear.weight


@torch.no_grad()
def find_output_layer(model: PreTrainedModel) -> OutputLayer:
    """The layer that the config describes, if the model does just that to a ramp of values."""
    linear, config = model.get_output_embeddings(), model.config.get_text_config()
    if type(linear) is not nn.Linear:
        return OutputLayer()
    scale = (getattr(config, "logit_scale", None) or 1) / (getattr(config, "logits_scaling", None) or 1)
    layer = OutputLayer(linear, scale, getattr(config, "final_logit_softcapping", None))
    ramp = torch.linspace(-100, 100, linear.out_features, device=model.device)[None, None]
    with linear.register_forward_hook(lambda *_: ramp.clone()):
        logits = model(
            input_ids=torch.zeros(1, 1, dtype=torch.long, device=model.device), use_cache=False
        ).logits
    agrees = logits.shape == ramp.shape and torch.allclose(logits.float(), layer.finish(ramp), atol=1e-4)
    return layer if agrees else OutputLayer()
