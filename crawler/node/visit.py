"""The life of one lease. However it ends, it ends in exactly one settlement."""

import asyncio
import logging
from collections.abc import Callable
from typing import TYPE_CHECKING

from scrapy import Request
from scrapy.http import Response
from twisted.python.failure import Failure

from shardcrawl.crawler.download.limits import NOT_A_PAGE, PRIVATE_ADDRESS, TRUNCATE_AT, Skipped, skip_cause
from shardcrawl.crawler.frontier.base import Ack, Bury, Kind, Release, Settlement
from shardcrawl.crawler.frontier.naming import url_of
from shardcrawl.crawler.node import codec
from shardcrawl.crawler.node.fetch import STOPPED, Fetch, describe
from shardcrawl.crawler.node.job import HandBack, Job, current_job
from shardcrawl.crawler.node.origins import ROBOTS_BYTES, ROBOTS_FOR, Origin
from shardcrawl.crawler.node.politeness import Pause
from shardcrawl.pipelines.errors import ShardcrawlError
from shardcrawl.pipelines.hosts import origin_of

if TYPE_CHECKING:
    from shardcrawl.crawler.node.node import Node

logger = logging.getLogger(__name__)

FORBIDDEN = "forbidden by robots.txt"
BLOCKED_TIMES = "shardcrawl_blocked_times"
_MAX_BLOCKED_TIMES = 8
_ROBOTS_WAIT = Pause(0.1, "waiting for robots.txt", None)
_STEP_ASIDE_MS = 1000  # Meanwhile the host's other origins, such as its `www.` twin, are served.
_ROBOTS_TIMES = "shardcrawl_robots_times"
_TRIES_META = ("retry_times", "max_retry_times", BLOCKED_TIMES, _ROBOTS_TIMES)


class Visit:
    def __init__(self, node: "Node", job: Job) -> None:
        self._node = node
        self._job = job
        self._token = job.lease.token
        self._fetch = Fetch(node, job)

    async def run(self) -> None:
        node, job = self._node, self._job
        current_job.set(job)
        job.delay_ms = node.politeness.delay_ms
        if node.engine.closing:
            self._settle(Release(self._token))
            return
        with node.engine.in_progress(job):
            settlement: Settlement = Release(self._token)
            try:
                settlement = await self._visit()
            except (HandBack, asyncio.CancelledError):
                pass
            except codec.NotShareableError as error:
                settlement = self._bury(f"cannot be queued: {error}")
            except ShardcrawlError as error:
                node.fail(error)
            except Exception as error:
                logger.exception("Cannot crawl %s", url_of(job.lease.payload))
                settlement = self._bury(describe(error))
            self._settle(settlement)

    def _settle(self, settlement: Settlement) -> None:
        self._fetch.end()
        self._node.leases.settle(self._job, settlement)

    async def _visit(self) -> Settlement:
        node, job = self._node, self._job
        if job.lease.pushed:
            problem = await node.starts.take_pushed(job.lease.payload)
            return self._bury(problem) if problem else Ack(self._token, kind=None)
        request = self._stored_request()
        await node.hooks.prepare(request, job)
        origin = await self._origin(request.url)
        if ROBOTS_FOR in request.meta:
            return await self._fetch_robots(request)
        if not request.meta.get("dont_obey_robotstxt"):
            if not origin.known:
                if task := await node.origins.claim(request.url):
                    return Release(self._token, [task], wait_ms=1)
                self._fetch.pause = _ROBOTS_WAIT
                return Release(self._token, wait_ms=_STEP_ASIDE_MS if origin.retrying else 1)
            if origin.unreachable:
                return await self._without_robots(request, origin)
            if not node.origins.allows(origin, request.url):
                self._fetch.end()
                return await self._read(request, Skipped(FORBIDDEN))
        result = await self._fetch.run(request)
        return await (
            self._replace(request, result) if isinstance(result, Request) else self._read(request, result)
        )

    async def _origin(self, url: str) -> Origin:
        node, job = self._node, self._job
        origin = await node.origins.get(url, node.leases.generation)
        job.allow_private, job.sitemaps = origin.named, origin.sitemaps
        job.delay_ms = node.politeness.with_crawl_delay(job.delay_ms, origin.crawl_delay_s)
        return origin

    async def _read(self, request: Request, result: Response | Exception) -> Settlement:
        """Give the result to the spider, wait for the commit of its items, and only then ack."""
        node, job = self._node, self._job
        job.items, error = await node.engine.scrape(
            result if isinstance(result, Response) else Failure(result), request
        )
        if job.item_error:
            return self._again("retry_times", node.retry_times, job.item_error, node.politeness.retry_wait_ms)
        if job.blocked:
            times = request.meta.get(BLOCKED_TIMES, 0)
            self._fetch.end(node.politeness.told_to_wait("blocked_if matched", None, times))
            node.counts.add("blocked")
            settlement = self._again(BLOCKED_TIMES, _MAX_BLOCKED_TIMES, "blocked_if matched", lambda times: 0)
            if isinstance(settlement, Bury) and request.meta.get("is_start_request"):
                await node.starts.record(request, settlement.cause)
            return settlement
        kind, cause = self._judge(request, result)
        if error:
            kind, cause = None, describe(error)
        if request.meta.get("is_start_request"):
            await node.starts.record(request, "" if job.items or job.links else cause)
            if kind is Kind.POST and "redirect_urls" in request.meta:
                kind = Kind.LISTING  # It stands for the start URL, so the next run must not skip it.
        if kind is None:
            return self._bury(cause)
        fresh = kind is Kind.LISTING and job.items > max(1, job.dropped)
        return Ack(self._token, job.links, kind, job.items, fresh)

    def _judge(self, request: Request, result: Response | Exception) -> tuple[Kind | None, str]:
        """The page's mark, or None for a dead letter; and why it gave nothing, if it failed."""
        node, job = self._node, self._job
        # A request that asks for no retries has taken charge of its failures.
        after_failure = Kind.FAILED if request.meta.get("dont_retry") else None
        if isinstance(result, STOPPED):
            cause = skip_cause(result)
            node.counts.skip(cause)
            # A rule or a setting may change before the next run. A file stays what it is.
            return Kind.POST if cause == NOT_A_PAGE else Kind.LISTING, cause
        if isinstance(result, Exception):
            return after_failure if job.kind is None else job.kind, describe(result)
        node.counts.add("pages")
        if result.status < 400:
            return (
                job.kind if job.kind is not None else Kind.POST if job.items == 1 else Kind.LISTING,
                job.failure,
            )
        cause = f"HTTP {result.status}"
        if job.kind is not None:
            return job.kind, cause
        if result.status in node.retry_statuses and not job.items and after_failure is None:
            return None, cause
        node.counts.error(cause)
        return Kind.LISTING if result.status in (404, 410) else Kind.FAILED, cause

    async def _replace(self, request: Request, successor: Request) -> Settlement:
        """A retry takes the lease's place in the queue. A redirect is queued in the step that acks it."""
        node, job = self._node, self._job
        await node.hooks.unprepare(successor, job)
        tries, tries_before = (each.meta.get("retry_times", 0) for each in (successor, request))
        is_robots = ROBOTS_FOR in request.meta
        if not is_robots and self._is_bare_repeat(request, successor):
            tries = successor.meta["retry_times"] = tries_before + 1
            if tries > node.retry_times:
                return self._bury("a middleware keeps asking for it again")
        if successor.url == request.url and tries > tries_before:
            successor.dont_filter = request.dont_filter  # Scrapy sets it only to get past its own filter.
            wait_ms = 0 if self._fetch.told_to_wait else node.politeness.retry_wait_ms(tries)
            if is_robots:
                await node.origins.extend_claim(
                    request.meta[ROBOTS_FOR], wait_ms + int(self._fetch.pause[0] * 1000)
                )
            return Release(self._token, wait_ms=wait_ms, payload=codec.encode(successor, node.spider))
        if is_robots or await node.hooks.may_redirect(successor, job):
            mark, key = node.hooks.identify(successor, node.spider)
            # A site may send a visitor in a circle to set a cookie.
            circle = mark == job.lease.fingerprint or successor.url in successor.meta.get("redirect_urls", ())
            force = is_robots or circle or successor.dont_filter
            job.follow(codec.request_task(successor, node.spider, mark, force), key)
        if request.meta.get("is_start_request"):
            await node.starts.record(request, job.failure)
        return Ack(self._token, job.links, None if is_robots else Kind.LISTING, redirect=True)

    def _is_bare_repeat(self, request: Request, successor: Request) -> bool:
        """A middleware gave the request back, and counts no tries. Scrapy's filter would end that."""
        return (
            not successor.dont_filter
            and (successor.url, successor.method, successor.body)
            == (request.url, request.method, request.body)
            and successor.meta.get("redirect_times") == request.meta.get("redirect_times")
        )

    async def _fetch_robots(self, request: Request) -> Settlement:
        """RFC 9309 §2.3.1: a 4xx or endless redirects allow everything; a 5xx or no answer, nothing."""
        node, name = self._node, request.meta[ROBOTS_FOR]
        node.origins.uncache(name)  # Another node may have seen the shared rules expire.
        if (await node.origins.get(name, node.leases.generation)).known:
            return Ack(self._token, kind=None)
        request.meta.update({TRUNCATE_AT: ROBOTS_BYTES, "allow_offsite": True})
        # The host's slot is held until the rules are shared: they may set a longer delay.
        result = await self._fetch.run(request, end_at_once=False)
        if isinstance(result, Request):
            return await self._replace(request, result)
        # A failure must outlast the host's wait, or no page would see it and robots.txt be asked for ever.
        host_wait_ms = max(self._job.delay_ms, int(self._fetch.pause.seconds * 1000))
        ttl_ms = host_wait_ms + node.politeness.robots_wait_ms(1)
        if isinstance(result, Response) and (result.status >= 500 or result.status == 429):
            await node.origins.unreachable(name, f"HTTP {result.status}", ttl_ms)
        elif isinstance(result, Response):
            await node.origins.found(name, result.body if 200 <= result.status < 300 else b"")
        elif skip_cause(result) == PRIVATE_ADDRESS and origin_of(request.url) == name:
            await node.origins.not_asked(name, ttl_ms)
        elif isinstance(result, STOPPED):
            await node.origins.found(name, b"")
        else:
            await node.origins.unreachable(name, describe(result), ttl_ms)
        await self._origin(name)
        return Ack(self._token, kind=None)

    async def _without_robots(self, request: Request, origin: Origin) -> Settlement:
        """The pages of an origin that was up wait, so that a short outage does not empty the queue.

        The task waits and not the host: a dead `www.` or https twin shares its clock with a live site.
        """
        node, meta = self._node, request.meta
        cause = f"robots.txt cannot be read: {origin.unreachable}"
        if (
            origin.was_up
            and not meta.get("is_start_request")
            and meta.get(_ROBOTS_TIMES, 0) < node.retry_times
        ):
            return self._again(_ROBOTS_TIMES, node.retry_times, cause, node.politeness.robots_wait_ms)
        self._fetch.end()
        return await self._read(request, RobotsUnreachableError(cause))

    def _stored_request(self) -> Request:
        return codec.decode(self._job.lease.payload, self._job.lease.priority, self._node.spider)

    def _again(self, counter: str, most: int, cause: str, wait_ms: Callable[[int], int]) -> Settlement:
        """Try the page again later, or set it aside once `counter` in its meta has passed `most`."""
        if self._node.engine.closing:
            return Release(self._token)
        request = self._stored_request()
        times = request.meta[counter] = request.meta.get(counter, 0) + 1
        if times > most:
            return self._bury(cause)
        return Release(self._token, wait_ms=wait_ms(times), payload=codec.encode(request, self._node.spider))

    def _bury(self, cause: str) -> Settlement:
        job = self._job
        logger.warning("Set aside %s: %s", url_of(job.lease.payload), cause)
        self._node.counts.add("dead")
        self._node.counts.error(cause)
        return Bury(self._token, job.links, cause, codec.without_meta(job.lease.payload, _TRIES_META))


class RobotsUnreachableError(Exception):
    """What an errback gets for a request whose robots.txt could not be read."""
