"""Finds the best values of a window exactly, and mostly without adding up all of its rows.

A value's score is its items in the window, less those in the window before if that is asked for. Three ways
lead to the same list, cheapest first:

1. No value scores above its all-time total. Look values up in the order of their totals, and stop when the
   totals fall below the worst score kept.
2. To beat that score, a value needs its share of it in at least one hour. Look up only the values that do.
3. Add up all rows. That is left for small windows, and for scores so low that the bounds say nothing.
"""

import heapq
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from shardcrawl.pipelines.store import Database
from shardcrawl.pipelines.store.database import chunks, marks
from shardcrawl.pipelines.trends.values import Kind
from shardcrawl.pipelines.trends.windows import Window, day_of

SEEKS_A_QUERY = 8000  # Far past this, MariaDB and MySQL give up on the key and scan.


class Score(NamedTuple):
    """Sorts best first."""

    loss: int  # `before - items`.
    name: bytes
    items: int
    before: int


def items_by_hour(database: Database, start: int, end: int) -> dict[int, int]:
    sql = "SELECT hour, items FROM trend_hours WHERE kind = ? AND hour >= ? AND hour < ?"
    return dict(database.query(sql, [int(Kind.ITEM), start, end]))


def periods_of(hours: Iterable[int], start: int) -> list[int]:
    """Where rows can be: in these hours, or in their days if they are rolled up meanwhile."""
    return sorted({period for hour in hours for period in (hour, day_of(hour)) if period >= start})


def largest(database: Database, kind: Kind, limit: int) -> Sequence[tuple[bytes, int]]:
    sql = "SELECT name, items FROM trend_totals WHERE kind = ? ORDER BY items DESC, name LIMIT ?"
    return database.query(sql, [int(kind), limit])


def best(database: Database, kind: Kind, window: Window, since: int, limit: int) -> list[Score]:
    """The best `limit` scores above zero. Items from `since` to the window's start count against a value."""
    hours = items_by_hour(database, since, window.end)
    inside = {hour: items for hour, items in hours.items() if hour >= window.start}
    if not inside or limit < 1:
        return []
    periods = periods_of(hours, since)
    # Looking up this many values costs about as much as adding up all rows.
    budget = sum(hours.values()) // len(periods) if len(periods) <= SEEKS_A_QUERY else 0
    kept: list[Score] = []
    seen: set[bytes] = set()

    def consider(names: Iterable[bytes]) -> list[Score]:
        fresh = set(names) - seen
        seen.update(fresh)
        return heapq.nsmallest(limit, kept + _look_up(database, kind, periods, window.start, fresh))

    depth = 4 * limit
    while depth <= budget:
        totals = largest(database, kind, depth)
        kept = consider(name for name, _ in totals)
        if len(totals) < depth or (len(kept) == limit and kept[-1][:2] <= (-totals[-1][1], totals[-1][0])):
            return kept
        depth *= 3
        if len(kept) == limit and -kept[-1].loss > len(inside) and depth > budget // 10:
            names = _dense(database, kind, inside, -kept[-1].loss)
            rolled_up = inside.keys() - items_by_hour(database, window.start, window.end).keys()
            if len(names) <= budget and not rolled_up:
                return consider(names)
            break
    return _add_up(database, kind, window, since, limit)


def _look_up(
    database: Database, kind: Kind, periods: list[int], start: int, names: set[bytes]
) -> list[Score]:
    scores = []
    for some in chunks(sorted(names), SEEKS_A_QUERY // len(periods)):
        rows = database.query(
            "SELECT name, SUM(CASE WHEN hour >= ? THEN items ELSE 0 END), SUM(items) FROM trend_hours "
            f"WHERE kind = ? AND hour IN ({marks(len(periods))}) AND name IN ({marks(len(some))}) "
            "GROUP BY name",
            [start, int(kind), *periods, *some],
        )
        scores += [Score(both - 2 * now, name, now, both - now) for name, now, both in rows if 2 * now > both]
    return scores


def _dense(database: Database, kind: Kind, hours: dict[int, int], score: int) -> set[bytes]:
    """The values that could have `score` items in these hours. Each hour's share goes by its items."""
    sql = "SELECT name FROM trend_hours WHERE kind = ? AND hour = ? AND items >= ?"
    total = sum(hours.values())
    return {
        name
        for hour, items in hours.items()
        for (name,) in database.query(sql, [int(kind), hour, -(-score * items // total)])
    }


def _add_up(database: Database, kind: Kind, window: Window, since: int, limit: int) -> list[Score]:
    rows = database.query(
        "SELECT name, SUM(CASE WHEN hour >= ? THEN items ELSE -items END) AS gain, SUM(items) "
        "FROM trend_hours WHERE kind = ? AND hour >= ? AND hour < ? "
        "GROUP BY name HAVING gain > 0 ORDER BY gain DESC, name LIMIT ?",
        [window.start, int(kind), since, window.end, limit],
    )
    return [Score(-gain, name, (both + gain) // 2, (both - gain) // 2) for name, gain, both in rows]
