"""Downloads that have no task, as a media pipeline's. Each waits for a turn on its host's shared clock."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass

from scrapy import Request
from scrapy.http import Response

from shardcrawl.crawler.download.permit import Permit, current_permit
from shardcrawl.crawler.frontier.base import Ack
from shardcrawl.crawler.frontier.naming import clock_of
from shardcrawl.crawler.node.channel import Channel
from shardcrawl.crawler.node.engine import Engine
from shardcrawl.crawler.node.fetch import Fetch
from shardcrawl.crawler.node.job import Job, current_job
from shardcrawl.crawler.node.leases import Leases
from shardcrawl.crawler.node.origins import Origins
from shardcrawl.crawler.node.politeness import Politeness


@dataclass
class Turns:
    channel: Channel
    leases: Leases
    engine: Engine
    origins: Origins
    politeness: Politeness

    async def send(self, request: Request) -> Response:
        if not request.url.startswith(("http://", "https://", "ftp://")):
            return await self.engine.transfer(request)
        async with self._turn(request) as fetch:
            return await (fetch.send(request) if fetch else self.engine.transfer(request))

    @contextlib.asynccontextmanager
    async def at(self, url: str) -> AsyncIterator[None]:
        """Hold a turn at the host of `url`, for a request that the caller sends itself."""
        async with self._turn(Request(url)) as fetch:
            if fetch:
                fetch.sent = True
            yield

    def permit_for(self, job: Job, fetch: Fetch) -> Permit:
        origin = job.origin
        return Permit(
            origin.named, job.check_on_time, job.delay_ms / 1000, origin.robots, self.at, fetch.hear
        )

    @contextlib.asynccontextmanager
    async def _turn(self, request: Request) -> AsyncIterator[Fetch | None]:
        host, parent = clock_of(request.url), current_job.get()
        if parent and parent.downloading and parent.lease.host == host:
            # A middleware downloads while its own request holds the host, so no turn would ever come.
            try:
                yield None
            finally:
                await asyncio.sleep(parent.delay_ms / 1000)
            return
        origin = await self.origins.get(request.url, None)
        job = await self.leases.turn_at(host)
        job.task, job.origin = asyncio.current_task(), origin
        fetch = Fetch(job, self.engine, self.leases, self.politeness)
        fetch.take_limits_of(request)
        if parent and parent.lease.host == host:
            job.delay_ms = max(job.delay_ms, parent.delay_ms)
        fetch.heed_crawl_delay()
        outer_permit = current_permit.set(self.permit_for(job, fetch))
        try:
            yield fetch
        finally:
            current_permit.reset(outer_permit)
            fetch.end()
            self.leases.settle(job, Ack(job.lease.token, kind=None, page=False))
