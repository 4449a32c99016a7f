"""The counts of release 3dd67e4, one a row. They answer the queries until a counter has packed them all.

trend_totals  kind, name, items, value: the counts of all time.
trend_hours   kind, hour, name, items.

A name there is a value of under 24 bytes, or else its first 12 bytes and the hash of `blocks.name_of`.
"""

import hashlib
from collections import defaultdict

from shardcrawl.pipelines.store import Database
from shardcrawl.pipelines.trends.blocks import ALL_TIME, Counts, hashed_name
from shardcrawl.pipelines.trends.ranking import Score
from shardcrawl.pipelines.trends.values import Kind
from shardcrawl.pipelines.trends.windows import DAWN

TABLES = {"trend_totals", "trend_hours"}
_ROWS_A_STEP = 100_000

Place = tuple[int, int, str]  # The kind, hour and name in hex of the next row to pack.


class ReleasedCounts:
    """Answers as `PackedCounts` does, but slowly."""

    def __init__(self, database: Database, kind: int) -> None:
        self._query, self._kind = database.query, int(kind)

    def hours(self, start: int, end: int) -> list[int]:
        sql = "SELECT hour FROM trend_hours WHERE kind = ? AND hour >= ? AND hour < ? ORDER BY hour"
        return [hour for (hour,) in self._query(sql, [int(Kind.ITEM), start, end])]

    def total(self, value: bytes) -> int:
        sql = "SELECT items FROM trend_totals WHERE kind = ? AND name = ?"
        return sum(items for (items,) in self._query(sql, [self._kind, _name_of(value)]))

    def by_hour(self, value: bytes, start: int, end: int) -> dict[int, int]:
        sql = "SELECT hour, items FROM trend_hours WHERE kind = ? AND name = ? AND hour >= ? AND hour < ?"
        return dict(self._query(sql, [self._kind, _name_of(value), start, end]))

    def largest(self, limit: int) -> list[Score]:
        sql = "SELECT value, items FROM trend_totals WHERE kind = ? ORDER BY items DESC, name LIMIT ?"
        rows = self._query(sql, [self._kind, limit])
        return sorted(Score(-items, value.encode(), items, 0) for value, items in rows)

    def best(self, since: int, start: int, end: int, limit: int) -> list[Score]:
        rows = self._query(
            "SELECT value, gain, inside FROM (SELECT name, "
            "SUM(CASE WHEN hour >= ? THEN items ELSE -items END) AS gain, "
            "SUM(CASE WHEN hour >= ? THEN items ELSE 0 END) AS inside "
            "FROM trend_hours WHERE kind = ? AND hour >= ? AND hour < ? "
            "GROUP BY name HAVING gain > 0 ORDER BY gain DESC, name LIMIT ?) AS best "
            "JOIN trend_totals ON kind = ? AND trend_totals.name = best.name",
            [start, start, self._kind, since, end, limit, self._kind],
        )
        return sorted(Score(-gain, value.encode(), items, items - gain) for value, gain, items in rows)


def read_some(database: Database, place: Place | None) -> tuple[int, dict[int, Counts], Place | None]:
    """Some rows from `place` on, or from the first: their kind, their counts by hour, and the next place."""
    kind, hour, name = place or (min(Kind), ALL_TIME, "")
    changes: dict[int, Counts] = defaultdict(dict)
    if hour == ALL_TIME:
        rows = database.query(
            "SELECT ?, name, items, value FROM trend_totals "
            "WHERE kind = ? AND name >= ? ORDER BY name LIMIT ?",
            [ALL_TIME, int(kind), bytes.fromhex(name), _ROWS_A_STEP + 1],
        )
        changes[ALL_TIME] = {value.encode(): items for _, _, items, value in rows[:_ROWS_A_STEP]}
    else:
        rows = database.query(
            "SELECT hour, name, items FROM trend_hours WHERE kind = ? AND hour >= ? "
            "AND (hour > ? OR name >= ?) ORDER BY hour, name LIMIT ?",
            [int(kind), hour, hour, bytes.fromhex(name), _ROWS_A_STEP + 1],
        )
        for each_hour, key, items in rows[:_ROWS_A_STEP]:
            changes[each_hour][key if len(key) < 24 else hashed_name(key[12:])] = items
    if len(rows) > _ROWS_A_STEP:
        return kind, changes, (kind, rows[-1][0], rows[-1][1].hex())
    if hour == ALL_TIME:
        return kind, changes, (kind, DAWN, "")
    return kind, changes, (kind + 1, ALL_TIME, "") if kind < max(Kind) else None


def _name_of(value: bytes) -> bytes:
    return value if len(value) < 24 else value[:12] + hashlib.blake2b(value, digest_size=12).digest()
