"""What `status` reads."""

import json
from collections import Counter

from shardcrawl.crawler.frontier.base import (
    DeadLetter,
    HostStatus,
    NodeStatus,
    SiteStatus,
    SpiderStatus,
    Status,
)
from shardcrawl.crawler.frontier.rules import QUIET_MS, pick_hosts, to_text, wait_reason
from shardcrawl.crawler.frontier.sqlite.hosts import Host
from shardcrawl.crawler.frontier.sqlite.transaction import Transaction


def nodes(tx: Transaction) -> list[NodeStatus]:
    heard = tx.rows("SELECT status, heard_at FROM nodes WHERE heard_at >= ? ORDER BY node", tx.now - QUIET_MS)
    return [NodeStatus(**json.loads(node) | {"heartbeat_age_s": (tx.now - at) / 1000}) for node, at in heard]


def snapshot(tx: Transaction, limit: int) -> Status:
    queued: Counter[str] = Counter()
    for state in ("ready_at = 0", "ready_at > 0"):  # Each has its index.
        for host, count in tx.rows(f"SELECT host, count(*) FROM tasks WHERE {state} GROUP BY spider, host"):
            queued[host] += count
    paused = tx.rows("SELECT host FROM hosts WHERE clock > ? ORDER BY clock DESC LIMIT ?", tx.now, limit)
    active = tx.rows("SELECT DISTINCT host FROM leases WHERE has_slot LIMIT ?", limit)
    names = {row[0] for row in queued.most_common(limit) + paused + active}
    sites = tx.rows(
        "SELECT spider, site, pending, (started_at + ?1) / 1000.0, pages, items,"
        " (last_item_at + ?1) / 1000.0, pages_since_item"
        " FROM sites ORDER BY pages_since_item DESC, spider, site LIMIT ?2",
        *(tx.skew_ms, limit),
    )
    return Status(
        spiders=_spiders(tx),
        nodes=nodes(tx),
        hosts=pick_hosts([_host(Host.load(tx, name), queued[name]) for name in names], limit),
        sites=[SiteStatus(*row) for row in sites],
        dead_letters=dead_letters(tx, limit),
        host_count=len(queued),
    )


def dead_letters(tx: Transaction, limit: int, host: str | None = None) -> list[DeadLetter]:
    where, values = ("", ()) if host is None else ("WHERE host = ?", (host,))
    newest = tx.rows(
        f"SELECT spider, site, host, payload, cause, died_at FROM dead {where} ORDER BY died_at DESC LIMIT ?",
        *(*values, limit),
    )
    return [
        DeadLetter(spider, site, name, to_text(payload), to_text(cause), (died_at + tx.skew_ms) / 1000)
        for spider, site, name, payload, cause, died_at in newest
    ]


def _spiders(tx: Transaction) -> list[SpiderStatus]:
    leased = dict(
        tx.rows("SELECT spider, count(*) FROM leases CROSS JOIN tasks ON id = task GROUP BY spider")
    )
    dead = dict(tx.rows("SELECT spider, count(*) FROM dead GROUP BY spider"))
    known = tx.rows(
        "SELECT spider, pending FROM spiders"
        " WHERE EXISTS (SELECT 1 FROM sites WHERE sites.spider = spiders.spider) ORDER BY spider"
    )
    return [
        SpiderStatus(name, pending - leased.get(name, 0), leased.get(name, 0), dead.get(name, 0))
        for name, pending in known
    ]


def _host(host: Host, queued: int) -> HostStatus:
    due_in_ms = max(0, host.opens_at - host.tx.now)
    reason = wait_reason(due_in_ms, host.reason, host.downloading, host.slots)
    return HostStatus(host.name, queued, host.downloading, due_in_ms, host.delay_ms, host.failures, reason)
