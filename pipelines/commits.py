"""Group commit: the items that arrive together share one transaction, off the event loop."""

import logging
from collections.abc import Callable

from scrapy.utils.asyncio import run_in_thread, sleep
from scrapy.utils.defer import deferred_from_coro, maybe_deferred_to_future
from twisted.internet.defer import Deferred

from shardcrawl.pipelines.errors import ShardcrawlError, UnavailableError
from shardcrawl.pipelines.outage import Outage
from shardcrawl.pipelines.store import Outcome, Position, Record, Store

logger = logging.getLogger(__name__)

_MAX_BATCH = 1000
# A commit costs about as much as a page. While items come fast, waiting a little makes batches larger.
_LINGER_PER_ITEM_S = 0.004
_MAX_LINGER_S = 0.06


def _as_ours(error: Exception) -> ShardcrawlError:
    """Any failure of the store ends the crawl. Going on would turn the whole queue into dead letters."""
    if isinstance(error, ShardcrawlError):
        return error
    logger.error("The store broke down", exc_info=error)
    return ShardcrawlError(f"The store broke down: {error!r}. Nothing is lost. Please report this.")


class Committer:
    """Holds no more than its callers wait for, so a slow store slows the crawl and grows no buffer."""

    def __init__(self, store: Store, outage_s: float) -> None:
        self.store = store
        self.position: Position = store.position()  # The newest row that this writer has relied on.
        self.on_step_back: Callable[[], object] = lambda: None  # The store lost rows: a backup was restored.
        self._outage = Outage(outage_s)
        self._waiting: list[tuple[Record, Deferred[Outcome]]] = []
        self._flushing: Deferred[None] | None = None
        self._error: ShardcrawlError | None = None
        self._closing = False

    async def add(self, record: Record) -> int | None:
        """The new row's id, or None if the record made none. Returns only after the commit."""
        return (await self.save(record)).id

    async def save(self, record: Record) -> Outcome:
        """What became of the record. Returns only after the commit."""
        if self._error:
            raise self._error
        done: Deferred[Outcome] = Deferred()
        self._waiting.append((record, done))
        if self._flushing is None:
            self._flushing = deferred_from_coro(self._flush())
        return await maybe_deferred_to_future(done)

    async def close(self) -> None:
        self._closing = True
        if self._flushing is not None:
            await maybe_deferred_to_future(self._flushing)
        await run_in_thread(self.store.close)

    async def _flush(self) -> None:
        linger_s = 0.0
        while True:
            await sleep(linger_s)
            batch, self._waiting = self._waiting[:_MAX_BATCH], self._waiting[_MAX_BATCH:]
            if not batch:
                self._flushing = None
                return
            try:
                outcomes = await self._commit([record for record, _ in batch])
            except Exception as raised:
                self._error = error = _as_ours(raised)
                for _, done in batch + self._waiting:
                    if not done.called:
                        done.errback(error)
                self._waiting = []
                continue
            for (_, done), outcome in zip(batch, outcomes, strict=True):
                if not done.called:  # Its page was handed back meanwhile.
                    done.callback(outcome)
            linger_s = min(_MAX_LINGER_S, len(batch) * _LINGER_PER_ITEM_S)
            if len(batch) == _MAX_BATCH:
                linger_s = 0.0

    async def _commit(self, records: list[Record]) -> list[Outcome]:
        while True:
            try:
                outcomes, stepped_back = await run_in_thread(self._write, records)
            except UnavailableError as error:
                if self._closing:
                    raise
                await sleep(self._outage.failed(error))
                continue
            self._outage.succeeded()
            if stepped_back:
                self.on_step_back()
            return outcomes

    def _write(self, records: list[Record]) -> tuple[list[Outcome], bool]:
        """The outcomes, and whether the row at the last position has gone. One query answers both."""
        store, before = self.store, self.position
        outcomes = store.save(records)
        newest = max(outcome.id or 0 for outcome in outcomes) or store.last_id()
        found = {row.id: store.position_of(row) for row in store.get({before.id, newest})}
        self.position = found.get(newest) or store.position(newest)
        return outcomes, before.id > 0 and found.get(before.id) != before
