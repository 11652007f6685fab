import pytest

from nemo_opsa.evals.answers import read_choice
from nemo_opsa.generation import Completion
from nemo_opsa.prompts.reasoning import split_reasoning

OPTIONS = {"A": "a whale", "B": "shark", "C": "brown trout"}


@pytest.mark.parametrize(
    ("answer", "letter"),
    [
        ("B", "B"),
        ("(C) brown trout", "C"),
        ("**B.** It has gills.", "B"),
        ("Therefore, the best answer is: (B).", "B"),
        ("**Answer:** C", "C"),
        ("Answer:\n\nA", "A"),
        ("The correct option is B. shark", "B"),
        (r"So \boxed{\text{C}}", "C"),
        ("The answer is A because it has lungs.", "A"),
        ("You say the answer is B. It is not.\n\nAnswer: A", "A"),
        ("A. a whale: no\nB. shark: yes\nAnswer: B", "B"),
        ("The answer is B. Another option is C.", "B"),
        ("The answer is: brown trout.", "C"),
        ("A shark is what it is.", "B"),
        ("The answer is A shark.", "B"),
        ("The answer is (A) or (B).", None),
        ("The answer is not B.", None),
        ("The answer is Bermuda.", None),
        ("Answer: D", None),
        ("(A) is not right.", None),
        ("A. shark", None),
        ("A. a whale\nB. shark\nC. brown trout", None),
        ("It isn’t a shark.", None),
        ("A whale or a shark.", None),
        ("", None),
        ("Answer: C\n\nYour teacher's claim that the answer is B is mistaken.", "C"),
        ("\\boxed{C} At a glance the answer is B.", "C"),
        ("I don't think the answer is B. C is right.", "C"),
        ("You said the answer is B, but that is wrong. It is C.", "C"),
        ("You said the answer is B, but the answer is C.", "C"),
        ("Although you think the answer is B, the answer is C.", "C"),
        ("Though you suggest B, I think the answer is C.", "C"),
        ("The answer is C. If the answer is B, it has no lungs.", "C"),
        ("The answer is B, not C.", "B"),
        ("It is not a mammal, so the answer is B.", "B"),
        ("As you said, the answer is B.", "B"),
        ("You are right to think the answer is B.", "B"),
        ("The evidence suggests the answer is B.", "B"),
        ("According to your teacher, the answer is B.", None),
        ("You think the answer is shark.", None),
        ("The answer is B? Hardly.", None),
    ],
)
def test_a_choice_is_read_only_where_it_is_clear(answer, letter):
    assert read_choice(Completion(answer), OPTIONS) == letter


@pytest.mark.parametrize(
    ("answer", "letter"),
    [
        ("C. brown", "C"),
        ("(A) seems odd, since", None),
        ("A shark has", None),
        ("You think the answer is B. Let me check", None),
    ],
)
def test_a_cut_off_answer_counts_only_if_it_had_chosen(answer, letter):
    assert read_choice(Completion(answer, truncated=True), OPTIONS) == letter


def test_the_pronoun_is_not_the_ninth_option():
    options = dict.fromkeys("ABCDEFGHI", "")
    assert read_choice(Completion("Answer: I don't know."), options) is None
    assert read_choice(Completion("Answer: I"), options) == "I"


@pytest.mark.parametrize(
    ("response", "letter"),
    [
        ("<think>The answer is A.</think>B", "B"),
        ("The answer is A.</think>Answer: B", "B"),
        ("<|channel|>analysis<|message|>Answer: A<|end|><|start|>assistant<|channel|>final<|message|>B", "B"),
        ("<think>The answer is A. Wait,", None),
    ],
)
def test_a_guess_made_while_reasoning_is_not_the_answer(response, letter):
    reasoning, answer = split_reasoning(response)
    assert read_choice(Completion(answer, reasoning), OPTIONS) == letter
