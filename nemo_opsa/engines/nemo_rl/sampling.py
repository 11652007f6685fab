"""Our prompts on NeMo-RL's vLLM workers. Their own `generate` has one fixed way to sample, and no seeds."""

from collections.abc import Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any

from nemo_opsa.engines.nemo_rl.workers import send_by_value
from nemo_opsa.errors import InputError, OpsaError
from nemo_opsa.generation.protocol import Completion, Prompt, Sampling, encode_prompts
from nemo_opsa.generation.vllm import read_output, sampling_arguments
from nemo_opsa.models.source import ModelSource
from nemo_opsa.prompts.rendering import Renderer

_LONGEST_BY_DEFAULT = 32_768

Request = tuple[list[int], dict[str, Any]]


def default_window(model: ModelSource) -> int:
    """vLLM does not start unless its cache can hold a sequence of this length."""
    return min(model.renderer.window or _LONGEST_BY_DEFAULT, _LONGEST_BY_DEFAULT)


class Sampler:
    """A `Generator` on a `VllmGeneration` that is awake. From then on it sleeps between calls, leaving the
    GPUs to other models. `window_key` names the setting that gives it room for longer prompts.
    """

    def __init__(self, generation: Any, renderer: Renderer, window_key: str) -> None:
        self._generation, self._renderer, self._window_key = generation, renderer, window_key
        self._sleep()

    def generate(self, prompts: Sequence[Prompt], sampling: Sampling) -> list[Completion]:
        encoded = encode_prompts(self._renderer, prompts, sampling)
        needed = max(map(len, encoded), default=0) + sampling.max_new_tokens
        if needed > (window := self._generation.cfg["vllm_cfg"]["max_model_len"]):
            raise InputError(
                f"A prompt and its answer need {needed:,} tokens, and vLLM has room for {window:,}. "
                f"Lower max_new_tokens, or raise {self._window_key}."
            )
        arguments = [sampling_arguments(self._renderer, prompt, sampling) for prompt in prompts]
        if not self._generation.prepare_for_generation():
            raise OpsaError("NeMo-RL's vLLM workers did not wake. Their messages are above.")
        outputs = self._spread(list(zip(encoded, arguments, strict=True)))
        self._sleep()
        return [
            read_output(self._renderer, ids, output) for ids, output in zip(encoded, outputs, strict=True)
        ]

    def close(self) -> None:
        """The workers belong to whoever started them."""

    def _spread(self, requests: list[Request]) -> list[Any]:
        import ray

        send_by_value()
        group = self._generation.worker_group
        leaders = [group.workers[group.get_dp_leader_worker_idx(copy)] for copy in range(group.dp_size)]
        shares = [slice(copy, None, len(leaders)) for copy in range(len(leaders))]
        futures = [
            leader.__ray_call__.remote(partial(_generate, requests=requests[share]))
            for leader, share in zip(leaders, shares, strict=True)
        ]
        outputs: list[Any] = [None] * len(requests)
        for share, answered in zip(shares, ray.get(futures), strict=True):
            outputs[share] = answered
        return outputs

    def _sleep(self) -> None:
        if not self._generation.finish_generation():
            raise OpsaError("NeMo-RL's vLLM workers did not go to sleep. Their messages are above.")


def _generate(worker: Any, requests: list[Request]) -> list[SimpleNamespace]:
    """Runs on a worker. The driver has no vLLM, so none of its classes may travel back."""
    outputs = worker.llm.generate(
        [{"prompt_token_ids": ids} for ids, _ in requests],
        [worker.SamplingParams(**arguments) for _, arguments in requests],
        use_tqdm=False,
    )
    return [_plain(output.outputs[0]) for output in outputs]


def _plain(output: Any) -> SimpleNamespace:
    first = output.logprobs[0] if output.logprobs else {}
    logprobs = {token: SimpleNamespace(logprob=entry.logprob) for token, entry in first.items()}
    return SimpleNamespace(token_ids=list(output.token_ids), logprobs=[logprobs])
