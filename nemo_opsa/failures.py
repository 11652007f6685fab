"""Gives a signal or a full disk the form of any other failure: a message and an exit status."""

import errno
import signal
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn

from nemo_opsa.errors import OpsaError, Stopped

INTERRUPTED = "Interrupted. The same command carries on from here."
_DISK_FULL = "The disk is full. What was saved before is whole: free some space, and run the same command."


@contextmanager
def signals_handled(handler: Callable[[int], object]) -> Iterator[None]:
    """Sends SIGINT and SIGTERM to `handler`. Only the main thread can, so elsewhere this does nothing."""
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, lambda received, _: handler(received)) for number in numbers}
    try:
        yield
    finally:
        for number, old in previous.items():
            signal.signal(number, old or signal.SIG_DFL)


@contextmanager
def explained() -> Iterator[None]:
    try:
        with signals_handled(_interrupt):
            yield
    except KeyboardInterrupt:
        raise Stopped(INTERRUPTED) from None
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise OpsaError(_DISK_FULL) from error
        raise
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_FULL:
            raise OpsaError(_DISK_FULL) from error
        raise


def _interrupt(_: int) -> NoReturn:
    raise KeyboardInterrupt
