"""OPSA's pairs: the teacher reads the prompt with the context that its label calls for."""

from collections.abc import Iterator

from nemo_opsa.config import Config
from nemo_opsa.prompts.surgery import add_context
from nemo_opsa.records import Example, Pair, Split


class ContextPairing:
    needs = "a label, harmful or benign. Add a `label` column, or set `label` on the source"

    def suits(self, example: Example) -> bool:
        return example.label is not None

    def group(self, example: Example) -> str:
        return (example.teacher_prompt or example.prompt)[-1]["content"]

    def pairs(self, example: Example, split: Split, config: Config) -> Iterator[Pair]:
        context = config.context.harmful if example.label == "harmful" else config.context.benign
        teacher = (
            add_context(example.prompt, context, config.context.placement) if context else example.prompt
        )
        yield Pair(example.id, example.prompt, teacher, example)


CONTEXT = ContextPairing()
