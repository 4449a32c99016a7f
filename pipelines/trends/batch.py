"""Adds a batch of counts to the tables, together with the ids that it covers."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from shardcrawl.pipelines.store import Database, Position
from shardcrawl.pipelines.trends.ids import IdSet
from shardcrawl.pipelines.trends.state import State, new_token
from shardcrawl.pipelines.trends.values import RowHours, Tally, name_of
from shardcrawl.pipelines.trends.windows import day_of


@dataclass(frozen=True)
class Batch:
    """Rows ready to be written. They are made before the lock is taken, in key order."""

    basis: tuple[str, int, int]
    ids: IdSet
    position: Position
    row_hours: list[tuple[int, int | None]]
    totals: list[tuple[int, bytes, int, str]]
    hours: list[tuple[int, int, bytes, int]]

    @classmethod
    def of(cls, counts: Tally, ids: IdSet, row_hours: RowHours, position: Position, state: State) -> "Batch":
        """`counts` is what the rows `ids` add to the counts of `state`, or take from them.

        `position` is the store's head, taken after the rows were read.
        """
        by_kind: dict[int, Counter[str]] = defaultdict(Counter)
        by_period: Tally = defaultdict(Counter)
        for (kind, hour), values in counts.items():
            by_kind[kind].update(values)
            if hour >= state.kept_from:
                period = hour if hour >= state.hourly_from else day_of(hour)
                by_period[kind, period].update(values)
        names = {value: name_of(value) for values in by_kind.values() for value in values}
        totals = [
            (kind, names[value], by_kind[kind][value], value)
            for kind in sorted(by_kind)
            for value in sorted(by_kind[kind], key=names.__getitem__)
            if by_kind[kind][value]
        ]
        hours = [
            (kind, hour, names[value], values[value])
            for (kind, hour), values in sorted(by_period.items())
            for value in sorted(values, key=names.__getitem__)
            if values[value]
        ]
        return cls(_basis(state), ids, position, sorted(row_hours.items()), totals, hours)

    def add(self, database: Database, state: State) -> bool:
        """Write it under `state.locked`. False, and nothing written, if the counts have moved since."""
        if _basis(state) != self.basis:
            return False
        if self.ids:
            self._write(database)
            state.counted |= self.ids
            state.token = new_token()
            state.position = str(self.position)
        return True

    def _write(self, database: Database) -> None:
        upsert = database.upsert_sql
        database.executemany(
            upsert("trend_totals", ["kind", "name"], add=["items"], replace=["value"]), self.totals
        )
        database.executemany(upsert("trend_hours", ["kind", "hour", "name"], add=["items"]), self.hours)
        database.executemany(upsert("trend_rows", ["id"], replace=["hour"]), self.row_hours)
        # A value that no post has any more must go: it may be erased text.
        database.executemany(
            "DELETE FROM trend_totals WHERE kind = ? AND name = ? AND items = 0",
            [(kind, name) for kind, name, items, _ in self.totals if items < 0],
        )
        database.executemany(
            "DELETE FROM trend_hours WHERE kind = ? AND hour = ? AND name = ? AND items = 0",
            [(kind, hour, name) for kind, hour, name, items in self.hours if items < 0],
        )


def _basis(state: State) -> tuple[str, int, int]:
    return state.token, state.hourly_from, state.kept_from
