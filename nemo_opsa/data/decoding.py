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
# Windows-1252 accepts nearly any bytes, but Western text has its accents among plain letters.
_NOT_WESTERN = re.compile(
    rb"""[\xc2\xc3][\x80-\xbf] | \xe2\x80 | \xf0\x9f    # UTF-8's accents, punctuation and emoji
    | (?:[\xc2-\xef][\x80-\xbf]{1,2}){2}               # UTF-8's other scripts
    | [\xc0-\xff]{4} | (?:[\x81-\x83][\x40-\xfc]){3}   # Cyrillic, Greek and CJK code pages""",
    re.VERBOSE,
)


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
            ahead = stream.read(3)  # Enough to finish a character.
            chunk += ahead
            encoding = "utf-8" if _is_utf8(chunk, final=len(ahead) < 3) else "cp1252"
            decoder = codecs.getincrementaldecoder(encoding)()
            if encoding == "cp1252" and not _NOT_WESTERN.search(chunk):
                _warn_of_guess(chunk, name, line)
        if encoding == "cp1252" and (odd := _NOT_WESTERN.search(chunk)):
            raise _unreadable(name, line + chunk.count(b"\n", 0, odd.start()))
        try:
            text = newlines.decode(decoder.decode(chunk, final=not chunk), final=not chunk)
        except UnicodeDecodeError as error:
            raise _unreadable(name, line + error.object.count(b"\n", 0, error.start)) from None
        if "\0" in text:
            line += text.count("\n", 0, text.index("\0"))
            raise InputError(
                f"{name}, line {line} holds a zero byte. Remove it, or give a file that is text."
            )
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


def _is_utf8(chunk: bytes, final: bool) -> bool:
    try:
        codecs.getincrementaldecoder("utf-8")().decode(chunk, final)
    except UnicodeDecodeError:
        return False
    return True


def _warn_of_guess(chunk: bytes, name: str, line: int) -> None:
    before, word = re.split(rb"(?=[\x80-\xff])", chunk, maxsplit=1)
    sample = (before[-20:] + word[:20]).decode("cp1252", errors="replace")
    log.warning(
        "%s is not UTF-8, so it is read as Windows-1252. If line %d should not read %r, save it as UTF-8.",
        *(name, line + before.count(b"\n"), sample),
    )


def _unreadable(name: str, line: int) -> InputError:
    return InputError(
        f"{name}, line {line}: this is not text in one encoding that can be recognised "
        "(UTF-8, UTF-16 or Windows-1252). Save the whole file as UTF-8."
    )
