"""The `recheck` spider: asks for stored links again, and keeps `is_valid` and `checked_at` true."""

import asyncio
import math
from collections import Counter
from collections.abc import AsyncIterator
from datetime import datetime
from functools import cached_property, partial
from typing import Any

from ada_url import join_url
from scrapy import Request
from scrapy.exceptions import CloseSpider
from scrapy.http import Response
from scrapy.settings import BaseSettings
from twisted.python.failure import Failure

from shardcrawl.crawler.download.limits import (
    PAGES_ONLY,
    PRIVATE_ADDRESS,
    TRUNCATE_AT,
    Skipped,
    skip_cause,
    start_is_not_a_page,
    type_is_not_a_page,
)
from shardcrawl.crawler.extract import read
from shardcrawl.crawler.extract.encoding import decode
from shardcrawl.crawler.extract.rules import load_rules
from shardcrawl.crawler.extract.urls import canonical
from shardcrawl.crawler.frontier.base import Kind, Task
from shardcrawl.crawler.node import codec
from shardcrawl.crawler.node.fetch import STOPPED, describe
from shardcrawl.crawler.node.job import Job, current_job
from shardcrawl.crawler.node.origins import ROBOTS_FOR, trust
from shardcrawl.crawler.node.visit import BLOCKED_TIMES
from shardcrawl.crawler.spiders.planned import PlannedSpider, page_headers
from shardcrawl.crawler.spiders.plans import Plan
from shardcrawl.crawler.spiders.recheck import passes
from shardcrawl.crawler.spiders.recheck.ledger import Ledger, Result
from shardcrawl.crawler.spiders.recheck.policy import LONGEST_DAYS, HostBreaker
from shardcrawl.crawler.spiders.recheck.verdict import Finding, Reply, Verdict, judge
from shardcrawl.pipelines.errors import ConfigError, ShardcrawlError
from shardcrawl.pipelines.hosts import origin_of
from shardcrawl.pipelines.store import Row

# Meta keys. The first is stored with every queued link, so it is short.
_ROW = "r"  # The row's id and title, and when the pass began.
_FIRST_URL = "recheck_url"
_ROUNDS = "recheck_rounds"  # Refresh redirects that were followed.
_PASS_OVER = "recheck_pass_over"  # Why the link is not to be asked for.

_HOST_FAILING = "host is down or blocking"
_PAGE_ROWS = 500
_PAGE_BYTES = 1024 * 1024
_MAX_REFRESHES = 3
_TURN_S = 0.05


class PassOverMiddleware:
    def process_request(self, request: Request) -> None:
        if cause := request.meta.get(_PASS_OVER):
            raise Skipped(cause)


class RecheckSpider(PlannedSpider):
    name = passes.SPIDER

    def __init__(self, older_than: str = "", sites: str = "", **others: Any) -> None:
        if unknown := [name for name in others if not name.startswith("_")]:  # scrapyd passes `_job`.
            raise ConfigError(f"-a {unknown[0]} is not known. Use older_than or sites.")
        super().__init__(**others)
        self._days = _days(older_than) if older_than != "" else None
        self._rules = load_rules(sites) if sites else []
        for rule in self._rules:
            rule.access()

    @classmethod
    def update_settings(cls, settings: BaseSettings) -> None:
        settings.set("ITEM_PIPELINES", {}, "spider")
        settings.set("HTTPERROR_ALLOW_ALL", True, "spider")
        # In the base, so that a user's own DOWNLOADER_MIDDLEWARES cannot drop it.
        base = settings.getdict("DOWNLOADER_MIDDLEWARES_BASE") | {f"{__name__}.PassOverMiddleware": 1}
        settings.set("DOWNLOADER_MIDDLEWARES_BASE", base, "spider")

    @cached_property
    def _ledger(self) -> Ledger:
        return Ledger(self.config)

    @cached_property
    def _breaker(self) -> HostBreaker:
        return HostBreaker(self.node.politeness.max_failures)

    @cached_property
    def _own_plans(self) -> list[Plan]:
        return [Plan(rule, False, self.node.politeness.delay_ms) for rule in self._rules]

    # Feeding the frontier.

    async def start(self) -> AsyncIterator[Any]:
        try:
            await self._feed()
        except ShardcrawlError as error:
            self.node.fail(error)
        return
        yield

    async def _feed(self) -> None:
        node = self.node
        days = min(self.config.number("RECHECK_DAYS") if self._days is None else self._days, LONGEST_DAYS)
        most = self.config.integer("RECHECK_QUEUE_SIZE", 1)
        with node.holding_off():
            own = await self._ledger.call(partial(passes.Pass.new, days=days))
            self.crawler.stats.set_value(
                "shardcrawl/store", await self._ledger.call(lambda store: store.location)
            )
            for origin in {origin_of(url) for rule in self._rules for url in rule.start}:
                await node.call(partial(trust, url=origin))
            await node.starts.start(passes.SITE, [], trusted=False)
            if await node.starts.announce("rechecks"):
                raise CloseSpider("spare")
            while not (joined := await node.queue(partial(passes.join, own=own))):
                await asyncio.sleep(_TURN_S)
        self.logger.info("Checking the links not checked since %s UTC.", f"{joined.checked_before:%F %H:%M}")
        size = min(_PAGE_ROWS, most // 2 + 1)
        while not node.engine.closing:
            await node.room_below(most - size + 1)
            # Through `queue`, so that the node counts what others have added before it calls itself drained.
            now = await node.queue(passes.current)
            if now is None or now.done:
                return
            if now.store != own.store:
                raise ConfigError("Another node rechecks another store. Give every node the same STORE_URL.")
            rows, moved = await self._ledger.call(partial(now.next_page, size=size))
            tasks = [_task(row, now.began) for row in rows if canonical(row.url)]
            if not await node.queue(partial(passes.advance, old=now, new=moved, tasks=tasks)):
                await asyncio.sleep(_TURN_S)
            elif len(tasks) < len(rows):
                node.counts.skip("no http link", len(rows) - len(tasks))

    def closed(self, reason: str) -> None:
        if "_ledger" in vars(self):
            self._ledger.close()

    # Asking.

    async def plan_for(self, request: Request, job: Job) -> Plan | None:
        """The rule from `-a sites`, or the last one that a crawl used for this host or a domain above it."""
        url = canonical(request.url) or request.url
        for own in self._own_plans:
            if own.rule.on_site(url):
                return own
        return await self.plans.covering(url)

    async def prepare(self, request: Request, job: Job) -> None:
        await super().prepare(request, job)
        meta = request.meta
        meta["max_retry_times"] = min(1, self.node.retry_times)  # The next pass is the real retry.
        if ROBOTS_FOR in meta:
            return
        # A file is not refused but cut short: its status is the answer.
        meta.pop(PAGES_ONLY, None)
        meta[TRUNCATE_AT] = _PAGE_BYTES
        meta.setdefault(_FIRST_URL, request.url)
        request.dont_filter = True  # Its redirects too: many posts may lead to one home page.
        request.errback = self.no_page
        origin = await self.node.origins.get(request.url, self.node.leases.generation)
        first_try = origin.known and "retry_times" not in meta and request.url == meta[_FIRST_URL]
        if origin.unreachable or (first_try and not self._breaker.allows(job.lease.host)):
            meta.update({_PASS_OVER: _HOST_FAILING, "dont_obey_robotstxt": True})

    # Judging.

    async def parse(self, response: Response) -> AsyncIterator[Any]:
        job, meta = _job(), response.meta
        headers, body = page_headers(response), response.body
        is_file = type_is_not_a_page(headers.content_type) or start_is_not_a_page(body, "")
        page = read(b"" if is_file else body, response.url, headers, job.plan.rule if job.plan else None)
        rounds = meta.get(_ROUNDS, 0)
        if page.redirect and response.status == 200 and rounds < _MAX_REFRESHES:
            kept = {_ROW: meta[_ROW], _FIRST_URL: meta[_FIRST_URL], _ROUNDS: rounds + 1}
            yield Request(page.redirect, meta=kept, priority=1, dont_filter=True)
            return
        if page.blocked and not meta.get(BLOCKED_TIMES):
            job.blocked = True  # The host is paused, and the link gets one more try.
            return
        html = None if is_file else decode(body, headers.content_type).text
        reply = Reply(response.url, response.status, html, page.dead, page.blocked)
        verdict = judge(meta[_FIRST_URL], meta[_ROW][1], reply)
        self._breaker.record(job.lease.host, refused=verdict.finding is Finding.UNKNOWN)
        for item in await self._record(job, meta, verdict):
            yield item

    async def no_page(self, failure: Failure) -> list[dict[str, Any]]:
        job, error = _job(), failure.value
        assert isinstance(error, Exception)
        if isinstance(error, STOPPED):
            cause = skip_cause(error)
            if cause in (_HOST_FAILING, PRIVATE_ADDRESS):
                return []  # Nothing was asked, so the row stays due.
        else:
            cause = describe(error)
            self._breaker.record(job.lease.host, refused=True)
        return await self._record(job, failure.request.meta, Verdict(Finding.UNKNOWN, cause))  # type: ignore[attr-defined]

    async def _record(self, job: Job, meta: dict[str, Any], verdict: Verdict) -> list[dict[str, Any]]:
        """Commit the check before the lease is acked. The item is for `-o FILE`."""
        row_id, _, began = meta[_ROW]
        try:
            change = await self._ledger.record(
                Result(row_id, meta[_FIRST_URL], datetime.fromisoformat(began), verdict)
            )
        except ShardcrawlError as error:
            self.node.fail(error)
            job.item_error = str(error)
            return []
        if change is None:
            return []
        row, check = change
        self.node.counts.add(f"checks/{verdict.finding.value}")
        if check.is_valid != row.is_valid:
            self.node.counts.add("restored" if check.is_valid else "invalidated")
        found = {"finding": verdict.finding.value, "cause": verdict.cause}
        return [
            {"id": row.id, "url": row.url, **found, "is_valid": check.is_valid, "failures": check.failures}
        ]

    # Reporting.

    @staticmethod
    def tally(counts: Counter[str]) -> str:
        return (
            f"{counts['checks/alive']:,} alive ({counts['restored']:,} valid again), "
            f"{counts['checks/failed']:,} failed ({counts['invalidated']:,} now invalid), "
            f"{counts['checks/unknown']:,} not proven"
        )

    def advice(self) -> list[str]:
        if self.crawler.stats.get_value(f"shardcrawl/skipped/{PRIVATE_ADDRESS}"):
            return [
                "Links to private addresses were not checked. If they are yours, set ALLOW_PRIVATE_HOSTS=1."
            ]
        return []


def _days(text: str) -> float:
    try:
        days = float(text)
    except ValueError:
        days = math.nan
    if not 0 <= days < math.inf:
        raise ConfigError(f"-a older_than={text} is not a number of days. Give one such as 30, or 0 for all.")
    return days


def _task(row: Row, began: str) -> Task:
    """For the URL as it is stored: a parameter that a crawl would drop may be what names the post."""
    meta = codec.dumps({_ROW: [row.id, row.title, began]})
    # Forced, so that it leaves no mark: 30 million of them would fill Redis for nothing.
    return codec.link_task(join_url(row.url, "").partition("#")[0], meta)._replace(force=True)


def _job() -> Job:
    job = current_job.get()
    assert job
    job.kind = Kind.POST  # Whatever the answer, the check is done: it is no dead letter.
    return job
