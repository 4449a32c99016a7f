"""Frontiers on a clock that the test moves, and short ways to talk to them."""

import re
import shlex
from dataclasses import replace

from shardcrawl.crawler.frontier.base import Ack, DownloadEnd, Policy, Report, Task
from shardcrawl.crawler.frontier.redis import RedisFrontier
from shardcrawl.crawler.frontier.sqlite import SqliteFrontier
from shardcrawl.pipelines.config import Config
from tests.support.cli import ROOT

SPIDER = "site"
POLICY = Policy(delay_ms=0)


class Clock:
    """Stands still, so that tests are exact to the millisecond."""

    def __init__(self):
        self.ms = 1_800_000_000_000
        self.set_by_ms = 0

    def __call__(self):
        return self.ms

    def advance(self, ms):
        self.ms += ms

    def set(self, by_ms):
        """As an operator or NTP would. No time passes."""
        self.ms += by_ms
        self.set_by_ms += by_ms

    def stopwatch(self):
        return self.ms - self.set_by_ms


def task(number, host="a", priority=0, force=False, again=False):
    return Task(number, host, f"page {number}", priority, force, again)


def manuals_user():
    """The words of the command with which docs/frontier.md makes a Redis user."""
    return shlex.split(re.search(r"^ACL SETUSER[^`]*", (ROOT / "docs/frontier.md").read_text(), re.M)[0])


def numbers(leases):
    return [lease.fingerprint for lease in leases]


class Node:
    """A frontier, with the spider and the site filled in."""

    def __init__(self, frontier, spider=SPIDER):
        self.frontier = frontier
        self.spider = spider

    def start(self, *tasks, site="s", **options):
        return self.frontier.start(self.spider, site, tasks, **options)

    def add(self, *tasks, site="s", **options):
        return self.frontier.add(self.spider, site, tasks, **options)

    def send(self, **report):
        return self.frontier.exchange(self.spider, Report(**report))

    def lease(self, want=100, holding=0):
        return self.send(want=want, holding=holding).leases

    def one(self):
        (lease,) = self.lease(1)
        return lease

    def end(self, lease, delay_ms=0, slots=1, **fields):
        return self.send(ended=[DownloadEnd(lease.token, lease.host, delay_ms, slots, **fields)])

    def settle(self, settlement):
        return self.send(settled=[settlement]).settled[0]

    def ack(self, lease, *links, **fields):
        return self.settle(Ack(lease.token, links, **fields))

    def sweep(self):
        slices = 1
        while self.frontier.sweep():
            slices += 1
        return slices


class Backend:
    """Opens nodes on one frontier: Redis if `url` is given, else SQLite in `folder`."""

    def __init__(self, url, folder):
        self.url = url
        self.path = folder / "frontier.sqlite3"
        self.clock = Clock()
        self.opened = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for frontier in self.opened:
            frontier.close()

    def node(self, spider=SPIDER, *, settings=None, read_only=False, **policy):
        options = {"policy": replace(POLICY, **policy), "read_only": read_only}
        options |= {"clock": self.clock, "stopwatch": self.clock.stopwatch}
        if self.url:
            frontier = RedisFrontier(Config({"REDIS_URL": self.url} | (settings or {})), **options)
        else:
            frontier = SqliteFrontier(self.path, **options)
        self.opened.append(frontier)
        return Node(frontier, spider)
