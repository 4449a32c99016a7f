"""The Scrapy scheduler. It serves any spider:

SCHEDULER = "shardcrawl.Scheduler"
"""

import logging
from collections import deque
from typing import Any, Self

from scrapy import Request, Spider, signals
from scrapy.core.scheduler import BaseScheduler
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider
from scrapy.utils.asyncio import is_asyncio_available
from scrapy.utils.defer import deferred_from_coro
from twisted.internet.defer import Deferred

from shardcrawl.crawler.node.engine import is_from_a_tool, untested_scrapy
from shardcrawl.crawler.node.feeds import feed_warnings
from shardcrawl.crawler.node.guest.differences import differences
from shardcrawl.crawler.node.hooks import FrontierSpider, Hooks
from shardcrawl.crawler.node.job import current_job
from shardcrawl.crawler.node.node import Node
from shardcrawl.crawler.node.runner import Runner
from shardcrawl.crawler.node.wiring import wire
from shardcrawl.pipelines.config import Config, unknown_variables
from shardcrawl.pipelines.errors import ConfigError, ShardcrawlError
from shardcrawl.pipelines.failure import REASON, record_failure
from shardcrawl.pipelines.words import plural

logger = logging.getLogger(__name__)


class Scheduler(BaseScheduler):
    """Sends requests to the frontier. The node leases them back, and runs them itself.

    The requests of `scrapy shell`, `fetch`, `parse` and `check` stay in this process.
    """

    _runner: Runner

    def __init__(self, crawler: Crawler) -> None:
        self.node: Node | None = None
        self._crawler = crawler
        self._tool_requests: deque[Request] = deque()
        self._serves_a_tool = False
        self._is_guest = False

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def open(self, spider: Spider) -> None:
        settings = self._crawler.settings
        self._is_guest = not isinstance(spider, Hooks)
        try:
            for warning in (*untested_scrapy(), *unknown_variables(), *feed_warnings(settings)):
                logger.warning("%s", warning)
            if not is_asyncio_available():
                raise ConfigError("The scheduler needs asyncio. Remove TWISTED_REACTOR from your settings.")
            name = spider.name
            if self._is_guest:
                for difference in differences(settings, type(spider)):
                    logger.warning("%s", difference)
                if job_name := Config.from_settings(settings).text("JOB_NAME"):
                    name = f"{name}:{job_name}"
            node = Node(self._crawler, spider, name)
            self._runner = wire(self._crawler, spider, node)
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
        if not self.node:
            return False
        job = current_job.get()
        if job and job.task and not job.task.done():
            return self._runner.intake.follow(job, request)
        if is_from_a_tool(request):
            self._serves_a_tool = True
            self.node.engine.send_downloads_to(None)
            self._tool_requests.append(request)
            return True
        return self._runner.intake.put(request)

    def next_request(self) -> Request | None:
        if self.node:
            self.node.engine.heed_early_stop()
        return self._tool_requests.popleft() if self._tool_requests else None

    def has_pending_requests(self) -> bool:
        assert self.node
        if self._serves_a_tool and not self.node.channel.wanted:
            return bool(self._tool_requests)
        if not self.node.channel.wanted:
            self.node.spawn(self.node.channel.open())
        return bool(self._tool_requests) or self._runner.has_work()

    def __len__(self) -> int:
        """The spider's tasks on all nodes, as last heard."""
        return len(self._tool_requests) + (self.node.pending if self.node else 0)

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
        if self._is_guest:
            self._sum_up(self.node)

    def _sum_up(self, node: Node) -> None:
        if skipped := node.counts.own["seen_before"]:
            logger.warning(
                "Skipped %s as seen in an earlier crawl, so their items are not in this one. To fetch them "
                "all, add -s SCHEDULER_FLUSH_ON_START=1, or set SCHEDULER_PERSIST = False.",
                plural(skipped, "page"),
            )
        if dead := node.counts.own["dead"]:
            logger.warning(
                "Set aside %s. `shardcrawl status` lists them, and `shardcrawl requeue` tries them again.",
                plural(dead, "page"),
            )
