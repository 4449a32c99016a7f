"""What the dashboard shows. Store and frontier are asked apart, so that one's outage hides nothing else."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import TypeVar

from shardcrawl.crawler.frontier import open_frontier
from shardcrawl.crawler.frontier.base import HostStatus, NodeStatus, SiteStatus, SpiderStatus
from shardcrawl.crawler.frontier.naming import url_of
from shardcrawl.crawler.web.backend import Backend
from shardcrawl.crawler.web.cache import BriefCache
from shardcrawl.pipelines import trends
from shardcrawl.pipelines.clean import encodable
from shardcrawl.pipelines.config import hide_passwords
from shardcrawl.pipelines.errors import ShardcrawlError
from shardcrawl.pipelines.search.query import QueryError

T = TypeVar("T")

PERIODS = {"1h": (1, 60), "24h": (30, 48), "7d": (180, 56), "30d": (1440, 30)}  # Minutes a step, and steps.


@dataclass
class Step:
    """Items offered to the store in the step that starts at `time`."""

    time: datetime
    new: int
    duplicate: int


@dataclass
class ShardFill:
    """`server` is empty on the primary."""

    name: str
    state: str
    server: str
    rows: int
    size: int


@dataclass
class StoreHealth:
    """The store and its readers. `duplicate_rate` is from 0 to 1 over `activity`, or null if it is quiet."""

    rows: int
    activity: list[Step]
    duplicate_rate: float | None
    shards: list[ShardFill]
    unindexed: int
    index_error: str | None
    counts: trends.Lag
    counts_error: str | None


@dataclass
class DeadLetter:
    """A request that was given up. Its headers and cookies are never shown."""

    spider: str
    url: str
    cause: str
    died_at: datetime


@dataclass
class FrontierHealth:
    """The totals cover everything. Hosts, sites and dead letters are the 20 most telling."""

    queued: int
    leased: int
    dead: int
    host_count: int
    spiders: list[SpiderStatus]
    nodes: list[NodeStatus]
    hosts: list[HostStatus]
    sites: list[SiteStatus]
    dead_letters: list[DeadLetter]


@dataclass
class Health:
    """A part that cannot be reached is null, and its error says why."""

    at: datetime
    store: StoreHealth | None
    store_error: str | None
    frontier: FrontierHealth | None
    frontier_error: str | None


class Monitor:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._stores: BriefCache[tuple[StoreHealth | None, str | None]] = BriefCache()
        self._frontiers: BriefCache[tuple[FrontierHealth | None, str | None]] = BriefCache()

    def health(self, period: str) -> Health:
        if period not in PERIODS:
            raise QueryError(f"period must be one of: {', '.join(PERIODS)}.")
        return Health(
            datetime.now(UTC),
            *self._stores.get(period, lambda: _attempt(lambda: self._store(*PERIODS[period]))),
            *self._frontiers.get("", lambda: _attempt(self._frontier)),
        )

    def _store(self, minutes: int, count: int) -> StoreHealth:
        backend, step = self._backend, timedelta(minutes=minutes)
        last = datetime.fromtimestamp(time.time() // (60 * minutes) * 60 * minutes, UTC)
        times = [last - back * step for back in reversed(range(count))]
        with backend.pool.store() as store:
            busy = {moment: counts for moment, *counts in store.activity(times[0], minutes)}
            shards = [ShardFill(s.name, s.state, s.server, s.rows, s.size) for s in store.shards()]
            lag = trends.lag(store, backend.config)
        activity = [Step(moment, *busy.get(moment, (0, 0))) for moment in times]
        offered = sum(each.new + each.duplicate for each in activity)
        rows = sum(shard.rows for shard in shards)
        return StoreHealth(
            rows,
            activity,
            sum(each.duplicate for each in activity) / offered if offered else None,
            shards,
            max(rows - backend.snapshot().checkpoint.last_id, 0),
            backend.indexing.error,
            lag,
            backend.counting.error,
        )

    def _frontier(self) -> FrontierHealth:
        # Opened each time, so that one that appears, is replaced or comes back is simply there.
        frontier = open_frontier(self._backend.config, read_only=True)
        try:
            status = frontier.status()
        finally:
            frontier.close()
        return FrontierHealth(
            sum(spider.queued for spider in status.spiders),
            sum(spider.leased for spider in status.spiders),
            sum(spider.dead for spider in status.spiders),
            status.host_count,
            list(status.spiders),
            list(status.nodes),
            [replace(host, reason=_shown(host.reason)) for host in status.hosts],
            list(status.sites),
            [
                DeadLetter(
                    dead.spider,
                    _shown(url_of(dead.payload)),
                    _shown(dead.cause),
                    datetime.fromtimestamp(dead.died_at, UTC),
                )
                for dead in status.dead_letters
            ],
        )


def _attempt(read: Callable[[], T]) -> tuple[T | None, str | None]:
    try:
        return read(), None
    except ShardcrawlError as error:
        return None, _shown(str(error))


def _shown(text: str) -> str:
    return hide_passwords(encodable(text))
