"""Reads the counts. Every function works on a read-only store, also before anything is counted."""

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any, NamedTuple

from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.moments import iso
from shardcrawl.pipelines.store import Store
from shardcrawl.pipelines.trends.ranking import PackedCounts
from shardcrawl.pipelines.trends.released import ReleasedCounts
from shardcrawl.pipelines.trends.state import State, is_packed, snapshot, usable
from shardcrawl.pipelines.trends.values import Kind, as_counted
from shardcrawl.pipelines.trends.windows import DAY, WEEK, Window, day_of, hour_of, time_of

_MOST_DAILY_POINTS = 400  # A longer series of all time goes by the week.


class Trend(NamedTuple):
    value: str
    count: int  # type: ignore[assignment]
    before: int | None = None  # The count in the window before. Only `rising` gives it.

    @property
    def gain(self) -> int:
        """What `rising` ranks by."""
        return self.count - (self.before or 0)

    def as_json(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if value is not None}


class Point(NamedTuple):
    time: datetime  # The start of an hour or a day, in UTC.
    count: int  # type: ignore[assignment]


def top(store: Store, by: str, window: Window | None = None, limit: int = 20) -> list[Trend]:
    """The `limit` values with the most items in the window, or in all time, most first."""
    kind, state = Kind.named(by), usable(store)
    if not state.counted:
        return []
    with _counts(store, kind) as counts:
        if window is None:
            scores = counts.largest(limit)
        else:
            _check(state, [window.start, window.end])
            scores = counts.best(window.start, window.start, window.end, limit)
    return [Trend(score.value.decode(), score.items) for score in scores]


def rising(store: Store, by: str, window: Window, limit: int = 20) -> list[Trend]:
    """The values that gained the most items over the window before, largest gain first."""
    kind, state = Kind.named(by), usable(store)
    if not state.counted:
        return []
    _check(state, [window.before().start, window.start, window.end])
    with _counts(store, kind) as counts:
        scores = counts.best(window.before().start, window.start, window.end, limit)
    return [Trend(score.value.decode(), score.items, score.before) for score in scores]


def series(store: Store, by: str | None, value: str = "", window: Window | None = None) -> list[Point]:
    """A value's items in each step of the window, zeros too. With no `by`, all items.

    With no window, it runs from the first post until today, and adds up to the all-time count: its first
    point also holds the posts that have no time, or whose days are no longer kept.
    """
    kind, state = Kind.ITEM if by is None else Kind.named(by), usable(store)
    span = window or _all_time(store, state)
    starts = span.step_starts()
    points = [0] * len(starts)
    if state.counted:
        _check(state, [*starts, span.end])
        key = as_counted(kind, value).encode() if by else b""
        with _counts(store, kind) as counts:
            for hour, items in counts.by_hour(key, span.start, span.end).items():
                points[bisect_right(starts, hour) - 1] += items
            if window is None:
                points[0] += counts.total(key) - sum(points)
    return [Point(time_of(hour), count) for hour, count in zip(starts, points, strict=True)]


def search_parameters(by: str, value: str, window: Window | None = None) -> dict[str, str]:
    """The arguments of `Query.from_text` that find exactly the posts behind a count."""
    if window is None:
        return {by: value}
    return {by: value, "posted_since": iso(time_of(window.start)), "posted_until": iso(time_of(window.end))}


@contextmanager
def _counts(store: Store, kind: Kind) -> Iterator[PackedCounts | ReleasedCounts]:
    database = store.database
    with snapshot(database):
        yield PackedCounts(database, kind) if is_packed(database) else ReleasedCounts(database, kind)


def _all_time(store: Store, state: State) -> Window:
    end, hours = day_of(hour_of()) + DAY, []
    if state.counted:
        with _counts(store, Kind.ITEM) as counts:
            hours = counts.hours(max(state.kept_from, 0), end)
    start = day_of(min(hours, default=end - DAY))
    return Window(start, end, DAY if end - start <= _MOST_DAILY_POINTS * DAY else WEEK)


def _check(state: State, edges: list[int]) -> None:
    """Refuse a window that the tables cannot answer exactly."""
    if min(edges) < state.kept_from:
        raise ConfigError(
            f"Counts before {time_of(state.kept_from):%Y-%m-%d} are kept only as all-time totals. Take a "
            "shorter window, or raise TRENDS_DAILY_DAYS and run `shardcrawl trends --rebuild`."
        )
    if any(edge < state.hourly_from and edge % DAY for edge in edges):
        raise ConfigError(
            f"Counts before {time_of(state.hourly_from):%Y-%m-%d} are kept by the UTC day. Give the window "
            "in days, such as 7d, and in UTC; or raise TRENDS_HOURLY_DAYS and run "
            "`shardcrawl trends --rebuild`."
        )
