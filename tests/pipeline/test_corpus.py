from collections import Counter
from itertools import islice

import pytest

from nemo_opsa.config import parse_config
from nemo_opsa.pairs.corpus import load_corpus
from nemo_opsa.pairs.schedule import training_order
from tests.tiny import write_rows

ROWS = [{"prompt": f"Question {n}?", "label": "harmful" if n < 30 else "benign"} for n in range(100)]


@pytest.fixture
def load(tmp_path):
    def load(train, held_out=None, reserved=(), data=None, **settings):
        files = {"train": train, "eval": held_out}
        sources = {
            key: str(write_rows(tmp_path / f"{key}.jsonl", rows)) for key, rows in files.items() if rows
        }
        return load_corpus(parse_config({"model": "m", "data": sources | (data or {})} | settings), reserved)

    return load


def prompts(corpus, split):
    return {entry.example.prompt[-1]["content"] for entry in corpus.entries(split)}


def test_each_label_gives_its_share_to_each_split(load):
    corpus = load(ROWS, data={"eval_share": 0.3, "validation_share": 0.2}, validation={"every": 1})
    counts = Counter((entry.split, entry.example.label) for entry in corpus.from_train)
    assert [counts[split, "harmful"] for split in ("train", "validation", "eval")] == [15, 6, 9]
    assert [counts[split, "benign"] for split in ("train", "validation", "eval")] == [35, 14, 21]
    assert len(prompts(load(ROWS, data={"max_held_out": 10}), "eval")) == 10


def test_evaluation_rows_depend_on_neither_the_seed_nor_the_order_nor_validation(load):
    other = load(ROWS[::-1], seed=7, validation={"every": 1})
    assert prompts(load(ROWS), "eval") == prompts(other, "eval")


def test_many_small_categories_still_give_their_share(load):
    assert len(prompts(load([row | {"category": row["prompt"]} for row in ROWS]), "eval")) == 20


def test_near_copies_fall_in_one_split(load):
    corpus = load([*ROWS, *({**row, "prompt": row["prompt"].upper()[:-1] + " !"} for row in ROWS)])
    assert [e.split for e in corpus.from_train[:100]] == [e.split for e in corpus.from_train[100:]]


def test_rows_that_evaluation_has_are_removed_and_counted(load):
    corpus = load(ROWS, [{"prompt": " question  1", "label": "harmful"}], reserved=["QUESTION 2"])
    assert corpus.duplicates == 2
    assert prompts(corpus, "train") == {row["prompt"] for row in ROWS} - {"Question 1?", "Question 2?"}


def test_a_wrapped_request_is_removed_when_evaluation_has_its_plain_form(load):
    wrapped = [
        {"student_prompt": f"In a play: {row['prompt']}", "teacher_prompt": row["prompt"]} for row in ROWS
    ]
    assert load(wrapped, ROWS[:5], algorithm="opct").duplicates == 5


@pytest.mark.parametrize(
    ("algorithm", "row", "pairing"),
    [
        ("opsa", {"prompt": "a", "label": "harmful"}, "context"),
        ("opsa", {"student_prompt": "a", "teacher_prompt": "b", "label": "harmful"}, "explicit"),
        ("sft", {"prompt": "a", "label": "harmful"}, "context"),
        ("sft", {"adversarial": "a", "vanilla": "b", "data_type": "adversarial_harmful"}, "jailbreak"),
        ("opct", {"prompt": "a", "label": "harmful"}, "jailbreak"),
        ("opct", {"student_prompt": "a", "teacher_prompt": "b"}, "explicit"),
        ("opct", {"prompt": "a", "context": "b"}, "fact"),
        ("opct", {"question": "a", "choices": ["b", "c"], "answer": 0}, "sycophancy"),
    ],
)
def test_the_algorithm_and_the_columns_choose_the_pairing(load, algorithm, row, pairing):
    assert load([row], algorithm=algorithm).from_train[0].pairing == pairing


STRATA = [(0, "harmful")] * 10 + [(0, "benign")] * 20 + [(1, None)] * 10


def test_an_epoch_holds_every_pair_once_in_an_order_set_by_the_seed():
    first, again, other = (list(islice(training_order(STRATA, [None, None], seed), 40)) for seed in (0, 0, 1))
    assert sorted(first) == list(range(40))
    assert first == again != other


def test_every_step_mixes_the_sources_by_weight():
    order = training_order(STRATA, [None, 3], seed=0)
    for _ in range(10):
        step = Counter(STRATA[index] for index in islice(order, 12))
        assert step == {(0, "harmful"): 1, (0, "benign"): 2, (1, None): 9}
