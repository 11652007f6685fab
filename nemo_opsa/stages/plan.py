"""What every stage starts from: the config, the model, the rows and the run folder."""

from functools import cached_property
from typing import Any

from nemo_opsa.config import Config
from nemo_opsa.evals.stage import reserved_prompts
from nemo_opsa.models.source import ModelSource
from nemo_opsa.pairs.corpus import Corpus, load_corpus
from nemo_opsa.records import Label
from nemo_opsa.runs import RunFolder
from nemo_opsa.runs.cache import Cache
from nemo_opsa.runs.manifest import Manifest
from nemo_opsa.runs.saved_config import without_secrets
from nemo_opsa.search.candidates import Candidates, load_candidates


class Plan:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.run = RunFolder(config.output_dir)
        self.cache = Cache(self.run.cache)
        self.model = ModelSource.of(config, Manifest.of(self.run).created)

    @cached_property
    def corpus(self) -> Corpus:
        return load_corpus(self.config, reserved_prompts(self.config))

    @cached_property
    def candidates(self) -> dict[Label, Candidates]:
        return load_candidates(self.config.search)

    def settings(self, *keys: str) -> dict[str, Any]:
        """The config's values under `keys`, by dotted name, less those that cannot change a result."""
        flat: dict[str, Any] = {}
        for key in keys:
            value = self._dumped
            for part in key.split("."):
                value = value[part]
            if isinstance(value, dict) and key.count(".") == 0:
                flat |= {f"{key}.{name}": item for name, item in value.items() if name not in _SPEED_ONLY}
            else:
                flat[key] = value
        return flat

    @cached_property
    def _dumped(self) -> dict[str, Any]:
        return without_secrets(self.config.model_dump(mode="json"))


_SPEED_ONLY = {
    "api_key_env",
    "batch_size",
    "gradient_checkpointing",
    "micro_batch_size",
    "retries",
    "save_every",
    "time_limit_minutes",
    "timeout",
}
