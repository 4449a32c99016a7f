"""The one status of a crawl. The terminal, the dashboard and the API all draw these values.

Store and frontier are read apart, so that an outage of one hides nothing of the other. The docstrings of
the classes are part of the API's documentation.
"""

import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from shardcrawl.crawler.frontier import base, open_frontier
from shardcrawl.crawler.frontier.base import HostStatus, NodeStatus, SiteStatus, SpiderStatus, Status
from shardcrawl.crawler.frontier.naming import url_of
from shardcrawl.crawler.node.heartbeat import SILENT_AFTER_S
from shardcrawl.crawler.sites import Mode, Site, Sites, State, Summary
from shardcrawl.pipelines import trends
from shardcrawl.pipelines.clean import encodable
from shardcrawl.pipelines.config import Config, hide_passwords
from shardcrawl.pipelines.store import Store

CrawlState = Literal["crawling", "paused", "idle", "stalled", "stopped"]

PERIODS = {"1h": (1, 60), "24h": (30, 48), "7d": (180, 56), "30d": (1440, 30)}  # Minutes a step, and steps.

_QUIET_PAGES = 100
_QUIET_S = 7 * 24 * 3600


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
    first_id: int
    last_id: int


@dataclass
class StoreReport:
    """`duplicate_rate` is from 0 to 1 over `activity`, or null if that is quiet."""

    location: str
    rows: int
    activity: list[Step]
    duplicate_rate: float | None
    shards: list[ShardFill]
    counts: trends.Lag
    site_health: Summary
    broken_sites: list[dict[str, Any]]


@dataclass
class DeadLetter:
    """A request that was given up. Its headers and cookies are never shown."""

    spider: str
    url: str
    cause: str
    died_at: datetime
    host: str

    @classmethod
    def of(cls, letter: base.DeadLetter) -> "DeadLetter":
        died_at = datetime.fromtimestamp(letter.died_at, UTC)
        url = showable(url_of(letter.payload))
        return cls(letter.spider, url, showable(letter.cause), died_at, letter.host)


@dataclass
class FrontierReport:
    """The totals cover everything. Hosts, sites and dead letters are the `limit` most telling. `state` is
    `crawling`; `paused` if all hosts with work are; `idle` if nodes run with nothing to do; `stalled` if work
    waits and no node runs; or `stopped`. A node that is not among `live_nodes` has a rate of 0."""

    location: str
    state: CrawlState
    warnings: list[str]
    queued: int
    leased: int
    dead: int
    host_count: int
    spiders: list[SpiderStatus]
    nodes: list[NodeStatus]
    live_nodes: list[str]
    hosts: list[HostStatus]
    sites: list[SiteStatus]
    stopped_sites: list[SiteStatus]
    dead_letters: list[DeadLetter]


def report_store(store: Store, config: Config, period: str = "1h", limit: int = 20) -> StoreReport:
    """`period` is one of `PERIODS`, and says how far back the activity goes."""
    activity = _activity(store, *PERIODS[period])
    offered = sum(step.new + step.duplicate for step in activity)
    shards = [
        ShardFill(
            shard.name, shard.state, shard.server, shard.rows, shard.size, shard.first_id, shard.last_id
        )
        for shard in store.shards()
    ]
    sites = Sites(store)
    return StoreReport(
        location=store.location,
        rows=sum(shard.rows for shard in shards),
        activity=activity,
        duplicate_rate=sum(step.duplicate for step in activity) / offered if offered else None,
        shards=shards,
        counts=trends.lag(store, config),
        site_health=sites.summary(),
        broken_sites=[site.as_json() for site in _broken(sites, limit)],
    )


def report_frontier(config: Config, limit: int = 20) -> FrontierReport:
    # It is opened each time, so that a frontier that appears, is replaced or comes back is simply there.
    with closing(open_frontier(config, read_only=True)) as frontier:
        status, location, warnings = frontier.status(limit), frontier.location, frontier.warnings()
    live = [node for node in status.nodes if node.heartbeat_age_s < SILENT_AFTER_S]
    now = time.time()
    return FrontierReport(
        location=location,
        state=crawl_state(status, live),
        warnings=warnings,
        queued=sum(spider.queued for spider in status.spiders),
        leased=sum(spider.leased for spider in status.spiders),
        dead=sum(spider.dead for spider in status.spiders),
        host_count=status.host_count,
        spiders=list(status.spiders),
        nodes=[node if node in live else replace(node, pages_per_s=0.0) for node in status.nodes],
        live_nodes=[node.node for node in live],
        hosts=[replace(host, reason=showable(host.reason)) for host in status.hosts],
        sites=list(status.sites),
        stopped_sites=[site for site in status.sites if site.site and has_stopped(site, now)],
        dead_letters=[DeadLetter.of(letter) for letter in status.dead_letters],
    )


def crawl_state(status: Status, live_nodes: Sequence[NodeStatus]) -> CrawlState:
    with_work = {spider.spider for spider in status.spiders if spider.queued or spider.leased}
    if not live_nodes:
        return "stalled" if with_work else "stopped"
    if not with_work:
        return "idle"
    # A node takes only its own spider's requests.
    if with_work.isdisjoint(node.spider for node in live_nodes):
        return "stalled"
    paused_hosts = sum(1 for host in status.hosts if host.queued and is_paused(host))
    if paused_hosts >= max(status.host_count, 1) and not any(spider.leased for spider in status.spiders):
        return "paused"
    return "crawling"


def is_paused(host: HostStatus) -> bool:
    """Whether the host waits for some other reason than its usual delay."""
    return host.due_in_ms > 0 and host.reason not in ("", "delay")


def has_stopped(site: SiteStatus, now: float) -> bool:
    """Many pages, or a week of visits, with no item: its layout may have changed, or it may block us."""
    silent_s = now - site.last_item_at if site.last_item_at else 0
    return site.pages_since_item >= _QUIET_PAGES or (site.pages_since_item > 0 and silent_s >= _QUIET_S)


def showable(text: str) -> str:
    """`text` with no password, and no character that UTF-8 cannot hold."""
    return hide_passwords(encodable(text))


def _broken(sites: Sites, limit: int) -> list[Site]:
    """The most urgent first. A paused site is left out: someone has seen to it."""
    found = [site for mode in (Mode.WATCHED, Mode.CRAWLED) for site in sites.page(mode=mode, limit=limit)]
    broken = [site for site in found if site.health.state.is_broken]
    return sorted(broken, key=lambda site: list(State).index(site.health.state))[:limit]


def _activity(store: Store, minutes: int, count: int) -> list[Step]:
    """The last `count` steps, the quiet ones too."""
    step_s = 60 * minutes
    last = datetime.fromtimestamp(time.time() // step_s * step_s, UTC)
    times = [last - timedelta(seconds=back * step_s) for back in reversed(range(count))]
    busy = {moment: counts for moment, *counts in store.activity(times[0], minutes)}
    return [Step(moment, *busy.get(moment, (0, 0))) for moment in times]
