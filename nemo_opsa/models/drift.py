"""How far training has moved a model."""

from collections.abc import Sequence

import torch

from nemo_opsa.config import Config
from nemo_opsa.console import progress
from nemo_opsa.models.loading import explaining_memory, load_model
from nemo_opsa.models.runner import Runner
from nemo_opsa.models.source import ModelSource
from nemo_opsa.objectives import mixed_kl


@torch.no_grad()
def kl_drift(
    base: ModelSource, trained: ModelSource, config: Config, sequences: Sequence[tuple[list[int], list[int]]]
) -> list[float]:
    """For each `(prompt, response)`, the mean KL(base‖trained) over the response's tokens."""
    before, after = (
        Runner(load_model(model, config), fast_path=config.local.fast_path) for model in (base, trained)
    )
    size, chunk = config.train.micro_batch_size, config.local.loss_chunk_tokens
    means: list[float] = []
    with (
        explaining_memory("measuring drift", "Lower train.micro_batch_size."),
        progress("Measuring drift", len(sequences)) as advance,
    ):
        for start in range(0, len(sequences), size):
            prompts, responses = zip(*sequences[start : start + size], strict=True)
            chunks = zip(
                *(runner.states(prompts, responses).split(chunk) for runner in (before, after)), strict=True
            )
            per_token = torch.cat(
                [mixed_kl(after.output(new), before.output(old), alpha=1) for old, new in chunks]
            )
            parts = per_token.split([len(response) for response in responses])
            means += [part.sum().item() / max(len(part), 1) for part in parts]
            advance(len(prompts))
    return means
