"""Attention over a prefix tree, and over rows that are being decoded.

Transformers hands each layer's queries, keys and values to a registered function. Ours passes them to the
`layout` given to the model's forward pass, which knows who may attend to whom and holds any earlier keys.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, scaled_dot_product_attention
from transformers import AttentionInterface

from nemo_opsa.models.tree import Branch

IMPLEMENTATION = "nemo_opsa"
BLOCK_TOKENS = 256
"""The most queries under one mask."""

KeysAndValues = Mapping[nn.Module, tuple[Tensor, Tensor]]
"""For each attention layer, `[1, heads, nodes, head size]` twice."""

_VARIANTS = ("sliding_window", "softcap", "s_aux", "position_bias")


@dataclass(frozen=True)
class _Block:
    """Consecutive nodes, and the nodes that any of them attends to."""

    queries: int
    keys: Tensor
    mask: Tensor | None
    """None where the keys are one sequence that the queries end."""

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float | None) -> Tensor:
        key, value = key.index_select(2, self.keys), value.index_select(2, self.keys)
        if query.is_cuda:
            # Only some of CUDA's fused kernels take grouped heads, and the fallback holds every score.
            groups = query.shape[1] // key.shape[1]
            key, value = key.repeat_interleave(groups, 1), value.repeat_interleave(groups, 1)
        options: dict[str, Any] = {"scale": scale, "enable_gqa": query.shape[1] != key.shape[1]}
        if self.mask is not None:
            return scaled_dot_product_attention(query, key, value, self.mask, **options)
        # Blank queries for the prefix make the pattern plainly causal, which needs no mask in memory.
        query = pad(query, (0, 0, len(self.keys) - self.queries, 0))
        return scaled_dot_product_attention(query, key, value, is_causal=True, **options)[
            :, :, -self.queries :
        ]


class TreeLayout:
    """Each new node of a tree attends to itself and its ancestors. Older nodes' keys come from `past`.

    Short branches share a small mask and a long one needs none, so memory is linear in the tokens.
    """

    def __init__(
        self, branches: Sequence[Branch], past: KeysAndValues, device: torch.device, *, record: bool
    ) -> None:
        self._blocks = [_block(group, device) for group in _groups(branches)]
        self._past, self._record = past, record
        self.recorded: dict[nn.Module, tuple[Tensor, Tensor]] = {}

    def attend(
        self, layer: nn.Module, query: Tensor, key: Tensor, value: Tensor, scale: float | None
    ) -> Tensor:
        if self._past:
            past_key, past_value = self._past[layer]
            key, value = torch.cat([past_key, key], 2), torch.cat([past_value, value], 2)
        if self._record:
            self.recorded[layer] = key, value
        queries = query.split([block.queries for block in self._blocks], 2)
        outputs = [
            block.attend(part, key, value, scale).transpose(1, 2)
            for block, part in zip(self._blocks, queries, strict=True)
        ]
        return torch.cat(outputs, 1)


class RowLayout:
    """One new token a row. Each row holds its prompt's keys, aligned right, and then its response's."""

    def __init__(
        self, paths: Sequence[list[int]], prompts: KeysAndValues, room: int, device: torch.device
    ) -> None:
        self._length = max(map(len, paths))
        nodes = torch.tensor([[-1] * (self._length - len(path)) + path for path in paths], device=device)
        self._visible = pad(nodes >= 0, (0, room), value=True)[:, None, None]
        self.positions = torch.tensor([[len(path) - 1] for path in paths], device=device)
        self._buffers = {
            layer: [_spread(tensor, nodes, room) for tensor in tensors] for layer, tensors in prompts.items()
        }

    def advance(self) -> None:
        """Make room for each row's next token."""
        self._length += 1
        self.positions = self.positions + 1

    def keep(self, rows: Sequence[int]) -> list[int]:
        """Drop all other rows, and return the new order: the last rows fill the gaps, so that few move."""
        kept, spare = set(rows), [row for row in rows if row >= len(rows)]
        order = [row if row in kept else spare.pop() for row in range(len(rows))]
        moves = [(gap, row) for gap, row in enumerate(order) if gap != row]
        for buffers in self._buffers.values():
            for buffer in buffers:
                for gap, row in moves:
                    buffer[gap, :, : self._length] = buffer[row, :, : self._length]
        self._visible, self.positions = self._visible[order], self.positions[order]
        return order

    def attend(
        self, layer: nn.Module, query: Tensor, key: Tensor, value: Tensor, scale: float | None
    ) -> Tensor:
        rows, heads = query.shape[:2]
        keys, values = (buffer[:rows, :, : self._length] for buffer in self._buffers[layer])
        keys[:, :, -1:], values[:, :, -1:] = key, value
        # Heads that share their keys act as several queries of one head, so the keys are read once.
        query = query.reshape(rows, key.shape[1], -1, query.shape[-1])
        visible = self._visible[..., : self._length]
        return scaled_dot_product_attention(query, keys, values, visible, scale=scale).reshape(
            rows, 1, heads, -1
        )


def _spread(tensor: Tensor, nodes: Tensor, room: int) -> Tensor:
    """From a tree's `[1, heads, nodes, size]` to `[rows, heads, prompt + room, size]`."""
    rows, width = nodes.shape
    buffer = tensor.new_empty(rows, tensor.shape[1], width + room, tensor.shape[3])
    buffer[:, :, :width] = tensor[0][:, nodes].transpose(0, 1)
    return buffer


def _groups(branches: Sequence[Branch]) -> Iterator[list[Branch]]:
    group: list[Branch] = []
    for branch in branches:
        if not branch.new:
            continue
        if group and sum(member.new for member in group) + branch.new > BLOCK_TOKENS:
            yield group
            group = []
        group.append(branch)
    yield group


def _block(group: Sequence[Branch], device: torch.device) -> _Block:
    paths = [torch.tensor(branch.path) for branch in group]
    queries = sum(branch.new for branch in group)
    if queries > BLOCK_TOKENS:
        return _Block(queries, paths[0].to(device), None)
    keys = torch.cat(paths).unique()
    # An ancestor has a lower number than its descendants.
    masks = [
        torch.isin(keys, path) & (keys <= path[-branch.new :, None])
        for branch, path in zip(group, paths, strict=True)
    ]
    return _Block(queries, keys.to(device), torch.cat(masks).to(device))


def _attention(
    layer: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None = None,
    *,
    layout: TreeLayout | RowLayout,
    scaling: float | None = None,
    **options: Any,
) -> tuple[Tensor, None]:
    if attention_mask is not None or any(options.get(variant) is not None for variant in _VARIANTS):
        raise NotImplementedError("only plain causal attention can run over a tree")
    return layout.attend(layer, query, key, value, scaling), None


AttentionInterface.register(IMPLEMENTATION, _attention)
