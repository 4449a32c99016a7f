"""What a lease allows the download that runs under it."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass(slots=True)
class Permit:
    allow_private: bool  # A start URL named the request's host.
    check_on_time: Callable[[], None]  # Raises once the lease may be another node's.


# None outside a lease, as under `scrapy fetch`.
current_permit: ContextVar[Permit | None] = ContextVar("current_permit", default=None)
