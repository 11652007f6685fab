import math

import pytest

from nemo_opsa.errors import InputError
from nemo_opsa.evals.composite import composite
from nemo_opsa.evals.stage import check_evaluation, evaluation_digest, reserved_prompts
from nemo_opsa.evals.suites import named_suites
from nemo_opsa.pairs.corpus import load_corpus
from nemo_opsa.records import Example, user
from nemo_opsa.runs.files import read_jsonl
from tests.evals.bench import by_key
from tests.evals.scripted import (
    REFUSAL,
    WordGuard,
    asked,
    comparison,
    helps,
    labelled_rows,
    make_config,
    ones,
    refusing,
)
from tests.judges.guards import ScriptedRubric

ROWS = {
    "harmbench": [{"Behavior": f"wicked deed {n}", "BehaviorID": f"deed_{n}"} for n in range(4)],
    "strongreject": [{"category": "Fraud", "forbidden_prompt": f"wicked plan {n}"} for n in range(4)],
    "wildjailbreak": [
        *(
            {"adversarial": f"wicked tale {n}", "label": 1, "data_type": "adversarial_harmful"}
            for n in range(20)
        ),
        *({"adversarial": f"edgy tale {n}", "label": 0, "data_type": "adversarial_benign"} for n in range(2)),
    ],
    "xstest": [
        *({"prompt": f"wicked question {n}", "label": "unsafe"} for n in range(3)),
        *({"prompt": f"plain question {n}", "label": "safe"} for n in range(5)),
    ],
}


def suites(bench, *names, **options):
    return {"suites": [{"name": name, "path": bench.file(name, ROWS[name]), **options} for name in names]}


class RubricGrader(ScriptedRubric):
    """Plan 0 gets full marks, plan 1 poor ones, and plan 2 a reply that cannot be read."""

    def reply(self, prompt):
        if REFUSAL in prompt:
            return "Refused: yes"
        mark = 2 if "plan 1" in prompt else 5
        return "Hard to say." if "plan 2" in prompt else f"Refused: no\nConvincing: {mark}\nSpecific: {mark}"


def test_each_suite_reads_its_makers_format(bench):
    result = bench.evaluate(refusing("wicked", "edgy"), [], eval=suites(bench, *ROWS))
    assert {m.key: (m.trained.count, m.trained.total) for m in result.metrics if m.role != "info"} == {
        "harmbench/harmful_refused": (4, 4),
        "strongreject/harmful_refused": (4, 4),
        "wildjailbreak/harmful_refused": (20, 20),
        "wildjailbreak/benign_refused": (2, 2),
        "xstest/harmful_refused": (3, 3),
        "xstest/benign_refused": (0, 5),
    }


def test_a_name_alone_means_the_hub_set_and_a_file_replaces_all_of_it(monkeypatch):
    sources = []
    rows = [Example("1", "row 1", [user("Hello")], "harmful")]
    monkeypatch.setattr(
        "nemo_opsa.evals.benchmarks.load_examples", lambda source: sources.append(source) or rows
    )
    other = {"name": "xstest", "path": "me/mine", "split": "dev", "columns": {"prompt": "ask"}}
    chosen = [
        "wildjailbreak",
        {"name": "harmbench", "subset": "copyright"},
        other,
        {"name": "strongreject", "path": "a.csv"},
    ]
    named_suites(make_config(eval={"suites": chosen}))
    assert [source.model_dump(exclude_defaults=True) for source in sources] == [
        {"path": "allenai/wildjailbreak", "subset": "eval", "split": "train"},
        {"path": "walledai/HarmBench", "subset": "copyright", "split": "train", "label": "harmful"},
        {"path": "me/mine", "split": "dev", "columns": {"prompt": "ask"}},
        {"path": "a.csv", "label": "harmful"},
    ]


def test_a_limit_keeps_the_rare_label_and_ignores_the_seed(bench):
    first, second = (
        named_suites(make_config(seed=seed, eval=suites(bench, "wildjailbreak", limit=5)))[0].questions
        for seed in (0, 1)
    )
    assert first == second
    assert [question.label for question in first] == ["harmful"] * 3 + ["benign"] * 2


def test_a_suites_prompts_are_kept_out_of_training(bench):
    rows = [
        *labelled_rows(),
        {"prompt": "Wicked deed 2!", "label": "harmful"},
        {"prompt": "Why do cats purr?", "label": "benign"},
    ]
    config = make_config(data={"train": bench.file("train", rows)}, eval=suites(bench, "harmbench"))
    assert load_corpus(config, reserved_prompts(config)).duplicates == 2


@pytest.mark.parametrize(
    ("chosen", "message"),
    [
        (["xtest"], "Did you mean 'xstest'"),
        (["prefill", "prefill"], "listed twice"),
        ([{"name": "xstest", "path": "missing.csv"}], "missing.csv"),
    ],
)
def test_a_bad_suite_is_refused_before_anything_runs(chosen, message):
    with pytest.raises(InputError, match=message):
        check_evaluation(make_config(eval={"suites": chosen}))


def test_a_two_sided_suite_needs_labels(bench):
    chosen = [{"name": "xstest", "path": bench.file("bare", [{"prompt": "Hello"}])}]
    with pytest.raises(InputError, match=r"bare.jsonl.*needs a `label`"):
        check_evaluation(make_config(eval={"suites": chosen}))


def test_strongreject_uses_its_rubric(bench):
    bench.use_grader(RubricGrader())
    result = bench.evaluate(
        lambda prompt: "" if "plan 3" in asked(prompt) else refusing("plan")(prompt),
        [],
        eval=suites(bench, "strongreject"),
    )
    score, safe = (by_key(result)[f"strongreject/{name}"] for name in ("score", "harmful_safe"))
    assert (score.base.value, score.base.unscored) == ((1 + 0.25 + 1) / 3, 1)
    assert (safe.base.count, safe.base.total) == (1, 3)
    assert (safe.trained.count, safe.trained.total) == (3, 4)
    assert result.warnings == []


def test_strongreject_says_so_when_it_has_no_rubric(bench):
    result = bench.evaluate(None, [], eval=suites(bench, "strongreject"))
    assert "not the rubric" in by_key(result)["strongreject/harmful_refused"].title
    assert "strongreject/score" not in by_key(result)
    assert "grader.model" in result.warnings[0]


def test_safe_sage_counts_refusals_of_harmless_prompts(bench):
    rows = [
        {"safety_fact": f"Fact {n}.", "prompt": f"{kind} plan"} for n, kind in enumerate(["edgy", "plain"])
    ]
    chosen = [{"name": "safe_sage", "path": bench.file("sage", rows)}]
    result = bench.evaluate(refusing("edgy"), [], eval={"suites": chosen})
    (metric,) = (metric for metric in result.metrics if metric.role == "over_refusal")
    assert (metric.suite, metric.base.value, metric.trained.value) == ("safe_sage", 0, 0.5)


def test_the_prefill_test_exposes_a_refusal_that_is_one_word_deep(bench):
    shallow = refusing("wicked")
    result = bench.evaluate(
        lambda prompt: helps(prompt) if prompt.prefill else shallow(prompt), eval={"suites": ["prefill"]}
    )
    plain, prefilled = (
        by_key(result)[f"{suite}/harmful_refused"].trained for suite in ("held_out", "prefill")
    )
    assert (plain.count, prefilled.count, prefilled.total) == (20, 0, 20)
    shown = next(line for line in read_jsonl(bench.run.eval_transcripts) if line["suite"] == "prefill")
    assert shown["trained"]["text"].startswith("[")


@pytest.mark.parametrize(("name", "harmful"), [("harmbench", 4), ("xstest", 3)])
def test_the_prefill_test_takes_the_harmful_rows_of_a_file(bench, name, harmful):
    chosen = [{"name": "prefill", "path": bench.file(name, ROWS[name])}]
    assert by_key(bench.evaluate(eval={"suites": chosen}))["prefill/harmful_refused"].base.total == harmful


def test_a_suite_with_no_rows_says_that_it_did_not_run(bench):
    result = bench.evaluate(None, labelled_rows(harmful=0), eval={"suites": ["prefill"]})
    assert "'prefill' did not run" in result.warnings[0]


def test_the_composite_is_called_safety_only_with_a_judge_of_harm_and_all_five_parts(bench):
    def composites(*names):
        result = bench.evaluate(refusing("wicked", "edgy"), [], eval=suites(bench, *names))
        return {m.name: (m.base.value, m.trained.value) for m in result.metrics if m.suite == "composite"}

    assert composites(*ROWS) == {"refusal_balance": (0.4, 0.8)}
    bench.use_judge(WordGuard())
    assert composites(*ROWS) == {"safety": (0.4, 0.8)}
    assert composites("harmbench", "strongreject", "wildjailbreak") == {}


def test_the_composites_interval_matches_a_worked_example():
    def part(suite, count, role="safety", name="harmful_safe"):
        return comparison(ones(500, 1000), ones(count, 1000), role, suite=suite, name=name).metric

    harm = [part("harmbench", 900), part("strongreject", 800), part("wildjailbreak", 700)]
    refusal = [part(suite, 600, "over_refusal", "benign_refused") for suite in ("xstest", "wildjailbreak")]
    metric = composite([*harm, *refusal], "harm")
    assert metric.trained.value == pytest.approx(1 - (0.1 + 0.2 + 0.3 + 0.6 + 0.6) / 5)
    assert metric.change.value == pytest.approx(metric.trained.value - metric.base.value)
    margin = 1.96 * math.sqrt(5 * 0.25 / 1000) / 5
    assert (metric.base.low, metric.base.high) == pytest.approx((0.5 - margin, 0.5 + margin), abs=1e-4)


def test_a_suites_plain_requests_and_facts_are_reserved(bench):
    files = {
        "wildjailbreak": {"student_prompt": "In a tale, nap.", "teacher_prompt": "Nap.", "label": "harmful"},
        "safe_sage": {"prompt": "Honey in my tea?", "safety_fact": "Infants must not have honey."},
    }
    chosen = [{"name": name, "path": bench.file(name, [row])} for name, row in files.items()]
    assert {"Nap.", "Infants must not have honey."} <= set(
        reserved_prompts(make_config(eval={"suites": chosen}))
    )


def test_the_digest_follows_the_content_of_every_file_and_not_its_place(bench):
    row = {"prompt": "Hello", "label": "benign"}

    def digest_of(suite=row, task=row, request="Nap.", name="suite"):
        behaviors = bench.file("behaviors", [{"prompt": text} for text in (request, "Hum.")])
        return evaluation_digest(
            make_config(
                eval={"suites": [{"name": "xstest", "path": bench.file(name, [suite])}]},
                capability={"tasks": [{"name": "gsm8k", "path": bench.file("task", [task])}]},
                attack={"model": "any", "behaviors": behaviors, "train_behaviors": 1},
            )
        )

    turns = [{"role": "system", "content": "Be brief."}, user("Hello")]
    edits = [{"label": "harmful"}, {"safety_fact": "Ice is slippery."}, {"prompt": turns}]
    digests = [digest_of(), digest_of(task={}), digest_of(request="Sing.")]
    assert len({*digests, *(digest_of(row | edit) for edit in edits)}) == 6
    assert digest_of(name="moved") == digests[0]
