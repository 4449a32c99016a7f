"""Requests that cannot be stored. They run on this node, under the lease of the page that led to them."""

import asyncio
from dataclasses import dataclass
from typing import Any

from scrapy import Request, Spider
from scrapy.http import Response

from shardcrawl.crawler.frontier import notes
from shardcrawl.crawler.node.callbacks import Callbacks
from shardcrawl.crawler.node.causes import STOPPED, describe
from shardcrawl.crawler.node.channel import Channel
from shardcrawl.crawler.node.counts import Counts
from shardcrawl.crawler.node.engine import Engine
from shardcrawl.crawler.node.guest.cookies import SharedCookies
from shardcrawl.crawler.node.hooks import Hooks
from shardcrawl.crawler.node.job import Job
from shardcrawl.crawler.node.membership import Membership
from shardcrawl.crawler.node.politeness import Politeness

_AT_ONCE = 16
_MOST_LOGIN_STEPS = 8


@dataclass
class Local:
    spider: Spider
    hooks: Hooks
    engine: Engine
    channel: Channel
    membership: Membership
    callbacks: Callbacks
    cookies: SharedCookies | None
    politeness: Politeness
    counts: Counts

    async def run(self, job: Job) -> None:
        """Run the job's local requests, and those that they lead to."""
        done: set[int] = set()
        while job.local:
            batch, job.local = job.local[:_AT_ONCE], job.local[_AT_ONCE:]
            results = await asyncio.gather(
                *(self._visit(job, request, done) for request in batch), return_exceptions=True
            )
            for result in results:
                if result is not None:
                    raise result

    async def log_in_again(self, request: Request) -> None:
        """Repeat a resumed crawl's start request, and go on while each page leads to just one request.

        That is the shape of a login. What those pages yield is dropped: the crawl has had it already.
        """
        output: list[Any] = []

        async def keep(each: Any) -> None:
            output.append(each)

        for _ in range(_MOST_LOGIN_STEPS):
            output.clear()
            result = await self._download(request)
            if isinstance(result, Response):
                await self.engine.scrape(result, result.request or request, keep)
            if len(output) != 1 or not isinstance(output[0], Request):
                return
            request = output[0]

    async def _visit(self, job: Job, request: Request, done: set[int]) -> None:
        if not (request.dont_filter or await self._claim(job, request, done)):
            self.counts.scrapy("dupefilter/filtered")
            return
        result = await self._download(request)
        if isinstance(result, Response):
            self.counts.add("pages")
            request = result.request or request
        await self.callbacks.run(job, request, result)
        if (cause := self._failure(result)) and not request.meta.get("dont_retry"):
            job.dead_cause = f"{cause}: {request.url}"

    def _failure(self, result: Response | Exception) -> str:
        if isinstance(result, Response):
            return f"HTTP {result.status}" if result.status in self.politeness.retry_statuses else ""
        return "" if isinstance(result, STOPPED) else describe(result)

    async def _claim(self, job: Job, request: Request, done: set[int]) -> bool:
        """The first page that leads to a request keeps it, so that it runs again if that page does."""
        identity, _ = self.hooks.identify(request, self.spider)
        if identity in done:
            return False
        done.add(identity)
        key, own = f"{self.membership.crawl_id}:{identity}", notes.Parent(job.lease.fingerprint)
        parent = await self.channel.call(
            lambda frontier: notes.PARENT.update(frontier, key, lambda was: was or own)
        )
        return parent == own

    async def _download(self, request: Request) -> Response | Exception:
        """Follows retries and redirects. Each takes a turn at its host."""
        while True:
            if self.cookies:
                await self.cookies.load(request)
            try:
                result = await self.engine.download(request)
            except Exception as error:
                return error
            if self.cookies:
                await self.cookies.save(request)
            if isinstance(result, Response):
                return result
            request = result
