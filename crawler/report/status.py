"""The state of frontier and store, as data and as text."""

import time
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import asdict
from typing import Any

from shardcrawl.crawler.cli.tables import table
from shardcrawl.crawler.frontier import open_frontier
from shardcrawl.crawler.frontier.base import SiteStatus
from shardcrawl.crawler.frontier.naming import url_of
from shardcrawl.crawler.node.heartbeat import SILENT_AFTER_S
from shardcrawl.pipelines import trends
from shardcrawl.pipelines.config import Config, hide_passwords
from shardcrawl.pipelines.store import open_store
from shardcrawl.pipelines.words import duration, plural, printable

_QUIET_PAGES = 100
_QUIET_S = 7 * 24 * 3600


def has_stopped(site: SiteStatus, now: float) -> bool:
    """Many pages, or a week of visits, with no item: its layout may have changed, or it may block us."""
    silent_s = now - site.last_item_at if site.last_item_at else 0
    return site.pages_since_item >= _QUIET_PAGES or (site.pages_since_item > 0 and silent_s >= _QUIET_S)


def gather(config: Config, limit: int) -> dict[str, Any]:
    """Plain JSON. A dead letter gives its URL, never its payload, which may hold cookies."""
    with closing(open_frontier(config, read_only=True)) as frontier:
        status, location, warnings = frontier.status(limit), frontier.location, frontier.warnings()
    now = time.time()
    with open_store(config, read_only=True) as store:
        return {
            "frontier": location,
            "warnings": warnings,
            "queued": sum(spider.queued for spider in status.spiders),
            "leased": sum(spider.leased for spider in status.spiders),
            "dead": sum(spider.dead for spider in status.spiders),
            "spiders": [asdict(spider) for spider in status.spiders],
            "nodes": [asdict(node) for node in status.nodes],
            "host_count": status.host_count,
            "hosts": [asdict(host) for host in status.hosts],
            "stopped_sites": [asdict(site) for site in status.sites if site.site and has_stopped(site, now)],
            "dead_letters": [
                {name: getattr(letter, name) for name in ("spider", "host", "cause", "died_at")}
                | {"url": hide_passwords(url_of(letter.payload))}
                for letter in status.dead_letters
            ],
            "store": store.location,
            "rows": store.last_id(),
            "shards": [
                {
                    name: getattr(shard, name)
                    for name in ("name", "first_id", "last_id", "rows", "state", "server")
                }
                for shard in store.shards()
            ],
            "trends": asdict(trends.lag(store, config)),
        }


def render(state: dict[str, Any], limit: int) -> str:
    now = time.time()
    lag = state["trends"]
    lines = [
        f"Frontier  {state['frontier']}: {state['queued']:,} queued, {state['leased']:,} leased, "
        f"{plural(state['dead'], 'dead letter')}",
        f"Store     {state['store']}: {plural(state['rows'], 'row')} "
        f"in {plural(len(state['shards']), 'shard')}",
        f"Trends    {lag['counter']} counter, {plural(lag['behind'], 'row')} behind"
        + ("" if lag["unpublished"] is None else f"; {lag['unpublished']:,} not yet in Kafka")
        + (f"; {plural(lag['set_aside'], 'message')} set aside" if lag["set_aside"] else ""),
        *(f"Warning   {warning}" for warning in state["warnings"]),
    ]
    lines += _table(
        ("Node", "Pages/s", "Pages", "New", "Errors", "Last heartbeat"),
        (
            (
                node["node"],
                f"{node['pages_per_s']:.1f}",
                *(node["counts"].get(name, 0) for name in ("pages", "new", "errors")),
                f"{duration(node['heartbeat_age_s'])} ago"
                + " (silent)" * (node["heartbeat_age_s"] > SILENT_AFTER_S),
            )
            for node in state["nodes"]
        ),
    )
    lines += _table(
        ("Host", "Queued", "Delay", "Due", "Why it waits"),
        (
            (
                host["host"],
                host["queued"],
                f"{host['delay_ms'] / 1000:g} s",
                f"in {duration(host['due_in_ms'] / 1000)}" if host["due_in_ms"] > 0 else "now",
                host["reason"],
            )
            for host in state["hosts"]
        ),
    )
    lines += _table(
        ("Site that stopped yielding", "Pages since an item", "Last item"),
        (
            (
                site["site"],
                site["pages_since_item"],
                f"{duration(now - at)} ago" if (at := site["last_item_at"]) else "never",
            )
            for site in state["stopped_sites"]
        ),
    )
    lines += _table(
        ("Dead letter", "Cause"), ((each["url"], each["cause"]) for each in state["dead_letters"])
    )
    if state["dead"]:
        lines.append("`shardcrawl requeue` tries them again.")
    lines += _table(
        ("Shard", "Ids", "Rows", "State", "Server"),
        (
            (
                shard["name"],
                f"{shard['first_id']:,}-{shard['last_id']:,}",
                shard["rows"],
                shard["state"],
                shard["server"],
            )
            for shard in state["shards"][-limit:]
        ),
    )
    return printable("\n".join(lines))


def _table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    lines = table(head, rows)
    return ["", *lines] if lines else []
