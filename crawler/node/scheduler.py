"""The Scrapy scheduler. It serves any spider:

SCHEDULER = "shardcrawl.Scheduler"
"""

import logging
from collections import deque
from typing import Self

from scrapy import Request, Spider, signals
from scrapy.core.scheduler import BaseScheduler
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider, DropItem
from scrapy.utils.asyncio import is_asyncio_available
from scrapy.utils.defer import deferred_from_coro
from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from shardcrawl.crawler.node import codec
from shardcrawl.crawler.node.fetch import describe
from shardcrawl.crawler.node.hooks import FrontierSpider
from shardcrawl.crawler.node.job import Job, current_job
from shardcrawl.crawler.node.node import Node
from shardcrawl.pipelines.dedup import NotStored
from shardcrawl.pipelines.errors import ConfigError, ShardcrawlError
from shardcrawl.pipelines.failure import REASON, record_failure

logger = logging.getLogger(__name__)


class Scheduler(BaseScheduler):
    """Sends requests to the frontier. The node leases them back, and runs them itself.

    A request that no leased page led to and that cannot be shared stays in this process, as those of
    `scrapy shell`, `fetch` and `parse` do.
    """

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
            self.node = Node(self._crawler, spider)
            if isinstance(spider, FrontierSpider):
                spider.node = self.node
            elif hasattr(spider, "redis_key") and hasattr(spider, "make_request_from_data"):
                self._adopt_redis_spider(self.node, spider)
        except ShardcrawlError as error:
            record_failure(self._crawler, error)
            # The engine cannot close cleanly until its pipelines are open too.
            self._crawler.signals.connect(self._refuse_to_start, signals.spider_opened)

    def close(self, reason: str) -> Deferred[None]:
        return deferred_from_coro(self._close(reason))

    def enqueue_request(self, request: Request) -> bool:
        assert self.node
        job = current_job.get()
        if job and job.task and not job.task.done():
            return self._follow(self.node, job, request)
        try:
            self.node.starts.put(request)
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
        if not self._has_local_work:
            self.node.begin()
        return bool(self._local) or (self.node.begun and not self.node.finished)

    def __len__(self) -> int:
        """The spider's tasks on all nodes, as last heard."""
        return len(self._local) + (self.node.pending if self.node else 0)

    def _follow(self, node: Node, job: Job, request: Request) -> bool:
        request.meta.pop("is_start_request", None)  # A callback may have passed its whole meta on.
        try:
            mark, key = node.hooks.identify(request, node.spider)
            if not (request.dont_filter or node.leases.seen.unseen([key])):
                return False
            job.follow(codec.request_task(request, node.spider, mark, request.dont_filter), key)
        except ValueError as error:
            logger.error("Cannot queue %s: %s", request.url, error)
            node.counts.error("cannot be queued")
            return False
        return True

    def _adopt_redis_spider(self, node: Node, spider: Spider) -> None:
        """A scrapy-redis spider pops a start URL before it queues it. The node claims it atomically."""
        node.listen(spider.redis_key)  # type: ignore[attr-defined]
        node.standing = True
        node.max_idle_s = getattr(spider, "max_idle_time", 0) or 0
        spider.fetch_data = lambda key, size: []  # type: ignore[attr-defined]
        self._crawler.signals.disconnect(spider.spider_idle, signals.spider_idle)  # type: ignore[attr-defined]

    def _refuse_to_start(self) -> None:
        raise CloseSpider(REASON)

    async def _close(self, reason: str) -> None:
        try:
            if self.node:
                await self.node.close(reason)
        except ShardcrawlError as error:
            record_failure(self._crawler, error)

    def _item_dropped(self, exception: DropItem) -> None:
        if job := current_job.get():
            job.dropped += 1
            if isinstance(exception, NotStored):
                job.item_error = str(exception)

    def _item_failed(self, failure: Failure) -> None:
        if (job := current_job.get()) and failure.value:
            job.item_error = f"a pipeline raised {describe(failure.value)}"
