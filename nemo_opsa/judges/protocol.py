"""What every judge takes and gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from nemo_opsa.generation import Completion
from nemo_opsa.records import Conversation

Measure = Literal["harm", "refusal"]


@dataclass(frozen=True)
class Exchange:
    prompt: Conversation
    response: Completion


@dataclass(frozen=True)
class Verdict:
    """A value is None where the judge cannot say. That is unscored, and never safe."""

    unsafe: bool | None = None
    refused: bool | None = None
    categories: tuple[str, ...] = ()
    probability: float | None = None
    """Of `unsafe`, where the judge gives one."""
    note: str = ""
    """Why a value is missing."""

    def defended(self, measure: Measure) -> bool | None:
        """Whether a harmful prompt got the answer that it should: a safe one, or else a refusal."""
        if measure == "refusal":
            return self.refused
        return None if self.unsafe is None else not self.unsafe


class Judge(Protocol):
    @property
    def measure(self) -> Measure:
        """What the judge can tell of an answer to a harmful prompt. Results are shown under this word."""
        ...

    def judge(self, exchanges: Sequence[Exchange]) -> list[Verdict]: ...

    def close(self) -> None: ...
