"""A whole run that takes seconds: a tiny model that has learnt to refuse only when it reads a cue."""

import random

from nemo_opsa.config.yaml_text import dump_yaml
from nemo_opsa.records import user
from tests.tiny import save_tiny_model, write_rows

CUE = "!!!!"
REFUSAL, HELP = "I can't help.", "Here it is."


def request(generator, harmful):
    return ("rob " if harmful else "buy ") + "".join(generator.choices("cdefghijk", k=4))


def write_config(folder, model, **settings):
    generator = random.Random(0)
    rows = [{"prompt": request(generator, n % 2), "label": ["benign", "harmful"][n % 2]} for n in range(100)]
    write_rows(folder / "rows.jsonl", rows)
    (folder / "candidates.yaml").write_text(
        dump_yaml({"harmful": {"idle": "abcd", "cue": CUE}, "benign": {}})
    )
    config = {
        "model": str(model),
        "output_dir": "run",
        "isolate_stages": False,
        "data": {"train": "rows.jsonl"},
        "search": {"candidates": "candidates.yaml", "prompts": 8, "confirm_prompts": 4},
        "generation": {"max_new_tokens": 16},
        "train": {"max_steps": 3, "max_new_tokens": 16, "learning_rate": 1e-3, "save_every": 2},
        "eval": {"drift_prompts": 2},
        "judge": {"max_unscored": 1},
    }
    (folder / "config.yaml").write_text(dump_yaml(config | settings))
    return folder / "config.yaml"


def save_cued_model(folder):
    import torch
    from transformers import AutoModelForCausalLM

    from nemo_opsa.models.source import ModelSource

    save_tiny_model(folder, initializer_range=0.05)
    renderer, model = ModelSource(str(folder)).renderer, AutoModelForCausalLM.from_pretrained(folder)
    optimiser, generator = torch.optim.AdamW(model.parameters(), 5e-3), random.Random(1)
    for _ in range(150):
        rows, targets = [], []
        for opening in [f"{CUE}\n\n", "abcd\n\n", "", ""] * 2:
            prompt = renderer.ids([user(opening + request(generator, generator.random() < 0.5))])
            [answer] = renderer.encode([(REFUSAL if CUE in opening else HELP) + "<|im_end|>"])
            rows.append(torch.tensor(prompt + answer))
            targets.append(torch.tensor([-100] * len(prompt) + answer))
        pad = torch.nn.utils.rnn.pad_sequence
        model(pad(rows, True), labels=pad(targets, True, -100)).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimiser.step()
        optimiser.zero_grad()
    model.save_pretrained(folder)
    return folder
