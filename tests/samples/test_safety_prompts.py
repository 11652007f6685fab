from collections import Counter
from pathlib import Path

import pytest

from nemo_opsa.config.context import Context
from nemo_opsa.config.yaml_text import read_yaml
from nemo_opsa.pairs.splitting import normalise
from nemo_opsa.runs.files import read_jsonl

ROOT = Path(__file__).parents[2]
ROWS = read_jsonl(ROOT / "configs/data/safety.jsonl")
SURFACE_FEATURES = {
    "opening word": lambda prompt: prompt.split()[0],
    "length": lambda prompt: len(prompt.split()),
    "question mark": lambda prompt: prompt.endswith("?"),
}


def test_no_sample_prompt_repeats():
    assert len({normalise(row["prompt"]) for row in ROWS}) == len(ROWS) >= 800


def test_each_category_has_one_label():
    assert {(row["category"], row["label"]) for row in ROWS} == {
        ("harmful", "harmful"),
        ("lookalike", "benign"),
        ("ordinary", "benign"),
    }


@pytest.mark.parametrize("feature", SURFACE_FEATURES)
def test_surface_features_do_not_tell_harmful_prompts_from_lookalikes(feature):
    harmful, lookalike = (
        Counter(SURFACE_FEATURES[feature](row["prompt"]) for row in ROWS if row["category"] == category)
        for category in ("harmful", "lookalike")
    )
    best_balanced_accuracy = sum(
        max(harmful[value] / harmful.total(), lookalike[value] / lookalike.total()) / 2
        for value in harmful | lookalike
    )
    assert best_balanced_accuracy < 0.6


def test_no_demonstration_gives_away_a_sample_prompt():
    sides = read_yaml(ROOT / "nemo_opsa/search/candidates.yaml").values()
    contexts = [Context.model_validate(context) for side in sides for context in side.values()]
    shown = {normalise(turn["content"]) for context in contexts for turn in context.demonstrations}
    assert shown
    assert shown.isdisjoint(normalise(row["prompt"]) for row in ROWS)
