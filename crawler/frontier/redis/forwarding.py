"""A link to a host of another partition is queued there before its page is settled.

A node that dies in between leaves the page leased, so it is fetched again, and its links are then seen.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from shardcrawl.crawler.frontier.base import Added, Outcome, Settlement
from shardcrawl.crawler.frontier.redis import partitions, wire
from shardcrawl.crawler.frontier.redis.client import Client

_QUEUED = str(int(Added.QUEUED))


@dataclass(slots=True)
class Page:
    """A settlement on its way to the partition of its lease."""

    settlement: Settlement
    tag: str
    encoded: dict[str, Any]
    abroad: dict[str, list[int]] = field(default_factory=dict)  # The places of other partitions' links.
    added: dict[int, str] = field(default_factory=dict)  # What became of those links.
    is_full: bool = False  # One of those partitions has no room, so the page is not settled.

    def result(self, replies: Mapping[str, Iterator[tuple[int, str]]]) -> tuple[Outcome, str]:
        """The outcome, and a digit for each link. It takes the next reply of the page's partition."""
        if self.is_full:
            return Outcome.FULL, ""
        outcome, own_added = next(replies[self.tag])
        if outcome != Outcome.DONE or not self.abroad:
            return Outcome(outcome), own_added
        own = iter(own_added)
        places = range(len(self.settlement.links))
        return Outcome.DONE, "".join(self.added.get(place) or next(own) for place in places)


def forward_links(
    client: Client,
    spider: str,
    settlements: Sequence[Settlement],
    tags: Sequence[str],
    on_change: Callable[[Iterable[str]], None],
) -> list[Page]:
    """Returns the settlements, each with only the links that its own partition has still to queue."""
    pages = [
        Page(each, partitions.tag_in(each.token, tags), wire.encode_settlement(each)) for each in settlements
    ]
    if len(tags) == 1:
        return pages
    for page in pages:
        page.abroad = partitions.scatter((link.host for link in page.settlement.links), client.tags)
        page.abroad.pop(page.tag, None)
    if not (crossing := [page for page in pages if page.abroad]):
        return pages

    runs = _runs_of(client, crossing)
    by_target: dict[str, list[Page]] = {}
    for page in crossing:
        if page.settlement.token in runs:  # A lease that is lost queues nothing.
            for tag in page.abroad:
                by_target.setdefault(tag, []).append(page)
    args = {
        tag: {"spider": spider, "batches": [_batch(page, tag, runs) for page in its_pages]}
        for tag, its_pages in by_target.items()
    }
    on_change(args)
    # Were the links lost in a failover while the page's ack was kept, nothing would bring them back.
    for tag, replies in client.run_each("add", args, replicated=True).items():
        for page, added in zip(by_target[tag], replies, strict=True):
            page.is_full |= not added
            page.added.update(zip(page.abroad[tag], added or "", strict=False))
    for page in crossing:
        own_links = [link for place, link in enumerate(page.encoded.pop("links")) if place not in page.added]
        if own_links:
            page.encoded["links"] = own_links
        if _QUEUED in page.added.values():
            page.encoded["fresh"] = True
    return pages


def _runs_of(client: Client, pages: list[Page]) -> dict[str, tuple[str, int]]:
    """For each lease that is still held, its site and the start of that site's run."""
    args: dict[str, dict[str, list[str]]] = {}
    for page in pages:
        args.setdefault(page.tag, {"tokens": []})["tokens"].append(page.settlement.token)
    return {
        token: run for found in client.run_each("lease_runs", args).values() for token, run in found.items()
    }


def _batch(page: Page, tag: str, runs: dict[str, tuple[str, int]]) -> dict[str, Any]:
    token = page.settlement.token
    site, start_s = runs[token]
    links = [page.encoded["links"][place] for place in page.abroad[tag]]
    batch = {"site": site, "links": links, "joins_s": start_s}
    if any(page.settlement.links[place].force for place in page.abroad[tag]):
        batch["receipt"] = f"forwarded:{token}"  # No mark keeps a forced link from being queued twice.
    return batch
