"""The two ends of robots.txt in a lease: the task that fetches it, and the page that waits for it."""

from dataclasses import dataclass

from scrapy import Request
from scrapy.http import Response

from shardcrawl.crawler.download.limits import TRUNCATE_AT, Skipped
from shardcrawl.crawler.download.robots import ROBOTS_BYTES
from shardcrawl.crawler.frontier.base import Release
from shardcrawl.crawler.node.causes import FORBIDDEN, RobotsUnreachableError
from shardcrawl.crawler.node.counts import Counts
from shardcrawl.crawler.node.fetch import Fetch
from shardcrawl.crawler.node.job import Job
from shardcrawl.crawler.node.origins import ROBOTS_FOR, Origins
from shardcrawl.crawler.node.politeness import Pause, Politeness

_WAIT = Pause(0.1, "waiting for robots.txt", None)
_STEP_ASIDE_MS = 1000  # Meanwhile the host's other origins, such as its `www.` twin, are served.


@dataclass
class RobotsSteps:
    origins: Origins
    politeness: Politeness
    counts: Counts

    async def wait(self, job: Job, fetch: Fetch, request: Request) -> Release:
        """Hand the page back until its robots.txt is known, and have that fetched if no one has yet."""
        if task := await self.origins.claim(request.url):
            return Release(job.lease.token, [task], wait_ms=1)
        fetch.pause = _WAIT
        return Release(job.lease.token, wait_ms=_STEP_ASIDE_MS if job.origin.retrying else 1)

    def refusal(self, job: Job, request: Request) -> Exception | None:
        origin = job.origin
        if origin.unreachable:
            return RobotsUnreachableError(f"robots.txt cannot be read: {origin.unreachable}", origin.error)
        if origin.allows(request.url):
            return None
        self.counts.scrapy("robotstxt/forbidden")
        return Skipped(FORBIDDEN)

    async def fetch(self, job: Job, fetch: Fetch, request: Request) -> Request | None:
        """Returns the retry or redirect, if there is one."""
        name = request.meta[ROBOTS_FOR]
        self.origins.uncache(name)  # Another node may have seen the shared rules expire.
        if (await self.origins.get(name, job.lease.run)).known:
            return None
        request.meta.update({TRUNCATE_AT: ROBOTS_BYTES, "allow_offsite": True})
        # The host's slot is held until the rules are shared: they may set a longer delay.
        result = await fetch.run(request, end_at_once=False)
        if isinstance(result, Request):
            return result
        self._count(result)
        # A failure must outlast the host's wait, or no page would see it and robots.txt be asked for ever.
        host_wait_ms = max(job.delay_ms, fetch.pause_ms)
        await self.origins.record(name, request.url, result, host_wait_ms + self.politeness.robots_wait_ms(1))
        job.origin = await self.origins.get(name, job.lease.run)
        fetch.heed_crawl_delay()
        return None

    def _count(self, result: Response | Exception) -> None:
        self.counts.scrapy("robotstxt/request_count")
        if isinstance(result, Response):
            self.counts.scrapy("robotstxt/response_count")
            self.counts.scrapy(f"robotstxt/response_status_count/{result.status}")
        else:
            self.counts.scrapy(f"robotstxt/exception_count/{type(result)}")
