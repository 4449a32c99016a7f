"""A primary that is demoted, crashes or freezes, on a real primary and replica."""

import asyncio
import os
import signal

import pytest

from shardcrawl.pipelines.commits import Committer
from shardcrawl.pipelines.errors import ConfigError, UnavailableError
from shardcrawl.pipelines.store import mysql, mysql_connection
from tests.support.mysql_pair import MysqlPair
from tests.support.servers import MysqlServer
from tests.support.store import assert_holds_exactly, page, post, posts

pytestmark = pytest.mark.xdist_group("mysql_pair")  # So that one worker starts the pair.


@pytest.fixture(scope="module")
def pair():
    with MysqlPair() as pair:
        yield pair


@pytest.fixture
def run():
    with asyncio.Runner() as runner:
        yield runner.run
        for flushing in asyncio.all_tasks(runner.get_loop()):
            runner.get_loop().run_until_complete(flushing)


def committer_of(store):
    """A committer, and the list in which it notes each step back."""
    committer, steps_back = Committer(store, 60), []
    committer.on_step_back = lambda: steps_back.append(True)
    return committer, steps_back


def test_writers_and_readers_follow_the_primary_there_and_back(open_at, pair, run, monkeypatch):
    monkeypatch.setattr(mysql, "_ROLE_SECONDS", 0)
    url = pair.new_database()
    reader = open_at(url, read_only=True)
    committer, steps_back = committer_of(open_at(url))
    for number in (1, 2, 3):
        assert run(committer.add(post(number))) == number
        assert reader.last_id() == number
        assert reader.database.query("SELECT @@port") == [(pair.primary.port,)]
        pair.failover()
    assert not steps_back


@pytest.mark.parametrize("user", [MysqlPair.USER, MysqlServer.USER], ids=["few rights", "all rights"])
def test_no_write_goes_to_a_demoted_primary(open_at, pair, user, monkeypatch):
    monkeypatch.setattr(mysql, "_ROLE_SECONDS", 3600)
    both = pair.new_database().replace(MysqlPair.USER, user)
    one = f"mysql://{user}:{MysqlServer.PASSWORD}@127.0.0.1:{pair.primary.port}/{both.rpartition('/')[2]}"
    following, stuck = open_at(both), open_at(one)
    assert following.add([post(1)]) == [1] and stuck.add([post(2)]) == [2]
    pair.failover()
    for write in (lambda: stuck.add([post(4)]), lambda: stuck.database.execute("DELETE FROM items_0001")):
        with pytest.raises(UnavailableError, match="is read-only"):
            write()
    assert following.add([post(3)]) == [3]
    pair.failover()  # As if its one name had been pointed at the new primary.
    assert stuck.add([post(4)]) == [4]
    assert_holds_exactly(stuck, posts(1, 4))


def test_commits_that_the_new_primary_lacks_are_noticed(open_at, pair, run):
    """One store loses rows and two shards, one only a sighting, and one the rows of a node that is dead."""
    urls = [pair.new_database() for _ in range(3)]
    (rows, rows_back), (sighted, sighted_back), (heir, heir_back) = (committer_of(open_at(u)) for u in urls)
    dead = open_at(urls[2])
    rows.store.add(posts(1, 5))
    run(sighted.add(page("Tides", "/1")))
    pair.cut_replication()
    rows.store.add(posts(6, 24))
    run(rows.add(post(25)))
    run(sighted.add(page("Tides", "/2")))
    dead.add([post(1)])
    relied_on = dead.head()

    async def shared_position():
        return relied_on

    heir.shared_position = shared_position
    pair.failover(crash=True)
    open_at(urls[0]).add(posts(101, 130))  # Another node takes the lost ids first.
    assert run(rows.add(post(6))) == 36
    run(sighted.check())
    assert run(heir.add(post(2))) == 1
    assert (rows_back, sighted_back, heir_back) == ([True], [True], [True])
    run(rows.check())
    assert rows_back == [True]
    rows.store.add(posts(1, 25))
    assert_holds_exactly(rows.store, posts(1, 25) + posts(101, 130))


def test_there_must_be_exactly_one_primary(open_at, pair):
    url = pair.new_database()
    with pytest.raises(ConfigError, match="Check the user and password"):
        open_at(url.replace(MysqlServer.PASSWORD, "wrong"))
    for server, state, said in ((pair.primary, 1, "No MySQL server takes"), (pair.replica, 0, "each take")):
        server.query(f"SET GLOBAL read_only = {state}")
        try:
            with pytest.raises(UnavailableError, match=said):
                open_at(url)
        finally:
            server.query(f"SET GLOBAL read_only = {1 - state}")
    assert open_at(url.replace("@", f"@localhost:{pair.primary.port},")).add([post(1)]) == [1]


def test_a_slow_reply_is_waited_for_and_a_frozen_server_is_not(open_at, pair, monkeypatch):
    limits = mysql_connection
    assert (
        max(limits._QUIET_SECONDS + limits._CONNECT_SECONDS, limits._SEND_SECONDS) + limits._CONNECT_SECONDS
        < 30
    )
    monkeypatch.setattr(limits, "_QUIET_SECONDS", 0.05)
    store = open_at(pair.new_database())
    assert store.database.query("SELECT SLEEP(0.3)") == [(0,)]
    pair.primary.process.send_signal(signal.SIGSTOP)
    os.waitpid(pair.primary.process.pid, os.WUNTRACED)
    try:
        with monkeypatch.context() as patch, pytest.raises(UnavailableError, match="has stopped answering"):
            patch.setattr(limits, "_CONNECT_SECONDS", 0.2)
            store.last_id()
    finally:
        pair.primary.process.send_signal(signal.SIGCONT)
    assert store.add([post(1)]) == [1]
