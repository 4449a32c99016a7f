"""Each check says nothing of a sound result, and names a spoilt one."""

import pytest

from shardcrawl.crawler.frontier import open_frontier
from shardcrawl.crawler.frontier.base import Task
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.store import Record, open_store
from tests.chaos import checks
from tests.chaos.blog import LONG_429, WORD, Post
from tests.support.site import Hit

URLS = {Post(f"The {WORD} {number}", "Ada Byron"): {f"http://a.example/{number}"} for number in range(3)}


@pytest.fixture
def config(tmp_path):
    return Config({"DATA_DIR": tmp_path})


@pytest.fixture
def store(config):
    with open_store(config) as store:
        store.add([Record.create(*post, min(urls)) for post, urls in URLS.items()])
        yield store


@pytest.mark.parametrize(
    ("kept", "problems"),
    [
        ((0, 1, 2), []),
        ((0, 1), ["lost"]),
        ((0, 2), ["lost"]),
        ((0, 1, 2, 2), ["stored 2 times"]),
    ],
)
def test_rows(store, kept, problems):
    rows = store.rows()
    found = checks.rows_match_the_sites([rows[index] for index in kept], URLS)
    assert [problem.partition(":")[0] for problem in found] == problems


def test_a_row_that_no_site_has(store):
    store.add([Record.create("Slow down", "", "http://a.example/0")])
    [problem] = checks.rows_match_the_sites(store.rows(), URLS)
    assert problem.startswith("not on the site: row 4")


def test_posts(store):
    def problems(urls=URLS, old_titles=None):
        return [line.partition(":")[0] for line in checks.posts_are_whole(store, urls, old_titles or {})]

    first = next(iter(URLS))
    assert problems() == []
    assert problems(URLS | {first: {"http://a.example/0", "http://a.example/old"}}) == ["wrong URLs"]
    assert problems(old_titles={first: "A draft"}) == ["wrong versions"]
    store.hide([1])
    assert problems() == ["not erased"]
    store.database.execute("DELETE FROM items_0001 WHERE id = 1")
    assert problems() == ["ids have gaps"]


def test_verify(store):
    assert not list(checks.store_verifies(store, "primary"))
    assert list(checks.store_verifies(store, "db2:3306/archive"))
    store.database.execute("DELETE FROM items_0001 WHERE id = 2")
    assert list(checks.store_verifies(store, "primary"))


@pytest.mark.parametrize("check", [checks.counts_match, checks.search_matches])
def test_readers(store, config, check):
    assert not list(check(store, config, store.rows()))
    assert list(check(store, config, store.rows()[1:]))


def test_frontier(config):
    assert not list(checks.frontier_is_drained(config))
    frontier = open_frontier(config)
    frontier.add("site", "a.example", [Task(1, "a.example", "[]")])
    frontier.close()
    assert list(checks.frontier_is_drained(config))


@pytest.mark.parametrize(
    ("host", "trouble", "gap_s", "delay_s", "problem"),
    [
        (2, None, 0.05, 0.04, None),
        (2, None, 0.03, 0.04, "the delay is 0.04 s"),
        (1, None, 0.05, 0.04, "the delay is 0.08 s"),
        (2, "host answers 429", 1.1, 0, None),
        (2, "host answers 429", 0.9, 0, "Retry-After is 1 s"),
        (1, LONG_429, 5.1, 0, None),
        (1, LONG_429, 4, 0, "Retry-After is 5 s"),
        (2, None, -0.05, 0, "too many at once"),
    ],
)
def test_gaps(host, trouble, gap_s, delay_s, problem):
    first, second = (
        Hit(f"127.0.0.{host}", "GET", "/", {"user-agent": "node-1"}, b"", began, began + 0.1)
        for began in (10, 10.1 + gap_s)
    )
    found = checks.hosts_were_spared([(first, trouble), (second, None)], delay_s, slots=1)
    assert [line.partition(":")[0] for line in found] == ([problem] if problem else [])
