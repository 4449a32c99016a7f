"""Steady time: the backend's clock, with its jumps taken out. Gaps, leases and lifetimes of notes run on it.

Steady time is the clock less a *skew*, which the frontier stores. The frontier also stores a recent steady
time, so any caller can see that the clock was set back. That it was set forward shows only to a caller who
was there before, and who can tell by its own stopwatch how much time has really passed.
"""

import copy
import logging
import math
import time
from typing import NamedTuple

from shardcrawl.crawler.frontier.rules import Clock

logger = logging.getLogger(__name__)

_SLACK_MS = 100  # Most calls reach Redis in this time. A smaller jump forward goes unnoticed.
_DRIFT = 1.001  # Two machines' clocks may differ this much in speed.
_WORTH_SAYING_MS = 1000
_SAME_JUMP_MS = 10_000
_STOPWATCH = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)  # It runs on while the machine sleeps.


def machine_stopwatch() -> float:
    return time.clock_gettime(_STOPWATCH) * 1000


class _Reading(NamedTuple):
    steady_ms: float
    asked_at: float  # On the stopwatch. The backend read its clock between these two moments.
    answered_at: float
    skew_ms: int


class TimeWitness:
    """One caller's memory of the steady time, which bounds what it can be now.

    A made-up `clock` that comes without a `stopwatch` may leap forward as it likes.
    """

    def __init__(self, clock_name: str, clock: Clock | None, stopwatch: Clock | None) -> None:
        self.stopwatch = stopwatch or machine_stopwatch
        self._clock_name = clock_name
        self._has_bounds = clock is None or stopwatch is not None
        self._last: _Reading | None = None
        self._told: dict[int, float] = {}  # When each jump, in whole seconds, was last warned of.

    def colleague(self) -> "TimeWitness":
        """A witness for another partition. A jump that both see is warned of once."""
        return copy.copy(self)

    def latest(self) -> float:
        """If the steady time is past this, the clock was set forward."""
        if not (self._last and self._has_bounds):
            return math.inf
        return self._last.steady_ms + (self.stopwatch() - self._last.asked_at) * _DRIFT + _SLACK_MS

    def earliest(self, asked_at: float) -> float:
        """The least that the steady time can truly be, in a call that was made at `asked_at`."""
        assert self._last
        return self._last.steady_ms + (asked_at - self._last.answered_at) / _DRIFT

    def record(self, steady_ms: float, skew_ms: int, asked_at: float) -> None:
        """Remember what a call was told, and warn if the skew has changed, whoever changed it."""
        jump_ms = skew_ms - self._last.skew_ms if self._last else 0
        jump_s = round(jump_ms / 1000)
        if abs(jump_ms) >= _WORTH_SAYING_MS and asked_at > self._told.get(jump_s, -math.inf) + _SAME_JUMP_MS:
            self._told[jump_s] = asked_at
            logger.warning(
                "%s was set %s by about %d s. Gaps and leases keep their true length.",
                *(self._clock_name, "forward" if jump_ms > 0 else "back", abs(jump_s)),
            )
        self._last = _Reading(steady_ms, asked_at, self.stopwatch(), skew_ms)

    def forget(self) -> None:
        self._last = None
