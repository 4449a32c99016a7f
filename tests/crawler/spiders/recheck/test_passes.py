from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from shardcrawl.crawler.frontier import open_frontier
from shardcrawl.crawler.frontier.base import Report, Task
from shardcrawl.crawler.spiders.recheck import passes
from shardcrawl.crawler.spiders.recheck.checks import Result, write
from shardcrawl.crawler.spiders.recheck.policy import Policy
from shardcrawl.crawler.spiders.recheck.verdict import Finding, Verdict
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import FormatError
from shardcrawl.pipelines.store import Record, open_store

TASK = Task(1, "a.example", "[]", force=True)


@pytest.fixture
def store(tmp_path):
    with open_store(Config({"DATA_DIR": tmp_path, "SHARD_SIZE": 2})) as store:
        yield store


@pytest.fixture
def frontier(tmp_path, frontier_url):
    with closing(open_frontier(Config({"DATA_DIR": tmp_path, "REDIS_URL": frontier_url}))) as frontier:
        yield frontier


def add(store, days_ago=None):
    checked_at = days_ago and datetime.now(UTC) - timedelta(days=days_ago)
    store.add([Record.create(f"t{store.last_id()}", "a", "http://a.example/", checked_at=checked_at)])


def test_a_pass_goes_oldest_first_and_ends_while_new_rows_keep_coming(store):
    for days_ago in (40, None, 5, 90, None):
        add(store, days_ago)
    state, ids = passes.new_pass(store, 30), []
    for _ in range(8):
        add(store)
        rows, state = passes.next_page(store, state, 1)
        ids += [row.id for row in rows]
    assert state.done and ids == [2, 5, 4, 1]


def test_of_two_nodes_only_one_moves_the_pass(store, frontier):
    first = passes.join(frontier, "recheck", passes.new_pass(store, 30))
    assert passes.join(frontier, "recheck", passes.new_pass(store, 30)) == first
    _, done = passes.next_page(store, first, 1)
    assert passes.advance(frontier, "recheck", first, done, [TASK])
    assert not passes.advance(frontier, "recheck", first, done, [TASK])
    assert frontier.exchange("recheck", Report()).pending == 1
    # All is queued but not all is checked: a later node helps, and starts nothing.
    assert passes.join(frontier, "recheck", passes.new_pass(store, 30)) == done
    assert passes.join(frontier, "recheck", passes.new_pass(store, 0)).days == 0


def test_a_pass_of_a_newer_release_is_refused(frontier):
    frontier.put_note("recheck:pass", '{"version": 2}')
    with pytest.raises(FormatError, match="newer release"):
        passes.current(frontier)


def test_a_result_counts_once_and_only_for_its_own_row(store):
    add(store)
    add(store)
    policy, failed = Policy(3, timedelta(0)), Verdict(Finding.FAILED, "HTTP 404")
    result = Result(1, "http://a.example/", datetime.now(UTC), failed)
    strays = [result._replace(id=2, url="http://b.example/"), result._replace(id=3)]
    write(store, [result, result, *strays], policy)
    write(store, [result], policy)
    assert [row.failures for row in store.scan()] == [1, 0]
