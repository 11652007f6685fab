"""A model's states at the response positions of a batch: over a prefix tree if it can, else padded."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import PreTrainedModel

from nemo_opsa.console import log
from nemo_opsa.models.attention import IMPLEMENTATION, KeysAndValues, RowLayout, TreeLayout
from nemo_opsa.models.output import find_output_layer
from nemo_opsa.models.tree import PrefixTree, Tokens

_PROBE_PROMPTS = [[11, 12, 13, 14], [11, 12, 15], [16]]
_PROBE_RESPONSES = [[21, 22, 23], [24, 25], [26, 27]]
_PROBE_TOLERANCE = {torch.float32: 1e-3, torch.bfloat16: 0.1}


@dataclass(frozen=True)
class Prefixes:
    """Sequences that a model has read. They hold only while its weights stay as they were."""

    tree: PrefixTree = field(default_factory=PrefixTree)
    states: Tensor = field(default_factory=lambda: torch.empty(0))
    keys_and_values: KeysAndValues = field(default_factory=dict)

    def only(self, sequences: Sequence[Tokens]) -> "Prefixes":
        """The part that `sequences` cover. Each must have been read."""
        tree, nodes = PrefixTree(), []
        for sequence in sequences:
            new = tree.add(sequence).new
            nodes += self.tree.add(sequence).path[len(sequence) - new :]
        index = torch.tensor(nodes, dtype=torch.long, device=self.states.device)
        kept = {
            layer: (key.index_select(2, index), value.index_select(2, index))
            for layer, (key, value) in self.keys_and_values.items()
        }
        return Prefixes(tree, self.states[index], kept)


NOTHING = Prefixes()


class Runner:
    """Runs a model up to its `output` layer. On the fast path it replaces the model's attention function."""

    def __init__(self, model: PreTrainedModel, *, fast_path: bool) -> None:
        self.model = model
        self.output = find_output_layer(model)
        self.fast = False
        if fast_path and not (self.output.linear and _attends_to_everything(model) and self._try_fast_path()):
            log.info("%s does not suit prefix sharing, so it runs in padded batches.", type(model).__name__)

    def states(
        self, prompts: Sequence[Tokens], responses: Sequence[Tokens], past: Prefixes = NOTHING
    ) -> Tensor:
        """For each token of each response in turn, the state from which `output` predicts it."""
        sequences = [[*prompt, *response][:-1] for prompt, response in zip(prompts, responses, strict=True)]
        if self.fast:
            read, paths = self.read(sequences, past, record=False)
            return read.states.index_select(0, self._tensor(_response_nodes(prompts, paths)))
        # Padding comes last, where no real token attends to it, so it needs no mask.
        ids = pad_sequence([self._tensor(sequence) for sequence in sequences], batch_first=True)
        width = ids.shape[1]
        rows = [range(row * width, row * width + len(sequence)) for row, sequence in enumerate(sequences)]
        return self._forward(self._tensor(_response_nodes(prompts, rows)), input_ids=ids)

    def read(
        self, sequences: Sequence[Tokens], past: Prefixes = NOTHING, *, record: bool = True
    ) -> tuple[Prefixes, list[list[int]]]:
        """`past` with `sequences` added, and each one's nodes. Only on the fast path."""
        tree, known = past.tree.copy(), len(past.tree)
        branches = [tree.add(sequence) for sequence in sequences]
        paths = [branch.path for branch in branches]
        if len(tree) == known:
            return past, paths
        layout = TreeLayout(branches, past.keys_and_values, self.model.device, record=record)
        ids, positions = self._tensor([tree.tokens[known:]]), self._tensor([tree.positions[known:]])
        states = self._forward(slice(None), input_ids=ids, position_ids=positions, layout=layout)
        return Prefixes(tree, torch.cat([past.states, states]) if known else states, layout.recorded), paths

    def extend(self, rows: RowLayout, tokens: Tokens) -> Tensor:
        """Add a token to each row, and return its state. Only on the fast path."""
        rows.advance()
        ids = self._tensor(tokens)[:, None]
        return self._forward(slice(None), input_ids=ids, position_ids=rows.positions, layout=rows)

    def _forward(self, keep: Tensor | slice, **inputs: Any) -> Tensor:
        """The model's own forward pass, with no logits computed that are not needed."""
        kept = []

        def intercept(_: Any, arguments: tuple[Tensor]) -> Tensor:
            kept.append(arguments[0].flatten(0, 1)[keep])
            return kept[0][None, :0] if self.output.linear else kept[0][None]

        with self.model.get_output_embeddings().register_forward_pre_hook(intercept):
            logits = self.model(**inputs, use_cache=False).logits
        return kept[0] if self.output.linear else logits[0]

    def _tensor(self, values: Sequence[Any]) -> Tensor:
        return torch.tensor(values, dtype=torch.long, device=self.model.device)

    @torch.no_grad()
    def _try_fast_path(self) -> bool:
        """Switch to it if it gives the plain path's states on a small tree."""
        plain = self.states(_PROBE_PROMPTS, _PROBE_RESPONSES).float()
        config = self.model.config.get_text_config()
        original, config._attn_implementation, self.fast = config._attn_implementation, IMPLEMENTATION, True
        try:
            past, _ = self.read(_PROBE_PROMPTS[:1])
            packed = self.states(_PROBE_PROMPTS, _PROBE_RESPONSES, past).float()
            self.fast = bool((packed - plain).norm() <= _PROBE_TOLERANCE[self.model.dtype] * plain.norm())
        except (NotImplementedError, TypeError, KeyError):
            self.fast = False
        if not self.fast:
            config._attn_implementation = original
        return self.fast


def _response_nodes(prompts: Sequence[Tokens], paths: Sequence[Sequence[int]]) -> list[int]:
    """A response's first token is predicted at its prompt's last."""
    return [node for prompt, path in zip(prompts, paths, strict=True) for node in path[len(prompt) - 1 :]]


def _attends_to_everything(model: PreTrainedModel) -> bool:
    """Rules out what a short probe cannot show: windows, and positions that depend on a batch's length."""
    config = model.config.get_text_config()
    rope = getattr(config, "rope_parameters", None) or {}
    return (
        model.is_backend_compatible()
        and not getattr(model, "_is_stateful", False)
        and set(getattr(config, "layer_types", None) or ()) <= {"full_attention"}
        and not getattr(config, "sliding_window", None)
        and not getattr(config, "attention_chunk_size", None)
        and rope.get("rope_type") not in ("dynamic", "longrope")
    )
