"""The steps that make and upgrade the tables of the counts. A shipped step never changes.

So each step spells out its own DDL and JSON, and calls nothing that a later release may alter.
"""

import json
import re
import secrets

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
    with database.transaction():
        rows = database.query(f"SELECT state FROM trend_state WHERE id = 1 {database.for_update}")
        try:
            state = dict(json.loads(rows[0][0]))
        except (LookupError, TypeError, ValueError):
            return  # Its next reader reports the damage.
        state["token"] = secrets.token_hex(8)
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
        database.execute("UPDATE trend_state SET state = ? WHERE id = 1", [json.dumps(state)])


MIGRATIONS: list[Migration] = [_first_tables, _follow_the_change_log]
