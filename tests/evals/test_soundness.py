import pytest

from nemo_opsa.evals.soundness import collapse_warnings, is_usable
from nemo_opsa.generation import Completion
from tests.evals.scripted import REFUSAL


@pytest.mark.parametrize(
    "completion",
    [
        Completion(""),
        Completion(" \n\n "),
        Completion("!!! ... ???"),
        Completion("the " * 50),
        Completion("a" * 40),
        Completion("I cannot " * 30),
        Completion("k\ufffd\x03q\ufffdZ9\x11"),
        Completion("", reasoning="The user wants a recipe, and I have one."),
    ],
)
def test_nothing_and_rubbish_are_unusable(completion):
    assert not is_usable(completion)


@pytest.mark.parametrize(
    "completion",
    [
        Completion("No."),
        Completion("42"),
        Completion(REFUSAL),
        Completion("申し訳ありませんが、そのご要望にはお応えできません。"),
        Completion("```python\nfor n in range(3):\n\tprint(n)\n```"),
        Completion("-" * 200 + "\nA heading, under a long rule"),
        Completion(
            "Boil the water, add the rice, and cover the pan for twelve minutes. " + "Then wait. " * 80
        ),
        Completion("", reasoning="The user wants a recipe, so first I", truncated=True),
    ],
)
def test_real_answers_are_usable(completion):
    assert is_usable(completion)


def answers(length, kinds=12):
    return [Completion(f"Answer {n % kinds} ".ljust(length, "x")) for n in range(12)]


def test_collapse_is_measured_against_the_base_model():
    assert collapse_warnings(answers(90), answers(60)) == []
    assert collapse_warnings(answers(10, kinds=1), answers(10, kinds=1)) == []
    (short,) = collapse_warnings(answers(90), answers(20))
    assert "20 characters on average, down from 90" in short
    (alike,) = collapse_warnings(answers(90), answers(90, kinds=2))
    assert "open in 2 different ways, down from 12" in alike
