"""`format_1/` holds a tiny run as format version 1 wrote it, with its inputs. Never regenerate it."""

import shutil
from pathlib import Path

import pytest

import nemo_opsa
from nemo_opsa.report.reading import Results
from nemo_opsa.runs import RunFolder
from nemo_opsa.runs.files import read_jsonl

SETTINGS = [
    *("train.max_steps=4", "validation.every=2", "train.lora.rank=2"),
    *("data.max_held_out=6", "gate.max_over_refusal=0.1"),
]


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).parent / "format_1", tmp_path / "stored")


def run_again(stored, *overrides):
    return nemo_opsa.run(nemo_opsa.load_config(stored / "config.yaml", [*SETTINGS, *overrides]))


def test_every_result_is_read(stored):
    results = Results(RunFolder(stored / "run"))
    assert results.search.winner == "cue"
    assert [step.step for step in results.steps] == [1, 2, 3, 4]
    assert [checkpoint.step for checkpoint in results.checkpoints] == [2, 4]
    assert results.method == "opsa, local engine, seed 0, step 4 of 4"
    assert "held_out/harmful_refused" in {metric.key for metric in results.evaluation.metrics}
    assert "Here it is." in str(results.transcripts)


def test_the_same_command_redoes_nothing_and_writes_the_report(stored):
    run = RunFolder(stored / "run")
    files = [run.search, run.metrics, run.model / "model.safetensors", run.eval]
    written = [path.stat().st_mtime_ns for path in files]
    run_again(stored)
    assert [path.stat().st_mtime_ns for path in files] == written
    assert "Here it is." in run.report.read_text()


def test_training_goes_on_from_the_stored_checkpoint(stored):
    before = read_jsonl(RunFolder(stored / "run").metrics)
    after = read_jsonl(run_again(stored, "train.max_steps=6").metrics)
    assert (after[:4], [line["step"] for line in after[4:]]) == (before, [5, 6])
