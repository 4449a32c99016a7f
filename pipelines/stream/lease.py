"""Makes one Spark job the counter. Exactness does not rest on it: it only spares the others their work."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import ShardcrawlError
from shardcrawl.pipelines.store import Database, open_store
from shardcrawl.pipelines.trends.state import State, locked, new_token


class ReplacedError(ShardcrawlError):
    def __init__(self) -> None:
        super().__init__("A newer `stream count` has taken over. Run only one for each store.")


class Lease:
    """The newest job wins, so a job that is started after a kill need not wait for the dead one."""

    def __init__(self, config: Config) -> None:
        self.job = new_token()
        self._config = config
        self._seconds = config.number("SPARK_LEASE_SECONDS", minimum=1)
        self._new = True

    def check(self, state: State) -> None:
        if state.live_job not in ("", self.job):
            raise ReplacedError

    @contextmanager
    def held(self) -> Iterator[None]:
        """Renewed by a thread with its own connection, because one batch may outlast the lease."""
        done = threading.Event()
        with open_store(self._config) as store:
            self._set(store.database, self._seconds)
            renewer = threading.Thread(target=self._renew, args=(store.database, done), daemon=True)
            renewer.start()
            try:
                yield
            finally:
                done.set()
                renewer.join()
                with suppress(ShardcrawlError):  # Then it runs out by itself.
                    self._set(store.database, 0)

    def _renew(self, database: Database, done: threading.Event) -> None:
        while not done.wait(self._seconds / 4):
            with suppress(ShardcrawlError):  # The job meets the same fault, and reports it.
                self._set(database, self._seconds)

    def _set(self, database: Database, seconds: float) -> None:
        with locked(database) as state:
            if not self._new:
                self.check(state)
            state.job, state.job_until = self.job, time.time() + seconds
        self._new = False
