"""Moves due polls and errands from the list of sites into the frontier, and their answers back."""

import asyncio
import contextlib
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import TypeVar

from cachetools import TTLCache

from shardcrawl.crawler.frontier import notes
from shardcrawl.crawler.frontier.base import Frontier, Start, Task
from shardcrawl.crawler.node.node import Node
from shardcrawl.crawler.sites import Site, State
from shardcrawl.crawler.sites.ledger import Errand, Ledger, Recorded
from shardcrawl.crawler.sites.polling import Answer, Order
from shardcrawl.crawler.sites.schedule import Budget, Planner
from shardcrawl.crawler.spiders.store_thread import Batcher, StoreThread
from shardcrawl.crawler.spiders.watch.tasks import Found, found_errands, poll_task, read_errand
from shardcrawl.pipelines.hosts import origin_of, site_of
from shardcrawl.pipelines.record import PAGE
from shardcrawl.pipelines.store import Store
from shardcrawl.pipelines.words import plural

logger = logging.getLogger(__name__)
T = TypeVar("T")

_CLAIM = 200
_LONGEST_TICK_S = 0.5
_SITE_CACHE_S = 2  # A change to the list reaches the pages in the queue after this long.
_SITE_CACHE_SIZE = 10_000
_REFILL_CACHE_S = 1
_RECOUNT_SHARE = 0.005  # Of the node's time, so much may go into counting the sites' appetites.


class Dispatcher:
    def __init__(self, node: Node, store: StoreThread) -> None:
        self.budget = Budget.from_config(node.config)
        self.record = Batcher(self._record)
        self.set_aside = Batcher(self._set_aside)
        self.is_stored_before = Batcher(self._are_stored_before)
        self.without_posts: set[str] = set()  # Of the sites that a run with `once` has claimed.
        self._node = node
        self._store = store
        self._planner = Planner(self.budget)
        self._recount_at = 0.0
        self._grace_s = node.config.number("LEASE_SECONDS")
        self._sites: TTLCache[str, Site | None] = TTLCache(_SITE_CACHE_SIZE, _SITE_CACHE_S, time.monotonic)
        self._read_site = Batcher(self._read_sites)
        self._unanswered = 0  # Roughly: other nodes answer some of this one's claims, and it answers theirs.
        self._has_room = asyncio.Event()
        self._refill, self._read_refill_at = "", 0.0

    async def begin(self, *, once: bool) -> int:
        """Returns the number of watched sites."""
        await self._node.room_below(2**62)  # The frontier's epoch is known after its first answer.
        await self._call(lambda ledger: ledger.start(self.budget, spread=not once))
        if misfit := self.budget.misfit():
            logger.warning("%s", misfit)
        await self._warn_of_crowds()
        return await self._store.on_sites(lambda sites: sites.summary().watched)

    async def run(self, *, once: bool) -> None:
        """Queue what is due: for ever, or with `once` only what is due now."""
        began = time.time()
        tick_s = min(_LONGEST_TICK_S, self.budget.bounded(self.budget.interval_s) / 20)
        while not self._node.closing:
            if await self._dispatch(began if once else time.time(), once):
                # More is due. In the frontier it would stand in the way of a `sites poll`.
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._has_room.wait(), 1)
            elif once:
                return
            else:
                self._unanswered = 0
                await asyncio.sleep(tick_s)

    async def site(self, key: str) -> Site | None:
        try:
            return self._sites[key]
        except KeyError:
            return await self._read_site(key)

    async def keep_links(self, site: str, links: Sequence[Task]) -> None:
        """Call it before a poll's answer is recorded, after which no poll takes its links for new.

        They reach the frontier only with the poll's ack, which a kill or the frontier may lose.
        """
        await asyncio.gather(*map(self.set_aside, found_errands(site, links, self._grace_s)))

    async def _epoch(self) -> str:
        """Changes when archives must be queued anew: the frontier was reset, or the store has lost rows."""
        if time.monotonic() >= self._read_refill_at:
            refill = await self._node.call(lambda frontier: notes.REFILL.get(frontier, ""))
            self._refill = refill.id if refill else ""
            self._read_refill_at = time.monotonic() + _REFILL_CACHE_S
        return self._node.epoch and self._node.epoch + self._refill

    async def _dispatch(self, due_by: float, once: bool) -> bool:
        """True if more may be due."""
        epoch = await self._epoch()

        def claim(ledger: Ledger) -> tuple[list[tuple[Site, Order]], list[Errand]]:
            polls = ledger.claim(due_by, _CLAIM, self._grace_s, epoch)
            return polls, ledger.claim_errands(due_by, _CLAIM, self._grace_s)

        polls, errands = await self._call(claim)
        self._sites.update({site.key: site for site, _ in polls})
        if once:
            self.without_posts.update(site.key for site, _ in polls if not site.posts)
        self._count_unanswered(len(polls))
        if polls or errands:
            await self._queue(polls, errands)
        if errands:
            await self._call(lambda ledger: ledger.end_errands(errands))
        return _CLAIM in (len(polls), len(errands))

    async def _queue(self, polls: Sequence[tuple[Site, Order]], errands: Sequence[Errand]) -> None:
        node = self._node
        tasks: defaultdict[str, list[Task]] = defaultdict(list)
        for site, order in polls:
            tasks[site.key].append(poll_task(site, order, node.spider))
        found: list[tuple[str, Found]] = []
        for errand in errands:
            work = read_errand(errand)
            if isinstance(work, Found):
                found.append((errand.site, work))
            else:
                tasks[errand.site].append(work)
        named = [url for site, _ in polls if site.trusted for url in (*site.rule.start, site.feed) if url]
        # robots.txt is kept for a day. A site that it forbids should recover sooner.
        forbidden = {origin_of(order.target) for site, order in polls if site.health.state is State.FORBIDDEN}

        def queue(frontier: Frontier) -> None:
            notes.NAMED.put_many(frontier, {site_of(url): notes.Flag() for url in named})
            if forbidden:
                notes.ROBOTS.delete(frontier, *forbidden)
            # Before the polls, whose new runs would outdate the marks of listings.
            for key, (links, since_s) in found:
                frontier.add(node.name, key, links, since_s=since_s)
            frontier.start_many(node.name, [Start(site, own) for site, own in tasks.items()])

        await node.queue(queue)

    async def _record(self, answers: list[tuple[str, Answer]]) -> list[Recorded]:
        epoch = await self._epoch()

        def record(ledger: Ledger) -> list[Recorded]:
            if (began := time.monotonic()) >= self._recount_at:
                self._planner.recount(ledger.appetites())
                self._recount_at = began + (time.monotonic() - began) / _RECOUNT_SHARE
            return ledger.record(answers, self._planner, self._grace_s, epoch)

        outcomes = await self._call(record)
        self._count_unanswered(-sum(outcome.next_order is None for outcome in outcomes))
        return outcomes

    def _count_unanswered(self, change: int) -> None:
        self._unanswered = min(max(self._unanswered + change, 0), 2 * _CLAIM)
        if self._unanswered <= _CLAIM:
            self._has_room.set()
        else:
            self._has_room.clear()

    async def _set_aside(self, errands: list[Errand]) -> list[None]:
        await self._call(lambda ledger: ledger.add_errands(errands))
        return [None] * len(errands)

    async def _are_stored_before(self, pages: list[tuple[str, datetime]]) -> list[bool]:
        """For each URL and time, whether a post was read from that page before then."""

        def is_stored(store: Store, url: str, before: datetime) -> bool:
            return any(row.source == PAGE and row.crawled_at < before for row in store.posts_at(url))

        return await self._store.call(lambda store: [is_stored(store, *page) for page in pages])

    async def _read_sites(self, keys: list[str]) -> list[Site | None]:
        found = await self._store.on_sites(lambda sites: sites.by_keys(set(keys)))
        self._sites.update({key: found.get(key) for key in keys})
        return [found.get(key) for key in keys]

    async def _warn_of_crowds(self) -> None:
        delay_s, interval_s = self._node.politeness.delay_ms / 1000, self.budget.interval_s
        crowds = (
            await self._call(lambda ledger: ledger.crowded_hosts(interval_s / delay_s)) if delay_s else []
        )
        if crowds:
            host, count = crowds[0]
            logger.warning(
                "WATCH_INTERVAL is %g s, but at a DOWNLOAD_DELAY of %g s it takes %g s to poll the %s on %s. "
                "Polls come late on %s. Raise WATCH_INTERVAL.",
                *(
                    interval_s,
                    delay_s,
                    count * delay_s,
                    plural(count, "site"),
                    host,
                    plural(len(crowds), "host"),
                ),
            )

    async def _call(self, function: Callable[[Ledger], T]) -> T:
        return await self._store.on_sites(lambda sites: function(Ledger(sites)))
