"""The store's tables, and the numbered migrations that make them.

store_head      One row: the store's identity and secret, the last id, and a token that changes with the
                catalog. Its row lock is the store's write lock.
store_shards    The catalog: each shard's id range, server, seal and filter checksum.
store_filters   Each sealed shard's Bloom filter, in parts that fit any packet.
store_activity  New and duplicate items by minute.
store_formats   The format version of the store, and of each reader that keeps tables here.
items_NNNN      The shards. `items` is a view of those on the primary.
"""

import hashlib
import logging
import re
import secrets
from collections.abc import Iterable

from shardcrawl.pipelines.errors import ConfigError, FormatError, ShardcrawlError
from shardcrawl.pipelines.store.database import Database, Migration, chunks

logger = logging.getLogger(__name__)

COMPONENT = "store"
COLUMNS = (
    "id, title, author, url, host, crawled_at, is_valid, checked_at, splitmd5, md5, sha1, extra, "
    "failures, failed_at, cause"
)
CAUSE_LENGTH = 255
GUEST_TABLE = "store_guest"  # Marks a database that holds moved shards, with the identity of their store.

_SHARD_TABLE = re.compile(r"items_([0-9]{4}|[1-9][0-9]{4,})")
_UNION_TERMS = 400  # SQLite allows 500 in one compound SELECT.


def table_name(number: int) -> str:
    return f"items_{number:04d}"


def new_token() -> str:
    """Random, not counted: after a restore, a counter would reach the same value with other contents."""
    return secrets.token_hex(16)


def _types(database: Database) -> dict[str, str]:
    if database.dialect == "sqlite":
        return {"id": "INTEGER", "time": "TEXT", "text": "TEXT", "json": "TEXT", "blob": "BLOB"}
    return {
        "id": "BIGINT",
        "time": "DATETIME(6)",
        "text": "MEDIUMTEXT",
        # The JSON type would reorder fields, round long numbers, and fail a batch over one deep value.
        "json": "LONGTEXT",
        "blob": "MEDIUMBLOB",
    }


def _create(database: Database, table: str, columns: str) -> None:
    body = columns.format(**_types(database))
    database.execute(f"CREATE TABLE IF NOT EXISTS {table} ({body}) {database.table_options}")


def create_shard_table(database: Database, table: str) -> None:
    # `md5` is not ASCII on MySQL: that could not be compared with MD5() of the other columns.
    columns = """
        id {id} NOT NULL PRIMARY KEY,
        title VARCHAR(1000) NOT NULL,
        author {text} NOT NULL,
        url {text} NOT NULL,
        host VARCHAR(255) NOT NULL,
        crawled_at {time} NOT NULL,
        is_valid TINYINT NOT NULL DEFAULT 1,
        checked_at {time},
        splitmd5 SMALLINT UNSIGNED NOT NULL,
        md5 CHAR(16) NOT NULL,
        sha1 BIGINT NOT NULL,
        extra {json},
        failures SMALLINT UNSIGNED NOT NULL DEFAULT 0,
        failed_at {time},
        cause VARCHAR(255)"""
    key, checked = "(splitmd5, md5, sha1)", "(checked_at, id)"
    if database.dialect == "mysql":
        _create(database, table, f"{columns}, UNIQUE KEY {table}_key {key}, KEY {table}_checked {checked}")
    else:
        _create(database, table, columns)
        database.execute(f"CREATE UNIQUE INDEX IF NOT EXISTS {table}_key ON {table} {key}")
        database.execute(f"CREATE INDEX IF NOT EXISTS {table}_checked ON {table} (checked_at)")


def _refuse_foreign_tables(database: Database) -> None:
    tables = database.tables()
    if GUEST_TABLE in tables:
        raise ConfigError(f"{database.location} holds moved shards. Point STORE_URL at their primary.")
    if "store_head" not in tables:
        for name in sorted(tables):
            if name.lower() == "items" or _SHARD_TABLE.fullmatch(name):
                raise ConfigError(
                    f"{database.location} already has a table named {name}, and no catalog. "
                    "Give the store a database of its own, and bring the rows in with `shardcrawl load`."
                )


def _first_tables(database: Database) -> None:
    _create(
        database,
        "store_head",
        """
        id INT NOT NULL PRIMARY KEY,
        identity CHAR(32) NOT NULL,
        secret CHAR(64) NOT NULL,
        last_id BIGINT NOT NULL DEFAULT 0,
        token CHAR(32) NOT NULL,
        oldest {time},
        newest {time},
        view_checksum CHAR(64)""",
    )
    _create(
        database,
        "store_shards",
        """
        number INT NOT NULL PRIMARY KEY,
        first_id BIGINT NOT NULL,
        last_id BIGINT NOT NULL,
        state VARCHAR(16) NOT NULL,
        server VARCHAR(600) NOT NULL DEFAULT '',
        version INT NOT NULL,
        seal CHAR(32),
        filter_checksum CHAR(64),
        oldest {time},
        newest {time},
        old_server VARCHAR(600)""",
    )
    _create(
        database,
        "store_filters",
        "shard INT NOT NULL, part INT NOT NULL, bits {blob} NOT NULL, PRIMARY KEY (shard, part)",
    )
    _create(
        database,
        "store_activity",
        "minute {id} NOT NULL PRIMARY KEY, new_items BIGINT NOT NULL, duplicates BIGINT NOT NULL",
    )
    create_shard_table(database, table_name(1))
    if not database.query("SELECT 1 FROM store_head"):
        database.execute(
            "INSERT INTO store_head (id, identity, secret, token) VALUES (1, ?, ?, ?)",
            [new_token(), secrets.token_hex(32), new_token()],
        )


# A step that changes what writers must do also changes store_head.token, so that running ones notice.
MIGRATIONS: list[Migration] = [_first_tables]
VERSION = len(MIGRATIONS)


def prepare(database: Database) -> None:
    """Make or upgrade the schema, and finish what a killed process left undone."""
    if not database.format_version(COMPONENT, VERSION):
        with database.exclusive("schema"):  # So that we see no half-made store.
            _refuse_foreign_tables(database)
    database.migrate(COMPONENT, MIGRATIONS)
    tables = database.tables()
    _refuse_strays(database, tables)
    if "items" not in tables or _view(database, tables)[1] != _view_checksum(database):
        refresh_view(database)


def make_shard_tables(database: Database, numbers: Iterable[int]) -> None:
    """Make tables ahead of their rows: on MySQL, DDL would commit a batch halfway."""
    with database.exclusive("schema"):
        tables = database.tables()
        _refuse_strays(database, tables)
        # A table that the catalog lists is never made again: it was moved, or its rows are lost.
        last = _last_shard(database)
        for number in numbers:
            if number > last and table_name(number) not in tables:
                create_shard_table(database, table_name(number))
        refresh_view(database)


def stray_tables(database: Database, tables: set[str]) -> list[str]:
    """A dump restored over a newer store leaves the newer shards in place, with ids that will come again."""
    last = _last_shard(database)
    filled = [
        number
        for number in shard_numbers(tables)
        if number > last and database.query(f"SELECT 1 FROM {table_name(number)} LIMIT 1")
    ]
    if filled:
        last = _last_shard(database)  # Another writer may have opened them meanwhile.
    return [table_name(number) for number in filled if number > last]


def _refuse_strays(database: Database, tables: set[str]) -> None:
    if strays := stray_tables(database, tables):
        names = strays[0] if len(strays) == 1 else f"{strays[0]} to {strays[-1]}"
        raise FormatError(
            f"{database.location} has rows in {names} that its catalog does not list, as after a restore "
            "over a newer store. Rename or drop those tables, or restore into an empty database."
        )


def refresh_view(database: Database) -> None:
    """Point `items` at the primary's shards. The store itself never reads it, so a failure only warns."""
    with database.exclusive("schema"):
        tables = database.tables()
        select, checksum = _view(database, tables)
        if "items" in tables and checksum == _view_checksum(database):
            return
        if database.dialect == "sqlite":
            database.execute("DROP VIEW IF EXISTS items")
            database.execute(f"CREATE VIEW items AS {select}")
        else:
            try:
                database.execute(f"CREATE OR REPLACE SQL SECURITY INVOKER VIEW items AS {select}")
            except ShardcrawlError as error:
                logger.warning("The view `items` is out of date until the next start: %s", error)
                return
        database.execute("UPDATE store_head SET view_checksum = ?", [checksum])


def _view(database: Database, tables: set[str]) -> tuple[str, str]:
    """The SELECT behind the view, and its checksum."""
    away = {number for (number,) in database.query("SELECT number FROM store_shards WHERE server <> ''")}
    terms = [f"SELECT {COLUMNS} FROM {table_name(n)}" for n in shard_numbers(tables) if n not in away]
    while database.dialect == "sqlite" and len(terms) > _UNION_TERMS:
        terms = [f"SELECT * FROM ({' UNION ALL '.join(group)})" for group in chunks(terms, _UNION_TERMS)]
    nothing = ", ".join(f"NULL AS {name}" for name in COLUMNS.split(", "))
    select = " UNION ALL ".join(terms) or f"SELECT {nothing} LIMIT 0"
    return select, hashlib.sha256(select.encode()).hexdigest()


def _view_checksum(database: Database) -> str | None:
    rows = database.query("SELECT view_checksum FROM store_head")
    return rows[0][0] if rows else None


def shard_numbers(tables: set[str]) -> list[int]:
    return sorted(int(match[1]) for name in tables if (match := _SHARD_TABLE.fullmatch(name)))


def _last_shard(database: Database) -> int:
    return database.query("SELECT MAX(number) FROM store_shards")[0][0] or 0
