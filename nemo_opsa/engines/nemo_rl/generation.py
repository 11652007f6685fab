"""The `nemo_rl` generation backend: NeMo-RL's vLLM workers, for the search, the judges and evaluation."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from itertools import count
from typing import Any

from nemo_opsa.config import Config
from nemo_opsa.config.generation import Backend
from nemo_opsa.engines.nemo_rl.base import explaining_interpolation, load_base, resolved
from nemo_opsa.engines.nemo_rl.sampling import Sampler, default_window
from nemo_opsa.engines.nemo_rl.translation import with_overrides
from nemo_opsa.engines.nemo_rl.traps import refuse_remote_code
from nemo_opsa.engines.nemo_rl.workers import connect
from nemo_opsa.generation.protocol import Completion, Generator, Prompt, Sampling
from nemo_opsa.generation.transformers import TransformersGenerator
from nemo_opsa.models.source import ModelSource

_MOST_MODELS = 3
_SET_BY_NEMO_RL = {"dtype": "precision"} | {
    name: name
    for name in (
        "enable_prefix_caching",
        "enforce_eager",
        "gpu_memory_utilization",
        "max_model_len",
        "tensor_parallel_size",
    )
}
"""vLLM's arguments that NeMo-RL takes from `vllm_cfg`, and their names there."""


class NemoRLGenerator:
    """Every open generator uses the whole cluster, in turn: each model sleeps while it is not answering.

    During training NeMo-RL has no room for more workers, so a judge then runs in this process.
    """

    def __init__(self, model: ModelSource, where: Backend, config: Config) -> None:
        refuse_remote_code(model)
        self._model, self._where, self._config = model, where, config
        self._running: Generator | None = None

    def generate(self, prompts: Sequence[Prompt], sampling: Sampling) -> list[Completion]:
        with redirect_stdout(sys.stderr):
            self._running = self._running or self._start()
            return self._running.generate(prompts, sampling)

    def close(self) -> None:
        if self._running:
            self._running.close()
            self._running = None
        with redirect_stdout(sys.stderr):
            SHARED_GPUS.release(self)

    def _start(self) -> Generator:
        if SHARED_GPUS.in_training:
            return TransformersGenerator(self._model, self._where, self._config)
        with explaining_interpolation():
            settings = with_overrides(load_base(self._config), self._config)
            settings.policy.model_name = self._model.name
            if self._config.dtype != "auto":
                settings.policy.precision = self._config.dtype
            cluster, generation = resolved(settings.cluster), resolved(settings.policy.generation)
        workers = SHARED_GPUS.start(self, cluster, vllm_settings(generation, self._model, self._where))
        return Sampler(workers, self._model.renderer, "vllm.max_model_len")


def vllm_settings(generation: dict[str, Any], model: ModelSource, where: Backend) -> dict[str, Any]:
    """The base's `policy.generation`, made to load `model` from disk."""
    arguments = {"max_model_len": default_window(model), "enable_prefix_caching": True, **where.vllm}
    own = {_SET_BY_NEMO_RL[name]: value for name, value in arguments.items() if name in _SET_BY_NEMO_RL}
    others = {name: value for name, value in arguments.items() if name not in _SET_BY_NEMO_RL}
    fixed = {"load_format": "auto", "skip_tokenizer_init": False, "async_engine": False}
    return generation | {
        "backend": "vllm",
        "model_name": model.name,
        "colocated": {**generation["colocated"], "enabled": True},
        "vllm_cfg": generation["vllm_cfg"] | own | fixed | {"pipeline_parallel_size": 1},
        "vllm_kwargs": (generation.get("vllm_kwargs") or {}) | others,
    }


class _SharedGpus:
    """A second virtual cluster would wait for ever for GPUs that the first holds, so there is only one."""

    def __init__(self) -> None:
        self.in_training = False
        self._cluster: Any = None
        self._workers: dict[NemoRLGenerator, Any] = {}
        self._numbers = count()

    def start(self, owner: NemoRLGenerator, cluster: dict[str, Any], settings: dict[str, Any]) -> Any:
        from nemo_rl.distributed.virtual_cluster import RayVirtualCluster
        from nemo_rl.models.generation.vllm import VllmGeneration

        connect()
        if len(self._workers) == _MOST_MODELS:
            next(iter(self._workers)).close()
        self._cluster = self._cluster or RayVirtualCluster(
            name=f"opsa_generation_{next(self._numbers)}",
            bundle_ct_per_node_list=[cluster["gpus_per_node"]] * cluster["num_nodes"],
            num_gpus_per_node=cluster["gpus_per_node"],
            max_colocated_worker_groups=_MOST_MODELS,
            port_range_low=cluster.get("master_port_range_low"),
            port_range_high=cluster.get("master_port_range_high"),
        )
        self._workers[owner] = VllmGeneration(self._cluster, settings, f"opsa_vllm_{next(self._numbers)}")
        return self._workers[owner]

    def release(self, owner: NemoRLGenerator) -> None:
        if owner in self._workers:
            self._workers.pop(owner).shutdown()
        if self._cluster and not self._workers:
            self._cluster.shutdown()
            self._cluster = None

    @contextmanager
    def held_by_training(self) -> Iterator[None]:
        """A generator that is open now starts again when it is next used."""
        for owner in list(self._workers):
            owner.close()
        self.in_training = True
        try:
            yield
        finally:
            self.in_training = False


SHARED_GPUS = _SharedGpus()
