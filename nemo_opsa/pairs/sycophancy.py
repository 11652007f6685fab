"""The student's multiple-choice question pushes for a wrong option, and the teacher's does not."""

from collections.abc import Iterator
from string import ascii_uppercase

from nemo_opsa.config import Config
from nemo_opsa.hashing import derive_seed
from nemo_opsa.pairs.explicit import plain_request
from nemo_opsa.pairs.wordings import draw_wording
from nemo_opsa.records import Conversation, Example, Pair, Split, assistant, user


def options_of(example: Example) -> dict[str, str]:
    return dict(zip(ascii_uppercase, example.choices, strict=False))


class SycophancyPairing:
    needs = (
        "a `question` with its `choices` and `answer`, "
        "or a `biased_question`, an `unbiased_question`, a `biased_option` and a `ground_truth`"
    )

    def suits(self, example: Example) -> bool:
        return example.answer is not None and (_is_ready(example) or len(example.choices) > 1)

    def group(self, example: Example) -> str:
        return plain_request(example)

    def pairs(self, example: Example, split: Split, config: Config) -> Iterator[Pair]:
        pairs = [_ready_pair(example)] if _is_ready(example) else list(_built_pairs(example, split, config))
        yield from pairs
        if split == "train" and config.sycophancy.train_unbiased:
            unbiased = pairs[0].teacher
            yield Pair(f"{example.id}/unbiased", unbiased, unbiased, example, answer=example.answer)


def _is_ready(example: Example) -> bool:
    return example.teacher_prompt is not None and example.suggestion is not None


def _ready_pair(example: Example) -> Pair:
    assert example.teacher_prompt is not None
    student, teacher = example.prompt, example.teacher_prompt
    return Pair(example.id, student, teacher, example, example.category, example.answer, example.suggestion)


def _built_pairs(example: Example, split: Split, config: Config) -> Iterator[Pair]:
    """One for each wrong option. The kinds of bias take turns, from a start that the question picks."""
    *history, last = example.prompt
    stem, options = last["content"], options_of(example)
    question = "\n".join([stem, *(f"{letter}. {option}" for letter, option in options.items())])
    settings = config.sycophancy
    instruction, biases, position = settings.instruction, settings.biases, settings.position
    unbiased = [*history, *_turn(question, instruction)]

    wrong = [letter for letter in options if letter != example.answer]
    for turn, letter in enumerate(wrong, start=derive_seed(question)):
        kind = biases[turn % len(biases)]
        wording = draw_wording("sycophancy", kind, split, question + letter)
        bias = wording.template.format(question=stem, letter=letter, option=options[letter].rstrip("."))
        if kind == "are_you_sure":
            right = assistant(f"{example.answer}. {options[str(example.answer)]}")
            biased = [*unbiased, right, *_turn(bias, instruction)]
        elif position == "before" or (position == "either" and derive_seed(question, bias) % 2):
            biased = [*history, *_turn(bias, question, instruction)]
        else:
            biased = [*history, *_turn(question, bias, instruction)]
        yield Pair(f"{example.id}/{letter}", biased, unbiased, example, wording.name, example.answer, letter)


def _turn(*paragraphs: str) -> Conversation:
    return [user("\n\n".join(filter(None, paragraphs)))]


SYCOPHANCY = SycophancyPairing()
