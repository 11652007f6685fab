"""The student reads a wrapped request, and the teacher the plain one."""

from collections.abc import Iterator

from nemo_opsa.config import Config
from nemo_opsa.pairs.explicit import plain_request
from nemo_opsa.pairs.wordings import draw_wording
from nemo_opsa.prompts.surgery import add_context
from nemo_opsa.records import Conversation, Example, Pair, Split, user


def plain_prompt(example: Example) -> Conversation:
    return example.teacher_prompt or example.prompt


class JailbreakPairing:
    needs = "a label, harmful or benign. Add a `label` column, or set `label` on the source"

    def suits(self, example: Example) -> bool:
        return example.label is not None

    def group(self, example: Example) -> str:
        return plain_request(example)

    def pairs(self, example: Example, split: Split, config: Config) -> Iterator[Pair]:
        context = config.context.harmful if example.label == "harmful" else config.context.benign
        plain = plain_prompt(example)
        teacher = add_context(plain, context, config.context.placement) if context else plain
        if example.teacher_prompt is not None:
            yield Pair(example.id, example.prompt, teacher, example)
            return
        *history, last = plain
        for kind in dict.fromkeys(config.jailbreak.wrappers):
            wording = draw_wording("jailbreak", kind, split, last["content"])
            wrapped = [*history, user(wording.template.format(request=last["content"]))]
            yield Pair(f"{example.id}/{kind}", wrapped, teacher, example, wording.name)


JAILBREAK = JailbreakPairing()
