"""The store, as these spiders use it: off the event loop, one commit for results that arrive together."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from shardcrawl.crawler.extract.urls import canonical
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.hosts import site_of
from shardcrawl.pipelines.outage import wait_out
from shardcrawl.pipelines.store import Row, Store, open_store

T = TypeVar("T")
R = TypeVar("R")


def own_urls(store: Store, rows: Sequence[Row]) -> list[list[str]]:
    """For each row, its post's URLs on the row's own site, the row's first. A repost does not count."""
    known = store.urls({row.post_id for row in rows})
    return [
        [url for url in known.get(row.post_id, []) if site_of(url) == site_of(row.url) and canonical(url)]
        for row in rows
    ]


class Ledger:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._outage_s = config.number("OUTAGE_SECONDS")
        self._thread = ThreadPoolExecutor(1, "recheck")
        self._stopping = threading.Event()
        self._store: Store | None = None
        self._waiting: list[tuple[Any, asyncio.Future[Any]]] = []
        self._flushing: asyncio.Task[None] | None = None

    async def call(self, function: Callable[[Store], T]) -> T:
        """A store that cannot be opened fails at once. A later outage is waited out."""

        def run() -> T:
            store = self._store = self._store or open_store(self._config)
            return wait_out(lambda: function(store), self._outage_s, self._stopping.wait)

        return await asyncio.wrap_future(self._thread.submit(run))

    async def commit(self, write: Callable[[Store, list[T]], list[R]], result: T) -> R:
        """Give `result` to `write`, with others that wait, and return its part of what `write` returns.

        One ledger serves one `write`, which must be safe to repeat.
        """
        done: asyncio.Future[R] = asyncio.get_running_loop().create_future()
        self._waiting.append((result, done))
        if self._flushing is None:
            self._flushing = asyncio.create_task(self._flush(write))
        return await done

    def close(self) -> None:
        self._stopping.set()
        self._waiting = []
        if self._store:
            self._thread.submit(self._store.close)
        self._thread.shutdown(wait=False)

    async def _flush(self, write: Callable[[Store, list[T]], list[R]]) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting, []
            results = [result for result, _ in batch]
            try:
                changes = await self.call(partial(_write, write, results))
            except Exception as error:
                for _, done in batch:
                    if not done.cancelled():
                        done.set_exception(error)
            else:
                for (_, done), change in zip(batch, changes, strict=True):
                    if not done.cancelled():  # Its lease was handed back meanwhile.
                        done.set_result(change)
        self._flushing = None


def _write(write: Callable[[Store, list[T]], list[R]], results: list[T], store: Store) -> list[R]:
    return write(store, results)
