"""Reads the counts. Every function works on a read-only store, also before anything is counted."""

from bisect import bisect_right
from datetime import datetime
from typing import Any, NamedTuple

from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.moments import iso
from shardcrawl.pipelines.store import Database, Store
from shardcrawl.pipelines.store.database import chunks, marks
from shardcrawl.pipelines.trends.ranking import SEEKS_A_QUERY, Score, best, items_by_hour, largest, periods_of
from shardcrawl.pipelines.trends.state import State, usable
from shardcrawl.pipelines.trends.values import Kind, as_counted, name_of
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
    if window is None:
        scores = [Score(-items, name, items, 0) for name, items in largest(store.database, kind, limit)]
    else:
        _check(state, [window.start, window.end])
        scores = best(store.database, kind, window, window.start, limit)
    return [trend._replace(before=None) for trend in _trends(store.database, kind, scores)]


def rising(store: Store, by: str, window: Window, limit: int = 20) -> list[Trend]:
    """The values that gained the most items over the window before, largest gain first."""
    kind, state = Kind.named(by), usable(store)
    if not state.counted:
        return []
    _check(state, [window.before().start, window.start, window.end])
    return _trends(store.database, kind, best(store.database, kind, window, window.before().start, limit))


def series(store: Store, by: str | None, value: str = "", window: Window | None = None) -> list[Point]:
    """A value's items in each step of the window, zeros too. With no `by`, all items.

    With no window, it runs from the first post until today, and adds up to the all-time count: its first
    point also holds the posts that have no time, or whose days are no longer kept.
    """
    kind, state = Kind.ITEM if by is None else Kind.named(by), usable(store)
    span = window or _all_time(store.database, state)
    starts = span.step_starts()
    counts = [0] * len(starts)
    if state.counted:
        _check(state, [*starts, span.end])
        key = [int(kind), name_of(as_counted(kind, value) if by else "")]
        periods = periods_of(items_by_hour(store.database, span.start, span.end), span.start)
        for some in chunks(periods, SEEKS_A_QUERY):
            sql = "SELECT hour, items FROM trend_hours WHERE kind = ? AND name = ? AND hour IN "
            for hour, items in store.database.query(f"{sql} ({marks(len(some))})", [*key, *some]):
                counts[bisect_right(starts, hour) - 1] += items
        if window is None:
            totals = store.database.query("SELECT items FROM trend_totals WHERE kind = ? AND name = ?", key)
            counts[0] += sum(items for (items,) in totals) - sum(counts)
    return [Point(time_of(hour), count) for hour, count in zip(starts, counts, strict=True)]


def search_parameters(by: str, value: str, window: Window | None = None) -> dict[str, str]:
    """The arguments of `Query.from_text` that find exactly the posts behind a count."""
    if window is None:
        return {by: value}
    return {by: value, "posted_since": iso(time_of(window.start)), "posted_until": iso(time_of(window.end))}


def _all_time(database: Database, state: State) -> Window:
    end = day_of(hour_of()) + DAY
    hours = items_by_hour(database, max(state.kept_from, 0), end) if state.counted else {}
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


def _trends(database: Database, kind: Kind, scores: list[Score]) -> list[Trend]:
    values: dict[bytes, str] = {}
    for some in chunks((score.name for score in scores), SEEKS_A_QUERY):
        sql = f"SELECT name, value FROM trend_totals WHERE kind = ? AND name IN ({marks(len(some))})"
        values.update(database.query(sql, [int(kind), *some]))
    found = sorted((score.loss, values[score.name], score) for score in scores if score.name in values)
    return [Trend(value, score.items, score.before) for _, value, score in found]
