"""Servers that hang up, crash or fill up, and writers that freeze or die."""

import os
import signal
import sys

import pytest

from shardcrawl.pipelines.errors import ConfigError, UnavailableError
from shardcrawl.pipelines.outage import wait_out
from shardcrawl.pipelines.store import Record, aliases
from tests.support.servers import wait_until
from tests.support.store import assert_holds_exactly, post, posts

# Adds 25 posts, and sends itself a signal once its rows are written but not committed.
SIGNALLED_WRITER = """
import os, sys
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.outage import wait_out
from shardcrawl.pipelines.store import Record, open_store
from shardcrawl.pipelines.store.writer import Writer

store = open_store(Config({"STORE_URL": sys.argv[1], "SHARD_SIZE": 10, "STORE_LOCK_SECONDS": 2}))
insert = Writer._insert
def signalled(*arguments):
    insert(*arguments)
    store.database.query("SELECT 1")
    Writer._insert = insert
    os.kill(os.getpid(), int(sys.argv[2]))
Writer._insert = signalled
records = [Record.create(f"第{n}篇", f"作者{n % 7}") for n in range(1, 26)]
print(sum(map(bool, wait_out(lambda: store.add(records), 60))))
"""


def test_idle_connections_are_closed_and_the_server_restarts_mid_batch(open_at, spare_server, monkeypatch):
    store = open_at(spare_server.new_database(), STORE_LOCK_SECONDS=2)
    wait_out(lambda: store.add([post(1)]), 60)
    [(session,)] = store.database.query("SELECT CONNECTION_ID()")
    sessions = "SELECT 1 FROM information_schema.processlist WHERE id = %s"
    wait_until(lambda: not spare_server.query(sessions, [session]), step=0.5)
    assert store.add([post(2)]) == [2]

    insert = store.writer._insert

    def crash_before_commit(*records):
        insert(*records)
        store.database.query("SELECT 1")
        monkeypatch.undo()
        spare_server.crash()

    monkeypatch.setattr(store.writer, "_insert", crash_before_commit)
    with pytest.raises(UnavailableError, match=f"Cannot reach MySQL at 127.0.0.1:{spare_server.port}"):
        store.add(posts(1, 25))
    spare_server.start()
    assert wait_out(lambda: store.add(posts(1, 25)), 60) == [None, None, *range(3, 26)]
    assert_holds_exactly(store, posts(1, 25))


def test_a_commit_whose_answer_is_lost_is_not_stored_twice(open_at, mysql_url):
    store = open_at(mysql_url)
    store.add([post(1)])
    database, run = store.database, store.database._run

    def lose_the_answer(statements, repeatable):
        run(statements, repeatable)
        if statements[-1] == b"COMMIT":
            database._run = run
            database._cursor.connection.close()
            run([b"SELECT 1"], True)

    database._run = lose_the_answer
    with pytest.raises(UnavailableError):
        store.add(posts(2, 5))
    assert store.add(posts(2, 6)) == [None] * 4 + [6]


def test_a_frozen_writer_holds_the_others_up_only_for_a_while(cli, store, store_url, connect):
    frozen = cli.spawn([sys.executable, "-c", SIGNALLED_WRITER, store_url, int(signal.SIGSTOP)])
    assert os.WIFSTOPPED(os.waitpid(frozen.process.pid, os.WUNTRACED)[1]), frozen.stderr
    if store_url:
        assert store.add(posts(1, 15)) == list(range(1, 16))
    else:  # Nothing can take a file lock from a live process. Readers go on, and writers say what is wrong.
        assert store.rows() == []
        with pytest.raises(UnavailableError, match="Another process keeps"):
            connect(STORE_LOCK_SECONDS=1).add(posts(1, 15))
    frozen.process.send_signal(signal.SIGCONT)
    assert int(frozen.wait().stdout) == (10 if store_url else 25)
    assert_holds_exactly(store, posts(1, 25))


def test_a_writer_killed_mid_batch_leaves_no_gap(cli, store, store_url):
    cli.spawn([sys.executable, "-c", SIGNALLED_WRITER, store_url, int(signal.SIGKILL)]).wait(code=-9)
    assert store.add(posts(11, 35)) == list(range(1, 26))
    assert_holds_exactly(store, posts(11, 35))


def test_batches_and_filters_are_cut_to_the_servers_packet_size(open_at, spare_server):
    store = open_at(spare_server.new_database(), SHARD_SIZE=250_000)
    records = [post(n, extra={"text": "'文" * 40}) for n in range(1, 3001)]
    assert store.add(records) == list(range(1, 3001))
    # So many aliases fill several packets as a filter, and more than one as the text of one query.
    aliases.insert(store.database, [(1, alias, 1) for alias in range(70_000)])
    store.database.execute("UPDATE store_head SET last_id = 249999")
    store.add([post(0)])
    assert len(store.writer._cache.sealed().with_aliases(range(70_000))[1]) == 70_000
    assert store.add(records) == [None] * 3000


def test_a_row_too_large_for_a_packet_loses_only_its_largest_field(open_at, spare_server, caplog):
    store = open_at(spare_server.new_database())
    fits, too_large = {"body": "x" * 200_000}, {"views": 3, "body": "'" * 200_000}
    assert store.add([post(1, extra=fits), post(2, extra=too_large), post(3)]) == [1, 2, 3]
    assert [row.extra for row in store.rows()] == [fits, {"views": 3, "_omitted": ["body"]}, {}]
    assert "max_allowed_packet" in caplog.text
    with pytest.raises(ConfigError, match="Raise the server's max_allowed_packet"):
        store.add([Record.create("T", "", "x" * 300_000)])
    assert store.add([post(4)]) == [4]


def test_a_full_sqlite_disk_is_an_outage(open_at):
    store = open_at("", SHARD_SIZE=10_000)
    store.add([post(1)])
    store.database.query("PRAGMA max_page_count = 1")
    with pytest.raises(UnavailableError, match="Make room"):
        store.add(posts(1, 2000))
    store.database.query("PRAGMA max_page_count = 1000000")
    store.add(posts(1, 2000))
    assert_holds_exactly(store, posts(1, 2000))


def test_a_full_mysql_table_is_an_outage(open_at, mysql_url):
    database = open_at(mysql_url).database
    database.execute("SET max_heap_table_size = 16384")
    database.execute("CREATE TABLE small (text CHAR(255)) ENGINE=MEMORY")
    with pytest.raises(UnavailableError, match="out of room"):
        database.executemany("INSERT INTO small VALUES (?)", [["x"]] * 5000)


def test_one_connection_is_enough(open_at, mysql_url, mysql_server):
    name = mysql_url.rpartition("/")[2]
    mysql_server.query(f"CREATE USER {name} IDENTIFIED BY 'pw' WITH MAX_USER_CONNECTIONS 1")
    mysql_server.query(f"GRANT ALL ON {name}.* TO {name}")
    url = f"mysql://{name}:pw@{mysql_url.rpartition('@')[2]}"
    store = open_at(url, SHARD_SIZE=60)
    store.add(posts(1, 130))
    assert store.add(posts(1, 131)) == [None] * 130 + [131]
    with pytest.raises(UnavailableError, match="at a limit"):
        open_at(url)


def test_a_server_that_cuts_answers_short_causes_no_duplicate(open_at, spare_server):
    url = spare_server.new_database()
    spare_server.query("SET GLOBAL sql_select_limit = 2")
    try:
        store = open_at(url)
        store.add(posts(1, 15))
        assert store.add(posts(1, 16)) == [None] * 15 + [16]
    finally:
        spare_server.query("SET GLOBAL sql_select_limit = DEFAULT")
