import pytest

from nemo_opsa.errors import InputError
from nemo_opsa.report import compare
from nemo_opsa.runs.results import EvalScores
from tests.report.pages import AWKWARD, AWKWARD_AS_SHOWN, Page
from tests.report.runs import over_refusals, refusals, scores, write_evaluation, write_run


@pytest.fixture
def other(tmp_path):
    return write_run(tmp_path / "second", refused=22)


@pytest.fixture
def compared(tmp_path, capsys):
    def page_and_terminal(*runs):
        compare(runs, tmp_path / "compare.html")
        return Page(tmp_path / "compare.html").text, " ".join(capsys.readouterr().out.split())

    return page_and_terminal


def test_each_run_is_set_against_the_base_and_against_the_first(run, other, compared):
    page, terminal = compared(run, other)
    assert "Against the base Against first" in terminal
    assert "base model 5.0% (2/40) first 85.0% (34/40) +80.0 points (+62.5 to +89.9) second" in terminal
    assert "55.0% (22/40) +50.0 points (+31.8 to +63.4) -30.0 points (-43.0 to -14.1)" in terminal
    assert "+50.0 points +31.8 to +63.4 better -30.0 points -43.0 to -14.1 worse" in page
    assert "scored differently" not in page


def test_differences_are_paired_by_item(run, other, compared):
    write_evaluation(run, refusals(scores(20)))
    write_evaluation(other, refusals(scores(20)))
    assert "+0.0 points (-4.7 to +4.7)" in compared(run, other)[1]
    write_evaluation(other, refusals({item: 1 - score for item, score in scores(20).items()}))
    assert "+0.0 points (-29.9 to +29.9)" in compared(run, other)[1]


def test_a_metric_that_one_run_lacks_or_that_has_no_items_is_not_paired(run, other, compared):
    write_evaluation(run, refusals(scores(34)))
    EvalScores(metrics={}).write(other.eval_scores)
    terminal = compared(run, other)[1]
    assert "first not reported second 7.9%" in terminal
    assert "-30.0" not in terminal


def test_a_base_model_that_scored_differently_is_pointed_out(run, other, compared):
    write_evaluation(other, refusals(scores(22), before=4))
    assert all("scored differently in first and second" in text for text in compared(run, other))


@pytest.mark.parametrize("data", [{"held_out": "b"}, {"held_out": "a", "xstest": "c"}])
def test_runs_evaluated_on_different_data_are_refused(run, other, tmp_path, data):
    write_evaluation(other, refusals(scores(22)), data=data)
    with pytest.raises(InputError, match=f"different data.* in: {list(data)[-1]}\\."):
        compare([run, other], tmp_path / "compare.html")
    assert not (tmp_path / "compare.html").exists()


def test_runs_from_different_base_models_are_refused(run, tmp_path, compared):
    with pytest.raises(InputError, match="different base models"):
        compared(run, write_run(tmp_path / "newer", revision="def456"))


def test_a_run_with_no_trained_evaluation_is_refused(run, other, compared):
    write_evaluation(other, over_refusals(None))
    with pytest.raises(InputError, match="second holds no evaluation of a trained model"):
        compared(run, other)


@pytest.mark.parametrize("times", [1, 2])
def test_one_run_is_no_comparison(run, compared, times):
    with pytest.raises(InputError, match="two or more run folders"):
        compared(*[run] * times)


def test_a_page_that_cannot_be_written_is_explained(run, other):
    with pytest.raises(InputError, match="Cannot write"):
        compare([run, other], run.path)


def test_folders_of_one_name_are_told_apart_and_text_stays_text(tmp_path, compared):
    runs = [write_run(tmp_path / parent / "run", text=AWKWARD) for parent in ("[red]", "<b>")]
    for text in compared(*runs):
        assert f"[red]/run: {AWKWARD_AS_SHOWN}" in text
        assert f"<b>/run: {AWKWARD_AS_SHOWN}" in text
