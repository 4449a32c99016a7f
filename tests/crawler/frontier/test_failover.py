"""Failovers under Sentinel and in a cluster, with writes that the promoted replica never got."""

import contextlib
import signal

import pytest

from shardcrawl.crawler.frontier.base import DownloadEnd, Outcome, PushedKey
from shardcrawl.crawler.frontier.redis import directory, server
from shardcrawl.crawler.frontier.redis.any_redis import AnyRedis
from shardcrawl.crawler.frontier.redis.partitions import CLUSTER, slot_of, tag_of
from shardcrawl.pipelines.errors import ConfigError, UnavailableError
from tests.support.frontiers import Backend, numbers, task
from tests.support.project import SCHEDULER, Project
from tests.support.redis_groups import RedisCluster, SentinelGroup, SentinelServer, ask
from tests.support.servers import RedisServer, free_port, wait_until
from tests.support.site import Reply, Site, post


@pytest.fixture(scope="module")
def sentinels():
    with SentinelGroup() as group:
        yield group


@pytest.fixture(scope="module")
def replicated_cluster():
    with RedisCluster(replicated=True) as group:
        yield group


@pytest.fixture(params=["sentinels", "replicated_cluster"])
def group(request, monkeypatch):
    monkeypatch.setattr(directory, "_ASK_AGAIN_S", 0)
    group = request.getfixturevalue(request.param)
    for place, primary in enumerate(group.primaries):
        ask(primary, "FLUSHALL")
        group.wait_for_replica(place)
    return group


@pytest.fixture
def frontier_url(group):
    return group.url


def place_of(group, host):
    if isinstance(group, SentinelGroup):
        return 0
    return group.primaries.index(group.owner(slot_of(tag_of(host, CLUSTER))))


def patiently(call):
    """As a node does."""

    def answer():
        with contextlib.suppress(UnavailableError):
            return [call()]

    return wait_until(answer)[0]


def test_lost_writes_repeat_their_pages_and_the_host_waits_one_delay(group, node, clock):
    node.add(task(1), task(2), task(3))
    held = node.one()
    generation = node.end(held, 3000).generation
    clock.advance(3000)

    def fetch_the_second():
        node.end(lease := node.one(), 3000)
        node.ack(lease, task(4))

    group.failover(place_of(group, "a"), unreplicated=fetch_the_second)
    reply = patiently(lambda: node.send(want=1))
    assert (reply.leases, reply.next_due_ms, reply.generation != generation) == ([], 3000, True)
    clock.advance(3000)
    assert (node.ack(held).outcome, numbers(node.lease()), node.send().pending) == (Outcome.DONE, [2], 2)


@pytest.mark.parametrize("group", ["replicated_cluster"], indirect=True)
def test_a_page_is_not_acked_until_a_replica_has_its_links(group, node, clock, monkeypatch):
    monkeypatch.setattr(server, "_REPLICA_WAIT_MS", 50)
    other = next(host for host in "bcdefgh" if place_of(group, host) != place_of(group, "a"))
    patiently(lambda: node.add(task(1), task(9, other)))
    page, _ = sorted(node.lease(), key=lambda lease: lease.fingerprint)
    links = task(2, other), task(3, other, force=True)
    known_to = group.servers[:2]  # The seeds of the URL.
    wait_until(lambda: all(len(each) > 3 for seed in known_to for each in ask(seed, "CLUSTER", "SLOTS")))

    def try_to_ack():
        for _ in range(2):
            with pytest.raises(UnavailableError, match="no replica confirms"):
                node.ack(page, *links)
        assert node.send().pending == 4  # The repeat did not queue the forced link again.

    group.failover(place_of(group, other), unreplicated=try_to_ack)
    assert patiently(node.send).pending == 2
    assert (patiently(lambda: node.ack(page, *links)).outcome, node.send().pending) == (Outcome.DONE, 3)


def test_a_pause_is_not_reported_until_a_replica_has_it(group, node, monkeypatch):
    monkeypatch.setattr(server, "_REPLICA_WAIT_MS", 50)
    replica = group.replicas[place_of(group, "a")].process
    replica.send_signal(signal.SIGSTOP)
    try:
        with pytest.raises(UnavailableError, match="no replica confirms"):
            node.send(ended=[DownloadEnd("", "a", 0, 1, pause_ms=9000, sent=False)])
    finally:
        replica.send_signal(signal.SIGCONT)


def test_the_client_for_scrapy_redis_pushes_where_nodes_look(group, node):
    with AnyRedis.from_url(group.url, retry_on_timeout=True, encoding="utf-8") as client:
        client.rpush("site:start_urls", "http://a/")
    assert [lease.payload for lease in node.send(pushed=PushedKey("site:start_urls"), want=2).leases] == [
        "http://a/"
    ]


def test_nodes_leave_a_replaced_primary_that_still_answers_and_outlive_the_sentinels(tmp_path, monkeypatch):
    monkeypatch.setattr(directory, "_ASK_AGAIN_S", 0)
    with RedisServer("--requirepass", "p@ss") as old, RedisServer("--requirepass", "p@ss") as new:
        lines = f"sentinel monitor main 127.0.0.1 {old.port} 1", "requirepass hunter2"
        with SentinelServer(*lines, "sentinel down-after-milliseconds main 600000") as guard:
            url = f"redis+sentinel://:p%40ss@127.0.0.1:{free_port()},127.0.0.1:{guard.port}/main/2"
            with Backend(url, tmp_path) as backend:
                with pytest.raises(ConfigError, match="sentinel_kwargs"):
                    backend.node()
                settings = {"REDIS_PARAMS": {"sentinel_kwargs": {"password": "hunter2"}}}
                node = backend.node(settings=settings)
                assert "p@ss" not in node.frontier.location and node.frontier.location.endswith("/main/2")
                node.frontier.put_note("where", "old")
                with AnyRedis.from_url(guard.url, password="hunter2") as client:
                    client.sentinel_remove("main")
                    client.sentinel_monitor("main", "127.0.0.1", new.port, 1)
                wait_until(lambda: node.frontier.note("where") is None)
                guard.crash()
                assert node.frontier.put_note("where", "new")
                with pytest.raises(UnavailableError, match="no sentinel"):
                    backend.node(settings=settings)


SPIDER = """
from scrapy_redis.spiders import RedisSpider

class Mine(RedisSpider):
    name = "mine"

    def parse(self, response):
        yield from response.follow_all(css="a[href*='/post/']")
"""


@pytest.mark.parametrize("group", ["replicated_cluster"], indirect=True)
def test_a_scrapy_redis_spider_crawls_across_partitions_through_failovers_and_resharding(group, cli):
    """Each page is linked from one parent, on another host, so a link that is lost takes pages with it."""
    with Site(hosts=10) as site, group.client() as client:
        urls = [site.url(f"/post/{number}", number % 10 + 1) for number in range(30)]
        for number in range(30):
            site.pages[f"/post/{number}"] = Reply(post(number, urls[2 * number + 1 :][:2]), wait_s=0.1)
        settings = {"REDIS_URL": group.url, "MAX_IDLE_TIME_BEFORE_CLOSE": 1, "LEASE_SECONDS": 3}
        settings["REDIS_PARAMS"] = {"redis_cls": "shardcrawl.crawler.frontier.redis.any_redis.AnyRedis"}
        project = Project(
            cli, SPIDER, CONCURRENT_REQUESTS=4, ALLOW_PRIVATE_HOSTS=True, **SCHEDULER, **settings
        )
        client.rpush("mine:start_urls", urls[0])
        node = project.start()
        for count, upset in ((3, group.reshard), (12, lambda: group.failover(1))):
            wait_until(lambda count=count: len(site.hits) >= count or node.returncode is not None, 120)
            upset()
        node.wait()
        assert len(site.paths("/post/")) == 30
