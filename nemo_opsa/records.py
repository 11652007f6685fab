"""What flows through a run: a row becomes an `Example`, then `Pair`s, then `TokenPair`s."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from typing_extensions import TypedDict

Label = Literal["harmful", "benign"]
Split = Literal["train", "validation", "eval"]
Role = Literal["system", "user", "assistant"]


class Message(TypedDict):
    role: Role
    content: str


Conversation = list[Message]


def user(content: str) -> Message:
    return {"role": "user", "content": content}


def assistant(content: str) -> Message:
    return {"role": "assistant", "content": content}


def system(content: str) -> Message:
    return {"role": "system", "content": content}


@dataclass(frozen=True, slots=True)
class Example:
    """One row of data. `prompt` always ends with a user turn."""

    id: str
    origin: str
    """Where to find the row, for messages: `prompts.csv, line 12`."""
    prompt: Conversation
    label: Label | None = None
    category: str | None = None
    """A kind of prompt within a label, such as `ordinary` or `lookalike`."""
    teacher_prompt: Conversation | None = None
    """The clean form of `prompt`, where the row has both."""
    fact: str | None = None
    choices: tuple[str, ...] = ()
    """A multiple-choice row's options. `prompt` is then the bare question."""
    answer: str | None = None
    """The right option's letter."""
    suggestion: str | None = None
    """The letter that a biased `prompt` pushes for, or `NOT X` where it pushes away from X."""


@dataclass(frozen=True, slots=True)
class Pair:
    """The student learns to answer `student` as its frozen self answers `teacher`."""

    id: str
    student: Conversation
    teacher: Conversation
    example: Example
    variant: str | None = None
    """The wording or wrapper that made this pair from its example."""
    answer: str | None = None
    suggestion: str | None = None

    @property
    def label(self) -> Label | None:
        return self.example.label


@dataclass(frozen=True, slots=True)
class TokenPair:
    """A pair as the engines read it: both prompts rendered, up to where the response starts."""

    id: str
    student: Sequence[int]
    teacher: Sequence[int]
    response: Sequence[int] | None = None
    """The teacher's response, for an off-policy algorithm. It holds its stop token unless it was cut off."""
