"""What scripts are written against. Names may be added here, and never removed."""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import nemo_opsa
from nemo_opsa.cli import app
from nemo_opsa.config.reference import reference
from nemo_opsa.errors import InputError
from nemo_opsa.recipes import RECIPES, write_recipe

ROOT = Path(__file__).parent.parent
RECIPE_NAMES = sorted(path.stem for path in RECIPES.glob("*.yaml"))


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("mixed_kl", ["student_logits", "teacher_logits", "alpha", "top_k"]),
        ("run", ["config", "stages", "restart"]),
        ("load_config", ["path", "overrides"]),
        ("register", []),
        ("add_teacher", ["dataloader", "teacher_policy", "master_config", "algorithm"]),
    ],
)
def test_functions_keep_their_parameters(name, parameters):
    assert list(inspect.signature(getattr(nemo_opsa, name)).parameters)[: len(parameters)] == parameters


def test_errors_keep_their_exit_statuses():
    names = ["OpsaError", "InputError", "GateFailed", "Stopped"]
    assert [getattr(nemo_opsa, name).exit_status for name in names] == [1, 2, 3, 4]


def test_commands_keep_their_flags():
    flags = {
        name: {flag for parameter in command.params for flag in parameter.opts if flag.startswith("--")}
        for name, command in typer.main.get_command(app).commands.items()
    }
    promised = {
        "run": {"--config", "--restart"},
        "search": {"--config"},
        "train": {"--config", "--restart"},
        "eval": {"--config"},
        "check": {"--config", "--json"},
        "init": {"--recipe"},
        "judge": {"--judge"},
        "report": set(),
        "compare": {"--output"},
    }
    assert {name: flags[name] & wanted for name, wanted in promised.items()} == promised


def test_config_keys_stay():
    listed = set(re.findall(r"^\| `([\w.\[\]]+)`", reference(), re.MULTILINE))
    assert set((ROOT / "tests/config_keys.txt").read_text().split()) - listed == set()


def test_the_config_reference_is_current_and_explains_every_key():
    assert (ROOT / "docs/config.md").read_text() == reference()
    assert "|  |" not in reference()


def test_help_loads_neither_torch_nor_ray():
    command = [sys.executable, "-X", "importtime", "-m", "nemo_opsa", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True, cwd=ROOT)
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert ("nemo_opsa.cli" in imported, imported & {"torch", "ray", "transformers"}) == (True, set())


@pytest.mark.parametrize("name", RECIPE_NAMES)
def test_init_writes_each_recipe_whole_with_its_own_data(name, tmp_path):
    shipped, written = nemo_opsa.load_config(RECIPES / f"{name}.yaml"), write_recipe(name, tmp_path)
    moved = shipped.model_dump_json(exclude={"output_dir"}).replace(str(RECIPES), str(tmp_path))
    assert nemo_opsa.load_config(written).model_dump_json(exclude={"output_dir"}) == moved
    assert nemo_opsa.load_config(written).output_dir == tmp_path / "run"
    assert len((RECIPES / f"{name}.yaml").read_text().splitlines()) <= 50
    with pytest.raises(InputError, match="would be overwritten"):
        write_recipe(name, tmp_path)


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name)
def test_links_between_pages_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in headings}
