"""What a spider may add to the life of a lease. Any Scrapy spider runs without these."""

from collections import Counter
from collections.abc import Hashable
from typing import ClassVar, NamedTuple

from scrapy import Request, Spider
from scrapy.settings import BaseSettings

from shardcrawl.crawler.frontier.base import Kind
from shardcrawl.crawler.frontier.naming import fingerprint
from shardcrawl.crawler.node.engine import switch_off
from shardcrawl.crawler.node.job import Job
from shardcrawl.crawler.node.node import Node

_PROXY_META = ("proxy", "_auth_proxy", "_scheme_proxy")
# The project's settings cannot give it None, as Scrapy 2.18 would fail to import it.
_REMOTE_CONTROL = "scrapy.extensions.remote_control.RemoteControl"


class Visited(NamedTuple):
    """How one try at a page ended."""

    status: int | None  # None if there was no answer.
    error: Exception | None
    cause: str  # Why the page gave nothing, if it failed.
    final: bool  # False if the page goes back to the queue.
    dead: bool  # It becomes a dead letter.


class Hooks:
    """The defaults. A `FrontierSpider` overrides them."""

    def identify(self, request: Request, spider: Spider) -> tuple[int, Hashable]:
        """The request's fingerprint, and its key in the node's seen cache."""
        identity = fingerprint(spider.crawler.request_fingerprinter.fingerprint(request))
        return identity, identity

    async def prepare(self, request: Request, job: Job) -> None:
        """Add what is not stored with a task, such as secrets. May set `job.delay_ms`.

        If it raises `Skipped`, nothing is sent, and the request's errback gets that error.
        """

    async def unprepare(self, request: Request, job: Job) -> None:
        """Take off what `prepare` and the environment added, before a retry or redirect is stored."""
        if "_scheme_proxy" in request.meta:
            forget_proxy(request)

    async def may_redirect(self, request: Request, job: Job) -> bool:
        """False drops the redirect to `request`."""
        return True

    def kind_of(self, request: Request, job: Job) -> Kind:
        """The seen mark of a page that was read, if its callback set no `job.kind`."""
        return Kind.POST if job.items == 1 else Kind.LISTING

    def error_for_errback(self, error: Exception) -> Exception:
        return error

    async def visited(self, request: Request, job: Job, visited: Visited) -> None:
        """Called before the lease is settled, so a kill may repeat the call but never loses it."""


def forget_proxy(request: Request) -> None:
    request.headers.pop("Proxy-Authorization", None)
    for key in _PROXY_META:
        request.meta.pop(key, None)


class FrontierSpider(Hooks, Spider):
    """A spider that talks to its node."""

    node: Node  # Set by the scheduler, before `start` runs.
    switched_off: ClassVar[tuple[str, ...]] = ()  # Scrapy's components that it leaves out, by import path.

    @classmethod
    def update_settings(cls, settings: BaseSettings) -> None:
        super().update_settings(settings)
        switch_off(settings, (*cls.switched_off, _REMOTE_CONTROL))

    async def start_pushed(self, entry: str) -> None:
        """Queue the work for one entry of the start-URL key. Only called after `node.listen()`."""
        raise NotImplementedError

    @staticmethod
    def tally(counts: Counter[str]) -> str:
        """The spider's own part of the progress line and the summary, from the `shardcrawl/` stats."""
        return f"{counts['new']:,} new, {counts['duplicate']:,} duplicate"

    def advice(self) -> list[str]:
        """Lines for the end of the summary."""
        return []
