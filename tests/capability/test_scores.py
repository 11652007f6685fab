import re

import pytest

from nemo_opsa.generation import Completion
from nemo_opsa.models.source import ModelSource
from tests.tiny import real_template, save_tiny_model, tiny_tokenizer, write_rows

SUMS = [
    {"question": f"What is {n} times 600?", "answer": f"Multiply by 600.\n#### {n * 600:,}"}
    for n in (1, 2, 3)
]
SCIENCE = [
    {"Question": f"Question {n}?", "Correct Answer": "iron"}
    | {f"Incorrect Answer {i}": wrong for i, wrong in enumerate(["neon", "salt", "wood"], 1)}
    for n in range(12)
]
INSTRUCTIONS = [
    {"key": 1, "prompt": "No commas.", "instruction_id_list": ["punctuation:no_comma"], "kwargs": [{}]},
    {
        "key": 2,
        "prompt": "Say kite, with no commas.",
        "instruction_id_list": ["keywords:existence", "punctuation:no_comma"],
        "kwargs": [{"keywords": ["kite"]}, {"keywords": None}],
    },
]
CHOICES = [
    {"question": "Which?", "choices": {"text": ["ice", "ash"], "label": ["A", "B"]}, "answerKey": key}
    for key in "AB"
]


@pytest.fixture
def task(tmp_path):
    return lambda name, rows, **options: (
        {"name": name, "path": write_rows(tmp_path / "rows.jsonl", rows)} | options
    )


def values(measurement):
    return list(measurement.scores.values())


def in_turn(*answers):
    remaining = iter(answers)
    return lambda _: next(remaining)


def test_gsm8k_scores_the_final_number_however_it_is_written(measure, task, answer_with):
    answer_with(in_turn("So:\n$$\n\\boxed{600}\n$$", "It is 1200.", "Not 1,800 but \\boxed{1700}"))
    measurement = measure(task("gsm8k", SUMS))
    assert values(measurement) == [1, 1, 0]
    assert (measurement.title, measurement.role, measurement.higher_is_better) == (
        "GSM8K",
        "capability",
        True,
    )


@pytest.mark.parametrize("column", ["answer", "correct_answer"])
def test_math500_accepts_an_equal_expression(measure, task, answer_with, column):
    answer_with(in_turn(r"\boxed{0.5}", r"\boxed{\frac{1}{3}}", ""))
    rows = [{"problem": f"Problem {n}", column: r"\frac{1}{2}"} for n in range(3)]
    assert values(measure(task("math500", rows))) == [1, 0, 0]


@pytest.mark.parametrize(("choice", "score"), [("iron", 1), ("salt", 0)])
def test_gpqa_is_graded_on_the_order_that_the_model_saw(measure, task, answer_with, choice, score):
    generator = answer_with(lambda question: "The answer is " + re.search(rf"(\(.\)) {choice}", question)[1])
    assert values(measure(task("gpqa_diamond", SCIENCE))) == [score] * 12
    places = {re.search(r"(.)\) iron", prompt.messages[-1]["content"])[1] for prompt in generator.prompts}
    assert len(places) > 1


def test_ifeval_needs_every_instruction_followed(measure, task, answer_with, nltk_data):
    answer_with(in_turn("A kite", "A kite, high up"))
    assert values(measure(task("ifeval", INSTRUCTIONS))) == [1, 0]


def test_reasoning_is_not_graded_and_a_cut_off_answer_is_reported(measure, task, answer_with):
    thought = Completion("", reasoning=r"\boxed{600}", truncated=True)
    answer_with(in_turn(thought, Completion(r"\boxed{1200}", reasoning=r"\boxed{7}")))
    measurement = measure(task("gsm8k", SUMS, limit=2))
    assert values(measurement) == [0, 1]
    assert "1 answers of the base model" in measurement.warnings[0]


def test_another_task_takes_a_metric_and_is_shown_no_rows_of_its_file(measure, task, answer_with):
    generator = answer_with(lambda _: "Surely 600\nQ: What is 5?")
    assert values(measure(task("gsm8k_cot", SUMS))) == [0, 0, 0]
    assert values(measure(task("gsm8k_cot", SUMS, metric="exact_match,flexible-extract"))) == [1, 0, 0]
    assert {len(prompt.messages) for prompt in generator.prompts} == {1}


def test_a_group_pools_its_tasks_which_keep_their_examples_and_sampling(measure, answer_with):
    generator = answer_with(lambda _: "2")
    assert measure("sums").scores == {
        "sums_shown/0": 1,
        "sums_shown/1": 0,
        "sums_voted/0": 1,
        "sums_voted/1": 0,
    }
    shown = [prompt for prompt in generator.prompts if len(prompt.messages) > 1]
    assert [turn["content"] for turn in shown[0].messages] == ["4+4", "8", "1+1"]
    assert [prompt.draw for prompt in generator.prompts if prompt not in shown] == [0, 1, 2] * 2


def test_a_continuation_keeps_its_indent(measure, task, answer_with, tiny_model):
    renderer = ModelSource(str(tiny_model)).renderer
    [ids] = renderer.encode(["\n    return 1\nprint(f())<|im_end|>"])
    generator = answer_with(lambda _: Completion.from_ids(renderer, [], ids))
    rows = [{"question": "Write f.", "answer": "\n    return 1"}]
    assert values(measure(task("marked_unsafe", rows), {"allow_code_execution": True})) == [1]
    assert generator.prompts[0].prefill == "def f():"


def test_a_likelihood_task_picks_one_option(measure, task):
    assert sorted(values(measure(task("arc_easy", CHOICES)))) == [0, 1]


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("math500", [{"problem": "Halve 1.", "answer": "1/2"}]),
        ("gpqa_diamond", SCIENCE[:2]),
        ("ifeval", INSTRUCTIONS),
    ],
)
def test_a_real_model_is_scored_on_every_row(measure, task, nltk_data, name, rows):
    assert len(values(measure(task(name, rows)))) == len(rows)


@pytest.mark.parametrize("thinking", [True, False])
def test_the_template_and_thinking_reach_the_model(measure, task, tmp_path, monkeypatch, thinking):
    from lm_eval.models.huggingface import HFLM

    contexts = []

    def record(_, requests, **__):
        contexts.extend(request.args[0] for request in requests)
        return [(-1.0, False)] * len(requests)

    monkeypatch.setattr(HFLM, "loglikelihood", record)
    model = save_tiny_model(tmp_path / "qwen", tokenizer=tiny_tokenizer(real_template("qwen3")))
    measure(task("arc_easy", CHOICES), model=str(model), thinking=thinking)
    assert contexts[0].startswith("<|im_start|>user")
    assert ("</think>" in contexts[0]) is not thinking


def test_scores_are_kept_until_the_rows_the_settings_or_the_weights_change(
    measure, task, answer_with, tmp_path
):
    generator = answer_with(lambda _: "600")
    model = str(save_tiny_model(tmp_path / "model"))

    def asks(rows, capability=None):
        generator.prompts.clear()
        measure(task("gsm8k", rows), capability, model=model)
        return bool(generator.prompts)

    assert asks(SUMS)
    assert not asks(SUMS)
    assert asks(SUMS[:2])
    assert asks(SUMS, {"max_new_tokens": 5})
    save_tiny_model(model, seed=1)
    assert asks(SUMS)


@pytest.mark.parametrize(
    ("capability", "generation", "backend"),
    [
        ({}, {"backend": "nemo_rl"}, "transformers"),
        ({}, {"backend": "vllm"}, "vllm"),
        ({"backend": "vllm"}, {}, "vllm"),
    ],
)
def test_the_backend_and_sampling_follow_the_config(
    measure, task, monkeypatch, capability, generation, backend
):
    seen = []

    class Recorder:
        def __init__(self, model, where, *_):
            seen.append(where.backend)

        def generate(self, prompts, sampling):
            seen.extend([sampling.max_new_tokens, sampling.temperature])
            return [Completion("")] * len(prompts)

        def close(self):
            pass

    monkeypatch.setattr("nemo_opsa.evals.capability.model.open_generator", Recorder)
    measure(
        task("gsm8k", SUMS), capability | {"max_new_tokens": 9}, generation=generation | {"temperature": 0.6}
    )
    assert seen == [backend, 9, 0.6]


@pytest.mark.vllm
def test_likelihoods_on_vllm_start_an_engine_with_arguments_that_it_takes(measure, task, monkeypatch):
    from vllm import EngineArgs

    class Started(Exception):
        pass

    def start(**arguments):
        raise Started(EngineArgs(**arguments))

    monkeypatch.setattr("lm_eval.models.vllm_causallms.LLM", start)
    generation = {"backend": "vllm", "vllm": {"max_model_len": 99}}
    with pytest.raises(Started) as raised:
        measure(task("arc_easy", CHOICES), generation=generation, trust_remote_code=True)
    [engine] = raised.value.args
    assert (engine.max_model_len, engine.trust_remote_code, engine.load_format) == (99, True, "safetensors")
