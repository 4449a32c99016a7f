"""The store, as a spider uses it beside its pipeline: off the event loop, and in batches."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

from shardcrawl.crawler.sites import Sites
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.outage import wait_out
from shardcrawl.pipelines.store import Store, open_store

T = TypeVar("T")
R = TypeVar("R")

_MOST_IN_A_BATCH = 500


class StoreThread:
    """One connection, opened at its first use."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._outage_s = config.number("OUTAGE_SECONDS")
        self._thread = ThreadPoolExecutor(1, "store")
        self._stopping = threading.Event()
        self._store: Store | None = None
        self._sites: Sites | None = None

    async def call(self, function: Callable[[Store], T]) -> T:
        """A store that cannot be opened fails at once. A later outage is waited out."""

        def run() -> T:
            store = self._store = self._store or open_store(self._config)
            return wait_out(lambda: function(store), self._outage_s, self._stopping.wait)

        return await asyncio.wrap_future(self._thread.submit(run))

    async def on_sites(self, function: Callable[[Sites], T]) -> T:
        """Like `call`, for the list of sites."""

        def run(store: Store) -> T:
            self._sites = self._sites or Sites(store)
            return function(self._sites)

        return await self.call(run)

    def stop_waiting(self) -> None:
        """From now on a call fails at once if the store is away."""
        self._stopping.set()

    def close(self) -> None:
        self.stop_waiting()
        self._thread.submit(lambda: self._store.close() if self._store else None)
        self._thread.shutdown(wait=False)


class Batcher(Generic[T, R]):
    """Hands `work` all that has come while it was busy, so that many callers share one commit."""

    def __init__(self, work: Callable[[list[T]], Awaitable[Sequence[R]]]) -> None:
        self._work = work
        self._waiting: list[tuple[T, asyncio.Future[R]]] = []
        self._working: asyncio.Task[None] | None = None

    async def __call__(self, value: T) -> R:
        result: asyncio.Future[R] = asyncio.get_running_loop().create_future()
        self._waiting.append((value, result))
        if self._working is None or self._working.done():
            self._working = asyncio.create_task(self._drain())
        return await result

    async def _drain(self) -> None:
        while batch := self._waiting[:_MOST_IN_A_BATCH]:
            del self._waiting[: len(batch)]
            try:
                results = await self._work([value for value, _ in batch])
            except Exception as error:
                for _, future in batch:
                    if not future.done():
                        future.set_exception(error)
                continue
            for (_, future), result in zip(batch, results, strict=True):
                if not future.done():  # Its lease may have been lost meanwhile.
                    future.set_result(result)
