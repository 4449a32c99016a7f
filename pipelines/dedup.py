"""The item pipeline: clean, key, store. It works in any Scrapy project:

ITEM_PIPELINES = {"shardcrawl.DedupPipeline": 800}
"""

import logging
import threading
from typing import Any, Self

from itemadapter import ItemAdapter
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider, DropItem
from scrapy.utils.asyncio import run_in_thread

from shardcrawl.pipelines.commits import Committer
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import ConfigError, ShardcrawlError
from shardcrawl.pipelines.failure import REASON, fail, record_failure
from shardcrawl.pipelines.items import ItemReader, PageItem
from shardcrawl.pipelines.store import Key, Record, RecordError, open_store, upgrade
from shardcrawl.pipelines.words import plural

logger = logging.getLogger(__name__)

_URLS_ON_ONE_KEY = 10  # This many different pages with one title and author are no coincidence.
_KEYS_WATCHED = 2000
_UNFIT_ITEMS_TO_FAIL = 1000  # If none has fitted by then, the rest of the crawl would be wasted too.
_FIELDS_NAMED = 30


class DuplicateItem(DropItem):
    """The store has this title and author already."""


class NotStored(DropItem):
    """The store failed, and the crawl is ending. The item's page must not be acked."""


class UnfitItem(DropItem):
    """The item lacks its title, or a field of DEDUP_KEY. Its page must be fetched again by the next run."""


class DedupPipeline:
    """A new post or version goes on to later pipelines once it is committed. Any other item is dropped."""

    def __init__(self, crawler: Crawler) -> None:
        self.committer: Committer | None = None
        self._crawler = crawler
        self._reader = ItemReader({}, [])
        self._stop_migrating = threading.Event()
        self._any_fitted = False
        self._unfit_items = 0
        self._unfit_fields: dict[str, None] = {}  # In the order in which they came.
        self._urls_by_key: dict[tuple[str, Key], set[str]] = {}
        self._warned_hosts: set[str] = set()

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def open_spider(self) -> None:
        config = Config.from_settings(self._crawler.settings)
        try:
            self._reader = ItemReader.from_config(config)
            outage_s = config.number("OUTAGE_SECONDS")
            self.committer = await run_in_thread(lambda: Committer(open_store(config), outage_s))
        except ShardcrawlError as error:
            record_failure(self._crawler, error)
            raise CloseSpider(REASON) from error
        store = self.committer.store
        self._crawler.stats.set_value("shardcrawl/store", store.location)
        if shards := upgrade.waiting(store.catalog):
            logger.info("Migrating %s in the background.", plural(len(shards), "shard"))
            self._stop_migrating = upgrade.migrate_in_background(config)

    async def close_spider(self) -> None:
        self._stop_migrating.set()
        if self._unfit_items and not self._any_fitted:
            record_failure(self._crawler, self._nothing_fits())
        if self.committer:
            await self.committer.close()

    async def process_item(self, item: Any) -> Any:
        assert self.committer
        stats = self._crawler.stats
        record = self._record_of(item if type(item) in (dict, PageItem) else ItemAdapter(item).asdict())
        try:
            outcome = await self.committer.save(record)
        except ShardcrawlError as error:
            fail(self._crawler, error)
            raise NotStored(str(error), log_level="DEBUG") from error
        if record.published_dropped:
            stats.inc_value("shardcrawl/published time dropped")
        if outcome.kind == "erased":
            stats.inc_value("shardcrawl/skipped/erased")
            raise DropItem("It was erased from the store.", log_level="DEBUG")
        if outcome.kind == "sighting":
            stats.inc_value("shardcrawl/sighting")
            self._watch_for_misread(record)
        if outcome.kind in ("sighting", "duplicate"):
            stats.inc_value("shardcrawl/duplicate")
            raise DuplicateItem("It is stored already.", log_level="DEBUG")
        stats.inc_value("shardcrawl/new" if outcome.kind == "new" else "shardcrawl/version")
        return item

    def _record_of(self, fields: dict[str, Any]) -> Record:
        stats = self._crawler.stats
        try:
            record = self._reader.read(fields)
        except RecordError as error:
            stats.inc_value("shardcrawl/skipped/item too large")
            logger.warning("%s", error)
            raise DropItem(str(error), log_level="DEBUG") from error
        if record is not None:
            self._any_fitted = True
            return record
        stats.inc_value("shardcrawl/skipped/no key" if self._reader.key else "shardcrawl/skipped/no title")
        self._unfit_items += 1
        if len(self._unfit_fields) < _FIELDS_NAMED:
            self._unfit_fields |= dict.fromkeys(map(str, fields))
        if self._unfit_items == _UNFIT_ITEMS_TO_FAIL and not self._any_fitted:
            fail(self._crawler, self._nothing_fits())
        raise UnfitItem(f"It has no {' or no '.join(self._reader.needed)}.", log_level="DEBUG")

    def _nothing_fits(self) -> ConfigError:
        came = ", ".join(list(self._unfit_fields)[:_FIELDS_NAMED]) or "none"
        return ConfigError(
            f"No item was stored: {plural(self._unfit_items, 'item')} came, and none had a value in "
            f"{' and '.join(f'`{name}`' for name in self._reader.needed)}. The fields that came: {came}. "
            'Name the title with DEDUP_FIELDS = {"title": "FIELD"}, or the key with DEDUP_KEY = ["FIELD"].'
        )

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
