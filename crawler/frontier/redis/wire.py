"""The contract's values as the scripts take and give them."""

from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Any

from shardcrawl.crawler.frontier.base import (
    Ack,
    Added,
    Bury,
    DeadLetter,
    DownloadEnd,
    HostStatus,
    Kind,
    Lease,
    NodeStatus,
    Release,
    Settlement,
    SiteStatus,
    SpiderStatus,
    Status,
    Task,
)
from shardcrawl.crawler.frontier.rules import pick_hosts, wait_reason

SEEN_EARLIER = "e"  # Stands among the digits of Added, for a link that an earlier run's mark made SEEN.
_ADDED = {str(int(added)): added for added in Added} | {SEEN_EARLIER: Added.SEEN}

encode_end = attrgetter(*DownloadEnd.__slots__)  # lua/lib/leases.lua reads the fields in this order.


def encode_links(tasks: Sequence[Task]) -> list[tuple[str, str, str, int, bool, bool]]:
    return [
        (str(number), host, payload, priority, bool(force), bool(again))
        for number, host, payload, priority, force, again in tasks
    ]


def decode_added(digits: str) -> list[Added]:
    return [_ADDED[digit] for digit in digits]


def decode_earlier(digits: str) -> list[int]:
    return [place for place, digit in enumerate(digits) if digit == SEEN_EARLIER]


def encode_settlement(settlement: Settlement) -> dict[str, Any]:
    fields: dict[str, Any]
    match settlement:
        case Ack(kind=kind, items=items, fresh=fresh, redirect=redirect, page=page):
            fields = {"how": "ack", "kind": kind, "items": items, "page": page}
            fields |= {"fresh": fresh, "redirect": redirect}
        case Release(wait_ms=wait_ms, payload=payload):
            fields = {"how": "release", "wait_ms": wait_ms, "payload": payload}
        case Bury(cause=cause, payload=payload):
            fields = {"how": "bury", "kind": Kind.FAILED, "cause": cause, "payload": payload}
        case _:
            raise TypeError(f"{type(settlement).__name__} is not a way to settle a lease")
    fields |= {"token": settlement.token, "links": encode_links(settlement.links) or None}
    return {name: value for name, value in fields.items() if value is not None and value is not False}


def decode_lease(token: str, of_host: Any, of_task: Any) -> Lease:
    """A pushed entry has no host, and a turn has no task."""
    host, slots, failures, throttle_ms = of_host or ("", 0, 0, False)
    site, fingerprint, payload, priority, alone, run = of_task or ("", 0, "", 0, False, 0)
    return Lease(
        *(token, site, host, int(fingerprint), payload, priority, slots, failures, alone),
        pushed=not of_host,
        turn=not of_task,
        run=run,
        throttle_ms=None if throttle_ms is False else throttle_ms,
    )


def decode_host(
    host: str,
    queued: int,
    downloading: int,
    due_in_ms: int,
    delay_ms: int,
    failures: int,
    why: str,
    slots: int,
) -> HostStatus:
    reason = wait_reason(due_in_ms, why, downloading, slots)
    return HostStatus(host, queued, downloading, due_in_ms, delay_ms, failures, reason)


def decode_site(spider: str, site: str, state: dict[str, int], skew_ms: int) -> SiteStatus:
    last_item_at = state.get("last_item_at")
    return SiteStatus(
        spider=spider,
        site=site,
        pending=state["pending"],
        run_started_at=(state["started_at"] + skew_ms) / 1000,
        pages=state["pages"],
        items=state["items"],
        last_item_at=None if last_item_at is None else (last_item_at + skew_ms) / 1000,
        pages_since_item=state["pages_since_item"],
    )


def decode_dead_letter(
    spider: str, site: str, host: str, payload: str, cause: str, died_at: int
) -> DeadLetter:
    return DeadLetter(spider, site, host, payload, cause, died_at / 1000)


def decode_status(parts: Sequence[dict[str, Any]], nodes: Sequence[NodeStatus], limit: int) -> Status:
    """One status from those of all partitions."""
    counts: dict[str, list[list[int]]] = {}
    sites: dict[tuple[str, str], SiteStatus] = {}
    for part in parts:
        for spider, *numbers in part["spiders"]:
            counts.setdefault(spider, []).append(numbers)
        for site in (decode_site(*fields) for fields in part["sites"]):
            key = site.spider, site.site
            sites[key] = _join(sites[key], site) if key in sites else site
    dead = [decode_dead_letter(*fields) for part in parts for fields in part["dead"]]
    return Status(
        spiders=[SpiderStatus(name, *map(sum, zip(*counts[name], strict=True))) for name in sorted(counts)],
        nodes=nodes,
        hosts=pick_hosts([decode_host(*fields) for part in parts for fields in part["hosts"]], limit),
        sites=sorted(sites.values(), key=lambda site: (-site.pages_since_item, site.spider, site.site))[
            :limit
        ],
        dead_letters=sorted(dead, key=lambda letter: -letter.died_at)[:limit],
        host_count=sum(part["host_count"] for part in parts),
    )


def _join(one: SiteStatus, other: SiteStatus) -> SiteStatus:
    """A site whose hosts are in several partitions. The part with the last item counts the pages since."""
    earlier, later = sorted((one, other), key=lambda part: part.last_item_at or 0)
    return replace(
        later,
        pending=one.pending + other.pending,
        run_started_at=min(one.run_started_at, other.run_started_at),
        pages=one.pages + other.pages,
        items=one.items + other.items,
        pages_since_item=later.pages_since_item + (0 if later.last_item_at else earlier.pages_since_item),
    )
