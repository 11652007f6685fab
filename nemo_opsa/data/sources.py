"""A source's rows: from its file or the Hub, under our column names, up to its limit."""

import heapq
from collections.abc import Iterator, Mapping
from typing import Any

from nemo_opsa.config.data import Source
from nemo_opsa.data.columns import matching, synonyms
from nemo_opsa.data.files import read_file
from nemo_opsa.data.hub import is_hub_id, read_hub
from nemo_opsa.data.limits import check_row
from nemo_opsa.data.rows import Row, is_empty, shown
from nemo_opsa.errors import InputError, suggest
from nemo_opsa.hashing import digest


def read_rows(source: Source) -> Iterator[Row]:
    """In file order, without blank rows. Only the rows that a `limit` draws are held in memory."""
    rows = _all_rows(source)
    if source.limit is None:
        return rows
    drawn = heapq.nsmallest(source.limit, rows, key=lambda row: digest("limit", row.number))
    return iter(sorted(drawn, key=lambda row: row.number))


def _all_rows(source: Source) -> Iterator[Row]:
    number = 0
    for origin, cells in read_hub(source) if is_hub_id(source.path) else read_file(source):
        check_row(cells, origin)
        if all(map(is_empty, cells.values())):
            continue
        number += 1
        values = _lower_cased(cells, origin)
        if number == 1:
            _check_mapping(source.columns, values, origin)
        yield Row(origin, _renamed(values, source.columns) if source.columns else values, number)
    if number == 0:
        raise InputError(f"{source.path} has no rows. Add some, or remove the source.")


def _lower_cased(cells: dict[str, Any], origin: str) -> dict[str, Any]:
    values = {name.strip().lower(): value for name, value in cells.items()}
    if len(values) < len(cells):
        raise InputError(f"{origin}: two of the columns {shown(list(cells))} have one name. Rename one.")
    return values


def _check_mapping(mapping: Mapping[str, str], values: dict[str, Any], origin: str) -> None:
    for theirs in mapping.values():
        if not matching(tuple(values), (theirs,)):
            raise InputError(
                f"{origin}: `columns` names '{theirs}', which is not here. {suggest(theirs, values)}"
            )


def _renamed(values: dict[str, Any], mapping: Mapping[str, str]) -> dict[str, Any]:
    """A column that the user names displaces those that would have been read in its place."""
    present = tuple(values)
    displaced = matching(present, (*mapping.values(), *synonyms(mapping)))
    renamed = {name: value for name, value in values.items() if name not in displaced}
    for ours, theirs in mapping.items():
        renamed[ours.lower()] = next((values[name] for name in matching(present, (theirs,))), None)
    return renamed
