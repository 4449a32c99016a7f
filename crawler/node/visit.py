"""The life of one lease. However it ends, it ends in exactly one settlement."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from scrapy import Request, Spider
from scrapy.http import Response
from twisted.python.failure import Failure

from shardcrawl.crawler.download.limits import NOT_A_PAGE, TRUNCATE_AT, Skipped, skip_cause
from shardcrawl.crawler.download.permit import Permit, current_permit
from shardcrawl.crawler.download.robots import ROBOTS_BYTES
from shardcrawl.crawler.frontier.base import Ack, Bury, Kind, Release, Settlement
from shardcrawl.crawler.frontier.naming import url_of
from shardcrawl.crawler.node import codec
from shardcrawl.crawler.node.causes import STOPPED, describe
from shardcrawl.crawler.node.counts import Counts
from shardcrawl.crawler.node.engine import Engine
from shardcrawl.crawler.node.fetch import Fetch
from shardcrawl.crawler.node.hooks import Hooks, Visited
from shardcrawl.crawler.node.intake import Intake
from shardcrawl.crawler.node.job import HandBack, Job, current_job
from shardcrawl.crawler.node.leases import Leases
from shardcrawl.crawler.node.origins import ROBOTS_FOR, Origins
from shardcrawl.crawler.node.politeness import Pause, Politeness
from shardcrawl.crawler.node.starts import Starts
from shardcrawl.pipelines.errors import ShardcrawlError

logger = logging.getLogger(__name__)

FORBIDDEN = "forbidden by robots.txt"
BLOCKED_TIMES = "shardcrawl_blocked_times"
_MAX_BLOCKED_TIMES = 8
_ROBOTS_WAIT = Pause(0.1, "waiting for robots.txt", None)
_STEP_ASIDE_MS = 1000  # Meanwhile the host's other origins, such as its `www.` twin, are served.
_ROBOTS_TIMES = "shardcrawl_robots_times"
_TRIES_META = ("retry_times", "max_retry_times", BLOCKED_TIMES, _ROBOTS_TIMES)


class RobotsUnreachableError(Exception):
    """What an errback gets for a request whose robots.txt could not be read."""


@dataclass(slots=True)
class Visit:
    job: Job
    fetch: Fetch
    spider: Spider
    hooks: Hooks
    engine: Engine
    leases: Leases
    origins: Origins
    starts: Starts
    intake: Intake
    politeness: Politeness
    counts: Counts
    fail: Callable[[ShardcrawlError], None]
    _cause: str = ""  # Why the page gave nothing.

    async def run(self) -> None:
        job = self.job
        current_job.set(job)
        job.delay_ms = self.politeness.delay_ms
        settlement: Settlement = Release(job.lease.token)
        if self.engine.closing:
            self._settle(settlement)
            return
        with self.engine.in_progress(job):
            try:
                settlement = await self._visit()
            except (HandBack, asyncio.CancelledError):
                pass
            except codec.NotShareableError as error:
                settlement = self._bury(f"cannot be queued: {error}")
            except ShardcrawlError as error:
                self.fail(error)
            except Exception as error:
                logger.exception("Cannot crawl %s", url_of(job.lease.payload))
                settlement = self._bury(describe(error))
            self._settle(settlement)

    def _settle(self, settlement: Settlement) -> None:
        self.fetch.end(self.job.pause)
        self.leases.settle(self.job, settlement)

    async def _visit(self) -> Settlement:
        job, token = self.job, self.job.lease.token
        if job.lease.pushed:
            problem = await self.intake.take_pushed(job.lease.payload)
            return self._bury(problem) if problem else Ack(token, kind=None)
        request = self._stored_request()
        job.origin = await self.origins.get(request.url, self.leases.generation)
        result = await self._prepare(request)
        current_permit.set(
            Permit(job.origin.named, job.check_on_time, job.delay_ms / 1000, job.origin.robots)
        )
        if ROBOTS_FOR in request.meta:
            return await self._fetch_robots(request)
        if result is None and not request.meta.get("dont_obey_robotstxt"):
            if wait := await self._wait_for_robots(request):
                return wait
            if job.origin.unreachable:
                result = RobotsUnreachableError(f"robots.txt cannot be read: {job.origin.unreachable}")
            elif not job.origin.allows(request.url):
                result = Skipped(FORBIDDEN)
        outcome = result or await self.fetch.run(request)
        self.fetch.end()
        if isinstance(outcome, Request):
            settlement = await self._replace(request, outcome)
        else:
            settlement = await self._read(request, outcome)
        is_final, is_dead = not isinstance(settlement, Release), isinstance(settlement, Bury)
        if is_final and request.meta.get("is_start_request"):
            await self.starts.record(request, "" if job.items or job.links else self._cause)
        error = result or self.fetch.error
        await self.hooks.visited(
            request, job, Visited(self.fetch.status, error, self._cause, is_final, is_dead)
        )
        return settlement

    async def _prepare(self, request: Request) -> Exception | None:
        """Let the spider finish the request. Returns its refusal to send it, if any."""
        try:
            await self.hooks.prepare(request, self.job)
        except Skipped as refusal:
            return refusal
        self._heed_crawl_delay()
        return None

    def _heed_crawl_delay(self) -> None:
        job = self.job
        asked_s = job.origin.robots.delay_s if job.origin.robots else 0
        job.delay_ms = self.politeness.with_crawl_delay(job.delay_ms, asked_s)

    async def _read(self, request: Request, result: Response | Exception) -> Settlement:
        """Give the result to the spider, wait for the commit of its items, and only then ack."""
        job, politeness = self.job, self.politeness
        job.items, error = await self.engine.scrape(
            result if isinstance(result, Response) else Failure(result), request
        )
        if job.item_error:
            return self._again(
                "retry_times", politeness.retry_times, job.item_error, politeness.retry_wait_ms
            )
        if job.blocked:
            return self._after_wall(request)
        if job.fetch_again is not None:
            return self._release_with(job.fetch_again, 0)
        kind, self._cause = self._judge(request, result)
        if error:
            return self._bury(describe(error))
        if kind is None:
            return self._bury(self._cause)
        if kind is Kind.POST and request.meta.get("is_start_request") and "redirect_urls" in request.meta:
            kind = Kind.LISTING  # It stands for the start URL, so the next run must not skip it.
        fresh = kind is Kind.LISTING and job.items > max(1, job.dropped)
        return Ack(job.lease.token, job.links, None if job.unmarked else kind, job.items, fresh)

    def _after_wall(self, request: Request) -> Settlement:
        cause = self.job.blocked_by
        self.fetch.end(self.politeness.told_to_wait(cause, None, request.meta.get(BLOCKED_TIMES, 0)))
        self.counts.add("blocked")
        return self._again(BLOCKED_TIMES, _MAX_BLOCKED_TIMES, cause, lambda times: 0)

    def _judge(self, request: Request, result: Response | Exception) -> tuple[Kind | None, str]:
        """The page's seen mark, or None for a dead letter; and why it gave nothing, if it failed."""
        job = self.job
        if isinstance(result, STOPPED):
            cause = skip_cause(result)
            self.counts.skip(cause)
            # A file stays a file. Any other cause is a rule or a setting, which may change by the next run.
            usual = Kind.POST if cause == NOT_A_PAGE else Kind.LISTING
            return usual if job.kind is None else job.kind, cause
        if isinstance(result, Exception):
            cause = describe(result)
        else:
            self.counts.add("pages")
            cause = job.failure if result.status < 400 else f"HTTP {result.status}"
        if job.kind is not None:
            return job.kind, cause
        # A request that asks for no retries deals with its own failures, so it is no dead letter.
        may_die = not request.meta.get("dont_retry")
        if isinstance(result, Exception):
            return None if may_die else Kind.FAILED, cause
        if result.status < 400:
            return Kind.POST if job.items == 1 else Kind.LISTING, cause
        if may_die and result.status in self.politeness.retry_statuses and not job.items:
            return None, cause
        self.counts.error(cause)
        return Kind.LISTING if result.status in (404, 410) else Kind.FAILED, cause

    async def _replace(self, request: Request, successor: Request) -> Settlement:
        """A retry takes the lease's place in the queue. A redirect is queued in the step that acks it."""
        job = self.job
        await self.hooks.unprepare(successor, job)
        tries_before = request.meta.get("retry_times", 0)
        is_robots = ROBOTS_FOR in request.meta
        if not is_robots and _is_bare_repeat(request, successor):
            if tries_before >= self.politeness.retry_times:
                return self._bury("a middleware keeps asking for it again")
            successor.meta["retry_times"] = tries_before + 1
        if successor.url == request.url and successor.meta.get("retry_times", 0) > tries_before:
            return await self._retry(request, successor)
        if is_robots or await self.hooks.may_redirect(successor, job):
            identity, key = self.hooks.identify(successor, self.spider)
            # A site may send a visitor in a circle to set a cookie.
            been_at = successor.meta.get("redirect_urls", ())
            is_circle = identity == job.lease.fingerprint or successor.url in been_at
            force = is_robots or is_circle or successor.dont_filter
            job.follow(codec.request_task(successor, self.spider, identity, force), key)
        if job.blocked:
            return self._after_wall(request)
        self._cause = job.failure
        return Ack(
            job.lease.token, job.links, None if is_robots or job.unmarked else Kind.LISTING, redirect=True
        )

    async def _retry(self, request: Request, retry: Request) -> Settlement:
        retry.dont_filter = request.dont_filter  # Scrapy sets it only to get past its own filter.
        wait_ms = 0 if self.fetch.told_to_wait else self.politeness.retry_wait_ms(retry.meta["retry_times"])
        if name := request.meta.get(ROBOTS_FOR):
            await self.origins.extend_claim(name, wait_ms + int(self.fetch.pause.seconds * 1000))
        self._cause = describe(self.fetch.error) if self.fetch.error else f"HTTP {self.fetch.status}"
        return Release(self.job.lease.token, wait_ms=wait_ms, payload=codec.encode(retry, self.spider))

    async def _wait_for_robots(self, request: Request) -> Settlement | None:
        """Hand the page back while its robots.txt is on its way, or has only lately become unreachable.

        The task waits and not the host: a dead `www.` or https twin shares its clock with a live site.
        """
        origin, token = self.job.origin, self.job.lease.token
        if not origin.known:
            if task := await self.origins.claim(request.url):
                return Release(token, [task], wait_ms=1)
            self.fetch.pause = _ROBOTS_WAIT
            return Release(token, wait_ms=_STEP_ASIDE_MS if origin.retrying else 1)
        # A short outage of a site that was up must not turn its whole queue into dead letters.
        times = request.meta.get(_ROBOTS_TIMES, 0) + 1
        if (
            origin.was_up
            and times <= self.politeness.retry_times
            and not request.meta.get("is_start_request")
        ):
            return self._release_with({_ROBOTS_TIMES: times}, self.politeness.robots_wait_ms(times))
        return None

    async def _fetch_robots(self, request: Request) -> Settlement:
        job, name = self.job, request.meta[ROBOTS_FOR]
        self.origins.uncache(name)  # Another node may have seen the shared rules expire.
        if (await self.origins.get(name, self.leases.generation)).known:
            return Ack(job.lease.token, kind=None)
        request.meta.update({TRUNCATE_AT: ROBOTS_BYTES, "allow_offsite": True})
        # The host's slot is held until the rules are shared: they may set a longer delay.
        result = await self.fetch.run(request, end_at_once=False)
        if isinstance(result, Request):
            return await self._replace(request, result)
        # A failure must outlast the host's wait, or no page would see it and robots.txt be asked for ever.
        host_wait_ms = max(job.delay_ms, int(self.fetch.pause.seconds * 1000))
        await self.origins.record(name, request.url, result, host_wait_ms + self.politeness.robots_wait_ms(1))
        job.origin = await self.origins.get(name, self.leases.generation)
        self._heed_crawl_delay()
        return Ack(job.lease.token, kind=None)

    def _stored_request(self) -> Request:
        return codec.decode(self.job.lease.payload, self.job.lease.priority, self.spider)

    def _release_with(self, meta: dict[str, Any], wait_ms: int) -> Settlement:
        request = self._stored_request()
        request.meta.update(meta)
        return Release(self.job.lease.token, wait_ms=wait_ms, payload=codec.encode(request, self.spider))

    def _again(self, counter: str, most: int, cause: str, wait_ms: Callable[[int], int]) -> Settlement:
        """Try the page again later, or set it aside once `counter` in its meta has passed `most`."""
        self._cause = cause
        if self.engine.closing:
            return Release(self.job.lease.token)
        times = self._stored_request().meta.get(counter, 0) + 1
        if times > most:
            return self._bury(cause)
        return self._release_with({counter: times}, wait_ms(times))

    def _bury(self, cause: str) -> Settlement:
        lease, self._cause = self.job.lease, cause
        logger.warning("Set aside %s: %s", url_of(lease.payload), cause)
        self.counts.add("dead")
        self.counts.error(cause)
        return Bury(lease.token, self.job.links, cause, codec.without_meta(lease.payload, _TRIES_META))


def _is_bare_repeat(request: Request, successor: Request) -> bool:
    """A middleware gave the same request back, and counts no tries. Nothing else would end that loop."""
    return (
        not successor.dont_filter
        and (successor.url, successor.method, successor.body) == (request.url, request.method, request.body)
        and successor.meta.get("redirect_times") == request.meta.get("redirect_times")
    )
