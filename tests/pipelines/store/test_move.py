"""Sealed shards on a second server."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from shardcrawl.pipelines.errors import ConfigError, FormatError, UnavailableError
from shardcrawl.pipelines.outage import wait_out
from shardcrawl.pipelines.store import Check, move
from shardcrawl.pipelines.store.move import move_shard
from shardcrawl.pipelines.store.mysql import MysqlDatabase
from shardcrawl.pipelines.store.verify import rebuild_filters, verify
from tests.support.servers import wait_until
from tests.support.store import assert_holds_exactly, post, posts

DAY = datetime(2026, 1, 1, tzinfo=UTC)


@pytest.fixture
def store_url(mysql_url):
    return mysql_url


@pytest.fixture
def store(store):
    store.add([post(n, extra={"n": "'\\🍵"} if n % 2 else None) for n in range(1, 26)])
    return store


@pytest.fixture
def target(spare_server):
    """`host:port/database`, on the second server."""
    return spare_server.new_database().rpartition("@")[2]


def test_everything_works_across_servers_and_back(store, connect, target, spare_server):
    writer, reader, rows = connect(), connect(read_only=True), store.rows()
    writer.add([post(1)])
    assert move_shard(store, 1, target).server == target
    assert "items_0001" not in store.database.tables()
    assert store.database.query("SELECT MIN(id), COUNT(*) FROM items") == [(11, 15)]
    assert reader.rows() == rows and reader.find(rows[2].title, rows[2].author) == rows[2]
    assert writer.add(posts(1, 31)) == [None] * 25 + list(range(26, 32))
    assert [row.id for row in writer.due_for_check(DAY, limit=12)] == list(range(1, 13))
    writer.record_checks([Check(2, DAY, False), Check(12, DAY, False)])
    assert rebuild_filters(store) == 3
    assert_holds_exactly(store, posts(1, 31))
    assert spare_server.PASSWORD not in repr(store.database.query("SELECT * FROM store_shards"))

    assert move_shard(store, 1, target + "_next").server == target + "_next"
    assert move_shard(store, 1, "primary").server == ""
    assert store.database.query("SELECT id FROM items WHERE NOT is_valid ORDER BY id") == [(2,), (12,)]
    for name in (target, target + "_next"):
        assert store.catalog.servers[name].tables() == {"store_guest"}


def test_a_view_of_no_shards(connect, target):
    store = connect()
    store.add(posts(1, 10))
    move_shard(store, 1, target)
    assert store.database.query("SELECT id FROM items") == []
    store.add([post(11)])
    assert store.database.query("SELECT id FROM items") == [(11,)]


def test_crawls_and_checks_that_land_during_a_move_are_kept(
    store, connect, target, mysql_server, monkeypatch
):
    monkeypatch.setattr(move, "_RANGE", 5)
    crawler, checker, waiting = connect(), connect(), []

    def meanwhile(step, done, _):
        crawler.add([post(1), post(crawler.last_id() + 1)])
        if (step, done) == ("copying", 10):
            checker.record_checks([Check(1, DAY, False, 3, DAY, "404")])
        if (step, done) == ("checking", 10):  # After the last comparison, and before the switch.
            waiting.append(pool.submit(checker.record_checks, [Check(2, DAY, False)]))
            blocked = "SELECT 1 FROM information_schema.processlist WHERE info LIKE 'SELECT server FROM%'"
            wait_until(lambda: mysql_server.query(blocked))

    with ThreadPoolExecutor() as pool:
        move_shard(store, 1, target, meanwhile)
    waiting[0].result()
    assert [(row.id, row.cause) for row in store.rows(is_valid=False)] == [(1, "404"), (2, "")]
    assert_holds_exactly(store, posts(1, 30))


class Killed(BaseException):
    pass


def test_a_kill_after_any_write_loses_nothing(store, connect, target, store_url, monkeypatch):
    rows, run = store.rows(), MysqlDatabase._run
    mover = connect(STORE_URL=store_url + "?ssl_disabled=1")  # It connects many times, and TLS is slow.

    def killed_after(writes, destination):
        left = writes

        def run_until_killed(database, statements, repeatable):
            nonlocal left
            if left:
                run(database, statements, repeatable)
                left -= not statements[-1].startswith((b"SELECT", b"SHOW"))
            if not left:
                raise Killed

        with monkeypatch.context() as patch:
            patch.setattr(MysqlDatabase, "_run", run_until_killed)
            try:
                wait_out(lambda: move_shard(mover, 1, destination), 60)
            except Killed:
                mover.close()
        return not left

    for writes in itertools.count(1):
        kills = 0
        for destination in (f"{target}_{writes}", "primary"):
            kills += killed_after(writes, destination)
            assert store.rows() == rows
            assert store.add(posts(1, 25)) == [None] * 25
            shard = wait_out(lambda to=destination: move_shard(mover, 1, to), 60)
            assert (shard.server or "primary", shard.old_server) == (destination, None)
            assert store.rows() == rows
            assert store.database.query("SELECT COUNT(*) FROM items") == [(15 if shard.server else 25,)]
        if not kills:
            break
    assert writes > 8
    assert verify(store).problems == []


def test_writers_wait_for_a_needed_server_and_never_guess(store, target, spare_server):
    move_shard(store, 1, target)
    spare_server.crash()
    assert store.add([post(26), post(15)]) == [26, None]
    assert len(store.shards()) == 3
    for needs_it in (lambda: store.add([post(27), post(1)]), store.rows, lambda: verify(store)):
        with pytest.raises(UnavailableError, match=f"127.0.0.1:{spare_server.port}"):
            needs_it()
    spare_server.start()
    assert store.add([post(27), post(1)]) == [27, None]


def test_another_login_comes_from_the_settings(store, connect, target, spare_server):
    name = target.rpartition("/")[2]
    spare_server.query(f"CREATE USER {name} IDENTIFIED BY 'other-pw'")
    spare_server.query(f"GRANT ALL ON {name}.* TO {name}")
    url = f"mysql://{name}:other-pw@{target}"
    with pytest.raises(ConfigError, match="SHARD_SERVERS on every node"):
        move_shard(connect(SHARD_SERVERS=url.replace("other-pw", "wrong")), 1, url)
    assert store.shards()[0].server == ""
    configured = connect(SHARD_SERVERS=url)
    move_shard(configured, 1, url)
    assert configured.catalog.servers[target].query("SELECT CURRENT_USER()") == [(f"{name}@%",)]
    assert "other-pw" not in repr(store.database.query("SELECT * FROM store_shards"))
    with pytest.raises(ConfigError, match="user and password in SHARD_SERVERS"):
        connect(SHARD_SERVERS=url.replace("other-pw", "wrong")).add([post(1)])


def test_a_second_name_for_the_same_database_moves_nothing(store, store_url, target):
    rows = store.rows()
    assert move_shard(store, 1, store_url.replace("127.0.0.1", "localhost")).server == ""
    move_shard(store, 1, target)
    assert move_shard(store, 1, target.replace("127.0.0.1", "localhost")).server == target
    assert store.rows() == rows


def test_another_stores_tables_are_never_touched(store, open_at, mysql_server, target):
    other_url = mysql_server.new_database()
    other = open_at(other_url)
    other.add(posts(101, 115))
    move_shard(other, 1, target)
    for taken in (other_url, target):
        with pytest.raises(ConfigError, match="another store's"):
            move_shard(store, 1, taken)
    with pytest.raises(ConfigError, match="holds moved shards"):
        open_at(f"mysql://{mysql_server.USER}:{mysql_server.PASSWORD}@{target}")
    assert_holds_exactly(other, posts(101, 115))


def test_moves_that_are_refused(store, connect, open_at, target):
    with pytest.raises(ConfigError, match="still open"):
        move_shard(store, 3, target)
    with pytest.raises(ConfigError, match="no shard items_0004"):
        move_shard(store, 4, target)
    with pytest.raises(ConfigError, match="SQLite"):
        move_shard(open_at(""), 1, target)
    with connect().database.exclusive("move"), pytest.raises(UnavailableError, match="Another `shards move`"):
        move_shard(store, 1, target)
    store.database.execute("UPDATE items_0001 SET id = 99 WHERE id = 1")
    with pytest.raises(FormatError, match="stays where it is"):
        move_shard(store, 1, target)
    assert store.database.query("SELECT COUNT(*) FROM items_0001") == [(10,)]
