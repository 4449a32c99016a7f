"""A lease, and all that happens to it on this node."""

import asyncio
import time
from collections.abc import Hashable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from shardcrawl.crawler.frontier.base import Kind, Lease, Task

if TYPE_CHECKING:
    from shardcrawl.crawler.spiders.plans import Plan


class HandBack(BaseException):
    """The lease must not be sent now. Not an `Exception`, so no middleware mistakes it for a failure."""


@dataclass(slots=True, eq=False)
class Job:
    lease: Lease
    send_by: float  # Monotonic. After this the lease may be another node's. Each renewal moves it on.
    task: asyncio.Task[None] | None = None
    downloading: bool = True  # It holds one of the node's download places, and its host's slot.

    # Set before the download.
    plan: "Plan | None" = None  # Only the project's own spiders have one.
    delay_ms: int = 0
    allow_private: bool = False
    sitemaps: tuple[str, ...] = ()  # Those that the origin's robots.txt names.

    # Set while the page is read. A spider may set `kind`, `blocked` and `failure`.
    links: list[Task] = field(default_factory=list)
    link_keys: list[Hashable] = field(default_factory=list)  # For the seen cache, one for each link.
    kind: Kind | None = None  # By default a page with exactly one item is a post.
    blocked: bool = False  # The answer was a captcha or the like: pause the host, and come back.
    failure: str = ""  # Why the page gave nothing.
    items: int = 0
    dropped: int = 0
    item_error: str = ""

    def follow(self, task: Task, key: Hashable) -> None:
        """Queue `task` in the step that settles this lease."""
        self.links.append(task)
        self.link_keys.append(key)

    def check_on_time(self) -> None:
        if time.monotonic() > self.send_by:
            raise HandBack


# Each job runs in a task of its own, and so do the callbacks, middlewares and pipelines that it starts.
current_job: ContextVar[Job | None] = ContextVar("current_job", default=None)
