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
from shardcrawl.crawler.node.counts import Counts
from shardcrawl.crawler.node.hooks import FrontierSpider, Hooks
from shardcrawl.crawler.node.job import Job
from shardcrawl.crawler.node.seen import SeenCache
from shardcrawl.crawler.node.starts import Starts
from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.hosts import site_of

logger = logging.getLogger(__name__)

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
    seen: SeenCache
    counts: Counts
    background: Background
    _outbox: list[_Entry] = field(default_factory=list)
    _repeats: Counter[int] = field(default_factory=Counter)

    @property
    def waiting(self) -> bool:
        return bool(self._outbox)

    def follow(self, job: Job, request: Request) -> bool:
        """Take a request that a leased page led to. False if it is dropped."""
        request.meta.pop("is_start_request", None)  # A callback may have passed its whole meta on.
        try:
            identity, key = self.hooks.identify(request, self.spider)
            if not (request.dont_filter or self.seen.unseen([key])):
                return False
            job.follow(codec.request_task(request, self.spider, identity, request.dont_filter), key)
        except ValueError as error:
            logger.error("Cannot queue %s: %s", request.url, error)
            self.counts.error("cannot be queued")
            return False
        return True

    def put(self, request: Request) -> None:
        """Take a request that no leased page led to. Raises `NotShareableError`."""
        self._outbox.append(self._entry(request, self._repeats))
        if len(self._outbox) == 1:
            self.background.spawn(self._flush())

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
        await self._send(batch)
        return ""

    def _entry(self, request: Request, repeats: Counter[int]) -> _Entry:
        is_start = bool(request.meta.get("is_start_request"))
        identity, _ = self.hooks.identify(request, self.spider)
        task = codec.request_task(request, self.spider, identity, request.dont_filter and not is_start)
        if is_start and request.dont_filter:
            # Every node yields the same start requests. Numbering the repeats of each gives them the same
            # fingerprints on all nodes, so a request is queued as often as one node yields it.
            whole = fingerprint(task.payload)
            repeats[whole] += 1
            task = task._replace(fingerprint=fingerprint(f"{whole} {repeats[whole]}"))
        return _Entry(is_start, site_of(request.url), task)

    async def _flush(self) -> None:
        while batch := self._outbox[:_BATCH]:
            await self._send(batch)
            del self._outbox[: len(batch)]

    async def _send(self, batch: Iterable[_Entry]) -> None:
        starts: defaultdict[str, list[Task]] = defaultdict(list)
        others: defaultdict[str, list[Task]] = defaultdict(list)
        for is_start, site, task in batch:
            (starts if is_start else others)[site].append(task)
        if starts:
            await self.starts.start_many(starts)
        for site, tasks in others.items():
            await self.starts.add(site, tasks)
