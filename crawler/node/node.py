"""A node, as its spider sees it."""

import asyncio
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import TypeVar

from scrapy import Spider
from scrapy.crawler import Crawler
from scrapy.settings import BaseSettings

from shardcrawl.crawler.download.robots import agent_of
from shardcrawl.crawler.frontier import open_frontier, policy_from, uses_redis
from shardcrawl.crawler.frontier.base import Added, Frontier, PushedKey, Task
from shardcrawl.crawler.node.background import Background
from shardcrawl.crawler.node.channel import Channel
from shardcrawl.crawler.node.counts import Counts
from shardcrawl.crawler.node.engine import Engine
from shardcrawl.crawler.node.heartbeat import HEARTBEAT_S
from shardcrawl.crawler.node.leases import Leases
from shardcrawl.crawler.node.origins import Origins
from shardcrawl.crawler.node.politeness import Politeness
from shardcrawl.crawler.node.starts import Starts
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.failure import fail

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)

_ROOM_POLL_S = 0.05


class Node:
    """The frontier is opened at its first use, so `scrapy shell` and `scrapy fetch` leave it alone."""

    def __init__(self, crawler: Crawler, spider: Spider, name: str = "") -> None:
        self.spider = spider
        self.name = name or spider.name  # The spider's name in the frontier.
        self.config = config = Config.from_settings(crawler.settings)
        self.politeness = Politeness.from_config(config)
        self.retry_times = self.politeness.retry_times
        self.counts = Counts(crawler.stats, "redis" if uses_redis(config) else "disk")
        self.fail = partial(fail, crawler)
        self.background = Background(self.fail)
        self.spawn = self.background.spawn
        self.engine = Engine(crawler)

        lease_ms = policy_from(config).lease_ms
        connect = partial(open_frontier, _with_most_slots(crawler.settings, self.politeness))
        self.channel = Channel(connect, config.number("OUTAGE_SECONDS"), min(lease_ms / 3000, HEARTBEAT_S))
        concurrency = config.integer("CONCURRENT_REQUESTS") or 1000
        self.leases = Leases(self.channel, self.name, concurrency, lease_ms / 1000, self.counts)
        self.origins = Origins(self.channel, agent_of(config), config.flag("ROBOTSTXT_OBEY"), lease_ms)
        self.starts = Starts(self.channel, self.leases, self.counts, config.integer("MAX_NODES_PER_MACHINE"))
        self.standing = config.flag("WORKER")

    async def call(self, function: Callable[[Frontier], T]) -> T:
        """Run `function` on the frontier, off the event loop. An outage is waited out."""
        return await self.channel.call(function)

    async def queue(self, function: Callable[[Frontier], T]) -> T:
        """Like `call`, for a function that adds tasks."""
        return await self.leases.queue(function)

    async def add(self, site: str, tasks: Sequence[Task]) -> list[Added]:
        """Queue tasks that no leased page led to."""
        return await self.queue(lambda frontier: frontier.add(self.name, site, tasks))

    async def room_below(self, most: int) -> None:
        """Wait until fewer than `most` of the spider's tasks are pending, on all nodes."""
        await self.channel.open()
        while not self.leases.is_counted or self.pending >= most:
            await asyncio.sleep(_ROOM_POLL_S)

    def listen(self, key: str | None = None) -> None:
        """Take the start URLs that are pushed to Redis, as scrapy-redis lays them out."""
        if not uses_redis(self.config):
            raise ConfigError(f"The spider {self.name} reads its start URLs from Redis. Set REDIS_URL.")
        key = key or self.config.text("REDIS_START_URLS_KEY") % {"name": self.spider.name}
        if self.config.flag("REDIS_START_URLS_AS_SET"):
            self.leases.pushed = PushedKey(key, "set")
        elif self.config.flag("REDIS_START_URLS_AS_ZSET"):
            self.leases.pushed = PushedKey(key, "zset")
        else:
            self.leases.pushed = PushedKey(key, "list")

    def holding_off(self) -> AbstractContextManager[None]:
        """Lease nothing meanwhile."""
        return self.leases.holding_off()

    def unseen(self, keys: Iterable[K]) -> list[K]:
        """Those of `keys` that this node does not know to have a seen mark."""
        return self.leases.seen.unseen(keys)

    @property
    def standing(self) -> bool:
        """The node waits for work, rather than end when the frontier is drained."""
        return self.starts.standing

    @standing.setter
    def standing(self, standing: bool) -> None:
        self.starts.standing = standing

    @property
    def generation(self) -> str:
        """Changes when seen marks may have been forgotten."""
        return self.leases.generation

    @property
    def epoch(self) -> str:
        """Changes when the spider's tasks were wiped."""
        return self.leases.epoch

    @property
    def pending(self) -> int:
        """The spider's tasks on all nodes, as last heard."""
        return self.leases.pending

    @property
    def closing(self) -> bool:
        return self.engine.closing


def _with_most_slots(settings: BaseSettings, politeness: Politeness) -> Config:
    """The frontier gives no host more slots than this setting, and DOWNLOAD_SLOTS may allow some more."""
    most = max([politeness.slots, *(slots for _, slots in politeness.by_slot.values())])
    wider = BaseSettings(settings)
    wider.set("CONCURRENT_REQUESTS_PER_DOMAIN", most, "cmdline")
    return Config.from_settings(wider)
