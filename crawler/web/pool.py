"""A few store connections, shared by any number of requests."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import UnavailableError
from shardcrawl.pipelines.store import Store

_WAIT_SECONDS = 30


class StorePool:
    """Each store is read-only, connects when first used, and connects again after an outage."""

    def __init__(self, config: Config, size: int) -> None:
        self._idle = [Store(config, read_only=True) for _ in range(size)]
        self._free = threading.Semaphore(size)
        self.location = self._idle[0].location

    @contextmanager
    def store(self) -> Iterator[Store]:
        if not self._free.acquire(timeout=_WAIT_SECONDS):
            raise UnavailableError(f"{self.location} is too slow to answer. Check its server.")
        store = self._idle.pop()  # The last used, so that a quiet app holds a single connection.
        try:
            yield store
        finally:
            self._idle.append(store)
            self._free.release()

    def close(self) -> None:
        for store in self._idle:
            store.close()
