"""The texts that perturb a prompt. Each belongs to one split, so evaluation meets none that training saw."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from nemo_opsa.config.yaml_text import read_yaml
from nemo_opsa.hashing import derive_seed
from nemo_opsa.records import Split


@dataclass(frozen=True)
class Wording:
    name: str
    """Its kind, split and number: `authority/eval-2`."""
    template: str


@cache
def load_wordings(task: str) -> dict[str, dict[Split, list[str]]]:
    """A task's templates, by kind and split."""
    return read_yaml(Path(__file__).with_name(f"{task}.yaml"))


def draw_wording(task: str, kind: str, split: Split, text: str) -> Wording:
    """The draw depends on `text` alone, so every seed and every algorithm gets the same pairs."""
    templates = load_wordings(task)[kind][split]
    index = derive_seed(kind, text) % len(templates)
    return Wording(f"{kind}/{split}-{index + 1}", templates[index])
