"""Keeps `trend_hours` small: old hours become days, and old days go. Each step is a short transaction."""

from dataclasses import dataclass

from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.store import Database
from shardcrawl.pipelines.trends.state import State, locked
from shardcrawl.pipelines.trends.values import Kind
from shardcrawl.pipelines.trends.windows import DAY, day_of

_DELETE_ROWS = 50_000
_ALL_KINDS = f"kind IN ({', '.join(str(int(kind)) for kind in Kind)})"  # So that the key is used.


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
    with locked(database) as state:
        if state.chore == "clear":
            if all(_delete_some(database, table) for table in ("trend_hours", "trend_totals", "trend_rows")):
                state.chore = ""
        elif state.chore == "expire" or state.kept_from < horizons.kept_from:
            state.kept_from = max(state.kept_from, horizons.kept_from)
            done = _delete_some(database, "trend_hours", f"WHERE {_ALL_KINDS} AND hour < {state.kept_from:d}")
            state.chore = "" if done else "expire"
        elif state.hourly_from < horizons.hourly_from:
            state.hourly_from = _merge_next_hour(database, state.hourly_from, horizons.hourly_from)


def _delete_some(database: Database, table: str, where: str = "") -> bool:
    """True if no such row is left. SQLite has no LIMIT here, and frees a range of pages quickly."""
    sql = f"DELETE FROM {table} {where}"
    if database.dialect == "sqlite":
        database.execute(sql)
        return True
    return database.execute(f"{sql} LIMIT {_DELETE_ROWS}") < _DELETE_ROWS


def _merge_next_hour(database: Database, start: int, end: int) -> int:
    """Add the first hour with counts from `start` on to its day. Returns where to go on."""
    hour: int | None = database.query(
        "SELECT MIN(hour) FROM trend_hours WHERE kind = ? AND hour >= ? AND hour < ? AND hour % 24 <> 0",
        [int(Kind.ITEM), start, end],
    )[0][0]
    if hour is None:
        return end
    if database.dialect == "mysql":
        add = "ON DUPLICATE KEY UPDATE items = trend_hours.items + VALUES(items)"
    else:
        add = "ON CONFLICT (kind, hour, name) DO UPDATE SET items = items + excluded.items"
    database.execute(
        "INSERT INTO trend_hours (kind, hour, name, items) SELECT kind, ?, name, items "
        f"FROM trend_hours AS old WHERE {_ALL_KINDS} AND hour = ? {add}",
        [day_of(hour), hour],
    )
    database.execute(f"DELETE FROM trend_hours WHERE {_ALL_KINDS} AND hour = ?", [hour])
    return hour + 1
