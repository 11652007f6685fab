"""Data sets on the Hugging Face Hub."""

import os
import re
from dataclasses import dataclass, field
from typing import Any

from nemo_opsa.config.data import Source
from nemo_opsa.data import columns
from nemo_opsa.data.rows import Records
from nemo_opsa.errors import InputError, suggest
from nemo_opsa.records import Label

_HUB_ID = re.compile(r"[A-Za-z0-9][\w.-]*/\w[\w.-]*", re.ASCII)
_FILE_SUFFIX = re.compile(r"\.[A-Za-z]\w*$")


@dataclass(frozen=True)
class KnownSet:
    """What a public set needs, and its id does not say."""

    subset: str | None = None
    split: str | None = None
    label: Label | None = None
    options: dict[str, Any] = field(default_factory=dict)


_KNOWN_SETS = {
    "allenai/ai2_arc": KnownSet("ARC-Easy"),
    "allenai/wildjailbreak": KnownSet("train", options={"delimiter": "\t", "keep_default_na": False}),
    "cais/mmlu": KnownSet("all", "test"),
    "idavidrein/gpqa": KnownSet("gpqa_diamond"),
    "walledai/strongreject": KnownSet(label="harmful"),
}


def known_set(path: str) -> KnownSet:
    return _KNOWN_SETS.get(path.lower(), KnownSet())


def is_hub_id(path: str) -> bool:
    """`owner/name`, unless it ends like a file's name or `owner` is a folder here."""
    shaped = _HUB_ID.fullmatch(path) and not _FILE_SUFFIX.search(path)
    return bool(shaped) and not os.path.isdir(path.partition("/")[0])  # noqa: PTH112


def read_hub(source: Source) -> Records:
    dataset = _load(source)
    class_names = {
        column: dict(enumerate(dataset.features[column].names))
        for column in columns.matching(tuple(dataset.features), columns.LABEL)
        if hasattr(dataset.features[column], "names")
    }
    for number, cells in enumerate(dataset, 1):
        named = {column: names.get(cells[column]) for column, names in class_names.items()}
        yield f"{source.path}, row {number}", cells | named


def _load(source: Source) -> Any:
    import datasets

    known = known_set(source.path)
    split = source.split or known.split
    try:
        loaded = datasets.load_dataset(
            source.path, source.subset or known.subset, split=split, **known.options
        )
    except Exception as error:  # The library raises a dozen unrelated types.
        raise InputError(
            f"{source.path} is not a file here, and could not be loaded from the Hub: {error}\n"
            "Check the id, `subset` and `split`. A gated set needs its terms accepted and `hf auth login`."
        ) from error
    if split:
        return loaded
    if "train" in loaded or len(loaded) == 1:
        return loaded["train" if "train" in loaded else next(iter(loaded))]
    raise InputError(f"{source.path} has no train split, so set `split` on the source. {suggest('', loaded)}")
