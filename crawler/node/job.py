"""A lease, and all that happens to it on this node."""

import asyncio
import time
from collections.abc import Hashable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from scrapy import Request

from shardcrawl.crawler.frontier.base import Kind, Lease, Task
from shardcrawl.crawler.node.origins import Origin
from shardcrawl.crawler.node.politeness import Pause


class HandBack(BaseException):
    """The lease must not be sent now. Not an `Exception`, so no middleware mistakes it for a failure."""


@dataclass(slots=True, eq=False)
class Job:
    lease: Lease
    send_by: float  # Monotonic. After this the lease may be another node's. Each renewal moves it on.
    task: asyncio.Task[None] | None = None
    downloading: bool = True  # It holds one of the node's download places, and its host's slot.

    # Set before the download.
    origin: Origin = field(default_factory=Origin)
    plan: Any = None  # The spider's own, from `prepare` to its callback. The node never reads it.
    delay_ms: int = 0

    # A spider may set these while it reads the page.
    kind: Kind | None = None  # By default a page with exactly one item is a post.
    failure: str = ""  # Why the page gave nothing.
    fresh: bool = False  # It has something new, so the known listings behind it are worth a visit.
    unmarked: bool = False  # Its ack writes no seen mark.
    blocked: bool = False  # The answer was a captcha or the like: pause the host, and come back.
    blocked_by: str = "blocked_if matched"
    pause: Pause | None = None  # Pause the host, and settle the page as usual.
    fetch_again: dict[str, Any] | None = None  # Hand the task back with this added meta, and ack nothing.
    successor: Request | None = None  # Go on to this request, as after a redirect by status.

    # The node gathers these meanwhile.
    links: list[Task] = field(default_factory=list)
    link_keys: list[Hashable] = field(default_factory=list)  # For the seen cache, one for each link.
    local: list[Request] = field(default_factory=list)  # Those that cannot be stored.
    requests: int = 0
    items: int = 0
    dropped: int = 0
    has_unfit_items: bool = False
    item_error: str = ""  # The page must be fetched again, as its items may not be stored.
    dead_cause: str = ""  # The page becomes a dead letter.

    @property
    def sitemaps(self) -> tuple[str, ...]:
        """Those that the origin's robots.txt names."""
        return self.origin.robots.sitemaps if self.origin.robots else ()

    def follow(self, task: Task, key: Hashable) -> None:
        """Queue `task` in the step that settles this lease."""
        self.links.append(task)
        self.link_keys.append(key)

    def check_on_time(self) -> None:
        if time.monotonic() > self.send_by:
            raise HandBack


# Each job runs in a task of its own, and so do the callbacks, middlewares and pipelines that it starts.
current_job: ContextVar[Job | None] = ContextVar("current_job", default=None)
