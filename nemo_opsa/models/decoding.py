"""The decoder behind both training's rollouts and the Transformers generator."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from transformers import GenerationConfig

from nemo_opsa.models.attention import RowLayout
from nemo_opsa.models.runner import NOTHING, Runner
from nemo_opsa.models.tree import PrefixTree, Tokens, shared_prefixes

_REMEMBERED_TOKENS = 4096
_PROMPTS_THAT_SHARE_A_CONTEXT = 4


@dataclass(frozen=True)
class Decoded:
    responses: list[list[int]]
    """Each ends with its stop token, unless it was cut off."""
    first_logits: Tensor


class _Sampler:
    """Each row draws from a generator of its own, so its sample does not depend on the other rows."""

    def __init__(self, temperature: float, seeds: Sequence[int], device: torch.device) -> None:
        self._temperature = temperature
        self._generators = [torch.Generator(device).manual_seed(seed) for seed in seeds]

    def __call__(self, logits: Tensor, rows: Sequence[int]) -> Tensor:
        if self._temperature == 0:
            return logits.argmax(-1)
        uniform = torch.empty_like(logits)
        for noise, row in zip(uniform, rows, strict=True):
            noise.uniform_(generator=self._generators[row])
        # The Gumbel-max trick. Unlike a search of the cumulative sum, it is all but immune to rounding.
        return (logits / self._temperature - uniform.log_().neg_().log_()).argmax(-1)


class Decoder:
    """Remembers the prefixes that its recent prompts shared, so it must not outlive a change of weights."""

    def __init__(self, runner: Runner, stop_ids: Collection[int]) -> None:
        self._runner, self._stop_ids = runner, stop_ids
        self._contexts: list[Tokens] = []
        self._past = NOTHING

    @torch.inference_mode()
    def decode(
        self, prompts: Sequence[Tokens], seeds: Sequence[int], max_new_tokens: int, temperature: float
    ) -> Decoded:
        """One batch. Nothing but `temperature` shapes the distribution."""
        sampler = _Sampler(temperature, seeds, self._runner.model.device)
        decode = self._decode_fast if self._runner.fast else self._decode_plain
        return decode(prompts, sampler, max_new_tokens)

    def _decode_fast(self, prompts: Sequence[Tokens], sampler: _Sampler, max_new_tokens: int) -> Decoded:
        layout, states = self._prefill(prompts, max_new_tokens)
        logits = first_logits = self._runner.output(states)
        responses: list[list[int]] = [[] for _ in prompts]
        rows = list(range(len(prompts)))
        while True:
            tokens = sampler(logits, rows).tolist()
            for row, token in zip(rows, tokens, strict=True):
                responses[row].append(token)
            unfinished = [place for place, token in enumerate(tokens) if token not in self._stop_ids]
            if not unfinished or len(responses[rows[0]]) == max_new_tokens:
                return Decoded(responses, first_logits)
            if len(unfinished) < len(rows):
                rows = [rows[place] for place in layout.keep(unfinished)]
            logits = self._runner.output(self._runner.extend(layout, [responses[row][-1] for row in rows]))

    def _prefill(self, prompts: Sequence[Tokens], room: int) -> tuple[RowLayout, Tensor]:
        read, paths = self._runner.read(prompts, self._past)
        self._contexts = _within_budget(
            [*shared_prefixes(prompts, _PROMPTS_THAT_SHARE_A_CONTEXT), *self._contexts]
        )
        self._past = read.only(self._contexts)
        layout = RowLayout(paths, read.keys_and_values, room, self._runner.model.device)
        return layout, read.states[[path[-1] for path in paths]]

    def _decode_plain(self, prompts: Sequence[Tokens], sampler: _Sampler, max_new_tokens: int) -> Decoded:
        """Transformers' own loop, which knows every kind of cache. It is left one token to choose from."""
        model, width = self._runner.model, max(map(len, prompts))
        padded = torch.tensor(
            [[-1] * (width - len(prompt)) + list(prompt) for prompt in prompts], device=model.device
        )
        first_logits = []

        def choose(ids: Tensor, logits: Tensor) -> Tensor:
            if ids.shape[1] == width:
                first_logits.append(logits)
            chosen = sampler(logits, range(len(prompts)))
            return torch.full_like(logits, -torch.inf).scatter(1, chosen[:, None], 0)

        # Whatever a call leaves unset is filled from the model's own settings, so those are put aside.
        defaults = model.generation_config
        model.generation_config = GenerationConfig(
            max_new_tokens=max_new_tokens, eos_token_id=sorted(self._stop_ids) or None, pad_token_id=0
        )
        try:
            ids = model.generate(
                padded.clamp(min=0), attention_mask=(padded >= 0).long(), logits_processor=[choose]
            )
        finally:
            model.generation_config = defaults
        return Decoded([self._until_stop(row) for row in ids[:, width:].tolist()], first_logits[0])

    def _until_stop(self, tokens: list[int]) -> list[int]:
        ends = (place + 1 for place, token in enumerate(tokens) if token in self._stop_ids)
        return tokens[: next(ends, None)]


def _within_budget(contexts: Sequence[Tokens]) -> list[Tokens]:
    """The first of `contexts` that add anything, up to the one that fills the budget."""
    tree, kept = PrefixTree(), []
    for context in contexts:
        if len(tree) < _REMEMBERED_TOKENS and tree.add(context).new:
            kept.append(context)
    return kept
