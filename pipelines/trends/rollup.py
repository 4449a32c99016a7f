"""The counters' chores: old hours become days, old days go, and a release's rows are packed.

Each step is a short transaction.
"""

from collections import Counter
from dataclasses import dataclass

from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.store import Database
from shardcrawl.pipelines.trends import released, sheets
from shardcrawl.pipelines.trends.state import State, locked, read, snapshot
from shardcrawl.pipelines.trends.values import Kind
from shardcrawl.pipelines.trends.windows import DAWN, DAY, day_of

_DELETE_ROWS = 10_000


@dataclass(frozen=True)
class Horizons:
    hourly_from: int
    kept_from: int

    @classmethod
    def at(cls, hour: int, config: Config) -> "Horizons":
        hourly_days = config.integer("TRENDS_HOURLY_DAYS")
        days = max(config.integer("TRENDS_DAILY_DAYS"), hourly_days)
        return cls(day_of(hour) - hourly_days * DAY, day_of(hour) - days * DAY)

    def due(self, state: State) -> bool:
        return bool(state.chore) or state.hourly_from < self.hourly_from or state.kept_from < self.kept_from


def step(database: Database, horizons: Horizons) -> None:
    """Do one piece of what is due."""
    chore = read(database).chore
    if chore == "pack":
        _pack_some(database)
        return
    if chore == "drop":  # MySQL commits at a DROP, which would let go of the lock.
        for table in released.TABLES:
            database.execute(f"DROP TABLE IF EXISTS {table}")
    with locked(database) as state:
        if state.chore == "clear":
            if all(_delete_some(database, table) for table in ("trend_tiers", "trend_blocks", "trend_rows")):
                state.chore = "drop"
        elif state.chore == "drop":
            if not released.TABLES & database.tables():
                state.chore = ""
        elif state.chore == "expire" or state.kept_from < horizons.kept_from:
            state.kept_from = max(state.kept_from, horizons.kept_from)
            hours = sheets.hours_with_counts(database, Kind.ITEM, DAWN, state.kept_from)
            for kind in Kind if hours else ():
                sheets.remove(database, kind, hours[0])
            state.chore = "expire" if hours[1:] else ""
        elif state.hourly_from < horizons.hourly_from:
            state.hourly_from = _merge_next_hour(database, state.hourly_from, horizons.hourly_from)


def _pack_some(database: Database) -> None:
    # The rows are read with no lock held, which on SQLite gives the crawls their turn.
    with snapshot(database):
        start = read(database)
        if start.chore != "pack":
            return
        kind, changes, next_place = released.read_some(database, start.packed_to)
    with locked(database) as state:
        if (state.chore, state.packed_to) == ("pack", start.packed_to):
            sheets.add(database, kind, changes)
            state.packed_to = next_place
            if next_place is None:
                state.chore = "drop"


def _delete_some(database: Database, table: str) -> bool:
    """True if no row is left. SQLite has no LIMIT here, and frees a table's pages quickly."""
    if database.dialect == "sqlite":
        database.execute(f"DELETE FROM {table}")
        return True
    return database.execute(f"DELETE FROM {table} LIMIT {_DELETE_ROWS}") < _DELETE_ROWS


def _merge_next_hour(database: Database, start: int, end: int) -> int:
    """Add the first hour with counts from `start` on to its day. Returns where to go on."""
    hours = [hour for hour in sheets.hours_with_counts(database, Kind.ITEM, start, end) if hour % DAY]
    if not hours:
        return end
    for kind in Kind:
        sheet, counts = sheets.Sheets(database, kind, hours[:1]), Counter[bytes]()
        for tier in sheet.tiers:
            for _, block in sheet.read(tier):
                counts.update(block)
        sheets.add(database, kind, {day_of(hours[0]): counts})
        sheets.remove(database, kind, hours[0])
    return hours[0] + 1
