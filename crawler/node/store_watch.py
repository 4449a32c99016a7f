"""Keeps the frontier true to the store: a seen mark promises that the page's items are stored.

A restore breaks that promise, and so does a failover to a replica that was behind. No one knows which pages
gave the lost rows, so all marks are forgotten and the start URLs are queued again.
"""

import asyncio
import logging
import secrets

from shardcrawl.crawler.frontier import notes
from shardcrawl.crawler.frontier.base import Frontier, Report, StoreMark
from shardcrawl.crawler.node.background import Background
from shardcrawl.crawler.node.channel import Channel
from shardcrawl.crawler.node.engine import Engine
from shardcrawl.crawler.node.heartbeat import live_nodes
from shardcrawl.crawler.node.leases import Leases
from shardcrawl.crawler.node.starts import Starts
from shardcrawl.pipelines.commits import Committer
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.store import Position, open_store

logger = logging.getLogger(__name__)

_CHECK_S = 10.0


class StoreWatch:
    """It does nothing until `open`, as in a project that does not use `DedupPipeline`."""

    def __init__(
        self,
        config: Config,
        engine: Engine,
        channel: Channel,
        leases: Leases,
        starts: Starts,
        background: Background,
    ) -> None:
        self._config = config
        self._engine = engine
        self._channel = channel
        self._leases = leases
        self._starts = starts
        self._background = background
        self._committer: Committer | None = None
        self._refill: notes.Refill | None = None  # The latest that this node has queued its starts for.
        self._refilling: asyncio.Task[None] | None = None

    def open(self, frontier: Frontier, committer: Committer) -> None:
        """Check the store now, and from now on tell the frontier which rows its acks rely on. It blocks."""
        # This needs a connection of its own: the committer's may be writing the spider's start items.
        with open_store(self._config, read_only=True) as store:
            relied_on = _shared_position(frontier)
            if relied_on and not store.holds(relied_on):
                if relied_on.store != store.identity and live_nodes(frontier):
                    raise ConfigError(
                        f"Other nodes on {frontier.location} fill another store than {store.location}. "
                        "Give every node the same STORE_URL, or stop them and run `shardcrawl reset`."
                    )
                _warn(store.location)
                _forget_marks(frontier)
            frontier.exchange(self._leases.spider, Report(store_mark=_for_frontier(store.head())))
        self._refill, self._committer = notes.REFILL.get(frontier, ""), committer
        self._leases.last_row = lambda: _for_frontier(committer.position)
        committer.shared_position = lambda: self._channel.call(_shared_position)
        committer.on_step_back = lambda: self._stepped_back(committer.store.location)

    async def run(self) -> None:
        """A node that writes nothing must notice too, and so must one whose neighbour has noticed."""
        while self._committer:
            await asyncio.sleep(_CHECK_S)
            await self._follow_refill()
            await self._check()

    async def last_look(self) -> None:
        """Before the crawl ends. If rows were lost, the frontier has tasks again when this returns."""
        if self._committer:
            await self._check()
            if self._refilling:
                await self._refilling
            await self._follow_refill()

    async def _check(self) -> None:
        # Scrapy closes the pipeline, and with it the store, before it closes the scheduler.
        if self._committer and not self._engine.closing:
            await self._committer.check()

    def _stepped_back(self, location: str) -> None:
        _warn(location)
        self._refilling = self._background.spawn(self._fill_again())

    async def _fill_again(self) -> None:
        # The first time is for a kill. The second is for the pages in hand: their rows may be among the
        # lost ones, and their acks write marks.
        await self._channel.call(_forget_marks)
        await self._leases.settle_those_in_hand()
        await self._channel.call(_forget_marks)
        await self._follow_refill()

    async def _follow_refill(self) -> None:
        refill = await self._channel.call(lambda frontier: notes.REFILL.get(frontier, ""))
        if refill and refill != self._refill:
            self._refill = refill
            await self._starts.start_again()


def _for_frontier(position: Position) -> StoreMark:
    return StoreMark(position.id, str(position))


def _shared_position(frontier: Frontier) -> Position | None:
    """The newest row that any node's acks rely on."""
    last_row = frontier.store_mark()
    return Position.parse(last_row.position) if last_row else None


def _forget_marks(frontier: Frontier) -> None:
    frontier.forget_marks()
    notes.REFILL.put(frontier, "", notes.Refill(secrets.token_hex(8)))


def _warn(location: str) -> None:
    logger.warning(
        "%s lacks rows that were stored before: it is new, was restored from a backup, or is a replica that "
        "was behind. The seen marks are forgotten, so pages are fetched again.",
        location,
    )
