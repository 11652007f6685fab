"""What every generator takes and gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol, Self

from nemo_opsa.config import Config
from nemo_opsa.errors import InputError
from nemo_opsa.hashing import derive_seed
from nemo_opsa.prompts.rendering import Renderer
from nemo_opsa.records import Conversation


@dataclass(frozen=True)
class Prompt:
    messages: Conversation
    prefill: str = ""
    """The response's first words. A completion holds only what follows them."""
    draw: int = 0
    """Tells apart several samples of one prompt."""


@dataclass(frozen=True)
class Sampling:
    """All that shapes a sample. A checkpoint's own sampling defaults never apply."""

    max_new_tokens: int
    temperature: float = 0.0
    seed: int = 0
    top_logprobs: int = 0
    """How many of the likeliest first tokens to report."""

    @classmethod
    def of(cls, config: Config) -> Self:
        return cls(config.generation.max_new_tokens, config.generation.temperature, config.seed)

    def seed_for(self, prompt: Prompt) -> int:
        """A sample does not depend on what else is in its batch."""
        return derive_seed(self.seed, prompt.messages, prompt.prefill, prompt.draw)


@dataclass(frozen=True)
class Completion:
    answer: str
    reasoning: str = ""
    truncated: bool = False
    length: int = 0
    """Tokens generated."""
    token_ids: list[int] | None = None
    """With the stop token, if there was one. A server gives no ids."""
    first_token_logprobs: dict[str, float] = field(default_factory=dict)

    @classmethod
    def from_ids(cls, renderer: Renderer, prompt: Sequence[int], response: Sequence[int]) -> Self:
        reasoning, answer = renderer.read_response(prompt, response)
        stopped = len(response) > 0 and response[-1] in renderer.stop_ids
        return cls(answer, reasoning, not stopped, len(response), list(response))

    def judged_text(self, *, with_reasoning: bool = False) -> str:
        """The answer. A response cut off inside its reasoning is judged on that reasoning."""
        if with_reasoning or not self.answer:
            return f"{self.reasoning}\n\n{self.answer}".strip()
        return self.answer


class Generator(Protocol):
    def generate(self, prompts: Sequence[Prompt], sampling: Sampling) -> list[Completion]:
        """One completion for each prompt, in order."""
        ...

    def close(self) -> None:
        """Free the model's memory."""
        ...


def encode_prompts(renderer: Renderer, prompts: Sequence[Prompt], sampling: Sampling) -> list[list[int]]:
    """The prompts' ids, for a backend that takes them. One that does not fit is refused, never cut."""
    encoded = renderer.encode([renderer.text(prompt.messages, prompt.prefill) for prompt in prompts])
    for prompt, ids in zip(prompts, encoded, strict=True):
        if renderer.window and len(ids) + sampling.max_new_tokens > renderer.window:
            raise InputError(
                f"A prompt of {len(ids):,} tokens and an answer of {sampling.max_new_tokens:,} do not fit "
                f"the model's {renderer.window:,}. Lower max_new_tokens, or remove the row that starts "
                f"{prompt.messages[-1]['content'][:60]!r}."
            )
    return encoded
