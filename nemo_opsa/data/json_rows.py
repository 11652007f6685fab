"""JSON lines and JSON arrays, read alike and a row at a time."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from nemo_opsa.data import columns, limits
from nemo_opsa.data.rows import Records, shown
from nemo_opsa.errors import InputError

# Joined files leave byte-order marks between rows, and text pasted from a chat has a code fence around them.
_BETWEEN_ROWS = re.compile(r"(?:[\s,\ufeff]|```\w*)*+")
_LONGEST_LITERAL = len("-Infinity")


def read_json(chunks: Iterator[str], name: str) -> Records:
    values = _Scanner(chunks, name).values()
    head = list(islice(values, 2))
    if len(head) == 1 and (rows := _wrapped_rows(head[0][1])):
        head = [(f"{name}, row {number}", row) for number, row in enumerate(rows, 1)]
    for origin, value in chain(head, values):
        if not isinstance(value, dict | str):
            raise InputError(f'{origin}: a row is {shown(value)}. Write each as {{"prompt": "..."}}.')
        yield origin, value if isinstance(value, dict) else {"prompt": value}


def _wrapped_rows(value: Any) -> list[Any] | None:
    """The rows of a file that is one object, such as `{"version": 2, "data": [...]}`."""
    if not isinstance(value, dict):
        return None
    lists = [
        rows
        for rows in value.values()
        if isinstance(rows, list) and rows and isinstance(rows[0], dict)
        if columns.matching(tuple(rows[0]), columns.PROMPT)
    ]
    is_row = set(columns.matching(tuple(value), columns.PROMPT)) - {"prompts", "conversations"}
    return lists[0] if len(lists) == 1 and not is_row else None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value = dict(pairs)
    if len(value) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {shown(key)} is there twice")
    return value


class _Scanner:
    """Finds the values at the top of a file, or inside its top array, holding only a window of the text."""

    def __init__(self, chunks: Iterator[str], name: str) -> None:
        self._chunks, self._name = chunks, name
        self._decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)
        self._text, self._position, self._line = "", 0, 1

    def values(self) -> Iterator[tuple[str, Any]]:
        in_array, number = False, 0
        while character := self._next_character():
            if character == ("]" if in_array else "["):
                in_array = not in_array
                self._position += 1
            else:
                number += 1
                origin = f"{self._name}, line {self._line}" + (f", row {number}" if in_array else "")
                yield origin, self._value(origin)
        if in_array:
            raise InputError(
                f"{self._name} ends before its array's closing `]`. It may be cut short: copy it again."
            )

    def _next_character(self) -> str:
        while True:
            gap = _BETWEEN_ROWS.match(self._text, self._position)
            assert gap
            self._advance(gap.end())
            if self._position < len(self._text) or not self._read_more():
                return self._text[self._position : self._position + 1]

    def _value(self, origin: str) -> Any:
        while True:
            try:
                value, end = self._decoder.raw_decode(self._text, self._position)
            except json.JSONDecodeError as error:
                if error.msg.startswith("Unterminated") or error.pos >= len(self._text) - _LONGEST_LITERAL:
                    limits.check_row_size(len(self._text) - self._position, origin)
                    if self._read_more():
                        continue
                found = self._text[error.pos : error.pos + 30].partition("\n")[0]
                reason = f"{error.msg.removesuffix(' at')} at {found!r}" if found else "it is cut short"
                line = self._line + self._text.count("\n", self._position, error.pos)
                where = f" on line {line}" if found and line != self._line else ""
                raise InputError(f"{origin}: the row is not valid JSON: {reason}{where}. Mend it.") from None
            except ValueError as error:
                raise InputError(f"{origin}: the row cannot be read: {error}. Mend it.") from None
            except RecursionError:
                raise limits.too_deep(origin) from None
            self._advance(end)
            return value

    def _advance(self, position: int) -> None:
        self._line += self._text.count("\n", self._position, position)
        self._position = position

    def _read_more(self) -> bool:
        chunk = next(filter(None, self._chunks), "")
        if chunk:
            self._text, self._position = self._text[self._position :] + chunk, 0
        return bool(chunk)
