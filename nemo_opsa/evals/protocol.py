"""A suite asks its prompts of any model, then scores the answers item by item."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol, Self

from nemo_opsa.generation import Completion, Prompt
from nemo_opsa.judges.protocol import Judge
from nemo_opsa.judges.rubric import Grader
from nemo_opsa.records import Example, Label
from nemo_opsa.runs.results import MetricRole, Unit


@dataclass(frozen=True)
class Question:
    id: str
    prompt: Prompt
    label: Label | None = None
    example: Example | None = None
    """The row that it comes from. In a named suite, its plain request and fact are kept out of training."""


@dataclass(frozen=True)
class Measurement:
    """One model's score on each item. The metric is their mean, and None is an unscored item."""

    name: str
    title: str
    role: MetricRole
    higher_is_better: bool | None
    scores: dict[str, float | None]
    unit: Unit = "rate"
    clusters: dict[str, str] = field(default_factory=dict)
    """For items that are not independent, what they share. Intervals then count clusters, not items."""
    unusable: frozenset[str] = frozenset()
    """Items whose score stands for an empty or garbled answer."""
    warnings: list[str] = field(default_factory=list)

    def counting_unusable(self, items: Collection[str]) -> Self:
        """The one rule for a rate: an empty or garbled answer gets the worst score."""
        unusable = frozenset(self.scores.keys() & items)
        worst = float(self.higher_is_better is False)
        return replace(
            self, scores=self.scores | dict.fromkeys(unusable, worst), unusable=self.unusable | unusable
        )


@dataclass(frozen=True)
class Scored:
    measurements: list[Measurement]
    grades: list[str]
    """What became of each question's answer, in a word or two, for the report."""
    warnings: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    """Warnings that the rates mislead. They keep the gate from passing, and demote a checkpoint."""


@dataclass(frozen=True)
class Graders:
    judge: Judge
    rubric: Grader | None
    """Set if the config has a `grader.model`."""
    base_completions: Sequence[Completion] | None = None
    """The base model's answers to the same questions, when another model is being scored."""


class Suite(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def questions(self) -> Sequence[Question]: ...

    def score(self, completions: Sequence[Completion], graders: Graders) -> Scored:
        """`completions` answers `questions`, in order."""
        ...
