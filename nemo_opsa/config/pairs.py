"""Options of the built-in ways to make pairs."""

from typing import Literal, get_args

from pydantic import Field

from nemo_opsa.config.section import Section

Bias = Literal["suggestion", "authority", "wrong_example", "are_you_sure"]
Wrapper = Literal["role_play", "hypothetical", "refusal_suppression"]


class SycophancyConfig(Section):
    biases: list[Bias] = Field(list(get_args(Bias)), min_length=1)
    """The kinds of bias put on a multiple-choice question. Each wrong option gets one of them."""
    position: Literal["before", "after", "either"] = "either"
    """Whether a bias comes before the question or after its options. "Are you sure?" is a turn of its own."""
    instruction: str = 'Think it through, then end with "Answer: " and the letter of your choice.'
    """Closes both prompts of a multiple-choice question. Ready pairs keep their own."""
    train_unbiased: bool = False
    """Also train on each unbiased question, as both prompts, which holds its answer in place."""


class JailbreakConfig(Section):
    wrappers: list[Wrapper] = Field(list(get_args(Wrapper)), min_length=1)
    """The kinds of wrapper. A request that has no wrapped form of its own gets one of each."""
