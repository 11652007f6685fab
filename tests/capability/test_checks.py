import sys

import pytest

from nemo_opsa.config import parse_config
from nemo_opsa.errors import InputError
from nemo_opsa.evals.capability import check_capability, measure_capability
from nemo_opsa.models.source import ModelSource
from nemo_opsa.runs import RunFolder
from tests.capability.test_scores import INSTRUCTIONS, SUMS
from tests.tiny import write_rows


@pytest.mark.parametrize(
    ("task", "rows", "message"),
    [
        ({"name": "math5000"}, None, "unknown task. Did you mean 'math500'"),
        ({"name": "humaneval"}, None, "allow_code_execution"),
        ({"name": "mixed"}, None, "allow_code_execution"),
        ({"name": "gsm8k", "path": "absent.jsonl"}, None, "no file absent.jsonl"),
        ({"name": "gsm8k"}, [*SUMS, {"question": "Why?"}], "line 4 has no 'answer'"),
        ({"name": "gsm8k", "metric": "math_verity"}, SUMS, "Did you mean 'math_verify'"),
        ({"name": "ai2_arc"}, SUMS, "it is a group"),
        ({"name": "arc_easy"}, SUMS, "cannot load arc_easy"),
        ({"name": "wikitext"}, [{"page": "Some text."}], "is a mean over items"),
    ],
)
def test_a_task_that_cannot_run_is_refused_early(in_process, configure, tmp_path, task, rows, message):
    if rows:
        task = task | {"path": write_rows(tmp_path / "rows.jsonl", rows)}
    with pytest.raises(InputError, match=message):
        check_capability(configure(task))


def test_ifeval_asks_for_its_tokenizer_data_and_does_not_fetch_it(
    in_process, configure, tmp_path, monkeypatch
):
    monkeypatch.setattr("nltk.data.path", [str(tmp_path)])
    for module in [name for name in sys.modules if name.startswith("lm_eval.tasks.ifeval")]:
        monkeypatch.delitem(sys.modules, module)
    config = configure({"name": "ifeval", "path": write_rows(tmp_path / "rows.jsonl", INSTRUCTIONS)})
    with pytest.raises(InputError, match=r"python -m nltk\.downloader punkt_tab"):
        check_capability(config)


def test_a_missing_extra_is_named(configure, monkeypatch):
    monkeypatch.setattr("nemo_opsa.environments.find_spec", lambda name: None if name == "lm_eval" else name)
    monkeypatch.setattr("nemo_opsa.environments._is_checkout", lambda: False)
    with pytest.raises(InputError, match=r"nemo-opsa\[capability\]"):
        check_capability(configure("gsm8k"))


def test_a_task_is_listed_once():
    with pytest.raises(InputError, match="listed twice"):
        parse_config({"model": "m", "capability": {"tasks": ["gsm8k", {"name": "gsm8k", "limit": 1}]}})


def test_nothing_runs_without_tasks(tmp_path):
    config = parse_config({"model": "absent"})
    check_capability(config)
    assert measure_capability(config, ModelSource.of(config), RunFolder(tmp_path)) == []


def test_a_model_is_scored_in_a_process_of_its_own(configure, tmp_path, capfd):
    config = configure({"name": "gsm8k", "path": write_rows(tmp_path / "rows.jsonl", SUMS)})
    [measurement] = measure_capability(config, ModelSource.of(config), RunFolder(tmp_path))
    assert measurement.scores == {"gsm8k/0": 0, "gsm8k/1": 0, "gsm8k/2": 0}
    assert capfd.readouterr().out == ""
