"""A few store connections, shared by any number of requests, none of which waits long for a frozen server.

A driver cannot be interrupted while it waits for a reply. So each call runs on another thread, which the
request leaves behind when its time is up.
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import TypeVar

from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import UnavailableError
from shardcrawl.pipelines.store import Store

T = TypeVar("T")

ANSWER_SECONDS = 4.0  # So that a page can name the cause within five.
_SLOW_SECONDS = 60.0
_LOOK_SECONDS = 0.2


# The inboxes of the threads that have nothing to do. An executor's threads would keep the process from ending
# while they hang.
_resting: list[SimpleQueue[Callable[[], None]]] = []


def in_time(server: str, call: Callable[[], T], seconds: float | None = None) -> T:
    """What `call` returns. Raises `UnavailableError`, naming `server`, if that takes too long."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    try:
        inbox = _resting.pop()
    except IndexError:
        inbox = SimpleQueue()
        threading.Thread(target=_work, args=[inbox], daemon=True).start()
    inbox.put(run)
    try:
        outcome.exception(seconds or ANSWER_SECONDS)
    except TimeoutError:
        raise _silence(server) from None
    return outcome.result()


def _work(inbox: SimpleQueue[Callable[[], None]]) -> None:
    while True:
        inbox.get()()
        _resting.append(inbox)


def _silence(server: str) -> UnavailableError:
    return UnavailableError(f"{server} does not answer. Check whether its server is frozen or overloaded.")


class StorePool:
    """Each store is read-only, connects when first used, and connects again after an outage."""

    def __init__(self, config: Config, size: int) -> None:
        self._idle = [Store(config, read_only=True) for _ in range(size)]
        self._free = threading.Semaphore(size)
        self._last_taken = time.monotonic()
        self.location = self._idle[0].location

    def ask(self, question: Callable[[Store], T], *, slow: bool = False) -> T:
        """What `question` returns for a store. A `slow` one may take a minute, if the store is awake."""
        if slow:
            self.check()
        # A long queue is fine as long as it moves.
        while not self._free.acquire(timeout=_LOOK_SECONDS):
            if time.monotonic() - self._last_taken > ANSWER_SECONDS:
                raise _silence(self.location)
        self._last_taken = time.monotonic()
        store = self._idle.pop()  # The last used, so that a quiet app holds a single connection.

        def answer() -> T:
            try:
                return question(store)
            finally:
                self._idle.append(store)
                self._free.release()

        return in_time(self.location, answer, _SLOW_SECONDS if slow else None)

    def check(self) -> None:
        """Raise within seconds if the store is away. Call it before work that has no time limit."""
        self.ask(Store.last_id)

    def close(self) -> None:
        for store in self._idle:
            store.close()
