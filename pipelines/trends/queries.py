"""Reads the counts. Every function works on a read-only store, also before anything is counted."""

from collections import Counter
from datetime import datetime
from typing import Any, NamedTuple

from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.store import Database, Store
from shardcrawl.pipelines.store.database import chunks, marks
from shardcrawl.pipelines.trends.ranking import SEEKS_A_QUERY, Score, best, items_by_hour, largest, periods_of
from shardcrawl.pipelines.trends.state import State, usable
from shardcrawl.pipelines.trends.values import Kind, as_counted, name_of
from shardcrawl.pipelines.trends.windows import DAY, Window, day_of, hour_of, time_of


class Trend(NamedTuple):
    value: str
    count: int  # type: ignore[assignment]
    before: int | None = None  # The count in the window before. Only `rising` gives it.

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
        _check(state, window)
        scores = best(store.database, kind, window, window.start, limit)
    return [trend._replace(before=None) for trend in _trends(store.database, kind, scores)]


def rising(store: Store, by: str, window: Window, limit: int = 20) -> list[Trend]:
    """The values that gained the most items over the window before, largest gain first."""
    kind, state = Kind.named(by), usable(store)
    if not state.counted:
        return []
    _check(state, window, window.before())
    return _trends(store.database, kind, best(store.database, kind, window, window.before().start, limit))


def series(store: Store, by: str | None, value: str = "", window: Window | None = None) -> list[Point]:
    """A value's items in each step of the window, zeros too. With no `by`, all items.

    With no window, it covers the days that are kept, from the first with an item until today.
    """
    kind, state = Kind.ITEM if by is None else Kind.named(by), usable(store)
    if window is None:
        end = day_of(hour_of()) + DAY
        hours = items_by_hour(store.database, state.kept_from, end) if state.counted else {}
        window = Window(day_of(min(hours, default=end - DAY)), end, DAY)
    points: Counter[int] = Counter()
    if state.counted:
        _check(state, window, *([Window(window.start, window.start + 1)] if window.step < DAY else []))
        name = name_of(as_counted(kind, value) if by else "")
        periods = periods_of(items_by_hour(store.database, window.start, window.end), window.start)
        for some in chunks(periods, SEEKS_A_QUERY):
            sql = "SELECT hour, items FROM trend_hours WHERE kind = ? AND name = ? AND hour IN "
            sql += f"({marks(len(some))})"
            for hour, items in store.database.query(sql, [int(kind), name, *some]):
                points[hour - (hour - window.start) % window.step] += items
    return [Point(time_of(hour), points[hour]) for hour in range(window.start, window.end, window.step)]


def _check(state: State, *windows: Window) -> None:
    """Refuse a window that the tables cannot answer exactly."""
    edges = [edge for window in windows for edge in (window.start, window.end)]
    if min(edges) < state.kept_from:
        raise ConfigError(
            f"Counts before {time_of(state.kept_from):%Y-%m-%d} are kept only as all-time totals. Take a "
            "shorter window, or raise TRENDS_DAILY_DAYS and run `shardcrawl trends --rebuild`."
        )
    if any(edge < state.hourly_from and edge % DAY for edge in edges):
        raise ConfigError(
            f"Counts before {time_of(state.hourly_from):%Y-%m-%d} are kept by the day. Give the window in "
            "days, such as 7d, or raise TRENDS_HOURLY_DAYS and run `shardcrawl trends --rebuild`."
        )


def _trends(database: Database, kind: Kind, scores: list[Score]) -> list[Trend]:
    values: dict[bytes, str] = {}
    for some in chunks((score.name for score in scores), SEEKS_A_QUERY):
        sql = f"SELECT name, value FROM trend_totals WHERE kind = ? AND name IN ({marks(len(some))})"
        values.update(database.query(sql, [int(kind), *some]))
    found = sorted((score.loss, values[score.name], score) for score in scores if score.name in values)
    return [Trend(value, score.items, score.before) for _, value, score in found]
