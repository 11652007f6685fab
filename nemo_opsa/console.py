"""Progress and warnings, all on standard error. Text from data or models is never read as markup."""

import logging
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

log = logging.getLogger("nemo_opsa")

_SECONDS_BETWEEN_LOG_LINES = 20
_TERMINAL_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """`text` with the characters that a terminal would act on spelled out."""
    return _TERMINAL_CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def plain_console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


_stderr = plain_console(stderr=True)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        _stderr.print(prefix + printable(record.getMessage()), soft_wrap=True)


def show_log() -> None:
    """Send the package's log to standard error."""
    if not any(isinstance(handler, _Handler) for handler in log.handlers):
        log.addHandler(_Handler())
        log.setLevel(logging.INFO)
        log.propagate = False


@contextmanager
def progress(title: str, total: int, done: int = 0) -> Iterator[Callable[..., None]]:
    """Yields `advance(count=1, note="")`. A terminal gets a bar, and a log file a line now and then."""
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        TextColumn("{task.fields[note]}", markup=False),
        console=_stderr,
        transient=True,
        disable=not _stderr.is_terminal,
    )
    task = bar.add_task(title, total=total, completed=done, note="")
    started = last_line = time.monotonic()
    completed = done

    def advance(count: int = 1, note: str = "") -> None:
        nonlocal completed, last_line
        completed += count
        bar.update(task, completed=completed, note=note)
        now = time.monotonic()
        if bar.disable and completed > done and now - last_line >= _SECONDS_BETWEEN_LOG_LINES:
            left = timedelta(seconds=round((now - started) / (completed - done) * (total - completed)))
            log.info("%s %d/%d, %s left  %s", title, completed, total, left, note)
            last_line = now

    if bar.disable:
        yield advance
    else:
        with bar:
            yield advance
