"""How much is read before a source is refused. Each limit is far above real use."""

from typing import Any

from nemo_opsa.errors import InputError

MAX_FILE_BYTES = 16 * 10**9
MAX_ROW_CHARACTERS = 10**7
MAX_DEPTH = 32


def check_file_size(size: int, name: str) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(
            f"{name} holds more than the limit of {MAX_FILE_BYTES:,} bytes. "
            "Drop the columns that are not needed, or split it into several sources."
        )


def check_row_size(size: int, origin: str) -> None:
    if size > MAX_ROW_CHARACTERS:
        raise InputError(
            f"{origin}: the row is longer than the limit of {MAX_ROW_CHARACTERS:,} characters. "
            "Shorten it. If it is really many rows, remove the quote or the bracket that encloses them."
        )


def too_deep(origin: str) -> InputError:
    return InputError(f"{origin}: the row is nested deeper than the limit of {MAX_DEPTH} levels. Flatten it.")


def check_row(values: Any, origin: str) -> None:
    size, level = 0, [values]
    for _ in range(MAX_DEPTH + 1):
        below: list[Any] = []
        for value in level:
            if isinstance(value, str | bytes):
                size += len(value)
            elif isinstance(value, dict):
                below += value.values()
            elif isinstance(value, list):
                below += value
        if not below:
            check_row_size(size, origin)
            return
        level = below
    raise too_deep(origin)
