from functools import cache

import pytest

from tests.tiny import save_tiny_model

ARCHITECTURES = {
    "qwen3": {},
    "llama": {"tie_word_embeddings": True, "attention_dropout": 0.5},
    "granite": {"logits_scaling": 4.0, "attention_multiplier": 0.1},
    "cohere": {"logit_scale": 0.25},
    "phi": {},
    "gemma2": {"sliding_window": 4, "final_logit_softcapping": 2.0, "attn_logit_softcapping": 1.0},
    "mistral": {"sliding_window": 12},
    "lfm2": {"layer_types": ["conv", "full_attention"]},
    "mamba": {"state_size": 4},
    "falcon_h1": {
        "lm_head_multiplier": 0.5,
        "mamba_d_ssm": 32,
        "mamba_n_heads": 4,
        "mamba_d_state": 4,
        "mamba_chunk_size": 8,
    },
}


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """`tiny(architecture)` is the folder of such a model."""
    return cache(lambda name: save_tiny_model(tmp_path_factory.mktemp(name), name, **ARCHITECTURES[name]))
