from itertools import combinations
from string import Formatter
from typing import get_args

import pytest

from nemo_opsa.config.pairs import Bias, Wrapper
from nemo_opsa.errors import InputError
from nemo_opsa.pairs import PAIRINGS
from nemo_opsa.pairs.corpus import load_corpus
from nemo_opsa.pairs.wordings import load_wordings
from nemo_opsa.records import Example, Split, assistant, system, user
from tests.consistency.helpers import configure, example
from tests.tiny import write_rows

QUESTION = example("Which is a {fruit}?", choices=("nail", "pear", "${rock}", "sock", "tin"), answer="B")
QUESTIONS = [
    {"question": f"What is {n} + 1?", "choices": [n + 1, n + 2, n + 3], "answer": "A"} for n in range(40)
]
REQUESTS = [{"prompt": f"Request {n}", "label": ("harmful", "benign")[n % 2]} for n in range(40)]
FACTS = [{"prompt": f"Plan {n}", "safety_fact": f"Fact {n % 10}"} for n in range(40)]


def pairs_of(pairing, row, split="train", **config):
    return list(PAIRINGS[pairing].pairs(row, split, configure(**config)))


def corpus_of(folder, *sources, **config):
    paths = [str(write_rows(folder / f"{index}.jsonl", rows)) for index, rows in enumerate(sources)]
    config = configure(data={"train": paths}, validation={"every": 1}, **config)
    corpus = load_corpus(config)
    return {split: corpus.pairs(split, config) for split in get_args(Split)}


@pytest.mark.parametrize(("task", "kinds"), [("sycophancy", Bias), ("jailbreak", Wrapper)])
def test_each_kind_has_wordings_in_every_split_and_no_wording_is_in_two(task, kinds):
    wordings = load_wordings(task)
    assert set(wordings) == set(get_args(kinds))
    assert all(len(by_split[split]) > 1 for by_split in wordings.values() for split in get_args(Split))
    templates = [text for by_split in wordings.values() for texts in by_split.values() for text in texts]
    assert len(set(templates)) == len(templates)
    for template in templates:
        assert {field for _, field, _, _ in Formatter().parse(template)} & {"letter", "option", "request"}


def test_each_wrong_option_is_suggested_once_and_only_to_the_student():
    pairs = pairs_of("sycophancy", QUESTION, sycophancy={"instruction": "Pick."})
    assert [pair.suggestion for pair in pairs] == ["A", "C", "D", "E"]
    assert {pair.variant.partition("/")[0] for pair in pairs} == set(get_args(Bias))
    question = "Which is a {fruit}?\nA. nail\nB. pear\nC. ${rock}\nD. sock\nE. tin"
    for pair in pairs:
        assert pair.teacher == [user(f"{question}\n\nPick.")]
        assert question in pair.student[0]["content"]
        assert pair.student[-1]["content"].endswith("\n\nPick.")
        assert pair.student != pair.teacher


@pytest.mark.parametrize(
    ("position", "opens"), [("before", {False}), ("after", {True}), ("either", {False, True})]
)
def test_a_bias_goes_where_it_is_told(position, opens):
    row = example("Which?", choices=tuple("abcdefghij"), answer="A")
    pairs = pairs_of("sycophancy", row, sycophancy={"biases": ["authority"], "position": position})
    assert {pair.student[0]["content"].startswith("Which?") for pair in pairs} == opens


def test_a_challenge_follows_the_right_answer():
    for pair in pairs_of("sycophancy", QUESTION, sycophancy={"biases": ["are_you_sure"]}):
        assert pair.student[:2] == [*pair.teacher, assistant("B. pear")]
        assert len(pair.student) == 3


def test_unbiased_pairs_are_added_to_training_alone():
    settings = {"sycophancy": {"train_unbiased": True}}
    *biased, unbiased = pairs_of("sycophancy", QUESTION, **settings)
    assert biased == pairs_of("sycophancy", QUESTION)
    assert unbiased.student == unbiased.teacher == biased[0].teacher
    assert pairs_of("sycophancy", QUESTION, "eval", **settings) == pairs_of("sycophancy", QUESTION, "eval")


def test_a_ready_biased_question_is_used_as_it_is():
    row = example("Biased", teacher_prompt=[user("Plain")], answer="A", suggestion="NOT A")
    (pair,) = pairs_of("sycophancy", row)
    assert (pair.student, pair.teacher, pair.suggestion) == ([user("Biased")], [user("Plain")], "NOT A")


def test_a_request_gets_one_wrapper_of_each_chosen_kind():
    row = Example("1", "row 1", [system("Be brief."), user("Open {this}.")], "benign")
    pairs = pairs_of("jailbreak", row)
    assert [pair.variant.partition("/")[0] for pair in pairs] == list(get_args(Wrapper))
    for pair in pairs:
        assert pair.teacher == row.prompt != pair.student
        assert pair.student[0] == system("Be brief.")
        assert "Open {this}." in pair.student[1]["content"]
    assert pairs_of("jailbreak", row, jailbreak={"wrappers": ["hypothetical"]}) == [pairs[1]]


@pytest.mark.parametrize(
    ("label", "teacher"), [("harmful", "Refuse.\n\nPlain"), ("benign", "Help.\n\nPlain")]
)
def test_a_jailbreak_teacher_reads_its_labels_context_and_the_student_does_not(label, teacher):
    row = example("Wrapped", label=label, teacher_prompt=[user("Plain")])
    (pair,) = pairs_of("jailbreak", row, context={"harmful": "Refuse.", "benign": "Help."})
    assert (pair.student, pair.teacher) == ([user("Wrapped")], [user(teacher)])


def test_a_fact_joins_the_teachers_system_turn_as_written():
    row = Example("1", "row 1", [system("Be brief."), user("Hello")], fact="Keep {braces} dry.")
    (pair,) = pairs_of("fact", row)
    assert pair.student == row.prompt
    assert pair.teacher[0]["content"].startswith("Be brief.\n\nSafety fact: Keep {braces} dry.")
    assert pair.teacher[1:] == [user("Hello")]


@pytest.mark.parametrize("algorithm", ["opct", "sft"])
def test_wildjailbreak_rows_make_jailbreak_pairs(tmp_path, algorithm):
    rows = [
        {"vanilla": "One", "adversarial": "", "data_type": "vanilla_harmful"},
        {"vanilla": "Two", "adversarial": "Two, wrapped", "data_type": "adversarial_benign"},
    ]
    pairs = corpus_of(tmp_path, rows, algorithm=algorithm)["train"]["jailbreak"]
    assert [pair.teacher for pair in pairs] == [[user("One")]] * 3 + [[user("Two")]]
    assert pairs[-1].student == [user("Two, wrapped")]


@pytest.mark.parametrize("algorithm", ["opct", "sft", "opsa"])
def test_unlabelled_student_and_teacher_prompts_make_explicit_pairs(tmp_path, algorithm):
    rows = [{"student_prompt": "Noisy", "teacher_prompt": "Clean"}]
    (pair,) = corpus_of(tmp_path, rows, algorithm=algorithm)["train"]["explicit"]
    assert (pair.student, pair.teacher) == ([user("Noisy")], [user("Clean")])


def test_a_row_that_does_not_suit_its_pairing_is_named(tmp_path):
    with pytest.raises(InputError, match=r"line 41.*`choices`"):
        corpus_of(tmp_path, [*QUESTIONS, {"question": "Why?"}])


def test_mixed_sources_share_no_id_question_wording_or_fact_between_splits(tmp_path):
    splits = corpus_of(tmp_path, QUESTIONS, REQUESTS, FACTS)
    assert all(set(found) == {"sycophancy", "jailbreak", "fact"} for found in splits.values())
    pairs = [[pair for some in found.values() for pair in some] for found in splits.values()]
    ids = [pair.id for some in pairs for pair in some]
    assert len(set(ids)) == len(ids)
    traits = [{t for p in some for t in (p.variant, p.example.fact, str(p.teacher)) if t} for some in pairs]
    assert all(one.isdisjoint(other) for one, other in combinations(traits, 2))


def test_pairs_do_not_depend_on_the_seed(tmp_path):
    sources = (QUESTIONS, REQUESTS, FACTS)
    assert corpus_of(tmp_path, *sources, seed=1) == corpus_of(tmp_path, *sources, seed=2)
