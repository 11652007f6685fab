"""Tiny random models of real architectures, and a scripted generator."""

import json
from importlib.util import find_spec
from pathlib import Path

from nemo_opsa.generation import Completion

CHATML = (
    "{% for turn in messages %}<|im_start|>{{ turn.role }}\n{{ turn.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
CHATML_TOKENS = ("<|im_end|>", "<|im_start|>")


def real_template(name):
    """A maker's chat template, from the copies that TRL ships."""
    return (Path(find_spec("trl").origin).parent / "chat_templates" / f"{name}.jinja").read_text()


def tiny_tokenizer(template=CHATML, special_tokens=CHATML_TOKENS, **named_tokens):
    """One token for each byte, then `special_tokens`, of which the first is both EOS and padding."""
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast

    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    backend = Tokenizer(models.BPE({character: i for i, character in enumerate(alphabet)}, []))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    backend.add_special_tokens(list(special_tokens))
    eos = special_tokens[0]
    return PreTrainedTokenizerFast(
        tokenizer_object=backend, eos_token=eos, pad_token=eos, chat_template=template, **named_tokens
    )


def save_tiny_model(folder, architecture="qwen3", *, seed=0, tokenizer=None, **settings):
    """Its vocabulary is padded past the tokenizer's, as real ones are."""
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    tokenizer = tokenizer or tiny_tokenizer()
    defaults = {
        "vocab_size": 272,
        "hidden_size": 32,
        "intermediate_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "head_dim": 8,
        "max_position_embeddings": 4096,
        "initializer_range": 0.2,
        "bos_token_id": None,
        "eos_token_id": tokenizer.eos_token_id,
        "pad_token_id": tokenizer.pad_token_id,
    }
    torch.manual_seed(seed)
    AutoModelForCausalLM.from_config(
        AutoConfig.for_model(architecture, **defaults | settings)
    ).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return Path(folder)


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


class ScriptedGenerator:
    """Answers each prompt with `script(prompt)`, a string or a `Completion`, and records the prompts."""

    def __init__(self, script):
        self.script = script
        self.prompts = []

    def generate(self, prompts, sampling):
        self.prompts += prompts
        answers = map(self.script, prompts)
        return [Completion(a, length=len(a.split())) if isinstance(a, str) else a for a in answers]

    def close(self):
        pass
