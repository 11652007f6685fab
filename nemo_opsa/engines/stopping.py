"""Stopping early at a point where training can be saved."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager

from nemo_opsa.errors import Stopped
from nemo_opsa.failures import signals_handled


class StopRequest:
    def __init__(self, time_limit_minutes: float | None) -> None:
        self.signal: str | None = None
        """The name of the signal that has arrived, if one has."""
        self._deadline = time.monotonic() + 60 * (time_limit_minutes or float("inf"))
        self._interruptible = False

    @property
    def reason(self) -> str | None:
        """Why training should stop now, if it should."""
        return self.signal or ("train.time_limit_minutes" if time.monotonic() >= self._deadline else None)

    def error(self, step: int) -> Stopped:
        """What to raise once `step` is saved."""
        return Stopped(f"Stopped by {self.reason} after step {step}. Run the same command to carry on.")

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """A signal abandons this block by raising `Stopped`. It is for work that changes nothing saved."""
        self._interruptible = True
        try:
            self._interrupt()
            yield
        finally:
            self._interruptible = False

    def _receive(self, number: int) -> None:
        self.signal = signal.Signals(number).name
        self._interrupt()

    def _interrupt(self) -> None:
        if self.signal and self._interruptible:
            self._interruptible = False
            raise Stopped(f"Stopped by {self.signal}.")


@contextmanager
def stop_requests(time_limit_minutes: float | None) -> Iterator[StopRequest]:
    """Inside the block, SIGINT and SIGTERM are only noted, however often they come."""
    request = StopRequest(time_limit_minutes)
    with signals_handled(request._receive):
        yield request
