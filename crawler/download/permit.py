"""What a lease allows the download that runs under it."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass

from scrapy.http import Headers

from shardcrawl.crawler.download.robots import Robots


@dataclass(slots=True)
class Permit:
    allow_private: bool  # A start URL named the request's host.
    check_on_time: Callable[[], None]  # Raises once the lease may be another node's.
    delay_s: float = 0.0  # The gap that the lease's host is given.
    robots: Robots | None = None  # Of the lease's origin. None if robots.txt is not obeyed.
    # Holds a turn at the host of a URL, on the clock that all nodes share.
    turn: Callable[[str], AbstractAsyncContextManager[object]] = nullcontext
    # Told of each answer that may ask for a pause, with its URL and status, as soon as its headers have come.
    hear: Callable[[str, int, Headers], Awaitable[None]] | None = None


# None outside a lease, as under `scrapy fetch`.
current_permit: ContextVar[Permit | None] = ContextVar("current_permit", default=None)
