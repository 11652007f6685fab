"""Generation in this process, with Transformers."""

from collections.abc import Sequence
from dataclasses import replace

from torch import Tensor

from nemo_opsa.config import Config
from nemo_opsa.config.generation import Backend
from nemo_opsa.generation.protocol import Completion, Prompt, Sampling, encode_prompts
from nemo_opsa.models.decoding import Decoder
from nemo_opsa.models.loading import explaining_memory, load_model, release_gpu_memory
from nemo_opsa.models.packing import pack_frozen
from nemo_opsa.models.runner import Runner
from nemo_opsa.models.source import ModelSource


class TransformersGenerator:
    """Loads `model`, unless it is handed the `runner` of a model that is already in memory."""

    def __init__(
        self, model: ModelSource, where: Backend, config: Config, runner: Runner | None = None
    ) -> None:
        self._renderer, self._batch_size = model.renderer, where.batch_size
        if runner is None:
            runner = Runner(load_model(model, config), fast_path=config.local.fast_path)
            if runner.fast:
                pack_frozen(runner.model)
        self._decoder = Decoder(runner, self._renderer.stop_ids)
        sections = {"judge": config.judge, "grader": config.grader}
        self._section = next((name for name, section in sections.items() if section is where), "generation")

    def generate(self, prompts: Sequence[Prompt], sampling: Sampling) -> list[Completion]:
        encoded = encode_prompts(self._renderer, prompts, sampling)
        # Sorting puts prompts that share a prefix in the same batch.
        order = sorted(range(len(prompts)), key=encoded.__getitem__)
        completions = {}
        for start in range(0, len(order), self._batch_size):
            batch = order[start : start + self._batch_size]
            seeds = [sampling.seed_for(prompts[index]) for index in batch]
            with explaining_memory("generating", f"Lower {self._section}.batch_size."):
                decoded = self._decoder.decode(
                    [encoded[index] for index in batch], seeds, sampling.max_new_tokens, sampling.temperature
                )
            for index, response, logits in zip(batch, decoded.responses, decoded.first_logits, strict=True):
                completions[index] = replace(
                    Completion.from_ids(self._renderer, encoded[index], response),
                    first_token_logprobs=self._likeliest(logits, sampling.top_logprobs),
                )
        return [completions[index] for index in range(len(prompts))]

    def close(self) -> None:
        vars(self).pop("_decoder", None)
        release_gpu_memory()

    def _likeliest(self, logits: Tensor, count: int) -> dict[str, float]:
        """Of tokens that decode to the same text, the likeliest stands."""
        logprobs, tokens = logits.log_softmax(-1).topk(min(count, len(logits)))
        likeliest: dict[str, float] = {}
        for token, logprob in zip(tokens.tolist(), logprobs.tolist(), strict=True):
            likeliest.setdefault(self._renderer.decode([token]), logprob)
        return likeliest
