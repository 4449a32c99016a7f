"""A spider's requests on their way into the frontier."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from scrapy import Request, Spider

from shardcrawl.crawler.frontier.base import Task
from shardcrawl.crawler.frontier.naming import fingerprint
from shardcrawl.crawler.node import codec
from shardcrawl.crawler.node.background import Background
from shardcrawl.crawler.node.causes import describe
from shardcrawl.crawler.node.channel import Channel
from shardcrawl.crawler.node.counts import Counts
from shardcrawl.crawler.node.hooks import FrontierSpider, Hooks
from shardcrawl.crawler.node.job import Job
from shardcrawl.crawler.node.leases import Leases
from shardcrawl.crawler.node.local import Local
from shardcrawl.crawler.node.membership import Membership
from shardcrawl.crawler.node.starts import Starts
from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.hosts import site_of

logger = logging.getLogger(__name__)

STANDS_FOR = "shardcrawl_stands_for"  # The meta key of a task that stands for a request in `Intake.kept`.
_BATCH = 500


class _Entry(NamedTuple):
    is_start: bool
    site: str
    task: Task


@dataclass
class Intake:
    spider: Spider
    hooks: Hooks
    starts: Starts
    leases: Leases
    channel: Channel
    membership: Membership
    local: Local
    counts: Counts
    background: Background
    # Requests that cannot be stored, and that no page led to. Every node that yields one can run it.
    kept: dict[int, Request] = field(default_factory=dict)
    _outbox: list[_Entry] = field(default_factory=list)
    _repeats: Counter[int] = field(default_factory=Counter)
    _first: Request | None = None
    _is_first_batch: bool = True
    _said_local: bool = False

    @property
    def waiting(self) -> bool:
        return bool(self._outbox)

    def follow(self, job: Job, request: Request) -> bool:
        """Take a request that a leased page led to. False if it is dropped."""
        request.meta.pop("is_start_request", None)  # A callback may have passed its whole meta on.
        try:
            identity, key = self.hooks.identify(request, self.spider)
            if not (request.dont_filter or self.leases.seen.unseen([key])):
                self.counts.scrapy("dupefilter/filtered")
                return False
            job.follow(codec.request_task(request, self.spider, identity, request.dont_filter), key)
        except codec.NotShareableError as error:
            self._count_local(request, error)
            job.local.append(request)
        except ValueError as error:
            return self._refuse(request, error)
        return True

    def put(self, request: Request) -> bool:
        """Take a request that no leased page led to. False if it is dropped."""
        try:
            self._outbox.append(self._entry(request, self._repeats))
        except ValueError as error:
            return self._refuse(request, error)
        if self._first is None:
            self._first = request
        if len(self._outbox) == 1:
            self.background.spawn(self._flush())
        return True

    async def take_pushed(self, entry: str) -> str:
        """Queue what a pushed entry asks for. Returns what is wrong with it, if anything."""
        try:
            if isinstance(self.spider, FrontierSpider):
                await self.spider.start_pushed(entry)
                return ""
            made = self.spider.make_request_from_data(entry.encode(errors="surrogateescape"))  # type: ignore[attr-defined]
            requests = [made] if isinstance(made, Request) else list(made or ())
            for request in requests:
                request.meta["is_start_request"] = True
            repeats: Counter[int] = Counter()
            batch = [self._entry(request, repeats) for request in requests]
        except (ConfigError, ValueError) as error:
            return f"bad start entry: {describe(error)}"
        await self._send(batch, since_s=0)  # Each entry begins a run of its own, however old the crawl is.
        return ""

    def _entry(self, request: Request, repeats: Counter[int]) -> _Entry:
        is_start = bool(request.meta.get("is_start_request"))
        identity, _ = self.hooks.identify(request, self.spider)
        force = request.dont_filter and not is_start
        try:
            task = codec.request_task(request, self.spider, identity, force)
        except codec.NotShareableError as error:
            self._count_local(request, error)
            if request.dont_filter:
                repeats[identity] += 1
                identity = fingerprint(f"{identity} {repeats[identity]}")
            self.kept.setdefault(identity, request)
            stand_in = Request(request.url, meta={STANDS_FOR: identity}, priority=request.priority)
            task = codec.request_task(stand_in, self.spider, identity, force)
        if is_start and request.dont_filter:
            # Every node yields the same start requests. Numbering the repeats of each gives them the same
            # fingerprints on all nodes, so a request is queued as often as one node yields it.
            whole = fingerprint(task.payload)
            repeats[whole] += 1
            task = task._replace(fingerprint=fingerprint(f"{whole} {repeats[whole]}"))
        return _Entry(is_start, site_of(request.url), task)

    def _count_local(self, request: Request, error: Exception) -> None:
        self.counts.scrapy("scheduler/unserializable")
        if not self._said_local:
            self._said_local = True
            logger.warning(
                "The request for %s cannot be stored: %s Such requests run on this node, under the lease of "
                "the page that led to them, and are counted as scheduler/unserializable.",
                request.url,
                error,
            )

    def _refuse(self, request: Request, error: ValueError) -> bool:
        logger.error("Cannot queue %s: %s", request.url, error)
        self.counts.error("cannot be queued")
        return False

    async def _flush(self) -> None:
        if self._is_first_batch:
            self._is_first_batch = False
            with self.leases.holding_off():
                await self._begin()
        while batch := self._outbox[:_BATCH]:
            if self.membership.restarts:
                batch = [_again(entry) for entry in batch]
            await self._send(batch, self.membership.since_s)
            del self._outbox[: len(batch)]

    async def _begin(self) -> None:
        await self.channel.open()
        if self.membership.follows_a_crawl:
            logger.info(
                "This spider has crawled before. Pages that gave one item are skipped for SEEN_TTL. "
                "To fetch them all, add -s SCHEDULER_FLUSH_ON_START=1."
            )
        if self.membership.resumes and self._first and self._outbox[0].is_start:
            logger.info("Resuming the crawl. Its first request is repeated, in case it logs in.")
            await self.local.log_in_again(self._first.replace())

    async def _send(self, batch: Iterable[_Entry], since_s: int) -> None:
        starts: defaultdict[str, list[Task]] = defaultdict(list)
        others: defaultdict[str, list[Task]] = defaultdict(list)
        for is_start, site, task in batch:
            (starts if is_start else others)[site].append(task)
        if starts:
            await self.starts.start_many(starts, since_s=since_s)
        for site, tasks in others.items():
            await self.starts.add(site, tasks, since_s)


def _again(entry: _Entry) -> _Entry:
    """A node that comes late to a long crawl has the start pages read again, for what is new on them."""
    return entry._replace(task=entry.task._replace(again=True)) if entry.is_start else entry
