"""The tables of the list of sites. They stand in the store's primary database. Times are Unix times.

sites          One row a site: what the user gave, its health, and when it is due.
site_groups    Which groups a site is in.
site_memories  What polls have taught of a site: a `Memory` as JSON, compressed by zlib.
site_errands   Pages to queue later: a poll's links, revisits of young posts, a paused site's backlog.
site_lock      One row, with the budget that the due times were planned for. Every writer locks it first.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from shardcrawl.pipelines.store.database import Database, Migration

COMPONENT = "sites"


def _first_tables(database: Database) -> None:
    # MySQL indexes 3,072 bytes. A key is ASCII, but its column must compare with any text.
    key = "site VARCHAR(700) NOT NULL"

    def create(table: str, columns: str, indexes: dict[str, str]) -> None:
        if database.dialect == "mysql":
            columns += "".join(f", KEY {name} ({parts})" for name, parts in indexes.items())
        database.execute(f"CREATE TABLE IF NOT EXISTS {table} ({columns}) {database.table_options}")
        if database.dialect == "sqlite":
            for name, parts in indexes.items():
                database.execute(f"CREATE INDEX IF NOT EXISTS {name} ON {table} ({parts})")

    create(
        "sites",
        f"{key} PRIMARY KEY, url TEXT NOT NULL, host VARCHAR(255) NOT NULL, name VARCHAR(200) NOT NULL, "
        "mode VARCHAR(10) NOT NULL, archive TINYINT NOT NULL, trusted TINYINT NOT NULL, feed TEXT NOT NULL, "
        "rule MEDIUMTEXT NOT NULL, added_at DOUBLE NOT NULL, cause VARCHAR(30) NOT NULL, "
        "detail TEXT NOT NULL, since DOUBLE NOT NULL, polled_at DOUBLE, due_at DOUBLE NOT NULL, "
        "found_feed TEXT, posted_at DOUBLE, posts BIGINT NOT NULL DEFAULT 0, delay_s DOUBLE, appetite INT",
        {"sites_due": "mode, due_at", "sites_host": "host"},
    )
    create(
        "site_groups",
        f"name VARCHAR(60) NOT NULL, {key}, PRIMARY KEY (name, site)",
        {"site_groups_site": "site"},
    )
    create("site_memories", f"{key} PRIMARY KEY, memory MEDIUMBLOB NOT NULL", {})
    create(
        "site_errands",
        f"id BIGINT NOT NULL PRIMARY KEY, {key}, due_at DOUBLE, task MEDIUMTEXT NOT NULL",
        {"site_errands_due": "due_at", "site_errands_site": "site"},
    )
    create("site_lock", "id INT NOT NULL PRIMARY KEY, interval_s DOUBLE", {})
    database.execute(database.upsert_sql("site_lock", ["id"]), [1])


def _errands_of_many_links(database: Database) -> None:
    """No table changes. The number keeps out a release that cannot read such an errand."""


MIGRATIONS: list[Migration] = [_first_tables, _errands_of_many_links]


def exist(database: Database) -> bool:
    """Raises `FormatError` if they come from a newer release."""
    return database.format_version(COMPONENT, len(MIGRATIONS)) > 0


def prepare(database: Database) -> None:
    database.migrate(COMPONENT, MIGRATIONS)


@contextmanager
def locked(database: Database) -> Iterator[None]:
    with database.transaction():
        database.query(f"SELECT id FROM site_lock {database.for_update}")
        yield
