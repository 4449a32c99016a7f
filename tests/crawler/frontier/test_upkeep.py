"""The contract: notes, nodes, status, sweeping and resetting."""

import contextlib
import sqlite3
from dataclasses import replace

import pytest

from shardcrawl.crawler.frontier.base import (
    Added,
    Bury,
    DeadLetter,
    HostStatus,
    NodeStatus,
    Release,
    SiteStatus,
    SpiderStatus,
    Status,
    StoreMark,
)
from shardcrawl.crawler.frontier.redis.any_redis import AnyRedis
from shardcrawl.crawler.frontier.rules import QUIET_MS
from shardcrawl.pipelines.errors import ConfigError
from tests.support.frontiers import task

EMPTY = Status([], [], [], [], [], 0)


def stored(backend, what):
    """How many marks, hosts, notes or nodes take up room."""
    if not backend.url:
        with contextlib.closing(sqlite3.connect(backend.path)) as database:
            return database.execute(f"SELECT count(*) FROM {what}").fetchone()[0]
    with AnyRedis.from_url(backend.url.replace("crawler:PASSWORD@", "")) as client:
        return sum(map(client.hlen, set(client.scan_iter("shardcrawl:*" + what.replace("marks", "seen:*")))))


def test_notes_expire_and_can_be_a_lock(backend, node, clock):
    frontier = node.frontier
    assert frontier.note("规则") is None
    assert frontier.put_note("规则", "", 1000, if_absent=True)
    clock.advance(999)
    assert not frontier.put_note("规则", "second", if_absent=True)
    assert frontier.note("规则") == ""
    clock.advance(1)
    assert frontier.note("规则") is None
    assert frontier.put_note("规则", "\x00\ud800🍵", if_absent=True)
    frontier.put_note("brief", "x", 1)
    clock.advance(10**9)
    node.sweep()
    assert (frontier.note("规则"), stored(backend, "notes")) == ("\x00\ud800🍵", 1)
    frontier.put_note("规则", None)
    assert frontier.note("规则") is None


def test_the_store_mark_only_rises_until_it_is_forgotten(node):
    assert node.frontier.store_mark() is None
    for mark, kept in [
        ((0, "a"), (0, "a")),
        ((10, "b"), (10, "b")),
        ((9, "c"), (10, "b")),
        ((10, "d"), (10, "d")),
    ]:
        node.send(store_mark=StoreMark(*mark))
        assert node.frontier.store_mark() == kept
    node.add(task(1), task(2))
    node.ack(node.one())
    node.frontier.forget_marks()
    assert node.frontier.store_mark() is None
    assert node.add(task(1), task(2)) == [Added.QUEUED, Added.SEEN]


def test_nodes_are_listed_until_they_leave_or_fall_silent(backend, node, clock):
    first = NodeStatus("a", "box", "site", 1.5, {"pages": 3})
    node.frontier.heartbeat(first)
    node.frontier.heartbeat(NodeStatus("b", "box", "site"))
    node.frontier.leave("b")
    clock.advance(QUIET_MS)
    assert node.frontier.nodes() == [replace(first, heartbeat_age_s=600)]
    clock.advance(1)
    assert node.frontier.nodes() == []
    node.sweep()
    assert stored(backend, "nodes") == 0


def test_status_tells_the_whole_story(backend, node, clock):
    reader = backend.node(read_only=True).frontier
    assert reader.status() == EMPTY
    began = clock.ms / 1000
    node.add(*map(task, range(7)))
    node.ack(node.one(), items=3)
    clock.advance(1000)
    node.ack(node.one())
    node.settle(Bury(node.one().token, cause="HTTP 500"))
    node.settle(Release(node.one().token, wait_ms=10))
    node.end(node.one(), 250, pause_ms=9000, reason="backoff", failed=True)
    node.add(task(10, "b"), site="t")
    node.one()
    assert reader.status() == Status(
        spiders=[SpiderStatus("site", queued=3, leased=2, dead=1)],
        nodes=[],
        hosts=[HostStatus("a", 3, 0, 9000, 250, 1, "backoff"), HostStatus("b", 0, 1, 0, 0, 0, "downloading")],
        sites=[
            SiteStatus("site", "s", 4, began, 2, 3, began, 1),
            SiteStatus("site", "t", 1, began + 1, 0, 0, None, 0),
        ],
        dead_letters=[DeadLetter("site", "s", "a", "page 2", "HTTP 500", began + 1)],
        host_count=1,
    )
    with pytest.raises(ConfigError):
        reader.reset()


def test_status_keeps_to_its_limit_and_shows_a_paused_host(node, clock):
    for number in range(5):
        node.add(task(-1 - number, "paused"), site=f"s{number}")
        node.end(lease := node.one(), pause_ms=60_000 * (number == 4))
        node.settle(Bury(lease.token, cause=str(number)))
        clock.advance(1)
    node.add(*[task(100 * size + n, f"h{size}") for size in range(1, 9) for n in range(size)])
    status = node.frontier.status(3)
    assert [host.host for host in status.hosts] == ["h8", "h7", "paused"]
    assert [letter.cause for letter in status.dead_letters] == ["4", "3", "2"]
    assert (len(status.sites), status.host_count, node.frontier.status(0).hosts) == (3, 8, [])


def test_the_sweep_frees_expired_marks_in_slices_and_then_rests(backend, clock):
    node = backend.node(seen_ttl_s=100)
    node.frontier.mark_seen("site", range(12_000), ["a"] * 12_000)
    clock.advance(50_000)
    node.frontier.mark_seen("site", range(-500, 0), ["a"] * 500)
    clock.advance(50_000)
    assert (node.sweep(), stored(backend, "marks")) == (1, 12_500)
    clock.advance(1000)
    node.start(task(10**6))
    assert node.sweep() > 1
    assert (node.sweep(), stored(backend, "marks")) == (1, 501)
    assert set(node.add(*map(task, range(-500, 0)))) == {Added.SEEN}


def test_the_sweep_spares_what_a_run_or_the_writer_counts_as_seen(backend, clock):
    hasty, patient = backend.node(seen_ttl_s=1), backend.node(seen_ttl_s=1000)
    patient.add(task(1))
    patient.ack(patient.one())
    clock.advance(1_000_000)
    hasty.sweep()
    assert patient.add(task(1), task(2)) == [Added.SEEN, Added.QUEUED]
    clock.advance(10**9)
    hasty.sweep()
    assert patient.ack(patient.one(), task(1)).added == [Added.SEEN]
    clock.advance(1_001_000)
    hasty.sweep()
    assert stored(backend, "marks") == 0


def test_the_sweep_frees_idle_hosts_only(backend, node, clock):
    node.add(task(1, "idle"), task(2, "paused"), task(3, "queued"), task(4, "queued"))
    for lease in node.lease():
        node.end(lease, pause_ms=10**7 * (lease.host == "paused"))
        node.ack(lease)
    clock.advance(QUIET_MS + 1)
    node.sweep()
    assert stored(backend, "hosts") == 2
    node.frontier.reset()
    node.sweep()
    assert stored(backend, "hosts") == 1


def test_reset_takes_one_spider_or_all(backend, node):
    other = backend.node("other")
    for each in (node, other):
        each.start(*[task(number, each.spider) for number in range(4)])
        each.settle(Bury(each.one().token))
        each.settle(Release(each.one().token, wait_ms=1000))
    node.frontier.put_note("rules", "x")
    node.send(store_mark=StoreMark(1, "p"))
    node.frontier.reset("other")
    status = node.frontier.status()
    assert (status.spiders, status.host_count) == ([SpiderStatus("site", 3, 0, 1)], 1)
    assert (node.frontier.note("rules"), node.frontier.store_mark()) == ("x", (1, "p"))
    assert other.start(task(2)) == (True, 1, 0)
    node.frontier.reset()
    assert (node.frontier.status(), stored(backend, "marks")) == (EMPTY, 0)
    assert (node.frontier.note("rules"), node.frontier.store_mark()) == (None, None)
