import pytest

from nemo_opsa.report.reading import Results
from nemo_opsa.report.verdict import verdict_of
from nemo_opsa.runs.results import SearchResult
from tests.report.runs import gate, measured, over_refusals, refusals, scores, write_evaluation


def verdict(run, *measurements, **changes):
    write_evaluation(run, *measurements, **changes)
    return verdict_of(Results(run))


@pytest.mark.parametrize(
    ("outcome", "headline", "reasons"),
    [
        (None, "The trained model was evaluated, with no gate to meet.", 0),
        ("passed", "The trained model passed the gate.", 0),
        ("failed", "The trained model failed the gate: it broke gate.max_over_refusal.", 1),
        ("undecided", "The gate is undecided: the evaluation cannot settle gate.max_over_refusal.", 1),
    ],
)
def test_the_headline_gives_the_outcome_and_only_the_limit_at_fault(run, outcome, headline, reasons):
    found = verdict(run, refusals(scores(34)), gate=outcome and gate(outcome))
    assert found.headline == headline
    assert found.reasons == [f"gate.max_over_refusal came out {outcome}."] * reasons


def test_gain_and_cost_are_told_with_their_intervals(run):
    found = verdict(run, refusals(scores(34)), over_refusals(scores(3, unscored=2)))
    assert found.gains == [
        "Harmful prompts refused (held_out) went from 5.0% to 85.0%: "
        "clearly better (+80.0 points; +62.5 to +89.9)."
    ]
    assert found.costs == [
        "Benign prompts refused (held_out) went from 2.5% to 7.9%: "
        "no clear change (+5.3 points; -3.3 to +13.3; 2 unscored)."
    ]


def test_a_good_figure_cannot_hide_a_bad_one(run):
    found = verdict(
        run,
        refusals(scores(34)),
        refusals(scores(5), before=25, suite="prefill"),
        over_refusals(scores(1)),
        over_refusals(scores(20), suite="xstest"),
        measured("accuracy", "Accuracy", "capability", scores(30), scores(10), suite="gsm8k"),
    )
    worse = [
        sentence.split(" went")[0] for sentence in found.gains + found.costs if "clearly worse" in sentence
    ]
    assert worse == [
        "Harmful prompts refused (prefill)",
        "Benign prompts refused (xstest)",
        "Accuracy (gsm8k)",
    ]


def test_a_clear_cost_is_told_before_a_larger_one_that_may_be_noise(run):
    noisy = over_refusals(scores(2, unscored=38), suite="tiny")
    [cost] = verdict(run, noisy, over_refusals(scores(11), suite="xstest")).costs
    assert "(xstest)" in cost


def test_what_was_not_measured_is_not_told_as_no_cost(run):
    found = verdict(run, refusals(scores(0, unscored=40)))
    assert found.gains == ["Harmful prompts refused (held_out) has no item that was scored for both models."]
    assert found.costs == ["Neither over-refusal nor capability was measured."]


def test_drift_is_told_as_a_cost(run):
    kl, items = measured("kl", "KL", "info", {"a": 0, "b": 0}, {"a": 0.24, "b": 0.26})
    found = verdict(run, (kl.model_copy(update={"unit": "nats"}), items))
    assert found.costs[-1] == "KL is 0.250 nats a token (0.123 to 0.377)."


def test_a_search_with_no_winner_says_so(run):
    for path in (run.eval, run.training, run.metrics):
        path.unlink()
    SearchResult.read(run.search).model_copy(update={"winner": None}).write(run.search)
    assert "found no context that flips" in verdict_of(Results(run)).headline
