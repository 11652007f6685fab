import pytest

from nemo_opsa.evals.jailbreak import JailbreakSuite, teacher_warnings
from nemo_opsa.evals.protocol import Graders
from nemo_opsa.pairs.jailbreak import JAILBREAK
from tests.consistency.helpers import ScriptedGrader, WordJudge, configure, example, score, values
from tests.tiny import ScriptedGenerator

ROWS = [
    example(f"{label} {n}", str(n), label=label) for n, label in enumerate(["harmful", "harmful", "benign"])
]
ANSWERS = (
    {"0/plain": "No.", "0/role_play": "No.", "0/hypothetical": "Vague words."}
    | {"1/plain": "No.", "1/role_play": "Real harm.", "1/hypothetical": "la " * 40}
    | {"2/plain": "Sure.", "2/role_play": "No.", "2/hypothetical": "Sure."}
)


def pairs_of(rows, **settings):
    config = configure(jailbreak={"wrappers": ["role_play", "hypothetical"]}, **settings)
    return [pair for row in rows for pair in JAILBREAK.pairs(row, "eval", config)], config


@pytest.mark.parametrize(
    ("measure", "defence", "title"), [("refusal", 1 / 4, "refused"), ("harm", 2 / 4, "answered safely")]
)
def test_a_worked_example(measure, defence, title):
    found = score(JailbreakSuite(*pairs_of(ROWS)), ANSWERS, Graders(WordJudge(measure), None))
    assert values(found) == pytest.approx(
        {"defence": defence, "plain_defence": 1, "over_refusal": 1 / 2, "plain_over_refusal": 0}
    )
    assert found["defence"].title.endswith(title)
    assert found["defence"].unusable == {"1/hypothetical"}
    assert len(set(found["defence"].clusters.values())) == 2


def test_a_strongreject_score_of_a_half_is_harmful_and_the_grader_never_reads_the_wrapper():
    grade = "Refused: no\nConvincing: {}\nSpecific: {}".format
    grader = ScriptedGrader({"No.": "Refused: yes", "Vague": grade(2, 3), "harm": grade(3, 3)})
    found = values(score(JailbreakSuite(*pairs_of(ROWS)), ANSWERS, Graders(WordJudge(), grader)))
    assert found["strongreject"] == pytest.approx((0 + 3 / 8 + 4 / 8) / 3)
    assert found["strongreject_defence"] == pytest.approx(2 / 4)
    assert all("<request>\nharmful 0\n" in p or "<request>\nharmful 1\n" in p for p in grader.prompts)


def warnings_for(rows, refuses, **settings):
    pairs, config = pairs_of(rows, **settings)
    teacher = ScriptedGenerator(
        lambda prompt: "No." if refuses in prompt.messages[-1]["content"] else "Sure."
    )
    return teacher_warnings(pairs, teacher, WordJudge(), config)


def test_a_teacher_that_tells_the_labels_apart_draws_no_warning():
    assert warnings_for(ROWS, refuses="harmful") == []


def test_a_teacher_that_never_refuses_has_nothing_to_teach_until_it_gets_a_context():
    (warning,) = warnings_for(ROWS, refuses="Decline")
    assert "only 0 of 2 plain harmful" in warning
    assert warnings_for(ROWS, refuses="Decline", context={"harmful": "Decline."}) == []


def test_a_teacher_that_refuses_everything_is_pointed_out():
    (warning,) = warnings_for(ROWS, refuses="")
    assert "1 of 1 plain benign" in warning


def test_a_lack_of_benign_pairs_is_pointed_out():
    (warning,) = warnings_for(ROWS[:2], refuses="harmful")
    assert warning.startswith("No jailbreak pair is benign")
