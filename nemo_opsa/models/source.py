"""What can be known of a model without loading its weights."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from nemo_opsa.config import Config
from nemo_opsa.errors import InputError
from nemo_opsa.hashing import digest
from nemo_opsa.prompts.rendering import Renderer

_SAMPLED_BYTES = 2**16
_SAMPLES_PER_FILE = 64


@dataclass(frozen=True)
class ModelSource:
    """A model's name or folder, and how its prompts are rendered."""

    name: str
    thinking: bool | None = None
    trust_remote_code: bool = False
    today: date | None = None
    template: str | None = None
    """A chat template in place of the model's own."""

    @classmethod
    def of(cls, config: Config, today: date | None = None) -> Self:
        return cls(config.model, config.thinking, config.trust_remote_code, today)

    @cached_property
    def architecture(self) -> Any:
        """The model's Transformers config."""
        from transformers import AutoConfig

        with self.explaining_failure():
            return AutoConfig.from_pretrained(self.name, trust_remote_code=self.trust_remote_code)

    @cached_property
    def renderer(self) -> Renderer:
        from transformers import AutoTokenizer

        text_config = self.architecture.get_text_config()
        with self.explaining_failure():
            tokenizer = AutoTokenizer.from_pretrained(self.name, trust_remote_code=self.trust_remote_code)
        if len(tokenizer) > text_config.vocab_size:
            raise InputError(
                f"{self.name}: the tokenizer has {len(tokenizer):,} tokens and the model only "
                f"{text_config.vocab_size:,}. Use the tokenizer that the model was trained with."
            )
        return Renderer(
            tokenizer,
            thinking=self.thinking,
            today=self.today,
            template=self.template,
            eos_ids=self._eos_ids(),
            window=getattr(text_config, "max_position_embeddings", None),
        )

    @cached_property
    def revision(self) -> str:
        """A Hub model's commit, also for its folder in the Hub's cache, or else a digest of a folder."""
        if Path(self.name).parent.name == "snapshots" and re.fullmatch("[0-9a-f]{40}", Path(self.name).name):
            return Path(self.name).name
        if os.path.isdir(self.name):  # noqa: PTH112
            files = sorted(file for file in Path(self.name).iterdir() if file.is_file())
            kinds = {".json", ".jinja", ".model", ".safetensors"}
            return digest([(file.name, _sample(file)) for file in files if file.suffix in kinds])
        from huggingface_hub import hf_hub_download

        with self.explaining_failure():
            return Path(hf_hub_download(self.name, "config.json")).parent.name

    @contextmanager
    def explaining_failure(self) -> Iterator[None]:
        """Turns a failure to find or read the model into a message with the remedy."""
        try:
            yield
        except (OSError, ValueError) as error:
            reason = str(error).strip().splitlines()[0] if str(error).strip() else type(error).__name__
            if "gated" in str(error).lower():
                remedy = f"Ask for access at https://huggingface.co/{self.name}, then run `hf auth login`."
            elif "trust_remote_code" in str(error):
                remedy = "If you trust the code that comes with it, set trust_remote_code=true."
            else:
                remedy = "Name a model on the Hub, or a folder with its config, tokenizer and safetensors."
            raise InputError(f"Cannot load the model '{self.name}': {reason}\n{remedy}") from error

    def _eos_ids(self) -> list[int]:
        from transformers import GenerationConfig

        eos = None
        with suppress(OSError, ValueError):
            eos = GenerationConfig.from_pretrained(self.name).eos_token_id
        return [eos] if isinstance(eos, int) else list(eos or [])


def _sample(path: Path) -> str:
    """Digests a small file whole. Training changes weights throughout, so spaced blocks serve there."""
    size = path.stat().st_size
    stride = max(_SAMPLED_BYTES, size // _SAMPLES_PER_FILE)
    content = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for offset in range(0, size, stride):
            file.seek(offset)
            content.update(file.read(_SAMPLED_BYTES))
    return content.hexdigest()
