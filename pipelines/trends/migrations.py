"""The steps that make and upgrade the tables of the counts. A shipped step never changes.

So each step spells out its own DDL and JSON, and calls nothing that a later release may alter.
"""

import json
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from shardcrawl.pipelines.store import Database
from shardcrawl.pipelines.store.database import Migration


def _first_tables(database: Database) -> None:
    if database.dialect == "mysql":
        name, options = "VARBINARY(24)", database.table_options
        key = ", KEY trend_totals_top (kind, items DESC, name)"
    else:
        name, options, key = "BLOB", "WITHOUT ROWID", ""
    database.execute(
        f"CREATE TABLE IF NOT EXISTS trend_totals (kind TINYINT NOT NULL, name {name} NOT NULL, "
        f"items BIGINT NOT NULL, value VARCHAR(1000) NOT NULL, PRIMARY KEY (kind, name){key}) {options}"
    )
    if database.dialect == "sqlite":
        database.execute(
            "CREATE INDEX IF NOT EXISTS trend_totals_top ON trend_totals (kind, items DESC, name)"
        )
    database.execute(
        "CREATE TABLE IF NOT EXISTS trend_hours (kind TINYINT NOT NULL, hour INT NOT NULL, "
        f"name {name} NOT NULL, items INT NOT NULL, PRIMARY KEY (kind, hour, name)) {options}"
    )
    database.execute(
        "CREATE TABLE IF NOT EXISTS trend_state (id INT NOT NULL PRIMARY KEY, state LONGTEXT NOT NULL) "
        f"{database.table_options}"
    )
    if not database.query("SELECT 1 FROM trend_state"):
        state = (
            f'{{"definition":1,"counted":[],"mark":"","token":"{secrets.token_hex(8)}",'
            '"hourly_from":-24000000,"kept_from":-24000000,"chore":"clear","job":"","job_until":0,'
            '"topic_id":"","offsets":{},"set_aside":0}'
        )
        database.execute("INSERT INTO trend_state (id, state) VALUES (1, ?)", [state])


def _follow_the_change_log(database: Database) -> None:
    """Counts of format 1 stay: all their rows were current and undated. In two cases they are made again."""
    database.execute(
        "CREATE TABLE IF NOT EXISTS trend_rows "
        f"(id {'BIGINT' if database.dialect == 'mysql' else 'INTEGER'} NOT NULL PRIMARY KEY, hour INT) "
        f"{database.table_options}"
    )
    with _edited_state(database) as state:
        in_all, in_days = (
            database.query(f"SELECT SUM(items) FROM {table} WHERE kind = 0")[0][0]
            for table in ("trend_totals", "trend_hours")
        )
        authors = database.query("SELECT value FROM trend_totals WHERE kind = 2 AND INSTR(value, '&') > 0")
        lost_old_days = in_all != in_days or state.get("chore") == "expire"
        split_at_an_entity = any(re.search(r"&#?\w+$", author) for (author,) in authors)
        if lost_old_days or split_at_an_entity:
            state["definition"] = 0
        else:
            state["kept_from"] = -24_000_000


def _pack_the_counts(database: Database) -> None:
    """The counters then move the rows into blocks, a part at a time, and drop the old tables."""
    database.create_table("trend_blocks", "id {id} NOT NULL PRIMARY KEY, data {blob} NOT NULL")
    database.create_table(
        "trend_tiers",
        "kind TINYINT NOT NULL, hour INT NOT NULL, tier TINYINT NOT NULL, blocks INT NOT NULL, "
        "weight BIGINT NOT NULL, PRIMARY KEY (kind, hour, tier)",
        clustered=True,
    )
    with _edited_state(database) as state:
        if state.get("chore") != "clear":
            state["chore"] = "pack"


@contextmanager
def _edited_state(database: Database) -> Iterator[dict[str, Any]]:
    """The new token makes an older counter drop the batch that it has in hand."""
    with database.transaction():
        rows = database.query(f"SELECT state FROM trend_state WHERE id = 1 {database.for_update}")
        try:
            state = dict(json.loads(rows[0][0]))
        except (LookupError, TypeError, ValueError):
            state = {}  # Its next reader reports the damage.
        yield state
        state["token"] = secrets.token_hex(8)
        database.execute("UPDATE trend_state SET state = ? WHERE id = 1", [json.dumps(state)])


MIGRATIONS: list[Migration] = [_first_tables, _follow_the_change_log, _pack_the_counts]
PACKED_FROM = 3
