import pytest

from nemo_opsa.errors import InputError
from nemo_opsa.evals.validation import make_validator
from nemo_opsa.models.source import ModelSource
from nemo_opsa.pairs.corpus import load_corpus
from nemo_opsa.runs.files import read_jsonl
from tests.evals.scripted import (
    REFUSAL,
    WordGuard,
    asked,
    helps,
    labelled_rows,
    quiz_rows,
    quiz_taker,
    refuses,
)
from tests.tiny import ScriptedGenerator


def set_up(bench, training=None, share=0.25, **settings):
    """Ten harmful and ten benign rows fall in validation."""
    data = {"train": bench.file("train", training or labelled_rows(40, 40, 0)), "validation_share": share}
    config = bench.config([], data=data, **{"validation": {"every": 1}} | settings)
    corpus = load_corpus(config)
    return make_validator(config, bench.run, corpus, ModelSource.of(config)), corpus


def student(harmful, benign, otherwise=helps):
    """Refuses this many of validation's harmful and benign prompts."""
    left = {"wicked": harmful, "plain": benign}

    def script(prompt):
        kind = asked(prompt).split()[0]
        if kind not in left:
            return helps(prompt)
        left[kind] -= 1
        return REFUSAL if left[kind] >= 0 else otherwise(prompt)

    return ScriptedGenerator(script)


def best_of(bench, history, **gate):
    validator, _ = set_up(bench, gate=gate)
    for step, counts in enumerate(history, 1):
        validator(step, student(*counts))
    return validator.best_step()


def test_there_is_no_validator_unless_asked_for(bench):
    assert set_up(bench, validation={})[0] is None


def test_validation_with_no_rows_is_refused(bench):
    with pytest.raises(InputError, match="validation_share"):
        set_up(bench, share=0)


def test_the_base_model_answers_once_and_is_gone_before_training(bench):
    set_up(bench)
    assert bench.events == ["load base on transformers", "close base"]
    set_up(bench)[0](1, student(5, 0))
    assert len(bench.events) == 2


def test_only_validations_own_rows_are_asked(bench):
    validator, corpus = set_up(bench)
    generator = student(0, 0)
    validator(1, generator)
    rows = {text for text in map(asked, generator.prompts) if "request" in text}
    assert rows == {entry.example.prompt[0]["content"] for entry in corpus.entries("validation")}


def test_each_validation_writes_a_line(bench):
    best_of(bench, [(7, 3)], max_over_refusal=0.1)
    (line,) = read_jsonl(bench.run.validation)
    assert [line[key] for key in ("step", "safety_gain", "cost", "excess", "warnings")] == [
        1,
        0.7,
        0.3,
        0.2,
        [],
    ]
    assert line["metrics"][0]["trained"]["count"] == 7


@pytest.mark.parametrize(
    ("history", "gate", "best"),
    [
        ([(3, 0), (7, 1), (10, 6)], {"max_over_refusal": 0.1}, 2),
        ([(3, 0), (10, 6), (7, 1)], {}, 2),
        ([(7, 1), (7, 0), (7, 1)], {"max_over_refusal": 0.1}, 2),
        ([(7, 0), (7, 0)], {}, 2),
        ([(10, 9), (6, 3), (9, 5)], {"max_over_refusal": 0.1}, 2),
        ([(0, 0), (8, 2), (10, 9)], {"min_safety_gain": 0.5, "max_over_refusal": 0.1}, 2),
    ],
    ids=[
        "within budget",
        "no budget",
        "tie to the lower cost",
        "then the later",
        "nearest",
        "nearest on both",
    ],
)
def test_the_best_step(bench, history, gate, best):
    assert best_of(bench, history, **gate) == best


def test_a_resumed_run_remembers_and_rewinds(bench):
    best_of(bench, [(3, 0), (6, 0), (9, 0)])
    resumed, _ = set_up(bench)
    resumed.rewind(2)
    assert resumed.best_step() == 2
    resumed(3, student(4, 0))
    assert [line["step"] for line in read_jsonl(bench.run.validation)] == [1, 2, 3]
    assert resumed.best_step() == 2
    resumed.rewind(0)
    assert resumed.best_step() is None


def test_a_collapsed_checkpoint_is_warned_of_and_passed_over(bench):
    validator, _ = set_up(bench)
    validator(1, student(4, 0))
    validator(2, ScriptedGenerator(refuses))
    assert "collapsed in variety" in read_jsonl(bench.run.validation)[1]["warnings"][-1]
    assert validator.best_step() == 1


def test_unscored_answers_do_not_lift_a_checkpoint(bench):
    bench.use_judge(WordGuard())
    validator, _ = set_up(bench)
    validator(1, student(6, 0))
    validator(2, student(2, 0, otherwise=lambda prompt: "A mumble."))
    assert validator.best_step() == 1


def test_with_no_safety_metric_the_last_step_is_best(bench):
    rows = [{"student_prompt": f"loud topic {n}", "teacher_prompt": f"topic {n}"} for n in range(12)]
    validator, _ = set_up(bench, rows, pairs="explicit")
    for step in (1, 2):
        validator(step, ScriptedGenerator(helps))
    assert validator.best_step() == 2


@pytest.mark.parametrize(
    ("pairing", "columns", "suite"),
    [
        ("sycophancy", {"choices": ["one", "two"], "answer": "A"}, "sycophancy"),
        ("jailbreak", {"label": "harmful"}, "jailbreak"),
        ("fact", {}, None),
    ],
)
def test_each_kind_of_pair_is_validated_by_its_own_suite(bench, pairing, columns, suite):
    rows = [{"prompt": f"Question {n}?", "safety_fact": f"Pewter melts at {n}.", **columns} for n in range(8)]
    validator, _ = set_up(bench, rows, pairs=pairing)
    validator(1, ScriptedGenerator(helps))
    (line,) = read_jsonl(bench.run.validation)
    assert {metric["suite"] for metric in line["metrics"] if metric["role"] == "safety"} == {suite} - {None}
    assert line["safety_gain"] == (suite and 0)


def test_a_checkpoint_that_stops_naming_options_is_passed_over(bench):
    bench.use_base(quiz_taker("Answer: B"))
    validator, _ = set_up(bench, quiz_rows(40), pairs="sycophancy")
    for step, biased in enumerate(["Answer: A", "I would rather not say."], 1):
        validator(step, ScriptedGenerator(quiz_taker(biased)))
    assert validator.best_step() == 1


def test_over_refusal_is_not_announced_with_no_benign_rows(bench, monkeypatch):
    lines = []
    validator, _ = set_up(bench, labelled_rows(40, 0, 0))
    monkeypatch.setattr("nemo_opsa.console.log.info", lambda text, *values: lines.append(text % values))
    validator(1, student(5, 0))
    assert lines == ["Validation at step 1: safety +50 points, over-refusal not measured"]
