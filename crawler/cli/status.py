"""The status for a terminal: as one JSON object, and as text."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from typing import Any

from shardcrawl.crawler.cli.tables import table
from shardcrawl.crawler.report.status import has_stopped, report_frontier, report_store
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.store import open_store
from shardcrawl.pipelines.words import duration, plural, printable

__all__ = ["gather", "has_stopped", "render"]


def gather(config: Config, limit: int) -> dict[str, Any]:
    """The reports of frontier and store as one flat object of plain JSON. Times are Unix times."""
    frontier = asdict(report_frontier(config, limit))
    for letter in frontier["dead_letters"]:
        letter["died_at"] = letter["died_at"].timestamp()
    with open_store(config, read_only=True) as store:
        stored = report_store(store, config, limit=limit)
    return {
        "frontier": frontier.pop("location"),
        **frontier,
        "store": stored.location,
        "rows": stored.rows,
        "shards": [asdict(shard) for shard in stored.shards],
        "trends": asdict(stored.counts),
        "site_health": asdict(stored.site_health),
        "broken_sites": stored.broken_sites,
    }


def render(state: dict[str, Any], limit: int) -> str:
    """What `gather` gave, as text."""
    lines = [
        f"Frontier  {state['frontier']}: {state['queued']:,} queued, {state['leased']:,} leased, "
        f"{plural(state['dead'], 'dead letter')}",
        f"Store     {state['store']}: {plural(state['rows'], 'row')} "
        f"in {plural(len(state['shards']), 'shard')}",
        f"Trends    {_lag(state['trends'])}",
        *_site_health(state["site_health"]),
        *(f"Warning   {warning}" for warning in state["warnings"]),
    ]
    if state["state"] == "stalled":
        lines.append("Warning   Work waits, but no node runs. Start the crawl again.")
    lines += _table(
        ("Broken site", "State", "Since", "Cause and next step"),
        (
            (site["url"], site["state"], site["since"], f"{site['cause']} {site['next_step']}")
            for site in state["broken_sites"]
        ),
    )
    lines += _table(
        ("Node", "Pages/s", "Pages", "New", "Errors", "Last heartbeat"),
        (_node(node, node["node"] in state["live_nodes"]) for node in state["nodes"]),
    )
    lines += _table(("Host", "Queued", "Delay", "Due", "Why it waits"), map(_host, state["hosts"]))
    lines += _table(
        ("Site that stopped yielding", "Pages since an item", "Last item"),
        (
            (site["site"], site["pages_since_item"], _ago(site["last_item_at"]))
            for site in state["stopped_sites"]
        ),
    )
    lines += _table(
        ("Dead letter", "Cause"), ((letter["url"], letter["cause"]) for letter in state["dead_letters"])
    )
    if state["dead"]:
        lines.append("`shardcrawl requeue` tries them again.")
    lines += _table(("Shard", "Ids", "Rows", "State", "Server"), map(_shard, state["shards"][-limit:]))
    return printable("\n".join(lines))


def _lag(lag: dict[str, Any]) -> str:
    parts = [f"{lag['counter']} counter, {plural(lag['behind'], 'row')} behind"]
    if lag["unpublished"] is not None:
        parts.append(f"{lag['unpublished']:,} not yet in Kafka")
    if lag["set_aside"]:
        parts.append(f"{plural(lag['set_aside'], 'message')} set aside")
    return "; ".join(parts)


def _site_health(sites: dict[str, Any]) -> Iterator[str]:
    if not sites["total"]:
        return
    states = [f"{count:,} {state}" for state, count in sites["states"].items() if count]
    if sites["paused"]:
        states.append(f"{sites['paused']:,} paused")
    yield f"Sites     {sites['watched']:,} of {sites['total']:,} watched: {', '.join(states)}"
    if sites["delay_s"] is not None:
        yield f"Delay     {duration(sites['delay_s'])} from publication to storage, on average"
    if sites["overdue"]:
        yield f"Warning   {plural(sites['overdue'], 'poll')} overdue. Start a `shardcrawl crawl watch`."


def _node(node: dict[str, Any], is_live: bool) -> Sequence[object]:
    heard = f"{duration(node['heartbeat_age_s'])} ago"
    counts = [node["counts"].get(name, 0) for name in ("pages", "new", "errors")]
    return node["node"], f"{node['pages_per_s']:.1f}", *counts, heard if is_live else f"{heard} (silent)"


def _host(host: dict[str, Any]) -> Sequence[object]:
    due = f"in {duration(host['due_in_ms'] / 1000)}" if host["due_in_ms"] > 0 else "now"
    return host["host"], host["queued"], f"{host['delay_ms'] / 1000:g} s", due, host["reason"]


def _shard(shard: dict[str, Any]) -> Sequence[object]:
    ids = f"{shard['first_id']:,}-{shard['last_id']:,}"
    return shard["name"], ids, shard["rows"], shard["state"], shard["server"]


def _ago(moment: float | None) -> str:
    return f"{duration(time.time() - moment)} ago" if moment else "never"


def _table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    lines = table(head, rows)
    return ["", *lines] if lines else []
