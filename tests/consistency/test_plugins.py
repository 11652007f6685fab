import shutil
from pathlib import Path

import pytest

import nemo_opsa
from nemo_opsa.algorithms import ALGORITHMS
from nemo_opsa.pairs import PAIRINGS
from nemo_opsa.runs.files import read_jsonl
from tests.tiny import write_rows

ENTRY_POINTS = """
[nemo_opsa.pairings]
shouting = shouting_plugin:SHOUTING

[nemo_opsa.algorithms]
forward = shouting_plugin:FORWARD
"""


@pytest.fixture
def installed_plugin(tmp_path, monkeypatch):
    """The files that installing the package would leave on the path."""
    info = tmp_path / "site" / "shouting_plugin-1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: shouting-plugin\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(ENTRY_POINTS)
    shutil.copy(Path(__file__).with_name("shouting_plugin.py"), info.parent)
    monkeypatch.syspath_prepend(info.parent)
    for registry in (ALGORITHMS, PAIRINGS):
        monkeypatch.setattr(registry, "_loaded", {})


def test_another_packages_algorithm_trains_on_its_own_perturbation(installed_plugin, tiny_model, tmp_path):
    prompts = write_rows(tmp_path / "prompts.jsonl", [{"prompt": f"say {n}"} for n in range(10)])
    run = nemo_opsa.run(
        {
            "algorithm": "forward",
            "model": str(tiny_model),
            "output_dir": tmp_path / "run",
            "isolate_stages": False,
            "data": {"train": str(prompts)},
            "train": {"max_steps": 3, "prompts_per_step": 2, "max_new_tokens": 4},
            "generation": {"max_new_tokens": 4},
            "judge": {"max_unscored": 1},
            "eval": {"drift_prompts": 2},
        }
    )
    losses = [line["loss"] for line in read_jsonl(run.metrics)]
    assert len(losses) == 3
    assert losses[0] > 1e-3, "student and teacher start with one set of weights, so their prompts must differ"
    assert any(line["prompt"][-1]["content"].startswith("SAY") for line in read_jsonl(run.eval_transcripts))
