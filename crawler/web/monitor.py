"""The status for the dashboard and the API: the two reports, shared by all who ask at about the same time."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TypeVar

from shardcrawl.crawler.report.status import (
    PERIODS,
    FrontierReport,
    StoreReport,
    report_frontier,
    report_store,
    showable,
)
from shardcrawl.crawler.sites import Sites, Summary
from shardcrawl.crawler.web.backend import Backend
from shardcrawl.crawler.web.cache import BriefCache
from shardcrawl.crawler.web.pool import in_time
from shardcrawl.pipelines.errors import ShardcrawlError
from shardcrawl.pipelines.search.query import QueryError
from shardcrawl.pipelines.store import Store

T = TypeVar("T")


@dataclass
class ServedStore(StoreReport):
    """The store, and the readers that this app runs. `duplicate_rate` is from 0 to 1 over `activity`, or null
    if that is quiet. `broken_sites` are the `limit` most urgent, each as in /api/sites."""

    unindexed: int
    index_error: str | None
    counts_error: str | None


@dataclass
class Status:
    """A part that cannot be reached is null, and its error says why."""

    at: datetime
    store: ServedStore | None
    store_error: str | None
    frontier: FrontierReport | None
    frontier_error: str | None


@dataclass
class Watching:
    """What a page needs in order to say whether sites are being polled."""

    sites: Summary
    has_node: bool
    frontier_error: str | None
    is_starting: bool
    exit_code: int | None  # Of the app's own node, if that has ended.


class Monitor:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._stores: BriefCache[ServedStore] = BriefCache()
        self._frontiers: BriefCache[tuple[FrontierReport | None, str | None]] = BriefCache()

    def status(self, period: str, limit: int) -> Status:
        if period not in PERIODS:
            raise QueryError(f"period must be one of: {', '.join(PERIODS)}.")

        def read() -> ServedStore:
            pool = self._backend.pool
            pool.check()  # Those who wait for a shared answer must not wait for a frozen store in turn.
            return self._stores.get(
                (period, limit), lambda: pool.ask(lambda store: self._store(store, period, limit))
            )

        return Status(datetime.now(UTC), *_attempt(read), *self.frontier(limit))

    def frontier(self, limit: int = 20) -> tuple[FrontierReport | None, str | None]:
        """The frontier's report, or why there is none."""

        def read() -> FrontierReport:
            return in_time("The frontier", lambda: report_frontier(self._backend.config, limit))

        return self._frontiers.get(limit, lambda: _attempt(read))

    def watching(self) -> Watching:
        summary = self._backend.pool.ask(lambda store: Sites(store).summary())
        frontier, error = self.frontier()
        nodes = [node for node in frontier.nodes if node.node in frontier.live_nodes] if frontier else []
        children = self._backend.children
        has_node = any(node.spider == "watch" for node in nodes)
        return Watching(summary, has_node, error, children.is_watching, children.watch_exit_code)

    def _store(self, store: Store, period: str, limit: int) -> ServedStore:
        backend = self._backend
        return ServedStore(
            **vars(report_store(store, backend.config, period, limit)),
            unindexed=backend.snapshot().lacks(store.head()),
            index_error=backend.indexing.error,
            counts_error=backend.counting.error,
        )


def _attempt(read: Callable[[], T]) -> tuple[T | None, str | None]:
    try:
        return read(), None
    except ShardcrawlError as error:
        return None, showable(str(error))
