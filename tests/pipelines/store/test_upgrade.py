"""Shards in format 1: they serve while they are migrated, and the migration survives kills and races."""

import hashlib
import sqlite3
import threading

import pytest

from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.store import filters, migrations, upgrade
from shardcrawl.pipelines.store.move import move_shard
from shardcrawl.pipelines.store.mysql import MysqlDatabase
from shardcrawl.pipelines.store.sqlite import SqliteDatabase
from shardcrawl.pipelines.store.verify import verify
from tests.support.servers import wait_until
from tests.support.store import in_threads, page, posts


@pytest.fixture
def store(store, request, monkeypatch):
    """25 rows in shards of format 1, too many to migrate on opening. On MySQL the first shard is moved."""
    store.add(posts(1, 25))
    if store.database.dialect == "mysql":
        move_shard(store, 1, request.getfixturevalue("mysql_server").new_database().rpartition("@")[2])
    store.database.execute("DELETE FROM store_aliases")
    store.database.execute("UPDATE store_shards SET version = 1, filter_checksum = NULL")
    store.catalog.touch()
    monkeypatch.setattr(upgrade, "QUICK_ROWS", 0)
    monkeypatch.setattr(upgrade, "_ROWS_A_COMMIT", 4)
    return store


def edit(number):
    return page(f"Edited {number}", f"/{number}/", site="http://www.example.org")


def assert_migrated(store, posts_in_all):
    report = verify(store)
    assert (report.problems, report.notes, store.count_posts()) == ([], [], posts_in_all)


def test_old_rows_get_versions_at_every_point_of_a_migration_that_keeps_being_cut_short(store, connect):
    stop = threading.Event()
    stop.set()
    assert "shards migrate" in verify(store).notes[0]
    for number in (3, 25, 20, 11, 19, 1, 10, 2, 9):
        assert upgrade.waiting(store.catalog)
        assert [row.id for row in store.posts_at(edit(number).url)] == [number]
        [row] = store.get(store.add([edit(number)]))
        assert row.post_id == number
        upgrade.migrate(connect().catalog, stop=stop)
    upgrade.migrate(store.catalog)
    assert store.get(store.add([edit(5)]))[0].post_id == 5
    assert_migrated(store, 25)


def test_several_nodes_migrate_while_they_write(store, connect, store_url, tmp_path):
    config = Config({"STORE_URL": store_url, "DATA_DIR": tmp_path / "data"})

    def work(node):
        writer = connect()
        stop = upgrade.migrate_in_background(config)
        for number in range(node + 1, 26, 3):
            writer.add([edit(number), *posts(100 + number, 100 + number)])
        wait_until(lambda: writer.last_id() and not upgrade.waiting(writer.catalog))
        stop.set()

    in_threads(work, 3)
    filters.build_missing(store.catalog)
    assert_migrated(store, 50)


# Add a line when a step is released. Never change one.
RELEASED_STEPS = {"sqlite": ["2fe55b739d41", "5755a17eb095"], "mysql": ["4c793f24fa60", "81dae5578c98"]}


@pytest.mark.parametrize("kind", [SqliteDatabase, MysqlDatabase])
def test_a_released_step_never_changes(kind):
    statements = []

    class Recorder(kind):
        def __init__(self):
            self._in_transaction = True

        def execute(self, sql, values=()):
            statements.append(" ".join(sql.split()))

        query = execute

    for step, checksum in zip(migrations.MIGRATIONS, RELEASED_STEPS[kind.dialect], strict=False):
        statements.clear()
        step(Recorder())
        assert hashlib.sha256(repr(statements).encode()).hexdigest()[:12] == checksum


def test_an_old_sqlite_is_refused_with_the_fix(open_at, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))
    with pytest.raises(ConfigError, match=r"has SQLite 3\.31\.1, and shardcrawl needs 3\.35\.0"):
        open_at("")


def test_a_server_whose_default_is_no_autocommit(open_at, spare_server):
    url = spare_server.new_database()
    spare_server.query("SET GLOBAL autocommit = 0")
    try:
        writer, reader = open_at(url), open_at(url, read_only=True)
        assert reader.last_id() == 0
        writer.add(posts(1, 25))
        writer.close()
        assert reader.last_id() == 25 and open_at(url).hide([1]) == 1
        assert_migrated(reader, 24)
    finally:
        spare_server.query("SET GLOBAL autocommit = 1")
