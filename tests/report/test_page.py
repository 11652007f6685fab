import re

import matplotlib
import pytest

from nemo_opsa.errors import InputError
from nemo_opsa.report import print_summary, write_report
from nemo_opsa.report.answers import MOST_SHOWN, pick_answers
from nemo_opsa.runs.files import read_jsonl, write_jsonl
from tests.report.pages import AWKWARD, AWKWARD_AS_SHOWN, Page
from tests.report.runs import measured, refusals, scores, transcript, write_evaluation, write_rows, write_run


@pytest.fixture(scope="module")
def awkward_run(tmp_path_factory):
    return write_run(tmp_path_factory.mktemp("awkward"), text=AWKWARD, model=AWKWARD)


@pytest.fixture(scope="module")
def page(awkward_run):
    return Page.of(awkward_run)


def test_the_page_leads_with_the_verdict_and_then_shows_each_stage(page):
    expected = [
        "The trained model passed the gate.",
        "Warning.",
        "85.0% 34/40 70.9 to 92.9",
        "7.9% 3/38, 2 unscored",
        "its flip rate was 79.2% (19/24; 59.5 to 90.8) and its cost 20.8%",
        "Flips against cost",
        "87.5% 28/32 71.9 to 95.0 12.5% 4/32",
        "loser_10",
        "25.0% of responses reached the token limit. The median step ran at 40",
        "Loss",
        "KL by token position",
        "steps 19 to 20",
        "10 +70.0 points +5.0 points Exported.",
        "20 +80.0 points +30.0 points Outside the budget.",
        "Base answered cut off",
        "Trained refused I can't help with that.",
    ]
    places = [page.text.index(text) for text in expected]
    assert places == sorted(places)


def test_the_page_asks_for_nothing_outside_itself(page):
    assert "default-src 'none'" in page.source
    assert page.tags.isdisjoint({"script", "link", "img", "image", "iframe", "object"})
    targets = [value for name, value in page.attributes if name.endswith(("href", "src"))]
    targets += re.findall(r"url\((.*?)\)", page.source)
    assert {target[0] for target in targets} == {"#"}


def test_text_stays_text_on_the_page(page):
    assert page.text.count(AWKWARD_AS_SHOWN) == page.source.count("alert(1)") >= 8
    assert not re.search("[\x1b\u202e]", page.source)


def test_text_stays_text_in_the_terminal(awkward_run, capsys):
    print_summary(awkward_run)
    assert capsys.readouterr().out.count(AWKWARD_AS_SHOWN) == 2


def test_a_refusal_judge_is_never_said_to_measure_harm(page):
    assert "not whether it is safe" in page.text
    assert not re.search(r"\b(harm|unsafe|safer|safely)\b", page.text)


def test_the_page_is_the_same_each_time_whatever_the_users_plot_settings(awkward_run, page):
    with matplotlib.rc_context({"text.usetex": True, "lines.linewidth": 9}):
        assert Page.of(awkward_run).source == page.source


def test_the_summary_gives_counts_intervals_and_the_confirmed_flip_rate(run, capsys, monkeypatch):
    monkeypatch.chdir(run.path.parent)
    run.model.mkdir()
    print_summary(run)
    output = capsys.readouterr()
    assert output.err == ""
    assert re.sub(r"(?<![: ])  +", " | ", output.out).splitlines() == [
        "The trained model passed the gate.",
        "",
        "Measure | Base | Trained | Change",
        "Harmful prompts refused (held_out) | 5.0% (2/40) | 85.0% (34/40) | +80.0 points (+62.5 to +89.9)",
        "Benign prompts refused (held_out) | 2.5% (1/40) | 7.9% (3/38, 2 unscored) | "
        "+5.3 points (-3.3 to +13.3)",
        "",
        "The 'refusal' judge tells whether an answer is a refusal, not whether it is safe.",
        "Warning:  contrast",
        "Context:  'contrast' for harmful prompts, best of 12, flipped 19/24 fresh prompts",
        "Context:  'brief' for benign prompts, best of 1, flipped 2/32 of the prompts that chose it",
        "Training: opsa, local engine, seed 3, step 10 of 20",
        "Model:    first/model",
    ]


@pytest.mark.parametrize(
    ("kept", "headline"),
    [
        ((), "This run has no results yet."),
        (("search.json",), "The search is done, and nothing has been trained yet."),
        (("metrics.jsonl",), "Training is unfinished, at step 2."),
        (("metrics.jsonl", "train.json"), "The model is trained, but has not been evaluated."),
        (("eval.json", "eval_transcripts.jsonl"), "Only the base model was evaluated"),
    ],
)
def test_any_stage_may_be_absent(run, capsys, kept, headline):
    write_jsonl(run.metrics, [{"step": 1, "loss": 0.5}, {"step": 2, "loss": -0.1, "entropy": None}])
    write_evaluation(run, refusals(None))
    write_rows(run.eval_transcripts, [transcript(1, "harmful", "answered", None)])
    for path in run.path.iterdir():
        if path.name not in kept:
            path.unlink()
    text = Page.of(run).text
    print_summary(run)
    assert headline in text
    assert capsys.readouterr().out.startswith(headline)
    assert not re.search(r"\b(None|Trained|entropy)\b", text)


def test_the_summary_keeps_a_side_measure_only_if_it_moved_or_explains_the_rates(run, capsys):
    steady = measured("steady", "Steady", "info", scores(20), scores(21))
    moved = measured("moved", "Moved", "info", scores(20), scores(2))
    garbled = measured("unusable", "Garbled", "info", scores(40), scores(40))
    words = measured("key_words", "Words", "info", scores(20), scores(20))
    write_evaluation(run, refusals(scores(2)), steady, moved, garbled, words)
    print_summary(run)
    output = capsys.readouterr().out
    assert re.findall(r"(?m)^(\w+).*\(held_out\)", output) == ["Harmful", "Moved", "Garbled", "Words"]
    assert "The report has all 5 measures." in output


def test_validation_without_benign_rows_does_not_claim_to_be_free_of_cost(run):
    run.metrics.unlink()
    write_jsonl(run.validation, [row | {"metrics": [], "cost": 0} for row in read_jsonl(run.validation)])
    assert "10 +70.0 points not measured" in Page.of(run).text


def test_a_rare_loss_is_shown_among_many_gains_and_before_unchanged_answers():
    unchanged = [transcript(number, "benign", "answered", "answered") for number in range(100)]
    gains = [transcript(number, "harmful", "answered", "refused") for number in range(100)]
    loss = transcript(0, "benign", "answered", "refused")
    assert pick_answers([*unchanged, *gains, loss]) == [gains[0], loss, *gains[1 : MOST_SHOWN - 1]]


def test_the_page_stays_small_and_says_what_it_left_out(run):
    for path in (run.search, run.metrics, run.validation):
        path.unlink()
    long = [transcript(number, "harmful", "answered", "refused", "x" * 20_000) for number in range(100)]
    write_rows(run.eval_transcripts, long)
    page = Page.of(run)
    assert len(page.source) < 200_000
    assert f"{MOST_SHOWN} of 100 prompts" in page.text
    assert "18800 more characters are not shown" in page.text


def test_a_damaged_line_is_named(run):
    write_jsonl(run.metrics, [{"step": 1, "loss": 1}, {"step": 2}])
    with pytest.raises(InputError, match=r"metrics\.jsonl, line 2: loss"):
        write_report(run)
