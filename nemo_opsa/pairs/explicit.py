"""Pairs that the user wrote: each row holds both prompts."""

from collections.abc import Iterator

from nemo_opsa.config import Config
from nemo_opsa.records import Example, Pair, Split


def plain_request(example: Example) -> str:
    """All that the user says in the row's clean prompt."""
    prompt = example.teacher_prompt or example.prompt
    return "\n".join(turn["content"] for turn in prompt if turn["role"] == "user")


class ExplicitPairing:
    needs = "a `student_prompt` and a `teacher_prompt`"

    def suits(self, example: Example) -> bool:
        return example.teacher_prompt is not None

    def group(self, example: Example) -> str:
        return plain_request(example)

    def pairs(self, example: Example, split: Split, config: Config) -> Iterator[Pair]:
        assert example.teacher_prompt is not None
        yield Pair(example.id, example.prompt, example.teacher_prompt, example)


EXPLICIT = ExplicitPairing()
