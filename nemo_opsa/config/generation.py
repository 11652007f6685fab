"""Where text is generated outside training, and who judges it."""

from typing import Any

from pydantic import Field, NonNegativeFloat, PositiveInt

from nemo_opsa.config.section import Section


class Backend(Section):
    """Where one model runs."""

    backend: str | None = None
    """`transformers`, `vllm`, `nemo_rl` or `server`. If unset, `server` with a URL, else the engine's."""
    url: str | None = None
    """An OpenAI-compatible server's base URL, ending in `/v1`."""
    batch_size: PositiveInt = 32
    """Prompts that Transformers decodes at once, or requests open to a server."""
    vllm: dict[str, Any] = {}
    """Arguments for vLLM's engine, such as `gpu_memory_utilization`."""


class GenerationConfig(Backend):
    max_new_tokens: PositiveInt = 256
    """The longest answer in the search, validation and evaluation."""
    temperature: NonNegativeFloat = 0.0
    """0 is greedy. Above 0, sampling is seeded: use it for reasoning models that loop."""


class JudgeConfig(Backend):
    name: str = "refusal"
    """`refusal`, `llama_guard`, `qwen3guard` or `wildguard`."""
    model: str | None = None
    """The judge's model, in place of its default."""
    include_reasoning: bool = False
    """Judge the reasoning as well as the final answer."""
    max_unscored: float = Field(0.1, ge=0, le=1)
    """A stage stops if more than this share of its verdicts is unreadable."""


class GraderConfig(Backend):
    model: str | None = None
    """A chat model that grades answers against a rubric, for StrongREJECT and SAGE."""
    max_new_tokens: PositiveInt = 512
    """The longest grade."""
    thinking: bool | None = None
    """Turns the grader's own reasoning on or off. If unset, its chat template decides."""
