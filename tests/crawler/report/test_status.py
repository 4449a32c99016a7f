import pytest

from shardcrawl.crawler.frontier.base import HostStatus, NodeStatus, SpiderStatus, Status
from shardcrawl.crawler.report.status import crawl_state

NODE = NodeStatus("node-1", "machine", "site")
WAITING = HostStatus("a.example", 3, 0, 900, 1000, 0, "delay")
PAUSED = HostStatus("b.example", 3, 0, 60_000, 1000, 1, "HTTP 429")


@pytest.mark.parametrize(
    ("spider", "hosts", "nodes", "state"),
    [
        ("site", [], [], "stopped"),
        ("site", [], [NODE], "idle"),
        ("site", [WAITING], [], "stalled"),
        ("recheck", [WAITING], [NODE], "stalled"),
        ("site", [PAUSED], [NODE], "paused"),
        ("site", [PAUSED, WAITING], [NODE], "crawling"),
    ],
)
def test_the_state_of_a_crawl(spider, hosts, nodes, state):
    spiders = [SpiderStatus(spider, sum(host.queued for host in hosts), 0, 0)]
    assert crawl_state(Status(spiders, nodes, hosts, [], [], len(hosts)), nodes) == state
