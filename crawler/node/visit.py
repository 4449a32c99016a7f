"""The life of one lease. However it ends, it ends in exactly one settlement."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from scrapy import Request, Spider
from scrapy.http import Response

from shardcrawl.crawler.download.limits import Skipped
from shardcrawl.crawler.download.permit import current_permit
from shardcrawl.crawler.frontier.base import Ack, Bury, Kind, Release, Settlement
from shardcrawl.crawler.frontier.naming import url_of
from shardcrawl.crawler.node import codec, verdict
from shardcrawl.crawler.node.callbacks import Callbacks
from shardcrawl.crawler.node.causes import FORBIDDEN, STOPPED, RobotsUnreachableError, describe
from shardcrawl.crawler.node.counts import Counts
from shardcrawl.crawler.node.engine import Engine
from shardcrawl.crawler.node.fetch import Fetch
from shardcrawl.crawler.node.guest.cookies import SharedCookies
from shardcrawl.crawler.node.hooks import Hooks, Visited
from shardcrawl.crawler.node.intake import STANDS_FOR, Intake
from shardcrawl.crawler.node.job import HandBack, Job, current_job
from shardcrawl.crawler.node.leases import Leases
from shardcrawl.crawler.node.local import Local
from shardcrawl.crawler.node.origins import ROBOTS_FOR, Origins
from shardcrawl.crawler.node.politeness import Politeness
from shardcrawl.crawler.node.robots import RobotsSteps
from shardcrawl.crawler.node.starts import Starts
from shardcrawl.crawler.node.turns import Turns
from shardcrawl.pipelines.errors import ShardcrawlError

__all__ = ["BLOCKED_TIMES", "FORBIDDEN", "RobotsUnreachableError", "Visit"]

logger = logging.getLogger(__name__)

BLOCKED_TIMES = "shardcrawl_blocked_times"
_MAX_BLOCKED_TIMES = 8
_ROBOTS_TIMES = "shardcrawl_robots_times"
_PASSED_ON_TIMES = "shardcrawl_passed_on_times"
_MAX_PASSED_ON_TIMES = 60
_TRIES_META = ("retry_times", "max_retry_times", BLOCKED_TIMES, _ROBOTS_TIMES, _PASSED_ON_TIMES)


@dataclass(slots=True)
class Visit:
    job: Job
    fetch: Fetch
    spider: Spider
    hooks: Hooks
    engine: Engine
    leases: Leases
    origins: Origins
    robots: RobotsSteps
    starts: Starts
    intake: Intake
    callbacks: Callbacks
    local: Local
    turns: Turns
    cookies: SharedCookies | None
    politeness: Politeness
    counts: Counts
    fail: Callable[[ShardcrawlError], None]
    _cause: str = ""  # Why the page gave nothing.

    async def run(self) -> None:
        job = self.job
        current_job.set(job)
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
        job = self.job
        if job.lease.pushed:
            problem = await self.intake.take_pushed(job.lease.payload)
            return self._bury(problem) if problem else Ack(job.lease.token, kind=None, page=False)
        request = self._stored_request()
        job.origin = await self.origins.get(request.url, job.lease.run)
        refusal = await self._prepare(request)
        if STANDS_FOR in request.meta:
            return await self._run_kept(request.meta[STANDS_FOR])
        if ROBOTS_FOR in request.meta:
            if successor := await self.robots.fetch(job, self.fetch, request):
                return await self._replace(request, successor)
            return Ack(job.lease.token, kind=None, page=False)
        if refusal is None and not request.meta.get("dont_obey_robotstxt"):
            if wait := await self._wait_for_robots(request):
                return wait
            refusal = self.robots.refusal(job, request)
        settlement = await self._visit_page(request, refusal)
        is_final, is_dead = not isinstance(settlement, Release), isinstance(settlement, Bury)
        if is_final and request.meta.get("is_start_request"):
            await self.starts.record(request, "" if job.items or job.links else self._cause)
        visited = Visited(self.fetch.status, refusal or self.fetch.error, self._cause, is_final, is_dead)
        await self.hooks.visited(request, job, visited)
        return settlement

    async def _prepare(self, request: Request) -> Exception | None:
        """Let the spider finish the request. Returns its refusal to send it, if any."""
        refusal = None
        self.fetch.take_limits_of(request)
        try:
            await self.hooks.prepare(request, self.job)
        except Skipped as skipped:
            refusal = skipped
        self.fetch.heed_crawl_delay()
        current_permit.set(self.turns.permit_for(self.job, self.fetch))
        return refusal

    async def _wait_for_robots(self, request: Request) -> Settlement | None:
        origin = self.job.origin
        if not origin.known:
            return await self.robots.wait(self.job, self.fetch, request)
        if request.meta.get("is_start_request") or self.job.unmarked:
            return None  # The failure of a start URL or a poll is news, and must not wait.
        # A short outage of a site that was up must not turn its whole queue into dead letters. The task
        # waits and not the host: a dead `www.` or https twin shares its clock with a live site.
        times = request.meta.get(_ROBOTS_TIMES, 0) + 1
        if origin.was_up and times <= self.politeness.retry_times:
            return self._release_with({_ROBOTS_TIMES: times}, self.politeness.robots_wait_ms(times))
        return None

    async def _visit_page(self, request: Request, refusal: Exception | None) -> Settlement:
        if self.cookies:
            await self.cookies.load(request)
        result = refusal or await self.fetch.run(request)
        self.fetch.end()
        self.counts.scheduled("dequeued")
        if self.cookies:
            await self.cookies.save(request)
        if not isinstance(result, Request):
            return await self._read(request, result)
        try:
            return await self._replace(request, result)
        except codec.NotShareableError:
            return await self._run_here(result)

    async def _read(self, request: Request, result: Response | Exception) -> Settlement:
        """Give the result to the spider, wait for the commit of its items, and only then ack."""
        job = self.job
        is_answer = isinstance(result, Response)
        shown = result if isinstance(result, Response) else self.hooks.error_for_errback(result)
        await self.callbacks.run(job, request, shown)
        if job.item_error:
            return self._conclude(None)
        if job.blocked:
            return self._after_wall(request)
        if job.fetch_again is not None:
            return self._release_with(job.fetch_again, 0)
        if job.successor:
            return await self._replace(request, job.successor)
        self._cause = verdict.cause_of(job, result)
        kind = self._kind(request, result)
        if is_answer:
            self.counts.add("pages")
        elif isinstance(result, STOPPED):
            self.counts.skip(self._cause)
        await self.local.run(job)
        return self._conclude(kind, is_page=is_answer and self.fetch.status != 304)

    def _kind(self, request: Request, result: Response | Exception) -> Kind | None:
        """The page's seen mark, or None for a dead letter."""
        kind = self.job.kind
        if kind is None and isinstance(result, Response) and result.status < 400:
            kind = self.hooks.kind_of(request, self.job)
        elif kind is None:
            kind = verdict.kind_of_failure(self.job, request, result, self.politeness.retry_statuses)
            if kind is not None and isinstance(result, Response):
                self.counts.error(self._cause)
        if kind is Kind.POST and request.meta.get("is_start_request") and "redirect_urls" in request.meta:
            return Kind.LISTING  # It stands for the start URL, so the next run must not skip it.
        return kind

    def _conclude(self, kind: Kind | None, *, is_page: bool = True) -> Settlement:
        job, politeness = self.job, self.politeness
        if job.item_error:
            return self._again(
                "retry_times", politeness.retry_times, job.item_error, politeness.retry_wait_ms
            )
        if job.dead_cause or kind is None:
            return self._bury(job.dead_cause or self._cause)
        if job.has_unfit_items and job.kind is None:
            kind = Kind.FAILED  # The next run fetches it again, when the settings may have been mended.
        fresh = job.fresh or (kind is Kind.LISTING and job.items > max(1, job.dropped))
        return Ack(job.lease.token, job.links, None if job.unmarked else kind, job.items, fresh, page=is_page)

    async def _run_kept(self, identity: int) -> Settlement:
        if request := self.intake.kept.get(identity):
            return await self._run_here(request.replace(dont_filter=True))
        cause = "it cannot be stored, and no node at work has yielded it"
        return self._again(_PASSED_ON_TIMES, _MAX_PASSED_ON_TIMES, cause, lambda times: 1000)

    async def _run_here(self, request: Request) -> Settlement:
        self.fetch.end()
        self.job.local.append(request)
        await self.local.run(self.job)
        return self._conclude(Kind.LISTING)

    def _after_wall(self, request: Request) -> Settlement:
        cause = self.job.blocked_by
        self.fetch.end(self.politeness.told_to_wait(cause, None, request.meta.get(BLOCKED_TIMES, 0)))
        self.counts.add("blocked")
        return self._again(BLOCKED_TIMES, _MAX_BLOCKED_TIMES, cause, lambda times: 0)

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
        kind = None if is_robots or job.unmarked else Kind.LISTING
        return Ack(job.lease.token, job.links, kind, redirect=True, page=False)

    async def _retry(self, request: Request, retry: Request) -> Settlement:
        retry.dont_filter = request.dont_filter  # Scrapy sets it only to get past its own filter.
        wait_ms = 0 if self.fetch.told_to_wait else self.politeness.retry_wait_ms(retry.meta["retry_times"])
        if name := request.meta.get(ROBOTS_FOR):
            await self.origins.extend_claim(name, wait_ms + self.fetch.pause_ms)
        else:
            self.counts.scheduled("enqueued")
        self._cause = describe(self.fetch.error) if self.fetch.error else f"HTTP {self.fetch.status}"
        return Release(self.job.lease.token, wait_ms=wait_ms, payload=codec.encode(retry, self.spider))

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
