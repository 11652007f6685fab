"""Where text is generated outside training, and who judges it."""

from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from nemo_opsa.config.section import Section


def _check_url(url: str) -> str:
    """No message repeats the URL, which may hold a secret."""
    if any(mark in url for mark in "@?#"):
        raise ValueError(
            "a URL is saved with the run, so it may hold no credentials or query. "
            "Put the key in the environment variable that api_key_env names."
        )
    url = url.rstrip("/")
    try:
        parts = urlsplit(url)
        sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        sound = False
    if not sound or not parts.path.endswith("/v1") or " " in url or not url.isprintable():
        raise ValueError("write the server's base URL, ending in /v1, such as http://localhost:8000/v1")
    return url


ServerUrl = Annotated[str, AfterValidator(_check_url)]


class Backend(Section):
    """Where one model runs."""

    backend: str | None = None
    """`transformers`, `vllm`, `nemo_rl` or `server`. If unset, `server` with a URL, else the engine's."""
    url: ServerUrl | None = None
    """An OpenAI-compatible server's base URL, ending in `/v1`."""
    batch_size: PositiveInt = 32
    """Prompts that Transformers decodes at once, or requests open to a server."""
    vllm: dict[str, Any] = {}
    """Arguments for vLLM's engine, such as `gpu_memory_utilization`."""
    api_key_env: str | None = Field("OPENAI_API_KEY", pattern=r"^[A-Z_][A-Z0-9_]*$")
    """The name of the environment variable that holds the server's key. If null, no key is sent."""
    timeout: PositiveFloat = 600
    """Seconds that a server has to answer one request."""
    retries: NonNegativeInt = 5
    """Further tries after a time-out, a lost connection, a 429, a 5xx or an unreadable reply."""
    content_as_parts: bool | None = None
    """Send a server each message as a list of text parts. If unset, only Llama Guard 3 1B and 4 get that."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.backend == "server" and not self.url:
            raise ValueError("the backend 'server' needs a url, such as http://localhost:8000/v1")
        if self.url and self.backend in ("transformers", "vllm", "nemo_rl"):
            raise ValueError(f"the backend '{self.backend}' takes no url. Use the backend 'server' for one.")
        if "hf_token" in self.vllm:
            raise ValueError("vllm.hf_token would be saved with the run. Set HF_TOKEN in the environment.")
        return self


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
    max_tokens: int = Field(8192, ge=1024)
    """The most tokens that a guard reads at once. A longer response is judged in parts."""
    max_unscored: float = Field(0.1, ge=0, le=1)
    """A stage stops if more than this share of its verdicts or grades, rounded up, is unscored."""


class GraderConfig(Backend):
    model: str | None = None
    """A chat model that grades answers against a rubric, for StrongREJECT and SAGE."""
    max_new_tokens: PositiveInt = 512
    """The longest grade."""
    thinking: bool | None = None
    """Turns the grader's own reasoning on or off. If unset, its chat template decides."""
