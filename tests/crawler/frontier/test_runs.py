"""The contract: marks, runs and revisits."""

import pytest

from shardcrawl.crawler.frontier.base import URGENT, Added, Bury, Kind, Outcome
from tests.support.frontiers import numbers, task

SEEN, QUEUED, SKIPPED = Added


def blog(listings=8, extra=None):
    """Listing n links to the first listing, the next one, and post 100 + n."""
    pages = {n: [0, min(n + 1, listings - 1), 100 + n] for n in range(listings)}
    for listing, post in (extra or {}).items():
        pages[listing].append(post)
    return pages


def crawl(node, clock, pages, step_ms=0):
    node.start(task(0))
    fetched = []
    while leases := node.lease(1):
        fetched.append(number := leases[0].fingerprint)
        assert len(fetched) < 100, "the run does not end"
        clock.advance(step_ms)
        links = pages.get(number, [0, 1])
        node.ack(leases[0], *map(task, links), kind=Kind.LISTING if number in pages else Kind.POST)
        node.sweep()
    return sorted(fetched)


EVERYTHING = [*range(8), *range(100, 108)]


def test_a_fingerprint_is_queued_once_unless_forced(node):
    assert node.add(task(1), task(1), task(2, force=True), task(2, force=True)) == [
        QUEUED,
        SEEN,
        QUEUED,
        QUEUED,
    ]
    assert node.add(task(1, force=True), task(1), task(2)) == [QUEUED, SEEN, QUEUED]
    assert (node.add(), node.send().pending) == ([], 5)


def test_a_forced_task_leaves_no_mark(node):
    node.add(task(1, force=True))
    node.ack(node.one())
    assert node.add(task(1)) == [QUEUED]


def test_marks_belong_to_a_spider_and_not_to_a_site(backend, node):
    node.add(task(1))
    assert node.add(task(1), site="elsewhere") == [SEEN]
    assert backend.node("other").add(task(1)) == [QUEUED]


def test_reruns_in_the_same_second_go_two_listings_past_the_last_news(node, clock):
    assert crawl(node, clock, blog()) == EVERYTHING
    assert crawl(node, clock, blog()) == [0, 1, 2]
    assert crawl(node, clock, blog(extra={0: 200})) == [0, 1, 2, 3, 200]
    assert crawl(node, clock, blog(extra={2: 201, 5: 202}))[:9] == [*range(8), 201]


def test_everything_is_fetched_again_after_the_seen_ttl(backend, clock):
    node = backend.node(seen_ttl_s=100)
    crawl(node, clock, blog())
    clock.advance(100_000)
    assert crawl(node, clock, blog()) == [0, 1, 2]
    clock.advance(1000)
    assert crawl(node, clock, blog()) == EVERYTHING


@pytest.mark.parametrize("ttl", [0, 1])
def test_a_run_ends_though_it_outlasts_the_seen_ttl(backend, clock, ttl):
    node = backend.node(seen_ttl_s=ttl)
    assert crawl(node, clock, blog(), step_ms=3000) == EVERYTHING
    clock.advance(2000)
    assert crawl(node, clock, blog(), step_ms=3000) == EVERYTHING


def test_the_listing_ttl_covers_start_urls(backend, clock):
    node = backend.node(listing_ttl_s=3600)
    crawl(node, clock, blog())
    clock.advance(3_600_000)
    assert crawl(node, clock, blog()) == []
    clock.advance(1000)
    assert crawl(node, clock, blog()) == [0, 1, 2]


def test_many_sites_that_start_at_once_do_not_move_each_others_clock(backend, clock):
    node = backend.node(seen_ttl_s=10)
    for number in range(1, 200):
        node.start(task(number, f"h{number}"), site=f"s{number}")
    node.add(task(0, priority=URGENT))
    node.ack(node.one())
    clock.advance(10_000)
    assert node.add(task(0)) == [SEEN]
    clock.advance(1000)
    assert node.add(task(0)) == [QUEUED]


def test_fresh_resets_staleness_and_a_redirect_keeps_it(backend, clock):
    node = backend.node(max_stale=1)
    crawl(node, clock, blog())
    node.start(task(0))
    assert node.ack(node.one(), task(1)).added == [QUEUED]
    assert node.ack(node.one(), task(2), task(50), redirect=True).added == [QUEUED, QUEUED]
    assert node.ack(node.one(), task(3), task(3)).added == [SKIPPED, SKIPPED]
    assert node.ack(node.one(), task(3), fresh=True).added == [QUEUED]
    assert node.ack(node.one(), task(4)).added == [QUEUED]


def test_a_failure_is_seen_for_its_run_only(node):
    node.add(task(1), task(2))
    node.settle(Bury(node.one().token))
    assert node.ack(node.one(), task(1)).added == [SEEN]
    assert node.add(task(1), task(2)) == [QUEUED, SEEN]


def test_a_joiner_queues_only_what_was_not_started_lately(node, clock):
    assert node.start(task(0), task(0), task(1, force=True)) == (True, 2, 0)
    node.ack(node.one(), task(5, priority=1), kind=Kind.LISTING)
    node.ack(node.one(), kind=Kind.LISTING)
    before = node.send().generation
    clock.advance(59_999)
    assert node.start(task(0), task(1, force=True), task(2)) == (False, 1, 59.999)
    assert (node.send().generation, node.add(task(5))) == (before, [SEEN])
    clock.advance(1)
    assert node.start(task(0), task(2)) == (False, 1, 0)
    assert node.send().generation != before
    assert node.add(task(5)) == [QUEUED]


def test_cron_does_not_pile_up_tasks_that_are_still_queued(backend, clock):
    node = backend.node(seen_ttl_s=0)
    for _ in range(3):
        node.start(task(0))
        node.add(task(1))
        clock.advance(60_000)
    assert node.send().pending == 2


def test_a_start_url_runs_for_its_site_though_another_site_has_it_queued(node):
    node.add(task(1), site="other")
    assert node.start(task(1)).queued == 1
    node.ack(first := node.one())
    assert (first.site, node.one().site) == ("other", "s")


def test_a_slow_site_does_not_stop_another_from_being_revisited(node, clock):
    node.start(task(999, "slow"), site="slow")
    node.one()
    crawl(node, clock, blog())
    assert node.start(task(0)).new_run


def test_the_generation_changes_only_when_marks_may_be_gone(node):
    node.add(task(1))
    seen = [node.send().generation]
    node.ack(node.one(), task(2))
    node.sweep()
    assert node.send().generation == seen[0]
    node.ack(node.one())
    for change in (lambda: node.add(task(3)), node.frontier.forget_marks, node.frontier.reset):
        change()
        assert node.send().generation not in seen
        seen.append(node.send().generation)


def test_mark_seen_queues_nothing_and_leaves_marks_alone(node, clock, monkeypatch):
    monkeypatch.setattr("shardcrawl.crawler.frontier.redis._MARKS_PER_CALL", 150)
    crawl(node, clock, blog())
    node.frontier.mark_seen(node.spider, [1, *range(1000, 1200)])
    assert node.send().pending == 0
    assert node.add(task(1), task(1000), task(1199), task(1200)) == [QUEUED, SEEN, SEEN, QUEUED]


@pytest.mark.parametrize("frontier_url", ["sqlite", "redis"], indirect=True)  # One host is one partition.
def test_a_sitemap_of_fifty_thousand_links(node):
    node.start(task(0))
    links = [task((number * 0x9E3779B97F4A7C15) % 2**64 - 2**63) for number in range(1, 50_001)]
    assert node.ack(node.one(), *links) == (Outcome.DONE, [QUEUED] * 50_000)
    assert (node.send().pending, numbers(node.lease())) == (50_000, [links[0].fingerprint])
