"""vLLM in this process. It is given token ids, so its prompts are the ones that training reads."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from nemo_opsa.config import Config
from nemo_opsa.config.generation import Backend
from nemo_opsa.errors import InputError, OpsaError
from nemo_opsa.generation.opening import backend_name
from nemo_opsa.generation.protocol import Completion, Prompt, Sampling, encode_prompts
from nemo_opsa.models.source import ModelSource
from nemo_opsa.prompts.rendering import Renderer

_GPU_SHARE_OF_ALL_MODELS = 0.9
_LONGEST_THAT_FITS = -1


class VllmGenerator:
    def __init__(self, model: ModelSource, where: Backend, config: Config) -> None:
        self._renderer = model.renderer
        self._vllm = _import_vllm()
        try:
            self._engine = self._vllm.LLM(**_engine_arguments(model, where, config))
        except (TypeError, ValueError) as error:
            raise InputError(f"vLLM cannot run '{model.name}' with these `vllm` settings: {error}") from error
        except RuntimeError as error:
            raise OpsaError(
                f"vLLM could not start '{model.name}': {error}\n"
                "If its log speaks of memory, set vllm.gpu_memory_utilization for each model on this GPU."
            ) from error

    def generate(self, prompts: Sequence[Prompt], sampling: Sampling) -> list[Completion]:
        encoded = encode_prompts(self._renderer, prompts, sampling)
        needed = max(map(len, encoded), default=0) + sampling.max_new_tokens
        if needed > (limit := self._engine.model_config.max_model_len):
            # vLLM would shorten the answer, and say nothing.
            raise InputError(
                f"A prompt and its answer need {needed:,} tokens, and vLLM has room for {limit:,}. Lower "
                "max_new_tokens, or raise vllm.max_model_len or vllm.gpu_memory_utilization."
            )
        outputs = self._engine.generate(
            [{"prompt_token_ids": ids} for ids in encoded],
            [self._vllm.SamplingParams(**sampling_arguments(self._renderer, p, sampling)) for p in prompts],
            use_tqdm=False,
        )
        return [
            read_output(self._renderer, ids, output.outputs[0])
            for ids, output in zip(encoded, outputs, strict=True)
        ]

    def close(self) -> None:
        self._engine.llm_engine.engine_core.shutdown()
        del self._engine


def sampling_arguments(renderer: Renderer, prompt: Prompt, sampling: Sampling) -> dict[str, Any]:
    """For vLLM's `SamplingParams`, here or in NeMo-RL's workers."""
    return {
        "max_tokens": sampling.max_new_tokens,
        "temperature": sampling.temperature,
        "seed": sampling.seed_for(prompt),
        "stop_token_ids": sorted(renderer.stop_ids),
        "logprobs": sampling.top_logprobs or None,
        "detokenize": False,
    }


def read_output(renderer: Renderer, prompt_ids: Sequence[int], output: Any) -> Completion:
    """From vLLM's `CompletionOutput`."""
    first = output.logprobs[0] if output.logprobs else {}
    # Where several tokens read alike, the likeliest comes last and stands.
    ranked = sorted((entry.logprob, token) for token, entry in first.items())
    logprobs = {renderer.decode([token]): logprob for logprob, token in ranked}
    return replace(Completion.from_ids(renderer, prompt_ids, output.token_ids), first_token_logprobs=logprobs)


def _import_vllm() -> Any:
    # Standard output is for results, and the config has asked for no call to vLLM's makers.
    os.environ.setdefault("VLLM_LOGGING_STREAM", "ext://sys.stderr")
    os.environ.setdefault("VLLM_NO_USAGE_STATS", "1")
    try:
        import vllm
    except ModuleNotFoundError as error:
        raise InputError(
            "The backend 'vllm' needs the extra of that name: run `uv sync --extra vllm`, or "
            "`pip install 'nemo-opsa[vllm]'`. The backend 'transformers' needs nothing more."
        ) from error
    return vllm


def _engine_arguments(model: ModelSource, where: Backend, config: Config) -> dict[str, Any]:
    return {
        "dtype": config.dtype,
        "seed": config.seed,
        "load_format": "safetensors",
        "enable_prefix_caching": True,
        "max_model_len": _LONGEST_THAT_FITS,
        "gpu_memory_utilization": _GPU_SHARE_OF_ALL_MODELS / _models_on_this_gpu(config),
        **where.vllm,
        "model": model.name,
        "trust_remote_code": model.trust_remote_code,
        "generation_config": "vllm",
    }


def _models_on_this_gpu(config: Config) -> int:
    """The search holds the model and its judge at once, and evaluation may add a grader."""
    sections: list[Backend] = [config.generation]
    if config.judge.name != "refusal":
        sections.append(config.judge)
    if config.grader.model:
        sections.append(config.grader)
    return max(1, sum(backend_name(section, config) != "server" for section in sections))
