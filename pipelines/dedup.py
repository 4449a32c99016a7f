"""The item pipeline: clean, key, store. It works in any Scrapy project:

ITEM_PIPELINES = {"shardcrawl.DedupPipeline": 800}
"""

import logging
from typing import Any, Self

from itemadapter import ItemAdapter
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider, DropItem
from scrapy.utils.asyncio import run_in_thread

from shardcrawl.pipelines.commits import Committer
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import ShardcrawlError
from shardcrawl.pipelines.failure import REASON, fail, record_failure
from shardcrawl.pipelines.store import Key, Record, RecordError, open_store

logger = logging.getLogger(__name__)

_URLS_ON_ONE_KEY = 10  # This many different pages with one title and author are no coincidence.
_KEYS_WATCHED = 2000


class DuplicateItem(DropItem):
    """The store has this title and author already."""


class NotStored(DropItem):
    """The store failed, and the crawl is ending. The item's page must not be acked."""


class DedupPipeline:
    """A new item goes on to later pipelines once it is committed. Any other is dropped."""

    def __init__(self, crawler: Crawler) -> None:
        self.committer: Committer | None = None
        self._crawler = crawler
        self._urls_by_key: dict[tuple[str, Key], set[str]] = {}
        self._warned_hosts: set[str] = set()

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def open_spider(self) -> None:
        config = Config.from_settings(self._crawler.settings)
        try:
            outage_s = config.number("OUTAGE_SECONDS")
            self.committer = await run_in_thread(lambda: Committer(open_store(config), outage_s))
        except ShardcrawlError as error:
            record_failure(self._crawler, error)
            raise CloseSpider(REASON) from error
        self._crawler.stats.set_value("shardcrawl/store", self.committer.store.location)

    async def close_spider(self) -> None:
        if self.committer:
            await self.committer.close()

    async def process_item(self, item: Any) -> Any:
        assert self.committer
        stats = self._crawler.stats
        try:
            record = Record.from_item(item if type(item) is dict else ItemAdapter(item).asdict())
        except RecordError as error:
            stats.inc_value("shardcrawl/skipped/item too large")
            logger.warning("%s", error)
            raise DropItem(str(error), log_level="DEBUG") from error
        if record is None:
            stats.inc_value("shardcrawl/skipped/no title")
            raise DropItem("It has no title.", log_level="DEBUG")
        try:
            new_id = await self.committer.add(record)
        except ShardcrawlError as error:
            fail(self._crawler, error)
            raise NotStored(str(error), log_level="DEBUG") from error
        if new_id is None:
            stats.inc_value("shardcrawl/duplicate")
            self._watch_for_misread(record)
            raise DuplicateItem("It is stored already.", log_level="DEBUG")
        stats.inc_value("shardcrawl/new")
        return item

    def _watch_for_misread(self, record: Record) -> None:
        if record.host in self._warned_hosts:
            return
        urls = self._urls_by_key.pop((record.host, record.key), set()) | {record.url}
        self._urls_by_key[record.host, record.key] = urls  # Now the newest, so it is the last to be dropped.
        if len(self._urls_by_key) > _KEYS_WATCHED:
            del self._urls_by_key[next(iter(self._urls_by_key))]
        if len(urls) >= _URLS_ON_ONE_KEY:
            self._warned_hosts.add(record.host)
            logger.warning(
                "%d URLs of %s have the same title, %r, and author, so they are one row. The title is "
                "probably misread: see `shardcrawl extract %s`, and name the title in a site rule.",
                len(urls),
                record.host,
                record.title[:80],
                record.url,
            )
