"""Group commit: the items that arrive together share one transaction, off the event loop."""

import logging
from collections.abc import Awaitable, Callable
from typing import Any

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


async def _no_position() -> None:
    return None


class Committer:
    """Holds no more than its callers wait for, so a slow store slows the crawl and grows no buffer.

    After each commit it checks that the store still has the earlier ones. A restore takes commits away, and
    so does a failover to a replica that was behind.
    """

    def __init__(self, store: Store, outage_s: float) -> None:
        self.store = store
        self.position: Position = store.head()  # The newest row and change that this writer has relied on.
        self.on_step_back: Callable[[], object] = lambda: None  # The store has lost commits.
        # The newest place that any node has relied on. That node may be dead, and unable to check it.
        self.shared_position: Callable[[], Awaitable[Position | None]] = _no_position
        self._checked_connection = store.database.connections
        self._outage = Outage(outage_s)
        self._waiting: list[tuple[Record | None, Deferred[Any]]] = []  # None asks only for a check.
        self._flushing: Deferred[None] | None = None
        self._error: ShardcrawlError | None = None
        self._closing = False

    async def add(self, record: Record) -> int | None:
        """The new row's id, or None if the record made none. Returns only after the commit."""
        return (await self.save(record)).id

    async def save(self, record: Record) -> Outcome:
        """What became of the record. Returns only after the commit."""
        outcome: Outcome = await self._queued(record)
        return outcome

    async def check(self) -> None:
        """Call `on_step_back` if the store lacks this writer's position or the shared one. Writes nothing."""
        if not self._closing:  # The store is being closed on another thread.
            await self._queued(None)

    async def _queued(self, record: Record | None) -> Any:
        if self._error:
            raise self._error
        done: Deferred[Any] = Deferred()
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
                records = [record for record, _ in batch if record]
                outcomes = iter(await self._commit(records, check=len(records) < len(batch)))
            except Exception as raised:
                self._error = error = _as_ours(raised)
                for _, done in batch + self._waiting:
                    if not done.called:
                        done.errback(error)
                self._waiting = []
                continue
            for record, done in batch:
                outcome = next(outcomes) if record else None
                if not done.called:  # Its page was handed back meanwhile.
                    done.callback(outcome)
            linger_s = min(_MAX_LINGER_S, len(batch) * _LINGER_PER_ITEM_S)
            if len(batch) == _MAX_BATCH:
                linger_s = 0.0

    async def _commit(self, records: list[Record], check: bool) -> list[Outcome]:
        store = self.store
        while True:
            try:
                outcomes, position, is_whole, connection = await run_in_thread(self._write, records)
                # Once `position` moves on, acks replace the shared one, so this is the last time to check it.
                if (check or connection != self._checked_connection) and (
                    shared := await self.shared_position()
                ):
                    is_whole &= await run_in_thread(store.holds, shared)
            except UnavailableError as error:
                if self._closing:
                    raise
                await sleep(self._outage.failed(error))
                continue
            self._outage.succeeded()
            self.position, self._checked_connection = position, connection
            if not is_whole:
                self.on_step_back()
            return outcomes

    def _write(self, records: list[Record]) -> tuple[list[Outcome], Position, bool, int]:
        """The outcomes, the position after them, whether the last one holds, and the connection's number."""
        store = self.store
        while True:
            outcomes = store.save(records)
            connection = store.writer.last_connection if records else store.database.connections
            position, is_whole = store.head_after(self.position, just_saved=bool(records))
            # A new connection may lead to a new primary, which need not have this very commit.
            if connection == store.database.connections:
                return outcomes, position, is_whole, connection
