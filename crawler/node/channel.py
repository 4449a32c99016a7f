"""The frontier, as the event loop sees it: calls run on one thread, and outages are waited out."""

import asyncio
import contextlib
import math
import queue
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, Generic, TypeVar

from shardcrawl.crawler.frontier.base import Frontier, FrontierFullError
from shardcrawl.pipelines.errors import ShardcrawlError, UnavailableError
from shardcrawl.pipelines.outage import Outage

T = TypeVar("T")
K = TypeVar("K")
_Call = tuple[Callable[[Frontier], Any], Future[Any]]


class Channel:
    """The first call opens the frontier, and every call waits until `set_up` has run on it.

    `on_idle` runs on the thread after `idle_s` without a call, as when the event loop is stuck in a callback.
    """

    def __init__(self, connect: Callable[[], Frontier], outage_s: float, idle_s: float) -> None:
        self.location = ""
        self.outage_s = outage_s
        self.away_at = -math.inf  # Monotonic: when a call last failed.
        self.set_up: Callable[[Frontier], object] = lambda frontier: None
        self.on_open: Callable[[], object] = lambda: None
        self.on_idle: list[Callable[[Frontier], object]] = []
        self._connect = connect
        self._idle_s = idle_s
        self._outage = Outage(outage_s)
        self._opening: asyncio.Task[None] | None = None
        self._calls: queue.SimpleQueue[_Call | None] = queue.SimpleQueue()

    @property
    def wanted(self) -> bool:
        """Something has asked for the frontier."""
        return self._opening is not None

    async def open(self) -> None:
        if self._opening is None:
            self._opening = asyncio.create_task(self._open())
        await asyncio.shield(self._opening)  # It takes no turn of the event loop once that is done.

    async def call(self, function: Callable[[Frontier], T]) -> T:
        """Run `function` on the frontier, again and again while it is away, for `outage_s` at most."""
        await self.open()
        return await self._call(function)

    def stop_waiting(self) -> None:
        """From now on a call fails at once if the frontier is away."""
        self.outage_s, self._outage = 0, Outage(0)

    def close(self) -> None:
        if self._opening:
            self._opening.cancel()
        self._calls.put(None)

    async def _open(self) -> None:
        frontier = await asyncio.to_thread(self._connect)
        self.location = frontier.location
        threading.Thread(target=self._serve, args=(frontier,), name="frontier", daemon=True).start()
        await self._call(self.set_up)
        self.on_open()

    async def _call(self, function: Callable[[Frontier], T]) -> T:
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

    def _serve(self, frontier: Frontier) -> None:
        with contextlib.closing(frontier):
            while True:
                try:
                    call = self._calls.get(timeout=self._idle_s)
                except queue.Empty:
                    with contextlib.suppress(ShardcrawlError):  # The next call meets the same error.
                        for chore in self.on_idle:
                            chore(frontier)
                    continue
                if call is None:
                    return
                function, future = call
                if future.set_running_or_notify_cancel():
                    try:
                        future.set_result(function(frontier))
                    except Exception as error:
                        future.set_exception(error)


class Batch(Generic[K, T]):
    """Joins the questions of one turn of the event loop in one call. `function` gives an answer for each."""

    def __init__(self, channel: Channel, function: Callable[[Frontier, Sequence[K]], Sequence[T]]) -> None:
        self._channel = channel
        self._function = function
        self._questions: list[K] = []
        self._answers: asyncio.Task[Sequence[T]]

    async def __call__(self, question: K) -> T:
        place = len(self._questions)
        self._questions.append(question)
        if place == 0:
            self._answers = asyncio.create_task(self._ask())
        return (await asyncio.shield(self._answers))[place]

    async def _ask(self) -> Sequence[T]:
        questions, self._questions = self._questions, []
        return await self._channel.call(lambda frontier: self._function(frontier, questions))
