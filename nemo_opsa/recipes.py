"""The shipped recipes, and `opsa init`, which copies one out with its sample data."""

import re
import shutil
from pathlib import Path
from typing import Any

from nemo_opsa.config.loading import merge
from nemo_opsa.config.yaml_text import dump_yaml, read_yaml
from nemo_opsa.errors import InputError, suggest

_PACKAGE = Path(__file__).parent
RECIPES = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
"""Inside the package in a wheel, and beside it in a checkout."""


def write_recipe(name: str, folder: Path) -> Path:
    """Writes a config that stands alone, and returns its path."""
    names = [path.stem for path in RECIPES.glob("*.yaml")]
    if (name := name.removesuffix(".yaml")) not in names:
        raise InputError(f"Unknown recipe '{name}'. {suggest(name, names)}")
    text = dump_yaml(_flatten(RECIPES / f"{name}.yaml") | {"output_dir": "run"})
    samples = sorted(set(re.findall(r"(?<![\w/])data/[\w.-]+", text)))
    config = folder / "config.yaml"
    for path in (config, *(folder / sample for sample in samples)):
        if path.exists():
            raise InputError(f"{path} exists, and would be overwritten. Choose another folder.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for sample in samples:
            (folder / sample).parent.mkdir(exist_ok=True)
            shutil.copyfile(RECIPES / sample, folder / sample)
        config.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. Choose another folder.") from error
    return config


def _flatten(path: Path) -> dict[str, Any]:
    values = read_yaml(path)
    parent = values.pop("defaults", None)
    return merge(_flatten(path.with_name(parent)), values) if parent else values
