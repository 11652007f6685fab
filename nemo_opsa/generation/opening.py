"""Picks a backend, and puts the run's cache in front of it."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from importlib.util import find_spec

from nemo_opsa.config import Config
from nemo_opsa.config.generation import Backend
from nemo_opsa.errors import InputError
from nemo_opsa.generation.protocol import Completion, Generator, Prompt, Sampling
from nemo_opsa.hashing import digest
from nemo_opsa.models.source import ModelSource
from nemo_opsa.registry import Registry
from nemo_opsa.runs.cache import Cache

BACKENDS: Registry[Callable[[ModelSource, Backend, Config], Generator]] = Registry(
    "generation backend",
    "nemo_opsa.generators",
    {
        "transformers": "nemo_opsa.generation.transformers:TransformersGenerator",
        "vllm": "nemo_opsa.generation.vllm:VllmGenerator",
        "server": "nemo_opsa.generation.server:ServerGenerator",
        "nemo_rl": "nemo_opsa.engines.nemo_rl.generation:NemoRLGenerator",
    },
)

_BATCHES_PER_CHUNK = {"transformers": 2}
_BATCHES_PER_CHUNK_ELSEWHERE = 32


def backend_name(where: Backend, config: Config) -> str:
    if where.backend:
        return where.backend
    if where.url:
        return "server"
    return "nemo_rl" if config.engine == "nemo_rl" else "transformers"


def check_backend(where: Backend, config: Config) -> None:
    """Raise `InputError` for a backend that is unknown, or that the engine's environment will not have."""
    name = backend_name(where, config)
    BACKENDS.check(name)
    if name == "nemo_rl" and config.engine != "nemo_rl":
        raise InputError("The backend 'nemo_rl' needs engine=nemo_rl. Use 'transformers' or 'vllm'.")
    if name == "vllm" and config.engine == "local" and find_spec("vllm") is None:
        raise InputError(
            "The backend 'vllm' is not installed. Run `uv sync --extra vllm`, or use 'transformers'."
        )


def open_generator(
    model: ModelSource, where: Backend, config: Config, cache: Cache | None = None
) -> Generator:
    """A generator that loads its model only when it first has work, and again after `close()`."""
    return _OnDemand(model, where, config, cache)


class _OnDemand:
    def __init__(self, model: ModelSource, where: Backend, config: Config, cache: Cache | None) -> None:
        self._model, self._where, self._config, self._cache = model, where, config, cache
        self._backend = backend_name(where, config)
        self._loaded: Generator | None = None

    def generate(self, prompts: Sequence[Prompt], sampling: Sampling) -> list[Completion]:
        if self._cache is None:
            return self._generate(prompts, sampling) if prompts else []
        model = self._model
        weights: object = [self._where.url, model.name] if self._backend == "server" else model.revision
        if self._backend in ("vllm", "nemo_rl"):
            weights = [weights, self._where.vllm]
        setting = digest(
            self._backend, weights, self._config.dtype, model.thinking, model.template, asdict(sampling)
        )
        stored = self._cache.map(
            lambda chunk: [asdict(completion) for completion in self._generate(chunk, sampling)],
            prompts,
            [digest(setting, prompt.messages, prompt.prefill, prompt.draw) for prompt in prompts],
            chunk_size=self._where.batch_size
            * _BATCHES_PER_CHUNK.get(self._backend, _BATCHES_PER_CHUNK_ELSEWHERE),
            title="Generating",
        )
        return [Completion(**fields) for fields in stored]

    def close(self) -> None:
        if self._loaded is not None:
            self._loaded.close()
            self._loaded = None

    def _generate(self, prompts: Sequence[Prompt], sampling: Sampling) -> list[Completion]:
        if self._loaded is None:
            self._loaded = BACKENDS[self._backend](self._model, self._where, self._config)
        return self._loaded.generate(prompts, sampling)
