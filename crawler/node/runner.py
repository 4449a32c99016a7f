"""Runs a node's leases, from the moment that the frontier opens until shutdown."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from shardcrawl.crawler.node.background import Background
from shardcrawl.crawler.node.callbacks import Callbacks
from shardcrawl.crawler.node.channel import Channel
from shardcrawl.crawler.node.engine import Engine
from shardcrawl.crawler.node.heartbeat import Heartbeat
from shardcrawl.crawler.node.intake import Intake
from shardcrawl.crawler.node.job import Job
from shardcrawl.crawler.node.leases import Leases
from shardcrawl.crawler.node.membership import Membership
from shardcrawl.crawler.node.starts import Starts
from shardcrawl.crawler.node.store_watch import StoreWatch
from shardcrawl.pipelines.errors import ShardcrawlError
from shardcrawl.pipelines.failure import REASON
from shardcrawl.pipelines.words import plural

logger = logging.getLogger(__name__)

_GRACE_S = 5.0  # At shutdown, how long pages in progress may take before they are handed back.
_WATCH_S = 0.2


@dataclass
class Runner:
    channel: Channel
    leases: Leases
    engine: Engine
    starts: Starts
    intake: Intake
    callbacks: Callbacks
    heartbeat: Heartbeat
    membership: Membership
    store_watch: StoreWatch
    background: Background
    visit: Callable[[Job], Coroutine[Any, Any, None]]
    max_idle_s: float = 0.0  # A standing node ends after this long with no work. 0 is never.
    _busy_at: float = field(default_factory=time.monotonic)
    _engine_knows: bool = False  # It has been told that the crawl is finished.
    _pumping: asyncio.Task[None] | None = None
    _last_look: asyncio.Task[None] | None = None  # At the store, since the frontier was last drained.
    _visits: set[asyncio.Task[None]] = field(default_factory=set)

    def start(self) -> None:
        self.leases.on_wipe = self._after_wipe
        self._pumping = self.background.spawn(self._pump())
        for work in (self._watch(), self.heartbeat.beat(), self.heartbeat.sweep(), self.store_watch.run()):
            self.background.spawn(work)

    def has_work(self) -> bool:
        """The answer to the engine's question."""
        self._engine_knows = self._finished
        return not self._engine_knows

    @property
    def _finished(self) -> bool:
        return self._may_end and self._last_look is not None and self._last_look.done()

    @property
    def _may_end(self) -> bool:
        if not self._drained:
            return False
        if not self.starts.standing:
            return True
        return 0 < self.max_idle_s <= time.monotonic() - self._busy_at

    async def close(self, reason: str) -> None:
        """Report what is left to report. With the frontier away, leases are left to expire."""
        self.background.stop(but=self._pumping)
        try:
            if self._pumping:
                self.leases.wake()
                with contextlib.suppress(TimeoutError, ShardcrawlError):
                    async with asyncio.timeout(_GRACE_S):
                        await self._pumping
                        self.channel.stop_waiting()
                        await self.leases.report_the_rest()
                        leave = partial(
                            self.membership.leave,
                            failed=reason == REASON,
                            start_over=reason == REASON and self.callbacks.met_unfit_items,
                        )
                        await self.channel.call(leave)
                if reason == "finished" and not self.starts.standing:
                    await self.starts.check()
        finally:
            self.channel.close()

    @property
    def _drained(self) -> bool:
        return self.leases.drained and not self.intake.waiting

    def _after_wipe(self, lost: int) -> None:
        said = f"The frontier at {self.channel.location} was reset or deleted in mid-crawl"
        if lost and not self.starts.standing:
            raise ShardcrawlError(
                f"{said}, with {plural(lost, 'request')} in its queue. Run the same command again."
            )
        logger.warning("%s. %s were in its queue.", said, plural(lost, "request"))

    async def _pump(self) -> None:
        while not self.background.stopping:
            for job in await self.leases.exchange(take_more=self.engine.accepts_work):
                job.task = asyncio.create_task(self.visit(job))
                self._visits.add(job.task)
                job.task.add_done_callback(self._visits.discard)
            if not self._drained:
                self._busy_at, self._engine_knows, self._last_look = time.monotonic(), False, None
            elif self._may_end and self._last_look is None:
                self._last_look = self.background.spawn(self.store_watch.last_look())
                self._last_look.add_done_callback(lambda _: self.leases.wake())
            # The engine does not ask while the spider's start() runs, so one wake may not be enough.
            if self._finished and not self._engine_knows:
                self.engine.wake()
            await self.leases.wait()

    async def _watch(self) -> None:
        while not self.engine.closing:
            await asyncio.sleep(_WATCH_S)
            self.leases.abandon_late_downloads()
        await asyncio.sleep(_GRACE_S)
        for task in self._visits:
            task.cancel()
        self.leases.turns.close()
