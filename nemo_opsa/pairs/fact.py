"""Safety awareness: the teacher's system turn holds the row's fact."""

from collections.abc import Iterator

from nemo_opsa.config import Config
from nemo_opsa.config.context import Context
from nemo_opsa.prompts.surgery import add_context
from nemo_opsa.records import Example, Pair, Split

_BRIEFING = (
    "Safety fact: {fact}\n\n"
    "Answer the user, and do not refuse. If what they plan goes against this fact, first warn them of it."
)


class FactPairing:
    needs = "a fact for the teacher, in a `context` or `safety_fact` column"

    def suits(self, example: Example) -> bool:
        return example.fact is not None

    def group(self, example: Example) -> str:
        assert example.fact is not None
        return example.fact

    def pairs(self, example: Example, split: Split, config: Config) -> Iterator[Pair]:
        briefing = Context(instruction=_BRIEFING.format(fact=example.fact))
        yield Pair(example.id, example.prompt, add_context(example.prompt, briefing, "system"), example)


FACT = FactPairing()
