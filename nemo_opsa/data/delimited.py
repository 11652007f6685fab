"""CSV and TSV, with whichever delimiter the header shows."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from nemo_opsa.config.data import Source
from nemo_opsa.data import limits
from nemo_opsa.data.rows import Records
from nemo_opsa.data.tables import HEAD_ROWS, Line, find_header, read_table, usual_width
from nemo_opsa.errors import InputError

# Decoded text never holds this, so the commas in a file of one column stay in its prompts.
_NO_DELIMITER = "\0"
_DELIMITERS = (_NO_DELIMITER, ",", "\t", ";", "|")
_EXCEL_HINT = re.compile(r'"?sep=([^"\n])"?[,;\t ]*\n', re.IGNORECASE)
_CLOSING_FENCE = "```"  # Of a table pasted from a chat. The opening one is passed over as a title.
_HEAD_LINES = 500


def read_delimited(chunks: Iterator[str], source: Source) -> Records:
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_ROW_CHARACTERS))
    lines = _split_lines(chunks, source.path)
    head = list(islice(lines, _HEAD_LINES))
    delimiters: Iterable[str] = _DELIMITERS
    if head and (hint := _EXCEL_HINT.fullmatch(head[0])):
        head[0], delimiters = "\n", [hint[1]]
    _, delimiter, padded = max((_fit(head, each, source) for each in delimiters), key=lambda fit: fit[0])
    cells = _split_cells(chain(head, lines), source.path, delimiter, padded)
    return read_table(cells, f"{source.path}, line", source)


def _split_lines(chunks: Iterator[str], name: str) -> Iterator[str]:
    rest, count = "", 0
    for chunk in chunks:
        *lines, rest = (rest + chunk).split("\n")
        yield from (line + "\n" for line in lines)
        count += len(lines)
        limits.check_row_size(len(rest), f"{name}, line {count + 1}")
    yield rest


def _fit(head: list[str], delimiter: str, source: Source) -> tuple[tuple[int, int], str, bool]:
    """How well `delimiter` explains the top of the file, and whether the header has a space after each."""
    try:
        rows = (cells for cells in csv.reader(head, delimiter=delimiter) if any(map(str.strip, cells)))
        lines = list(enumerate(islice(rows, HEAD_ROWS)))
    except csv.Error:
        lines = []
    header = find_header(lines, source)
    if header is None:
        return (0, usual_width(lines)), delimiter, False
    _, cells = lines[max(header.first_row - 1, 0)]
    padded = len(cells) > 1 and all(cell.startswith(" ") for cell in cells[1:])
    return (header.known, len(header.names)), delimiter, padded


def _split_cells(lines: Iterator[str], name: str, delimiter: str, padded: bool) -> Iterator[Line]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=padded, strict=True)
    number = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)) and cells != [_CLOSING_FENCE]:
                yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            limits.check_row_size(csv.field_size_limit() + 1, f"{name}, line {number}")
        raise InputError(
            f"{name}, line {number}: a cell opens with a quote and does not end with one. Put the whole "
            'cell in quotes, and write each quote inside it twice: "She said ""no"" to me".'
        ) from None
