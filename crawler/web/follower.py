"""Repeats a job in the background, through outages."""

import logging
import threading
from collections.abc import Callable

from shardcrawl.pipelines.config import hide_passwords
from shardcrawl.pipelines.errors import ShardcrawlError

logger = logging.getLogger(__name__)

_RETRY_SECONDS = 2.0
_STOP_SECONDS = 10.0


class Follower:
    """`step` does some work, and returns True if more is waiting. `error` is why the last one failed."""

    def __init__(
        self, name: str, step: Callable[[], bool], idle_seconds: float, stopping: threading.Event
    ) -> None:
        self.error: str | None = None
        self._stopping = stopping
        self.tried = threading.Event()  # The first step has ended.
        self._step = step
        self._idle_seconds = idle_seconds
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def join(self) -> bool:
        """False if the job hangs on a silent server. It is safe to kill at any point, so we give up."""
        self._thread.join(_STOP_SECONDS)
        return not self._thread.is_alive()

    def _run(self) -> None:
        pause = 0.0
        while not self._stopping.wait(pause):
            try:
                pause = 0 if self._step() else self._idle_seconds
                if self.error:
                    logger.warning("The %s is being updated again.", self._thread.name)
                self.error = None
            except Exception as error:  # Even a bug must show on the page, not end the thread unseen.
                known = isinstance(error, ShardcrawlError)
                message = hide_passwords(str(error) if known else repr(error))
                if message != self.error:
                    logger.warning("The %s waits: %s", self._thread.name, message, exc_info=not known)
                self.error, pause = message, _RETRY_SECONDS
            self.tried.set()
