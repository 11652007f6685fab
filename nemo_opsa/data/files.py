"""Opens a file and picks its reader. The content decides, since names are often wrong."""

import gzip
import os
import re
import zlib
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import IO, cast

from nemo_opsa.config.data import Source
from nemo_opsa.data.decoding import decode
from nemo_opsa.data.delimited import read_delimited
from nemo_opsa.data.json_rows import read_json
from nemo_opsa.data.limits import check_file_size
from nemo_opsa.data.parquet import read_parquet
from nemo_opsa.data.rows import Records
from nemo_opsa.data.workbooks import read_workbook
from nemo_opsa.errors import InputError

_GZIP, _PARQUET, _ZIP = b"\x1f\x8b", b"PAR1", b"PK\x03\x04"
_UNREAD_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an xls workbook, or one with a password",
    b"\x28\xb5\x2f\xfd": "a zstd archive",
    b"\xfd7zXZ": "an xz archive",
    b"BZh9": "a bzip2 archive",
    b"ARROW1": "an Arrow file",
    b"%PDF-": "a PDF",
    b"version https://git-lfs": "a Git LFS pointer, and `git lfs pull` fetches its data",
}
_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
_JSON_START = re.compile(r'\s*(\{\s*"|\[\s*[{"])')


def read_file(source: Source) -> Records:
    path = Path(source.path)
    if not os.path.exists(path):  # noqa: PTH110 (pathlib raises for a name that no file can have)
        raise InputError(f"{path} does not exist. Give a file's path, or a Hub id such as `UWNSL/SafeChain`.")
    try:
        with ExitStack() as stack:
            stream: IO[bytes] = stack.enter_context(path.open("rb"))
            check_file_size(path.stat().st_size, source.path)
            if _signature(stream).startswith(_GZIP):
                stream = cast(IO[bytes], stack.enter_context(gzip.open(stream)))
            yield from _read(stream, source)
    except IsADirectoryError:
        raise InputError(f"{path} is a folder. Name the file in it, or list several as sources.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is a damaged or incomplete gzip file ({error}). Copy it again.") from error
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error}. Check the path and its permissions.") from error


def _signature(stream: IO[bytes]) -> bytes:
    start = stream.read(32)
    stream.seek(0)
    return start


def _read(stream: IO[bytes], source: Source) -> Records:
    signature = _signature(stream)
    for start, kind in _UNREAD_FORMATS.items():
        if signature.startswith(start):
            raise InputError(f"{source.path} is {kind}. Give JSONL, JSON, CSV, TSV, xlsx or Parquet.")
    if source.split or (source.subset and not signature.startswith(_ZIP)):
        key = "split" if source.split else "subset"
        raise InputError(f"{source.path} is a file, and is read whole. Remove `{key}` from the source.")

    if signature.startswith(_PARQUET):
        return read_parquet(stream, source.path)
    if signature.startswith(_ZIP):
        return read_workbook(stream, source)
    chunks = decode(stream, source.path)
    first = next(chunks, "")
    named_json = Path(source.path.lower().removesuffix(".gz")).suffix in _JSON_SUFFIXES
    if named_json or _JSON_START.match(first):
        return read_json(chain([first], chunks), source.path)
    return read_delimited(chain([first], chunks), source)
