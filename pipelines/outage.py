"""Waiting for a server that went away."""

import logging
import time
from collections.abc import Callable
from typing import TypeVar

from shardcrawl.pipelines.errors import UnavailableError

logger = logging.getLogger(__name__)

T = TypeVar("T")

_FIRST_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 2.0


class Outage:
    """The state of one wait, for a caller that does its own sleeping, as async code must."""

    def __init__(self, seconds: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._seconds = seconds
        self._clock = clock
        self._began: float | None = None
        self._pause = _FIRST_PAUSE_SECONDS

    def failed(self, error: UnavailableError) -> float:
        """The seconds to sleep before the next try. Once the time is up, raises `error` and says so."""
        now = self._clock()
        if self._began is None:
            self._began, self._pause = now, _FIRST_PAUSE_SECONDS
            if self._seconds:
                logger.warning("%s Trying again for up to %g s (OUTAGE_SECONDS).", error, self._seconds)
        left = self._began + self._seconds - now
        if left <= 0:
            if not self._seconds:
                raise error
            raise type(error)(f"{error} Gave up after {self._seconds:g} s (OUTAGE_SECONDS).") from error
        pause, self._pause = self._pause, min(self._pause * 2, _LONGEST_PAUSE_SECONDS)
        return min(pause, left)

    def succeeded(self) -> None:
        """End the wait, if there was one. The next failure starts a new one."""
        if self._began is not None:
            logger.warning("Going on after %.1f s.", self._clock() - self._began)
            self._began = None


def wait_out(call: Callable[[], T], seconds: float, sleep: Callable[[float], object] = time.sleep) -> T:
    """The result of `call`, which is repeated for up to `seconds` while it raises `UnavailableError`.

    A true result from `sleep` gives up at once, so a `threading.Event`'s `wait` makes the wait stoppable.
    """
    outage = Outage(seconds)
    while True:
        try:
            result = call()
        except UnavailableError as error:
            if sleep(outage.failed(error)):
                raise
        else:
            outage.succeeded()
            return result
