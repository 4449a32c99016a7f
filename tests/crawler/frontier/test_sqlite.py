"""What only a file can do or suffer."""

import contextlib
import sqlite3
import threading

import pytest

from shardcrawl.crawler.frontier.base import Added, FrontierFullError, Outcome
from shardcrawl.crawler.frontier.sqlite import database
from shardcrawl.pipelines.errors import ConfigError, FormatError, UnavailableError
from tests.support.frontiers import POLICY, Backend, numbers, task


@pytest.fixture
def frontier_url():
    return ""


def connect(backend):
    return contextlib.closing(sqlite3.connect(backend.path, isolation_level=None))


def test_many_can_create_the_file_at_once(tmp_path):
    def join(backend, gate, number):
        gate.wait()
        backend.node().add(task(number))

    for attempt in range(5):
        with Backend("", tmp_path / f"数据 #{attempt}?%41") as backend:
            gate = threading.Barrier(6)
            threads = [threading.Thread(target=join, args=[backend, gate, number]) for number in range(6)]
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()
            assert backend.path.exists() and backend.node().send().pending == 6


def test_a_reader_creates_nothing_and_sees_the_file_when_it_comes(tmp_path):
    with Backend("", tmp_path / "data") as backend:
        reader = backend.node(read_only=True).frontier
        assert (reader.status().spiders, reader.note("x"), reader.store_mark()) == ([], None, None)
        assert list(tmp_path.iterdir()) == []
        backend.node().add(task(1))
        assert reader.status().spiders[0].queued == 1


def test_an_idle_poll_needs_no_lock_and_a_held_lock_blames_no_task(backend, clock, monkeypatch):
    monkeypatch.setattr(database, "LOCK_WAIT_S", 0.01)
    node = backend.node(max_expiries=1)
    node.add(task(1), task(2))
    lease = node.one()
    with connect(backend) as frozen:
        frozen.execute("BEGIN IMMEDIATE")
        assert node.send(want=5).pending == 2
        with pytest.raises(UnavailableError, match="locked"):
            node.send(renew=[lease.token])
    clock.advance(POLICY.lease_ms)
    assert numbers(node.lease()) == [1]


def test_a_full_disk_marks_nothing(node):
    node.add(task(0))
    lease, links = node.one(), [task(number) for number in range(1, 3000)]
    connection = node.frontier._database.connection
    connection.execute("PRAGMA max_page_count = 1")  # As large as it is now.
    with pytest.raises(FrontierFullError, match="disk is full"):
        node.ack(lease, *links)
    connection.execute("PRAGMA max_page_count = 100000")
    assert node.ack(lease, *links) == (Outcome.DONE, [Added.QUEUED] * len(links))


@pytest.mark.parametrize("read_only", [False, True])
def test_a_newer_or_damaged_file_is_refused_untouched(backend, read_only):
    with connect(backend) as newer:
        newer.execute("PRAGMA user_version = 99")
    with pytest.raises(FormatError, match=r"format 99.*Upgrade"):
        backend.node(read_only=read_only)
    backend.path.write_bytes(junk := b"not a database" * 100)
    with pytest.raises(FormatError, match="damaged"):
        backend.node(read_only=read_only)
    assert backend.path.read_bytes() == junk


def test_a_data_dir_that_is_a_file_is_named(tmp_path):
    (tmp_path / "data").touch()
    with pytest.raises(ConfigError, match="DATA_DIR"):
        Backend("", tmp_path / "data").node()
