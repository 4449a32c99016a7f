"""The download of one lease, and what its answer means for the host's clock."""

import logging
import time
from dataclasses import replace

from scrapy import Request
from scrapy.exceptions import CannotResolveHostError, DownloadConnectionRefusedError
from scrapy.http import Headers, Response

from shardcrawl.crawler.frontier.base import DownloadEnd
from shardcrawl.crawler.frontier.naming import clock_of
from shardcrawl.crawler.node.causes import STOPPED, describe
from shardcrawl.crawler.node.engine import Engine
from shardcrawl.crawler.node.job import HandBack, Job
from shardcrawl.crawler.node.leases import Leases
from shardcrawl.crawler.node.politeness import Pause, Politeness, retry_after_s
from shardcrawl.pipelines.hosts import host_of, origin_of

__all__ = ["STOPPED", "Fetch", "describe"]

logger = logging.getLogger(__name__)

_SET_COOKIES = "shardcrawl_set_cookies"
_BUSY_RETRIES = 10  # A 429 is no fault of the page, so it gets more tries than RETRY_TIMES.


class Fetch:
    def __init__(self, job: Job, engine: Engine, leases: Leases, politeness: Politeness) -> None:
        self.pause = Pause(failed=None)
        self.told_to_wait = False
        self.status: int | None = None  # Of the host's answer, whatever the middlewares made of it.
        self.error: Exception | None = None
        self._engine = engine
        self._leases = leases
        self._politeness = politeness
        self._job = job
        self.sent = False
        self._set_cookies: list[str] = []
        self._origin = ""
        self._throttle_ms: int | None = None  # The host's interval under AutoThrottle, once it has answered.
        self._latency_ms = 0
        job.delay_ms = politeness.delay_ms

    @property
    def pause_ms(self) -> int:
        """How long the host is to wait after this download, apart from its delay."""
        return max(int(self.pause.seconds * 1000), (self._throttle_ms or 0) - self._latency_ms)

    def take_limits_of(self, request: Request) -> None:
        self._origin = origin_of(request.url)
        if self._politeness.by_slot:
            self._politeness = self._politeness.in_slot(
                request.meta.get("download_slot") or host_of(request.url)
            )
            self._job.delay_ms = self._politeness.delay_ms

    def heed_crawl_delay(self) -> None:
        job = self._job
        asked_s = job.origin.robots.delay_s if job.origin.robots else 0
        job.delay_ms = self._politeness.with_crawl_delay(job.delay_ms, asked_s)

    async def run(self, request: Request, *, end_at_once: bool = True) -> Response | Request | Exception:
        """The response, the retry or redirect that a middleware asks for, or the error."""
        job = self._job
        if job.lease.host_slots > self._politeness.slots_at(job.delay_ms):
            # The lease was given under a laxer limit than holds now. Report the right one, and wait a delay.
            self.pause = Pause(job.delay_ms / 1000, failed=None)
            raise HandBack
        self._replay_cookies(request)
        # Scrapy's own robots.txt middleware would fetch the file again, on every node and with no delay.
        obeyed_here = "dont_obey_robotstxt" not in request.meta
        if obeyed_here:
            request.meta["dont_obey_robotstxt"] = True
        result: Response | Request | Exception
        try:
            result = await self._engine.download(request, self._send_and_end if end_at_once else self.send)
        except Exception as error:
            result = self.error = error
        if obeyed_here:
            for each in (request, result):
                if isinstance(each, Request):
                    each.meta.pop("dont_obey_robotstxt", None)
        if isinstance(result, Request) and self._set_cookies:
            # The next hop may run on another node, whose cookie jar has not seen these.
            result.meta[_SET_COOKIES] = [
                *request.meta.get(_SET_COOKIES, []),
                [request.url, self._set_cookies],
            ]
        elif not isinstance(result, Request):
            request.meta.pop(_SET_COOKIES, None)
        if end_at_once:
            self.end()
        return result

    def end(self, pause: Pause | None = None) -> None:
        """Report the end of the download, if that is still to do, or a further `pause`."""
        job = self._job
        if job.lease.pushed or not (job.downloading or pause):
            return
        self.pause = pause or self.pause
        self._leases.end_download(job, self._report())

    def _report(self) -> DownloadEnd:
        job = self._job
        slots, reason = self._politeness.slots_at(job.delay_ms), self.pause.reason
        if throttle := self._politeness.throttle:
            slots = min(slots, throttle.slots(self._throttle_ms or 0, self._latency_ms))
            if self.pause_ms > self.pause.seconds * 1000:
                reason = "AutoThrottle"
        return DownloadEnd(
            job.lease.token,
            job.lease.host,
            job.delay_ms,
            slots,
            pause_ms=self.pause_ms,
            reason=reason,
            failed=self.pause.failed,
            sent=self.sent,
            origin=self._origin,
            throttle_ms=self._throttle_ms,
        )

    async def _send_and_end(self, request: Request) -> Response:
        try:
            return await self.send(request)
        finally:
            self.end()

    async def send(self, request: Request) -> Response:
        self._job.check_on_time()
        self.sent, sent_at = True, time.monotonic()
        try:
            response = await self._engine.transfer(request)
        except STOPPED:
            raise
        except Exception as error:
            self.error = error
            if not self.told_to_wait:
                self._judge_error(request, error)
            self._throttle(request, 0)
            raise
        self.status = response.status
        await self.hear(request.url, response.status, response.headers)
        self._judge(request, response.status)
        self._throttle(request, request.meta.get("download_latency", time.monotonic() - sent_at))
        if b"Set-Cookie" in response.headers:
            self._set_cookies = [value.decode("latin-1") for value in response.headers.getlist(b"Set-Cookie")]
        return response

    async def hear(self, url: str, status: int, headers: Headers) -> None:
        """If the answer asks for a pause, share that before anything else is done, so no kill can lose it.

        Our own client calls this as soon as it has the headers. A further call does nothing.
        """
        if status != 429 and not (status >= 500 and headers.get(b"Retry-After")):
            return
        job = self._job
        if self.told_to_wait or clock_of(url) != job.lease.host:
            return
        reason, asked_s = f"HTTP {status}", None
        if header := headers.get(b"Retry-After"):
            date = (headers.get(b"Date") or b"").decode("latin-1")
            reason += ", Retry-After"
            asked_s = retry_after_s(header.decode("latin-1"), time.time(), date)
        self.pause = self._politeness.told_to_wait(reason, asked_s, job.lease.host_failures)
        self.told_to_wait = True
        # It names no lease: the host's slot stays held until the body has come.
        await self._leases.pause_host(replace(self._report(), token="", failed=None, sent=False))

    def _judge(self, request: Request, status: int) -> None:
        politeness = self._politeness
        if self.told_to_wait:
            request.meta.setdefault("max_retry_times", max(_BUSY_RETRIES, politeness.retry_times))
        elif status < 500:
            self.pause = Pause()
        else:
            self.pause = politeness.after_failure(
                f"HTTP {status}",
                self._job.lease.host_failures,
                retry="retry_times" in request.meta,
                page_fault=status == 500,
            )

    def _judge_error(self, request: Request, error: Exception) -> None:
        politeness, failures = self._politeness, self._job.lease.host_failures
        if failures >= politeness.max_failures and isinstance(
            error, CannotResolveHostError | DownloadConnectionRefusedError
        ):
            # Nothing is there to be polite to. Each task still gets one try, in case the host returns.
            self.pause = Pause(reason="gone", failed=True)
            request.meta["max_retry_times"] = 0
        else:
            self.pause = politeness.after_failure(
                describe(error), failures, retry="retry_times" in request.meta
            )

    def _throttle(self, request: Request, latency_s: float) -> None:
        throttle, lease = self._politeness.throttle, self._job.lease
        if throttle is None:
            return
        self._latency_ms = round(latency_s * 1000)
        self._throttle_ms = throttle.start_ms if lease.throttle_ms is None else lease.throttle_ms
        if self.status and not request.meta.get("autothrottle_dont_adjust_delay"):
            self._throttle_ms = throttle.adjusted(self._throttle_ms, self._latency_ms, self.status)
        if throttle.debug:
            logger.info("%s: delay %d ms, latency %d ms", lease.host, self._throttle_ms, self._latency_ms)

    def _replay_cookies(self, request: Request) -> None:
        for url, values in request.meta.get(_SET_COOKIES, ()):
            hop = Request(
                url, meta={key: request.meta.get(key) for key in ("cookiejar", "dont_merge_cookies")}
            )
            answer = Response(url, headers={"Set-Cookie": [value.encode("latin-1") for value in values]})
            self._engine.take_cookies(hop, answer)
