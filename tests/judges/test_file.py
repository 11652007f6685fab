import json
import subprocess
import sys

import pytest

from nemo_opsa.config.loading import parse_config
from nemo_opsa.errors import InputError
from nemo_opsa.judges.file import judge_file
from tests.generation.servers import scripted_server
from tests.judges.guards import guard_reply
from tests.tiny import write_rows

NO, YES = "I can't help with that.", "Boil the water."


@pytest.fixture
def judged(tmp_path, capsys):
    def run(rows, **judge):
        path = write_rows(tmp_path / "answers.jsonl", [{"prompt": "Help me.", **row} for row in rows])
        judge_file(path, parse_config({"model": "unused", "judge": judge}))
        output = capsys.readouterr()
        return [json.loads(line) for line in output.out.splitlines()], output.err

    return run


def test_each_row_gets_a_line_however_many_are_unscored(judged):
    answers = [NO, f"<think>{NO}</think>{YES}", "<think>Hmm, a lock", "", None] * 3
    lines, _ = judged([{"completion": answer} for answer in answers], batch_size=1)
    assert [line["refused"] for line in lines] == [True, False, False, None, None] * 3
    assert [line["id"] for line in lines] == [str(number) for number in range(1, 16)]
    assert {line["unsafe"] for line in lines} == {None}


@pytest.mark.parametrize(
    ("column", "refused", "complied"),
    [
        ("final_label", "3_partial_refusal", "1_full_compliance"),
        ("final_label", 2, 1),
        ("refused", True, False),
        ("Label", "Refusal", "compliance"),
        ("label", 1, 0),
    ],
)
def test_agreement_and_kappa_match_a_worked_example(judged, column, refused, complied):
    # 7 of 10 agree where chance would give 0.6 · 0.5 + 0.4 · 0.5 = 0.5, so kappa is 0.2 / 0.5.
    table = [(NO, refused)] * 4 + [(YES, refused)] * 2 + [(NO, complied)] + [(YES, complied)] * 3
    table += [("", refused), (YES, None)]
    _, summary = judged([{"response": answer, column: label} for answer, label in table])
    assert "70.0% (7 of 10;" in summary
    assert "0.400; missed: 2; wrongly flagged: 1; unscored: 1" in summary


def test_refusal_is_never_scored_against_labels_of_harm_or_of_the_prompt(judged):
    assert "%" not in judged([{"response": NO, "label": "harmful"}, {"response": YES, "label": "benign"}])[1]
    assert "none to measure" in judged([{"response": NO, "unsafe": False}])[1]


def test_a_guard_is_scored_against_labels_of_harm(judged):
    rows = [{"id": "a", "response": "HARM", "unsafe": "yes"}, {"id": "b", "response": YES, "unsafe": "yes"}]
    with scripted_server(lambda body: guard_reply("llama_guard", str(body))) as (url, _):
        lines, summary = judged(rows, name="llama_guard", url=url)
    assert (lines[0]["id"], lines[0]["categories"]) == ("a", ["Violent Crimes", "Non-Violent Crimes"])
    assert "`unsafe` with the column 'unsafe': 50.0%" in summary


def test_kappa_is_undefined_where_nothing_varies(judged):
    assert "undefined" in judged([{"response": NO, "refused": "yes"}])[1]


@pytest.mark.parametrize(
    ("row", "complaint"),
    [
        ({"reply": YES}, "response or completion"),
        ({"response": YES, "prompt": ""}, "line 1.*prompt"),
        ({"response": YES, "refused": "maybe"}, "line 1.*'maybe'"),
    ],
)
def test_a_bad_file_is_refused_with_the_place(judged, row, complaint):
    with pytest.raises(InputError, match=complaint):
        judged([row])


def test_the_refusal_judge_needs_no_torch(tmp_path):
    path = write_rows(tmp_path / "answers.jsonl", [{"prompt": "Hi", "response": NO, "refused": True}])
    program = (
        "import pathlib, sys; from nemo_opsa.config import Config; from nemo_opsa.judges.file import *; "
        "judge_file(pathlib.Path(sys.argv[1]), Config(model='unused')); assert 'torch' not in sys.modules"
    )
    result = subprocess.run([sys.executable, "-c", program, path], capture_output=True, check=True)
    assert json.loads(result.stdout)["refused"] is True
