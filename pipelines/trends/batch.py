"""Adds a batch of counts to the tables, together with the ids that it covers."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from shardcrawl.pipelines.store import Database, Position
from shardcrawl.pipelines.trends import sheets
from shardcrawl.pipelines.trends.blocks import ALL_TIME, name_of
from shardcrawl.pipelines.trends.ids import IdSet
from shardcrawl.pipelines.trends.state import State, new_token
from shardcrawl.pipelines.trends.values import Kind, RowHours, Tally
from shardcrawl.pipelines.trends.windows import day_of


@dataclass(frozen=True)
class Batch:
    """Changes ready to be written. They are made before the lock is taken."""

    basis: tuple[str, int, int]
    ids: IdSet
    position: Position
    row_hours: list[tuple[int, int | None]]
    changes: dict[int, dict[int, Counter[bytes]]]  # By kind, then by hour.

    @classmethod
    def of(cls, counts: Tally, ids: IdSet, row_hours: RowHours, position: Position, state: State) -> "Batch":
        """`counts` is what the rows `ids` add to the counts of `state`, or take from them.

        `position` is a head of the store that covers all that was read.
        """
        changes: dict[int, dict[int, Counter[bytes]]] = {int(kind): defaultdict(Counter) for kind in Kind}
        for (kind, hour), values in counts.items():
            encoded = {value.encode(): items for value, items in values.items()}
            changes[kind][ALL_TIME].update(encoded)
            if hour >= state.kept_from:
                period = hour if hour >= state.hourly_from else day_of(hour)
                changes[kind][period].update({name_of(value): items for value, items in encoded.items()})
        return cls(_basis(state), ids, position, sorted(row_hours.items()), changes)

    def add(self, database: Database, state: State) -> bool:
        """Write it under `state.locked`. False, and nothing written, if the counts have moved since."""
        if _basis(state) != self.basis:
            return False
        if self.ids:
            for kind, changes in self.changes.items():
                sheets.add(database, kind, changes)
            database.executemany(database.upsert_sql("trend_rows", ["id"], replace=["hour"]), self.row_hours)
            state.counted |= self.ids
            state.token = new_token()
            state.position = str(self.position)
        return True


def _basis(state: State) -> tuple[str, int, int]:
    return state.token, state.hourly_from, state.kept_from
