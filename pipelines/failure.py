"""Ends a crawl that cannot do its job: one line in the log, and a non-zero exit code."""

import logging
from weakref import WeakSet

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.utils.defer import deferred_from_coro

from shardcrawl.pipelines.config import hide_passwords
from shardcrawl.pipelines.errors import ShardcrawlError

logger = logging.getLogger(__name__)

FAILURE = "shardcrawl/failure"  # The stat that holds the message.
REASON = "failed"
# The stats cannot tell: scrapy-redis's collector shares them between nodes and runs, and reads only numbers.
_failed: WeakSet[Crawler] = WeakSet()


def record_failure(crawler: Crawler, error: ShardcrawlError) -> bool:
    """Log the error, unless an earlier one is ending the crawl already. True if it is the first."""
    if crawler in _failed:
        return False
    _failed.add(crawler)
    message = hide_passwords(str(error))
    crawler.stats.set_value(FAILURE, message)
    logger.error("%s", message)

    def forget_spider() -> None:
        # Scrapy's own `crawl` command exits 0 whatever happened, unless the crawler ends with no spider.
        crawler.spider = None

    crawler.signals.connect(forget_spider, signals.spider_closed, weak=False)
    return True


def fail(crawler: Crawler, error: ShardcrawlError) -> None:
    """Record the error and close the spider."""
    if record_failure(crawler, error) and crawler.engine.spider is not None:
        deferred_from_coro(crawler.engine.close_spider_async(reason=REASON))
