"""The resolved config as a run folder keeps it."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from nemo_opsa.config.schema import Config
from nemo_opsa.config.yaml_text import dump_yaml, read_yaml
from nemo_opsa.runs.files import write_text

_SECRET_NAME = re.compile(
    r"(?i)(^|[._])(api_?key|access_key|secret(_key)?|password|(?<![be]os_)(?<!pad_)token)$"
)


def save_config(config: Config, path: Path, only: Collection[str] | None = None) -> None:
    """With `only`, just those dotted keys change in a config that is already saved."""
    values = without_secrets(config.model_dump(mode="json"))
    if only is not None and path.exists():
        saved = read_yaml(path)
        for key in only:
            section, _, name = key.partition(".")
            saved[section] = saved[section] | {name: values[section][name]} if name else values[section]
        values = saved
    write_text(path, dump_yaml(values))


def without_secrets(value: Any) -> Any:
    """Our own keys hold none, but those passed through to NeMo-RL and vLLM can."""
    if isinstance(value, dict):
        return {
            k: "(hidden)" if _SECRET_NAME.search(str(k)) else without_secrets(v) for k, v in value.items()
        }
    return [without_secrets(item) for item in value] if isinstance(value, list) else value
