"""A node: the parts that run leases for one spider, from start to shutdown."""

import asyncio
import contextlib
import contextvars
import logging
import time
from collections.abc import Callable, Coroutine, Iterator, Sequence
from typing import Any, TypeVar

from scrapy import Spider
from scrapy.crawler import Crawler

from shardcrawl.crawler.frontier import open_frontier, policy_from, uses_redis
from shardcrawl.crawler.frontier.base import Added, Frontier, FrontierFullError, PushedKey, Task
from shardcrawl.crawler.node import filled
from shardcrawl.crawler.node.channel import Channel
from shardcrawl.crawler.node.counts import Counts
from shardcrawl.crawler.node.engine import Engine
from shardcrawl.crawler.node.heartbeat import Heartbeat
from shardcrawl.crawler.node.hooks import Hooks
from shardcrawl.crawler.node.job import Job
from shardcrawl.crawler.node.leases import Leases
from shardcrawl.crawler.node.origins import Origins
from shardcrawl.crawler.node.politeness import Politeness
from shardcrawl.crawler.node.starts import Starts
from shardcrawl.crawler.node.visit import Visit
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.dedup import DedupPipeline
from shardcrawl.pipelines.errors import ConfigError, ShardcrawlError
from shardcrawl.pipelines.failure import fail
from shardcrawl.pipelines.store import open_store

logger = logging.getLogger(__name__)
T = TypeVar("T")

_GRACE_S = 5.0  # At shutdown, how long pages in progress may take before they are handed back.
_WATCH_S = 0.2


class Node:
    """Nothing touches the frontier until `begin`, so `scrapy shell` and `scrapy fetch` leave it alone."""

    channel: Channel
    leases: Leases
    origins: Origins

    def __init__(self, crawler: Crawler, spider: Spider) -> None:
        settings = crawler.settings
        self.crawler = crawler
        self.spider = spider
        self.config = Config.from_settings(settings)
        self.hooks = spider if isinstance(spider, Hooks) else Hooks()
        self.politeness = Politeness.from_config(self.config)
        self.counts = Counts(crawler.stats)
        self.engine = Engine(crawler)
        self.starts = Starts(self)
        self.retry_times = self.config.integer("RETRY_TIMES") if settings.getbool("RETRY_ENABLED") else 0
        self.retry_statuses = {int(code) for code in settings.getlist("RETRY_HTTP_CODES")}
        self.obeys_robots = self.config.flag("ROBOTSTXT_OBEY")
        self.standing = self.config.flag("WORKER")  # It waits for work, rather than end when drained.
        self.max_idle_s = 0.0  # A standing node ends after this long with no work. 0 is never.
        self.opened = False
        self._policy = policy_from(self.config)
        self._concurrency = self.config.integer("CONCURRENT_REQUESTS") or 1000
        self._pushed: PushedKey | None = None
        self._opening: asyncio.Task[None] | None = None
        self._pumping: asyncio.Task[None] | None = None
        self._background: set[asyncio.Task[None]] = set()
        self._queueing = 0  # Calls under way that add tasks.
        self._additions = 0
        self._counted_additions = -1  # `leases.pending` is stale unless this equals `_additions`.
        self._busy_at = time.monotonic()
        self._leasing = True
        self._stopping = False
        self._visits: set[asyncio.Task[None]] = set()

    # What spiders and the scheduler use.

    def begin(self) -> None:
        if self._opening is None:
            self._opening = self.spawn(self._open())

    async def call(self, function: Callable[[Frontier], T]) -> T:
        """Run `function` on the frontier, off the event loop. An outage is waited out."""
        if not self.opened:
            self.begin()
            assert self._opening
            await asyncio.shield(self._opening)
            if not self.opened:
                raise ShardcrawlError("The node did not start.")  # Never shown: the first failure is.
        return await self.channel.call(function)

    async def queue(self, function: Callable[[Frontier], T]) -> T:
        """Like `call`, for a function that adds tasks."""
        self._queueing += 1
        try:
            return await self.call(function)
        finally:
            self._queueing -= 1
            self._additions += 1
            self.wake()

    async def add(self, site: str, tasks: Sequence[Task]) -> list[Added]:
        """Queue tasks that no leased page led to."""
        return await self.queue(lambda frontier: frontier.add(self.spider.name, site, tasks))

    async def room_below(self, most: int) -> None:
        """Wait until fewer than `most` of the spider's tasks are pending, on all nodes."""
        await self.call(lambda frontier: None)
        while self._counted_additions != self._additions or self.pending >= most:
            await asyncio.sleep(_WATCH_S / 4)

    def listen(self, key: str | None = None) -> None:
        """Take the start URLs that are pushed to Redis, as scrapy-redis lays them out."""
        if not uses_redis(self.config):
            raise ConfigError(
                f"The spider {self.spider.name} reads its start URLs from Redis. Set REDIS_URL."
            )
        name = key or (self.config.text("REDIS_START_URLS_KEY") % {"name": self.spider.name})
        as_set, as_zset = (self.config.flag(f"REDIS_START_URLS_AS_{kind}") for kind in ("SET", "ZSET"))
        self._pushed = PushedKey(name, "set" if as_set else "zset" if as_zset else "list")

    @contextlib.contextmanager
    def holding_off(self) -> Iterator[None]:
        """Lease nothing meanwhile."""
        self._leasing = False
        try:
            yield
        finally:
            self._leasing = True

    def wake(self) -> None:
        if self.opened:
            self.leases.wake()

    def fail(self, error: ShardcrawlError) -> None:
        fail(self.crawler, error)

    @property
    def begun(self) -> bool:
        return self._opening is not None

    @property
    def pending(self) -> int:
        """The spider's tasks on all nodes, as last heard."""
        return (self.leases.pending or 0) if self.opened else 0

    @property
    def drained(self) -> bool:
        """Nothing is queued or in flight on any node, by a count taken after all that this one added."""
        return (
            self.opened
            and self.leases.pending == 0
            and self._counted_additions == self._additions
            and not (self.leases.jobs or self.starts.waiting or self._queueing)
        )

    @property
    def finished(self) -> bool:
        waits = self.standing and not (
            self.max_idle_s and time.monotonic() - self._busy_at >= self.max_idle_s
        )
        return self.drained and not waits

    async def close(self, reason: str) -> None:
        """Report what is left to report. With the frontier away, leases are left to expire."""
        self._stopping = True
        for task in self._background - {self._pumping}:
            task.cancel()
        if not self.opened:
            return
        self.wake()
        with contextlib.suppress(TimeoutError, ShardcrawlError):
            async with asyncio.timeout(_GRACE_S):
                assert self._pumping
                await self._pumping
                self.channel.stop_waiting()
                self.leases.release_parked()
                while self.leases.has_news:
                    with contextlib.suppress(FrontierFullError):
                        await self.leases.exchange(take_more=False)
                    self.leases.release_parked()
                await self._heartbeat.leave()
        self.crawler.stats.set_value("shardcrawl/left", self.pending)
        try:
            if reason == "finished" and not self.standing:
                await self.starts.check()
        finally:
            self.channel.close()

    # The node's own work.

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Run `work` beside the crawl, outside any lease. If it fails, the crawl does."""

        async def guarded() -> None:
            try:
                await work
            except ShardcrawlError as error:
                if not self._stopping:
                    self.fail(error)
            except Exception as error:
                logger.exception("The node broke down")
                self.fail(
                    ShardcrawlError(f"The node broke down: {error!r}. Nothing is lost. Please report this.")
                )

        task = asyncio.create_task(guarded(), context=contextvars.Context())
        self._background.add(task)
        task.add_done_callback(self._background.discard)
        task.add_done_callback(lambda _: work.close())  # In case it was cancelled before it began.
        return task

    async def _open(self) -> None:
        config, name, lease_s = self.config, self.spider.name, self._policy.lease_ms / 1000
        outage_s = config.number("OUTAGE_SECONDS")
        self.channel = Channel(await asyncio.to_thread(open_frontier, config), outage_s, lease_s / 3)
        for warning in await self.channel.call(lambda frontier: frontier.warnings()):
            logger.warning("%s", warning)
        self.leases = Leases(self.channel, name, self._concurrency, lease_s, self._run_job)
        agent = config.text("ROBOTSTXT_USER_AGENT") or config.text("USER_AGENT")
        self.origins = Origins(self.channel, agent, self.obeys_robots, self._policy.lease_ms)
        await self._watch_store()
        self._heartbeat = Heartbeat(self.channel, name, self.counts)
        self.opened = True
        self._pumping = self.spawn(self._pump())
        for work in (self._watch(), self._heartbeat.beat(), self._heartbeat.sweep()):
            self.spawn(work)

    async def _watch_store(self) -> None:
        pipeline = self.crawler.get_item_pipeline(DedupPipeline)
        if not (committer := pipeline and pipeline.committer):
            return
        location = committer.store.location

        def check(frontier: Frontier) -> None:
            # A connection of its own: the pipeline's may be writing the spider's start items.
            with open_store(self.config, read_only=True) as store:
                filled.check_store(frontier, store, self.spider.name)

        await self.channel.call(check)
        self.leases.store_mark = lambda: filled.mark_of(committer.position)
        committer.on_step_back = lambda: self.spawn(
            self.call(lambda frontier: filled.refill(frontier, location))
        )

    async def _pump(self) -> None:
        was_finished = False
        while not self._stopping:
            additions = self._additions
            self.leases.pushed = self._pushed
            await self.leases.exchange(take_more=self._leasing and self.engine.accepts_work)
            self._counted_additions = additions
            if not self.drained:
                self._busy_at = time.monotonic()
            if self.finished and not was_finished:
                self.engine.wake()
            was_finished = self.finished
            await self.leases.wait()

    async def _watch(self) -> None:
        while not self.engine.closing:
            await asyncio.sleep(_WATCH_S)
            self.leases.abandon_late_downloads()
        await asyncio.sleep(_GRACE_S)
        for task in self._visits:
            task.cancel()

    def _run_job(self, job: Job) -> None:
        job.task = asyncio.create_task(Visit(self, job).run())
        self._visits.add(job.task)
        job.task.add_done_callback(self._visits.discard)
