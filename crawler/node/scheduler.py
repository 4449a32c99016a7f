"""The Scrapy scheduler. It serves any spider:

SCHEDULER = "shardcrawl.Scheduler"
"""

import logging
from collections import deque
from functools import partial
from typing import Any, Self

from scrapy import Request, Spider, signals
from scrapy.core.scheduler import BaseScheduler
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider, DropItem
from scrapy.utils.asyncio import is_asyncio_available
from scrapy.utils.defer import deferred_from_coro
from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from shardcrawl.crawler.frontier.base import Frontier
from shardcrawl.crawler.node import codec
from shardcrawl.crawler.node.causes import describe
from shardcrawl.crawler.node.fetch import Fetch
from shardcrawl.crawler.node.filled import watch_store
from shardcrawl.crawler.node.heartbeat import Heartbeat
from shardcrawl.crawler.node.hooks import FrontierSpider, Hooks
from shardcrawl.crawler.node.intake import Intake
from shardcrawl.crawler.node.job import Job, current_job
from shardcrawl.crawler.node.node import Node
from shardcrawl.crawler.node.runner import Runner
from shardcrawl.crawler.node.visit import Visit
from shardcrawl.pipelines.dedup import DedupPipeline, NotStored
from shardcrawl.pipelines.errors import ConfigError, ShardcrawlError
from shardcrawl.pipelines.failure import REASON, record_failure

logger = logging.getLogger(__name__)


class Scheduler(BaseScheduler):
    """Sends requests to the frontier. The node leases them back, and runs them itself.

    A request that no leased page led to and that cannot be shared stays in this process, as those of
    `scrapy shell`, `fetch` and `parse` do.
    """

    _intake: Intake
    _runner: Runner

    def __init__(self, crawler: Crawler) -> None:
        self.node: Node | None = None
        self._crawler = crawler
        self._local: deque[Request] = deque()
        self._has_local_work = False
        crawler.signals.connect(self._item_dropped, signals.item_dropped)
        crawler.signals.connect(self._item_failed, signals.item_error)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def open(self, spider: Spider) -> None:
        try:
            if not is_asyncio_available():
                raise ConfigError("The scheduler needs asyncio. Remove TWISTED_REACTOR from your settings.")
            node = Node(self._crawler, spider)
            self._wire(node, spider)
            self.node = node
            if isinstance(spider, FrontierSpider):
                spider.node = node
            elif hasattr(spider, "redis_key") and hasattr(spider, "make_request_from_data"):
                self._adopt_redis_spider(node, spider)
        except ShardcrawlError as error:
            record_failure(self._crawler, error)
            # The engine cannot close cleanly until its pipelines are open too.
            self._crawler.signals.connect(self._refuse_to_start, signals.spider_opened)

    def close(self, reason: str) -> Deferred[None]:
        return deferred_from_coro(self._close(reason))

    def enqueue_request(self, request: Request) -> bool:
        job = current_job.get()
        if job and job.task and not job.task.done():
            return self._intake.follow(job, request)
        try:
            self._intake.put(request)
        except codec.NotShareableError as error:
            logger.debug("%s stays in this process: %s", request.url, error)
            self._local.append(request)
            self._has_local_work = True
        return True

    def next_request(self) -> Request | None:
        if self.node:
            self.node.engine.heed_early_stop()
        return self._local.popleft() if self._local else None

    def has_pending_requests(self) -> bool:
        assert self.node
        channel = self.node.channel
        if not (self._has_local_work or channel.wanted):
            self.node.spawn(channel.open())
            return True
        return bool(self._local) or ((channel.wanted or self._intake.waiting) and not self._runner.finished)

    def __len__(self) -> int:
        """The spider's tasks on all nodes, as last heard."""
        return len(self._local) + (self.node.pending if self.node else 0)

    def _wire(self, node: Node, spider: Spider) -> None:
        """Build the parts that run leases, and hand each what it needs."""
        channel, leases, engine, starts = node.channel, node.leases, node.engine, node.starts
        hooks = spider if isinstance(spider, Hooks) else Hooks()
        self._intake = intake = Intake(spider, hooks, starts, leases.seen, node.counts, node.background)
        new_visit = partial(
            Visit,
            spider=spider,
            hooks=hooks,
            engine=engine,
            origins=node.origins,
            starts=starts,
            intake=intake,
            politeness=node.politeness,
            counts=node.counts,
            leases=leases,
            fail=node.fail,
        )

        async def visit(job: Job) -> None:
            await new_visit(job, Fetch(job, engine, leases, node.politeness)).run()

        def set_up(frontier: Frontier) -> None:
            for warning in frontier.warnings():
                logger.warning("%s", warning)
            pipeline = self._crawler.get_item_pipeline(DedupPipeline)
            if pipeline and pipeline.committer:
                watch_store(frontier, node.config, pipeline.committer, leases, node.background)

        heartbeat = Heartbeat(channel, node.name, node.counts)
        self._runner = Runner(channel, leases, engine, starts, intake, heartbeat, node.background, visit)
        channel.set_up = set_up
        channel.on_open = self._runner.start

    def _adopt_redis_spider(self, node: Node, spider: Any) -> None:
        """A scrapy-redis spider pops a start URL before it queues it. The node claims it atomically."""
        node.listen(spider.redis_key)
        node.standing = True
        self._runner.max_idle_s = getattr(spider, "max_idle_time", 0) or 0
        spider.fetch_data = lambda key, size: []
        self._crawler.signals.disconnect(spider.spider_idle, signals.spider_idle)

    def _refuse_to_start(self) -> None:
        raise CloseSpider(REASON)

    async def _close(self, reason: str) -> None:
        if not self.node:
            return
        try:
            await self._runner.close(reason)
        except ShardcrawlError as error:
            record_failure(self._crawler, error)
        self._crawler.stats.set_value("shardcrawl/left", self.node.pending)

    def _item_dropped(self, exception: DropItem) -> None:
        if job := current_job.get():
            job.dropped += 1
            if isinstance(exception, NotStored):
                job.item_error = str(exception)

    def _item_failed(self, failure: Failure) -> None:
        if (job := current_job.get()) and failure.value:
            job.item_error = f"a pipeline raised {describe(failure.value)}"
