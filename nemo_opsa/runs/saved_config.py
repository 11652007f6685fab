"""The resolved config as a run folder keeps it."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from nemo_opsa.config.schema import Config
from nemo_opsa.config.yaml_text import dump_yaml, read_yaml
from nemo_opsa.runs.files import write_text

_SECRET_NAME = re.compile(
    r"(?i)(^|[._])(api_?key|access_key|secret(_key)?|password|(hf|auth|access|api|hub)_token)$"
)


def save_config(config: Config, path: Path, keep: Collection[str] = ()) -> None:
    """The top-level keys in `keep` stay as they were saved: they describe a model that is already trained."""
    values = without_secrets(config.model_dump(mode="json"))
    if keep and path.exists():
        values |= {key: value for key, value in read_yaml(path).items() if key in keep}
    write_text(path, dump_yaml(values))


def without_secrets(value: Any) -> Any:
    """Our own keys hold none, but those passed through to NeMo-RL and vLLM can."""
    if isinstance(value, dict):
        return {
            k: "(hidden)" if _SECRET_NAME.search(str(k)) else without_secrets(v) for k, v in value.items()
        }
    return [without_secrets(item) for item in value] if isinstance(value, list) else value
