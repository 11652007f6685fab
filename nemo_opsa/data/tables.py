"""A grid of cells, from a CSV file or a sheet, into rows under its header."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, dropwhile, islice, zip_longest
from string import ascii_lowercase

from nemo_opsa.config.data import Source
from nemo_opsa.console import log
from nemo_opsa.data import columns
from nemo_opsa.data.rows import Records, shown, unpack
from nemo_opsa.errors import InputError

Line = tuple[int, list[str]]
"""A row that is not blank: its number in the file, and its cells."""

HEAD_ROWS = 30
"""How far down the header is looked for."""

_MMLU = ["question", *ascii_lowercase[:4], "answer"]
_MESSAGES = re.compile(r"""\s*\[\s*\{\s*["'](role|content|from|value)["']\s*:""")


@dataclass(frozen=True)
class Header:
    names: list[str]
    first_row: int
    """Where the data starts, among the rows that are not blank."""
    known: int = 0
    """How many of the names are usual or mapped ones."""


def read_table(lines: Iterator[Line], place: str, source: Source) -> Records:
    """`place` and a line's number make a row's origin."""
    head = list(islice(lines, HEAD_ROWS))
    if not head:
        return
    header = find_header(head, source) or _first_full_row(head)
    names = [name.strip().lower() for name in header.names]
    if repeated := [name for name, count in Counter(filter(None, names)).items() if count > 1]:
        raise InputError(f"{source.path} has two columns named {shown(repeated[0])}. Rename one.")
    if header.first_row > 1:
        log.info(
            "%s %d is the header. What stands above it is not read.", place, head[header.first_row - 1][0]
        )

    prompts = columns.matching(tuple(names), _prompt_names(source))
    for number, cells in chain(head[header.first_row :], lines):
        origin = f"{place} {number}"
        if any(map(str.strip, cells[len(names) :])):
            raise InputError(
                f"{origin}: the row has {len(cells)} cells, and the header {len(names)}. "
                "Put quotes around any cell that holds the delimiter, and give every column a name."
            )
        if _repeats(cells, names):
            continue
        yield (
            origin,
            {
                name: unpack(cell, origin) if name in prompts and _MESSAGES.match(cell) else cell
                for name, cell in zip_longest(names, cells, fillvalue="")
                if name
            },
        )


def find_header(head: Sequence[Line], source: Source) -> Header | None:
    """The first row that names a prompt column, where what stands above it can be a title."""
    rows = [cells for _, cells in head]
    if header := _headerless_mmlu(rows):
        return header
    known = (*columns.KNOWN, *source.columns.values())
    candidates = [
        Header(cells, index + 1, len(columns.matching(tuple(cells), known)))
        for index, cells in enumerate(rows)
        if columns.matching(tuple(cells), _prompt_names(source))
    ]
    if not candidates:
        return None
    header = candidates[0]
    if _width(header.names) == 1:  # It may be a title that reads "Prompts".
        header = next((other for other in candidates if other.known > 1), header)
    above = map(_width, rows[: header.first_row - 1])
    is_title = all(width < max(_width(header.names), 2) for width in above)
    return header if is_title or header.known > 1 else None


def usual_width(head: Sequence[Line]) -> int:
    widths = Counter(len(cells) for _, cells in head)
    return max(widths, key=widths.__getitem__, default=0)


def _first_full_row(head: Sequence[Line]) -> Header:
    width = usual_width(head)
    return next(Header(cells, index + 1) for index, (_, cells) in enumerate(head) if len(cells) == width)


def _headerless_mmlu(rows: list[list[str]]) -> Header | None:
    """A question, four options and a letter in every row."""
    body = list(dropwhile(lambda cells: _width(cells) == 1, rows))
    if body and all(
        len(cells) >= len(_MMLU) and "".join(cells[5:]).strip().lower() in _MMLU[1:5] for cells in body
    ):
        return Header(_MMLU, len(rows) - len(body), len(_MMLU))
    return None


def _width(cells: list[str]) -> int:
    return sum(map(bool, map(str.strip, cells)))


def _repeats(cells: list[str], names: list[str]) -> bool:
    """Whether a row is the header again, as where two files were joined."""
    pairs = zip_longest(cells, names, fillvalue="")
    return len(names) > 1 and all(cell.strip("\ufeff ").lower() == name for cell, name in pairs)


def _prompt_names(source: Source) -> tuple[str, ...]:
    return (*columns.PROMPT, *columns.TEACHER_PROMPT, *source.columns.values())
