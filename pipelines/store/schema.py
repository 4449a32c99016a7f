"""The store's tables, and keeping them in step with the catalog. `migrations` makes them.

items_NNNN          The shards. All other tables stay on the primary, so a change and its entry in the log
                    are one commit wherever the row lives.
store_head          One row: the store's identity and secret, the last id, and a token that changes with the
                    catalog. Its row lock is the store's write lock.
store_shards        The catalog: each shard's id range, server, format, seal and filter checksum.
store_filters       Each sealed shard's filter, in parts that fit any packet.
store_details       What a row has beyond its shard's columns: its post, state and published time.
store_aliases       Hashes that lead to rows, such as those of their URLs.
store_sightings     The further URLs of posts.
store_changes       The change log.
store_erased_names  Hashes of the authors who were erased.
store_upgrades      How far the migration of each shard has come.
store_activity      New and duplicate items by minute.
store_formats       The format version of the store, and of each part that keeps tables here.

The view `items` joins the shards on the primary, and `current_posts` shows their current rows.
"""

import hashlib
import logging
import re
import secrets
from collections.abc import Iterable

from shardcrawl.pipelines.errors import ConfigError, FormatError, ShardcrawlError
from shardcrawl.pipelines.store.database import Database, chunks
from shardcrawl.pipelines.store.migrations import MIGRATIONS, create_shard_table

logger = logging.getLogger(__name__)

COMPONENT = "store"
VERSION = len(MIGRATIONS)
POSTS_VERSION = 2  # From this format on, a store has posts, and a shard has aliases.
COLUMNS = (
    "id, title, author, url, host, crawled_at, is_valid, checked_at, splitmd5, md5, sha1, extra, "
    "failures, failed_at, cause"
)
CAUSE_LENGTH = 255
GUEST_TABLE = "store_guest"  # In a database that holds moved shards: the identity of their store.

_SHARD_TABLE = re.compile(r"items_([0-9]{4}|[1-9][0-9]{4,})")
_UNION_TERMS = 400  # SQLite allows 500 in one compound SELECT.
_VIEWS = {"items", "current_posts"}
_CURRENT_POSTS = (
    "SELECT COALESCE(d.post_id, i.id) AS post_id, i.id, i.title, i.author, "
    "COALESCE(d.mended_url, i.url) AS url, i.host, d.published_at, i.crawled_at, i.is_valid, i.checked_at, "
    "i.cause, i.extra FROM items AS i LEFT JOIN store_details AS d ON d.id = i.id "
    "WHERE d.state IS NULL OR d.state = 'current'"
)


def table_name(number: int) -> str:
    return f"items_{number:04d}"


def new_token() -> str:
    """Random, not counted: after a restore, a counter would reach the same value with other contents."""
    return secrets.token_hex(16)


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


def prepare(database: Database) -> None:
    """Make or upgrade the schema, and finish what a killed process left undone."""
    if not database.format_version(COMPONENT, VERSION):
        with database.exclusive("schema"):  # So that we see no half-made store.
            _refuse_foreign_tables(database)
    database.migrate(COMPONENT, MIGRATIONS)
    tables = database.tables()
    _refuse_strays(database, tables)
    if not tables >= _VIEWS or _view(database, tables)[1] != _view_checksum(database):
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
    """Point the views at the primary's shards. The store never reads them, so a failure only warns."""
    with database.exclusive("schema"):
        tables = database.tables()
        select, checksum = _view(database, tables)
        if tables >= _VIEWS and checksum == _view_checksum(database):
            return
        for name, body in (("items", select), ("current_posts", _CURRENT_POSTS)):
            if database.dialect == "sqlite":
                database.execute(f"DROP VIEW IF EXISTS {name}")
                database.execute(f"CREATE VIEW {name} AS {body}")
                continue
            try:
                database.execute(f"CREATE OR REPLACE SQL SECURITY INVOKER VIEW {name} AS {body}")
            except ShardcrawlError as error:
                logger.warning("The view `%s` is out of date until the next start: %s", name, error)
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
