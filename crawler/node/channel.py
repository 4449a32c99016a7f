"""The frontier, as the event loop sees it: calls run on one thread, and outages are waited out."""

import asyncio
import contextlib
import math
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from shardcrawl.crawler.frontier.base import Frontier, FrontierFullError
from shardcrawl.pipelines.errors import ShardcrawlError, UnavailableError
from shardcrawl.pipelines.outage import Outage

T = TypeVar("T")


class Channel:
    """`on_idle` runs on the thread after `idle_s` without a call: the event loop is stuck in a callback."""

    def __init__(self, frontier: Frontier, outage_s: float, idle_s: float) -> None:
        self.location = frontier.location
        self.outage_s = outage_s
        self.away_at = -math.inf  # Monotonic: when a call last failed.
        self.on_idle: Callable[[Frontier], object] = lambda frontier: None
        self._frontier = frontier
        self._idle_s = idle_s
        self._outage = Outage(outage_s)
        self._calls: queue.SimpleQueue[tuple[Callable[[Frontier], Any], Future[Any]] | None] = (
            queue.SimpleQueue()
        )
        threading.Thread(target=self._serve, name="frontier", daemon=True).start()

    async def call(self, function: Callable[[Frontier], T]) -> T:
        """Run `function` on the frontier, again and again while it is away, for `outage_s` at most."""
        # Other calls succeed while the frontier is full, so that wait has a clock of its own.
        no_room = Outage(self.outage_s)
        while True:
            future: Future[T] = Future()
            self._calls.put((function, future))
            try:
                result = await asyncio.wrap_future(future)
            except FrontierFullError as error:
                await asyncio.sleep(no_room.failed(error))
                continue
            except UnavailableError as error:
                self.away_at = time.monotonic()
                await asyncio.sleep(self._outage.failed(error))
                continue
            self._outage.succeeded()
            no_room.succeeded()
            return result

    def stop_waiting(self) -> None:
        """From now on a call fails at once if the frontier is away."""
        self.outage_s, self._outage = 0, Outage(0)

    def close(self) -> None:
        self._calls.put(None)

    def _serve(self) -> None:
        with contextlib.closing(self._frontier):
            while True:
                try:
                    call = self._calls.get(timeout=self._idle_s)
                except queue.Empty:
                    with contextlib.suppress(ShardcrawlError):  # The next call meets the same error.
                        self.on_idle(self._frontier)
                    continue
                if call is None:
                    return
                function, future = call
                if future.set_running_or_notify_cancel():
                    try:
                        future.set_result(function(self._frontier))
                    except Exception as error:
                        future.set_exception(error)
