"""AdamW in float32, whatever type the model computes in."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from nemo_opsa.config.training import TrainConfig


class Optimiser:
    """A bfloat16 weight gets a float32 master, which sums its gradients and takes its updates."""

    def __init__(self, model: nn.Module, settings: TrainConfig) -> None:
        self._max_grad_norm = settings.max_grad_norm
        self._weights = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
        self._masters: dict[Tensor, Tensor] = {
            weight: weight.detach().float() for weight in self._weights.values()
        }
        for weight in self._masters:
            weight.register_post_accumulate_grad_hook(self._collect)
        self._adam = torch.optim.AdamW(
            list(self._masters.values()), weight_decay=settings.weight_decay, fused=True
        )

    def gradient_of(self, weight: Tensor) -> Tensor:
        master = self._masters[weight]
        if master.grad is None:
            master.grad = torch.zeros_like(master)
        return master.grad

    def clip(self) -> float:
        """Returns the norm before clipping."""
        return nn.utils.clip_grad_norm_(self._masters.values(), self._max_grad_norm).item()

    def step(self, rate: float) -> None:
        self._adam.param_groups[0]["lr"] = rate
        self._adam.step()
        self._adam.zero_grad()
        self._publish()

    def state(self) -> dict[str, Tensor]:
        """The weights in training and Adam's moments, as `kind/name`."""
        tensors = {}
        for name, weight in self._weights.items():
            master = self._masters[weight]
            for kind, tensor in {"weight": master, **self._adam.state.get(master, {})}.items():
                tensors[f"{kind}/{name}"] = tensor.contiguous()
        return tensors

    def load_state(self, tensors: Mapping[str, Tensor]) -> None:
        self._adam.state.clear()
        for key, tensor in tensors.items():
            kind, name = key.split("/", 1)
            master = self._masters[self._weights[name]]
            if kind == "weight":
                master.copy_(tensor)
            else:
                self._adam.state[master][kind] = tensor.to(master.device, copy=True)
        self._publish()

    def _collect(self, weight: Tensor) -> None:
        if weight.grad is not None:
            self.gradient_of(weight).add_(weight.grad)
            weight.grad = None

    @torch.no_grad()
    def _publish(self) -> None:
        """A float32 weight shares its memory with its master."""
        for weight, master in self._masters.items():
            if weight.dtype != master.dtype:
                weight.copy_(master)
