"""From a YAML file, its `defaults:` and `key=value` overrides to a checked `Config`."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import BaseModel, ValidationError

from nemo_opsa.config.schema import Config
from nemo_opsa.config.yaml_text import parse_yaml, read_yaml
from nemo_opsa.errors import InputError

Model = TypeVar("Model", bound=BaseModel)

_PATH_KEYS = {"base", "behaviors", "candidates", "eval", "model", "path", "train"}
_STRUCTURED = re.compile(r"""null|\[\s*(\{.*\})?\s*\]|\{\s*"?\w+"?:.*\}|".*"|'.*'""", re.DOTALL)
_VERBATIM_KEYS = {"columns", "context", "overrides", "vllm"}


def load_config(path: str | Path | None, overrides: Sequence[str] = ()) -> Config:
    """A path in a file is relative to that file, and one in an override to the working directory."""
    values = _read_with_defaults(Path(path), ()) if path else {}
    for override in overrides:
        values = merge(values, _anchor_paths(_parse_override(override), Path.cwd()))
    origin = str(path or "The command line")
    values = _interpolate(values, origin)
    if path:
        # A path with `${...}` in it can be found only now.
        values = _anchor_paths(values, Path(path).resolve().parent)
    return parse_config(values, origin)


def parse_config(values: Mapping[str, Any], origin: str = "The config") -> Config:
    return validate(Config, dict(values), origin)


def validate(model: type[Model], values: Any, origin: str) -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problems = [
            ": ".join(filter(None, [".".join(map(str, e["loc"])), e["msg"].removeprefix("Value error, ")]))
            for e in error.errors()
        ]
        raise InputError(f"{origin}: " + "\n  ".join(problems)) from None


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Mappings merge key by key, and any other value replaces the old one."""
    merged = dict(base)
    for key, value in changes.items():
        old = merged.get(key)
        merged[key] = merge(old, value) if isinstance(old, dict) and isinstance(value, dict) else value
    return merged


def _read_with_defaults(path: Path, children: tuple[Path, ...]) -> dict[str, Any]:
    values = read_yaml(path)
    if not isinstance(values, dict):
        raise InputError(f"{path} must hold `key: value` lines. `opsa init DIR` writes an example.")
    path = path.resolve()
    if path in children:
        raise InputError(f"{path} inherits from itself through `defaults`. Remove one of the links.")
    parents = values.pop("defaults", None) or []
    inherited: dict[str, Any] = {}
    for parent in parents if isinstance(parents, list) else [parents]:
        if not isinstance(parent, str):
            raise InputError(f"{path}: `defaults` must be a YAML file's path, or a list of them.")
        inherited = merge(inherited, _read_with_defaults(path.parent / parent, (*children, path)))
    return merge(inherited, _anchor_paths(values, path.parent))


def _parse_override(override: str) -> dict[str, Any]:
    key, equals, text = override.lstrip("+").partition("=")
    if not key or not equals:
        raise InputError(f"'{override}' is no override. Write key=value, such as train.max_steps=10.")
    is_prose = key.startswith("context.") and not _STRUCTURED.fullmatch(text)
    value: Any = text if is_prose else parse_yaml(text, f"The override of {key}")
    for part in reversed(key.split(".")):
        value = {part: value}
    return value


def _anchor_paths(value: Any, folder: Path, key: object = None) -> Any:
    if key in _VERBATIM_KEYS:
        return value
    if isinstance(value, dict):
        return {name: _anchor_paths(item, folder, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_anchor_paths(item, folder, key) for item in value]
    if not isinstance(value, str) or not value or value.startswith("${"):
        return value
    # os.path answers False, where pathlib raises, for a name that no file can have.
    beside = os.path.normpath(folder / os.path.expanduser(value))  # noqa: PTH111
    if key == "output_dir":
        return beside
    if key in _PATH_KEYS:
        for candidate in (beside, value):
            if os.path.exists(candidate):  # noqa: PTH110
                return os.path.abspath(candidate)  # noqa: PTH100
    return value


def _interpolate(values: dict[str, Any], origin: str) -> dict[str, Any]:
    """Resolves `${other.key}`. Contexts are prose, and NeMo-RL's overrides refer to its own keys."""
    nemo_rl = values.get("nemo_rl")
    verbatim = {"context": values.pop("context")} if "context" in values else {}
    if isinstance(nemo_rl, dict) and "overrides" in nemo_rl:
        verbatim["nemo_rl"] = {"overrides": nemo_rl.pop("overrides")}
    try:
        resolved: Any = OmegaConf.to_container(OmegaConf.create(values), resolve=True)
    except OmegaConfBaseException as error:
        raise InputError(f"{origin}: {error.full_key}: {str(error).splitlines()[0]}") from None
    return merge(resolved, verbatim)
