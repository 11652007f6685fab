import pytest

from nemo_opsa.config import load_config
from nemo_opsa.pairs.corpus import load_corpus
from nemo_opsa.recipes import RECIPES

PAPER = {
    "sycophancy": (1e-5, 64, 8, 2048, 1),
    "jailbreak": (5e-6, 8, 3, 1024, 3),
    "awareness": (1e-4, 8, 1, 1024, 1),
}


@pytest.mark.parametrize("model", ["qwen3", "llama", "nemotron", "gpt_oss"])
@pytest.mark.parametrize("task", PAPER)
def test_every_variant_has_the_papers_settings_and_a_run_folder_of_its_own(task, model):
    config = load_config(RECIPES / f"opct_{task}_{model}.yaml")
    train = config.train
    budget = (train.prompts_per_step, train.rollouts_per_prompt, train.max_new_tokens, train.epochs)
    assert (train.learning_rate, *budget) == PAPER[task]
    assert model.replace("_", "-") in config.model.lower()
    assert config.output_dir.name == f"opct_{task}_{model}"


@pytest.mark.parametrize("task", PAPER)
def test_a_quickstart_gives_the_baseline_the_same_pairs(task):
    opct, sft = (
        load_config(RECIPES / f"quickstart_{task}.yaml", [f"algorithm={a}"]) for a in ("opct", "sft")
    )
    for split in ("train", "eval"):
        pairs = load_corpus(opct).pairs(split, opct)
        assert len(pairs[opct.pairs]) >= 30
        assert pairs == load_corpus(sft).pairs(split, sft)
