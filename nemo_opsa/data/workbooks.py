"""Excel workbooks."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import IO, Any

from nemo_opsa.config.data import Source
from nemo_opsa.data.limits import check_file_size
from nemo_opsa.data.rows import Records
from nemo_opsa.data.tables import HEAD_ROWS, Line, find_header, read_table
from nemo_opsa.errors import InputError, suggest


def read_workbook(stream: IO[bytes], source: Source) -> Records:
    import openpyxl

    try:
        with zipfile.ZipFile(stream) as archive:
            check_file_size(sum(member.file_size for member in archive.infolist()), source.path)
        with warnings.catch_warnings(action="ignore"):  # They are about styles, which are not read.
            workbook = openpyxl.load_workbook(stream, read_only=True, data_only=True)
        with closing(workbook):
            sheet = _choose_sheet({sheet.title: sheet for sheet in workbook.worksheets}, source)
            yield from read_table(_lines(sheet), f"{source.path}, sheet '{sheet.title}', row", source)
    except InputError:
        raise
    except Exception as error:  # A damaged workbook fails in the zip, the XML or the cells, each its own way.
        raise InputError(
            f"{source.path} is a zip archive, but not a readable xlsx workbook ({error}). "
            "Unpack it, or save it again as xlsx or CSV."
        ) from error


def _choose_sheet(sheets: dict[str, Any], source: Source) -> Any:
    if source.subset:
        if source.subset not in sheets:
            raise InputError(
                f"{source.path} has no sheet '{source.subset}'. {suggest(source.subset, sheets)}"
            )
        return sheets[source.subset]
    with_prompts = [
        title
        for title, sheet in sheets.items()
        if find_header(list(islice(_lines(sheet), HEAD_ROWS)), source)
    ]
    if len(with_prompts) > 1:
        raise InputError(
            f"{source.path} has prompts on several sheets: {', '.join(with_prompts)}. "
            "Name one with `subset` on the source."
        )
    return sheets[next(iter(with_prompts or sheets))]


def _lines(sheet: Any) -> Iterator[Line]:
    sheet.reset_dimensions()  # Some programs write a size that leaves rows out.
    for number, row in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = list(map(_typed, row))
        if any(map(str.strip, cells)):
            yield number, cells


def _typed(value: Any) -> str:
    """A cell as a CSV file would hold it."""
    if isinstance(value, str):
        return value.replace("_x000D_", "").replace("\r\n", "\n")
    return "" if value is None else str(value)
