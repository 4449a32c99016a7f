"""What the routes share: the store's connections, the index, and the two jobs that follow the change feed."""

import threading
import time
from collections.abc import Callable, Mapping
from typing import Self, TypeVar

from shardcrawl.crawler.web.children import Children
from shardcrawl.crawler.web.follower import Follower
from shardcrawl.crawler.web.pool import StorePool
from shardcrawl.pipelines import trends
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.search.index import Snapshot
from shardcrawl.pipelines.search.indexer import Indexer
from shardcrawl.pipelines.search.query import Query
from shardcrawl.pipelines.search.results import Finder, Page
from shardcrawl.pipelines.store import Store, open_store

T = TypeVar("T")

_FIRST_STEP_SECONDS = 5.0
_LEVEL_SECONDS = 4.0
_TIDY_SECONDS = 600.0  # Old hours are rolled up even when nothing new is stored.


class Backend:
    """Holds WEB_CONNECTIONS store connections for requests, one for the index and one for the counts."""

    def __init__(self, config: Config, command_line: Mapping[str, str] | None = None) -> None:
        """`command_line` holds the settings that commands beside the app would not find by themselves."""
        self.config = config
        self.children = Children(command_line or {})
        self.pool = StorePool(config, config.integer("WEB_CONNECTIONS", minimum=1))
        self._indexer = Indexer(config, self.pool.location)
        self._feed = Store(config, read_only=True)
        self._counts = Store(config, read_only=False) if config.flag("WEB_UPDATE_TRENDS") else None
        self._tidy_at = 0.0
        self._stopping = threading.Event()
        self.indexing = Follower("search index", self._index, 0.5, self._stopping)
        self.counting = Follower("trend counter", self._count, 1.0, self._stopping)

    def __enter__(self) -> Self:
        self.indexing.start()
        self.counting.start()
        # Unless there is much to catch up on, the very first request then gets a full answer.
        deadline = time.monotonic() + _FIRST_STEP_SECONDS
        for follower in (self.indexing, self.counting):
            follower.tried.wait(deadline - time.monotonic())
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self.children.close()
        if self.indexing.join():
            self._indexer.close()
            self._feed.close()
        if self.counting.join():
            self.pool.close()
            if self._counts:
                self._counts.close()

    def writable_store(self) -> Store:
        """For one change. Close it afterwards."""
        self.pool.check()
        return open_store(self.config)

    def snapshot(self) -> Snapshot:
        return self._indexer.snapshot

    def level_snapshot(self, store: Store) -> Snapshot:
        """One that lacks nothing stored so far. Raises `IndexBehindError` if that takes too long."""
        return self._indexer.level_snapshot(store, _LEVEL_SECONDS)

    def find(self, question: Callable[[Finder], T]) -> T:
        return self.pool.ask(lambda store: question(Finder(store, self.snapshot())))

    def page(self, query: Query, cursor: str, limit: int) -> Page:
        page = self.find(lambda finder: finder.page(query, cursor, limit))
        page.index_error = self.indexing.error if page.unindexed else None
        return page

    def _index(self) -> bool:
        before = self.snapshot().checkpoint.last_id
        reached = self._indexer.step(self._feed, self._stopping.is_set)
        # Under a steady crawl, the pause gathers rows into fewer commits.
        return reached > before and self._feed.last_id() - reached > 1000

    def _count(self) -> bool:
        if self._counts is None:
            return False
        # Asked on a read-only connection, so that `serve` never makes a store.
        lag = self.pool.ask(lambda store: trends.lag(store, self.config))
        if lag.counter != "default" or not (lag.behind or (lag.counted and time.monotonic() > self._tidy_at)):
            return False
        counted = trends.update(self._counts, self.config, seconds=1)
        # A long chore, such as packing the counts of an older release, goes on at the next step.
        self._tidy_at = 0 if trends.has_chore(self._counts) else time.monotonic() + _TIDY_SECONDS
        return 0 < counted < lag.behind
