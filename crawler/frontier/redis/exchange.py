"""One exchange of a node, over all partitions. With one partition it is one call.

With several, each is first told its share of the report, and then those that have due hosts are asked for
leases, one after the other. A node remembers what each partition last said, and so need not ask them all.
"""

import math
import secrets
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from shardcrawl.crawler.frontier.base import Lease, Outcome, Reply, Report, Settled
from shardcrawl.crawler.frontier.redis import partitions, wire
from shardcrawl.crawler.frontier.redis.client import Client
from shardcrawl.crawler.frontier.redis.forwarding import Page, forward_links

# For how long a partition's word is trusted. A node that got all that it asked for can do with older news.
TRUST_MS = 100
SATED_TRUST_MS = 1000


class _View(NamedTuple):
    """What a partition last said. Times are on the node's stopwatch."""

    heard_at: float = -math.inf
    due_at: float = math.inf
    urgent_at: float = math.inf
    pending: int = 0
    serial: int = 0  # How many tasks it has ever queued.
    generation: str = ""
    epoch: str = ""
    outages: int = 0  # How many outages the node had met when it last spoke there.


@dataclass(slots=True)
class _Hand:
    """What the partitions have given in this exchange."""

    report: Report
    tags: Sequence[str]
    now: float
    holding: int
    leases: list[Lease] = field(default_factory=list)
    turns: list[Lease] = field(default_factory=list)
    lost: set[str] = field(default_factory=set)
    turn_at: float = math.inf  # When a turn that was refused may be given.
    is_held_back: bool = False
    is_closed: bool = False


class Exchanger:
    """For one spider."""

    def __init__(self, client: Client, spider: str) -> None:
        self._client = client
        self._spider = spider
        self._views: dict[str, _View] = {}
        self._epoch = ""
        self._supplier: str | None = None  # The partition that filled the last hand, if it was filled.

    def doubt(self, tags: Iterable[str]) -> None:
        """These partitions have changed, so the next exchange asks them."""
        for tag in self._views.keys() & tags:
            self._views[tag] = self._views[tag]._replace(heard_at=-math.inf)

    def exchange(self, report: Report, tags: Sequence[str]) -> Reply:
        """`tags` are the hosts' partitions, and then those that hold start URLs."""
        pages = forward_links(self._client, self._spider, report.settled, tags, self.doubt)
        hand = _Hand(report, tags, self._client.stopwatch(), report.holding)
        counts, shares = self._counts(), self._split(report, pages, tags)
        trust_ms = SATED_TRUST_MS if self._supplier else TRUST_MS
        stale = [tag for tag in tags if hand.now - self._view(tag).heard_at >= trust_ms]
        for tag in stale:
            shares.setdefault(tag, {})
        if (first := self._obvious_supplier(hand, stale)) is not None:
            shares[first] |= {"want": report.want, "holding": hand.holding}

        outcomes = {tag: iter(reply["settled"]) for tag, reply in self._ask(hand, shares).items()}
        results = [page.result(outcomes) for page in pages]
        if len(tags) > 1:
            hand.holding += sum(outcome is Outcome.FULL for outcome, _ in results)
            self._deal(hand)
            self._confirm_the_end(hand, counts if len(shares) == len(tags) else None)
        return self._reply(hand, results)

    def _view(self, tag: str) -> _View:
        return self._views.get(tag) or _View()

    def _split(self, report: Report, pages: list[Page], tags: Sequence[str]) -> dict[str, dict[str, Any]]:
        """The arguments of exchange.lua, for each partition that the report concerns."""
        shares: dict[str, dict[str, Any]] = defaultdict(lambda: defaultdict(list))
        for end in report.ended:
            shares[partitions.tag_of(end.host, self._client.tags)]["ended"] += wire.encode_end(end)
        for host in report.turns:
            shares[partitions.tag_of(host, self._client.tags)]["turns"].append(host)
        for token in report.renew:
            shares[partitions.tag_in(token, tags)]["renew"].append(token)
        for page in pages:
            if not page.is_full:
                shares[page.tag]["settled"].append(page.encoded)
        if mark := report.store_mark:  # It goes with the acks that rely on it.
            for tag in {page.tag for page in pages} or tags[:1]:
                shares[tag]["store_mark"] = (str(mark.last_id), mark.position)
        return shares

    def _obvious_supplier(self, hand: _Hand, stale: list[str]) -> str | None:
        """The partition to ask for leases in the call that takes its share of the report, if any.

        A busy node stays with one until it next hears from the others. So most of its exchanges are one call.
        """
        if len(hand.tags) == 1:
            return hand.tags[0]
        urgent = {tag for tag, view in self._views.items() if view.urgent_at <= hand.now}
        if stale or urgent - {self._supplier} or not hand.report.want:
            return None
        return self._supplier

    def _deal(self, hand: _Hand) -> None:
        """Urgent tasks first. The partition that has been due the longest gives all it can, in one call."""
        for is_urgent in (True, False):
            times = {tag: view.urgent_at if is_urgent else view.due_at for tag, view in self._views.items()}
            for tag in sorted(times, key=times.__getitem__):
                want, holding = hand.report.want - len(hand.leases), hand.holding + len(hand.leases)
                if want and times[tag] <= hand.now and not hand.is_closed:
                    self._ask(hand, {tag: {"want": want, "holding": holding, "only_urgent": is_urgent}})
                    self._supplier = tag
        if len(hand.leases) < hand.report.want:
            self._supplier = None

    def _confirm_the_end(self, hand: _Hand, earlier: list[tuple[int, int]] | None) -> None:
        """Partitions are counted one by one, and a page may move its links from the last to the first.

        So the crawl is over only if two whole counts in a row find nothing pending and nothing newly queued.
        """
        while not any(view.pending for view in self._views.values()) and self._counts() != earlier:
            earlier = self._counts()
            self._ask(hand, {tag: {} for tag in hand.tags})

    def _counts(self) -> list[tuple[int, int]]:
        return [(view.pending, view.serial) for view in self._views.values()]

    def _ask(self, hand: _Hand, shares: dict[str, dict[str, Any]]) -> dict[str, Any]:
        client, pushed = self._client, hand.report.pushed
        for tag, share in shares.items():
            share["spider"] = self._spider
            if self._view(tag).outages != client.outages:
                share["outage"] = True
            if pushed and tag == client.tag_of_key(pushed.name):
                share["pushed"] = {"name": pushed.name, "type": pushed.type}
        # A failover must not forget a pause. Leases cannot wait for a replica: an error would strand them.
        has_pause = any(end.pause_ms for end in hand.report.ended)
        replies = client.run_each("exchange", shares, replicated=has_pause and not hand.report.want)
        for tag, reply in replies.items():
            self._remember(tag, reply, hand.now)
            hand.leases += [wire.decode_lease(*fields) for fields in reply["leases"]]
            hand.turns += [wire.decode_lease(*fields) for fields in reply["turns"]]
            hand.lost.update(reply["lost"])
            hand.turn_at = min(hand.turn_at, hand.now + reply.get("turn_in_ms", math.inf))
            hand.is_held_back |= reply.get("held_back", False)
            hand.is_closed |= reply.get("closed", False)
        return replies

    def _remember(self, tag: str, reply: dict[str, Any], now: float) -> None:
        epoch = self._view(tag).epoch
        if epoch and reply["epoch"] != epoch:
            self.doubt(list(self._views))
            self._epoch = reply["epoch"] or secrets.token_hex(6)
        self._epoch = self._epoch or reply["epoch"]
        self._views[tag] = _View(
            heard_at=now,
            due_at=now + reply.get("due_in_ms", math.inf),
            urgent_at=now + reply.get("urgent_in_ms", math.inf),
            pending=reply["pending"],
            serial=reply["serial"],
            generation=self._client.session(tag) + reply["generation"],
            epoch=reply["epoch"],
            outages=self._client.outages,
        )

    def _reply(self, hand: _Hand, results: list[tuple[Outcome, str]]) -> Reply:
        views = self._views.values()
        due_in_ms = min(hand.turn_at, *(view.due_at for view in views)) - hand.now
        is_known = due_in_ms < math.inf and not hand.is_held_back
        return Reply(
            settled=[Settled(outcome, wire.decode_added(added)) for outcome, added in results],
            lost=[token for token in hand.report.renew if token in hand.lost],
            leases=hand.turns + hand.leases,
            pending=sum(view.pending for view in views),
            next_due_ms=max(round(due_in_ms), 0) if is_known else None,
            generation="".join(view.generation for view in views),
            epoch=self._epoch,
            earlier=[wire.decode_earlier(added) for _, added in results],
        )
