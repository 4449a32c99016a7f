"""The store, as a recheck uses it: off the event loop, one commit for results that arrive together."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple, TypeVar

from shardcrawl.crawler.extract.urls import canonical
from shardcrawl.crawler.spiders.recheck.policy import Policy
from shardcrawl.crawler.spiders.recheck.verdict import Verdict
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.outage import wait_out
from shardcrawl.pipelines.store import Check, Row, Store, open_store

T = TypeVar("T")
Change = tuple[Row, Check]


class Result(NamedTuple):
    id: int
    url: str
    began: datetime  # When its pass did.
    verdict: Verdict


def write(store: Store, policy: Policy, results: list[Result]) -> list[Change | None]:
    """For each result, the row before and after; or None if the result no longer applies."""
    rows = {row.id: row for row in store.get({result.id for result in results})}
    now = datetime.now(UTC)
    changes: list[Change | None] = []
    for result in results:
        row = rows.pop(result.id, None)
        # After a restore the id may be another row's. After a kill the row may have had this check already.
        same_row = row is not None and canonical(row.url) == canonical(result.url)
        if row and same_row and not (row.checked_at and row.checked_at >= result.began):
            # A clock that lags must not make the row due again in the same pass.
            changes.append((row, policy.apply(row, result.verdict, max(now, result.began))))
        else:
            changes.append(None)
    store.record_checks([change[1] for change in changes if change])
    return changes


class Ledger:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._policy = Policy.from_config(config)
        self._outage_s = config.number("OUTAGE_SECONDS")
        self._thread = ThreadPoolExecutor(1, "recheck")
        self._stopping = threading.Event()
        self._store: Store | None = None
        self._waiting: list[tuple[Result, asyncio.Future[Change | None]]] = []
        self._flushing: asyncio.Task[None] | None = None

    async def call(self, function: Callable[[Store], T]) -> T:
        """A store that cannot be opened fails at once. A later outage is waited out."""

        def run() -> T:
            store = self._store = self._store or open_store(self._config)
            return wait_out(lambda: function(store), self._outage_s, self._stopping.wait)

        return await asyncio.wrap_future(self._thread.submit(run))

    async def record(self, result: Result) -> Change | None:
        """Returns only after the commit."""
        done: asyncio.Future[Change | None] = asyncio.get_running_loop().create_future()
        self._waiting.append((result, done))
        if self._flushing is None:
            self._flushing = asyncio.create_task(self._flush())
        return await done

    def close(self) -> None:
        self._stopping.set()
        self._waiting = []
        if self._store:
            self._thread.submit(self._store.close)
        self._thread.shutdown(wait=False)

    async def _flush(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting, []
            results = [result for result, _ in batch]
            try:
                changes = await self.call(partial(write, policy=self._policy, results=results))
            except Exception as error:
                for _, done in batch:
                    if not done.cancelled():
                        done.set_exception(error)
            else:
                for (_, done), change in zip(batch, changes, strict=True):
                    if not done.cancelled():  # Its lease was handed back meanwhile.
                        done.set_result(change)
        self._flushing = None
