"""Adds a batch of counts to the tables, together with the ids that it covers."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from shardcrawl.pipelines.store import Database, Position
from shardcrawl.pipelines.trends.ids import IdSet
from shardcrawl.pipelines.trends.state import State, new_token
from shardcrawl.pipelines.trends.values import Tally, name_of
from shardcrawl.pipelines.trends.windows import day_of


@dataclass(frozen=True)
class Batch:
    """Rows ready to be written. They are made before the lock is taken, in key order."""

    basis: tuple[str, int, int]
    ids: IdSet
    mark: Position
    totals: list[tuple[int, bytes, int, str]]
    hours: list[tuple[int, int, bytes, int]]

    @classmethod
    def of(cls, counts: Tally, ids: IdSet, mark: Position, state: State) -> "Batch":
        """`counts` are of the items `ids`, none of which `state` has counted. None is past `mark`."""
        by_kind: dict[int, Counter[str]] = defaultdict(Counter)
        by_period: Tally = defaultdict(Counter)
        for (kind, hour), values in counts.items():
            by_kind[kind].update(values)
            if hour >= state.kept_from:
                by_period[kind, hour if hour >= state.hourly_from else day_of(hour)].update(values)
        names = {value: name_of(value) for values in by_kind.values() for value in values}
        totals = [
            (kind, names[value], by_kind[kind][value], value)
            for kind in sorted(by_kind)
            for value in sorted(by_kind[kind], key=names.__getitem__)
        ]
        hours = [
            (kind, hour, names[value], values[value])
            for (kind, hour), values in sorted(by_period.items())
            for value in sorted(values, key=names.__getitem__)
        ]
        return cls(_basis(state), ids, mark, totals, hours)

    def add(self, database: Database, state: State) -> bool:
        """Write it under `state.locked`. False, and nothing written, if the counts have moved since."""
        if _basis(state) != self.basis:
            return False
        if self.ids:
            key = ["kind", "name"]
            database.executemany(
                database.upsert_sql("trend_totals", key, add=["items"], replace=["value"]), self.totals
            )
            database.executemany(
                database.upsert_sql("trend_hours", ["kind", "hour", "name"], add=["items"]), self.hours
            )
            state.counted |= self.ids
            state.token = new_token()
            if not state.mark or Position.parse(state.mark).id < self.mark.id:
                state.mark = str(self.mark)
        return True


def _basis(state: State) -> tuple[str, int, int]:
    return state.token, state.hourly_from, state.kept_from
