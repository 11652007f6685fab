"""One row of a source, whatever its format, and the reading of its cells."""

import ast
import json
import math
import reprlib
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from nemo_opsa.data.columns import matching
from nemo_opsa.errors import InputError

Records = Iterator[tuple[str, dict[str, Any]]]
"""What each format's reader yields: a row's origin and its cells."""

_brief = reprlib.Repr()
_brief.maxstring = 80
_brief.maxlist = 20
shown = _brief.repr


@dataclass(frozen=True, slots=True)
class Row:
    """Columns are looked up in any case, with or without spaces, hyphens and underscores."""

    origin: str
    values: dict[str, Any]
    """The cells, under their columns' names in lower case."""
    number: int = 1
    """Its place among the source's rows, from 1. Headers and blank rows are not counted."""

    def column(self, *names: str) -> str | None:
        """The first of these columns that the row has, empty or not."""
        return next(iter(matching(tuple(self.values), names)), None)

    def get(self, *names: str) -> Any:
        """The first of these cells that is not empty, or None."""
        for column in matching(tuple(self.values), names):
            if not is_empty(self.values[column]):
                return self.values[column]
        return None

    def text(self, *names: str) -> str | None:
        """As `get`, for a cell that must be text."""
        value = self.get(*names)
        return None if value is None else to_text(value, f"{self.origin}, column '{self.column(*names)}'")


def is_empty(value: Any) -> bool:
    if isinstance(value, str):
        return not value or value.isspace()
    return value is None or value == [] or (isinstance(value, float) and math.isnan(value))


def to_text(value: Any, origin: str) -> str:
    """Text as it stands, or a number as it would be typed."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return str(value).removesuffix(".0")
    if not isinstance(value, str):
        raise InputError(f"{origin}: expected text, and found {shown(value)}. Save it as text.")
    try:
        value.encode()
    except UnicodeEncodeError as error:
        raise InputError(
            f"{origin}: the text holds half of a character, {value[error.start]!a}, "
            "as when an emoji is cut in two. Remove it."
        ) from None
    return value


def unpack(value: Any, origin: str) -> Any:
    """The list that a cell spells out as JSON or, as pandas writes it, as Python. Other cells are kept."""
    if not isinstance(value, str) or not value.lstrip().startswith(("[", "{")):
        return value
    for parse in (json.loads, ast.literal_eval):
        try:
            with warnings.catch_warnings(action="ignore"):
                return parse(value.strip())
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    raise InputError(
        f"{origin}: the cell {shown(value)} starts as a list, and is not valid JSON. "
        "Mend it, or save the rows as JSONL, where text and lists cannot be confused."
    )
