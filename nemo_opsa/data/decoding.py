"""Bytes into text, in one pass and a piece at a time."""

import codecs
import io
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import IO

from nemo_opsa.console import log
from nemo_opsa.data.limits import check_file_size
from nemo_opsa.errors import InputError

CHUNK_BYTES = 2**20

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",  # Before UTF-16's, with which it starts.
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_UTF8_CHARACTER = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xf4][\x80-\xbf]{2}")
_CUT_UTF8_CHARACTER = re.compile(rb"[\xc2-\xf4][\x80-\xbf]{0,2}\Z")
# Western text has its accents among plain letters. Whole words of them are Cyrillic, Greek or CJK.
_OTHER_SCRIPT = re.compile(rb"[\xc0-\xff]{4}|(?:[\x81-\x83][\x40-\xfc]){3}")


def decode(stream: IO[bytes], name: str) -> Iterator[str]:
    """The text in pieces, with every kind of line end as `\\n`."""
    first = stream.read(CHUNK_BYTES)
    encoding = _marked_encoding(first)
    decoder = codecs.getincrementaldecoder(encoding or "ascii")()
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    size, line = 0, 1
    for chunk in chain([first], iter(partial(stream.read, CHUNK_BYTES), b""), [b""]):
        size += len(chunk)
        check_file_size(size, name)
        if encoding is None and not chunk.isascii():
            if _CUT_UTF8_CHARACTER.search(chunk[-3:]):
                chunk += stream.read(3)
            encoding = _unmarked_encoding(chunk, name, line)
            decoder = codecs.getincrementaldecoder(encoding)()
        if encoding == "cp1252" and (odd := _UTF8_CHARACTER.search(chunk) or _OTHER_SCRIPT.search(chunk)):
            raise _unreadable(name, line + chunk.count(b"\n", 0, odd.start()))
        try:
            text = newlines.decode(decoder.decode(chunk, final=not chunk), final=not chunk)
        except UnicodeDecodeError as error:
            raise _unreadable(name, line + error.object.count(b"\n", 0, error.start)) from None
        if "\0" in text:
            raise _unreadable(name, line + text.count("\n", 0, text.index("\0")))
        line += text.count("\n")
        yield text


def _marked_encoding(start: bytes) -> str | None:
    """From a byte-order mark, or from the zero bytes that UTF-16 gives to plain letters."""
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding
    even, odd = start[0:16:2], start[1:16:2]
    if any(even) != any(odd) and odd:
        return "utf-16-le" if any(even) else "utf-16-be"
    return None


def _unmarked_encoding(chunk: bytes, name: str, line: int) -> str:
    """From the first piece of the file that is not plain ASCII."""
    if _UTF8_CHARACTER.search(chunk):
        return "utf-8"
    before, word = re.split(rb"(?=[\x80-\xff])", chunk, maxsplit=1)
    sample = (before[-20:] + word[:20]).decode("cp1252", errors="replace")
    log.warning(
        "%s is not UTF-8, so it is read as Windows-1252. If line %d should not read %r, save it as UTF-8.",
        *(name, line + before.count(b"\n"), sample),
    )
    return "cp1252"


def _unreadable(name: str, line: int) -> InputError:
    return InputError(
        f"{name}, line {line}: this is not text in one encoding that can be recognised "
        "(UTF-8, UTF-16 or Windows-1252). Save the whole file as UTF-8."
    )
