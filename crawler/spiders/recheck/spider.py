"""The `recheck` spider: asks for stored links again, and keeps `is_valid` and `checked_at` true."""

import asyncio
import math
from collections import Counter
from datetime import datetime
from functools import cached_property, partial
from typing import Any

from scrapy import Request
from scrapy.exceptions import CloseSpider
from twisted.python.failure import Failure

from shardcrawl.crawler.download.limits import PAGES_ONLY, PRIVATE_ADDRESS, TRUNCATE_AT, Skipped, skip_cause
from shardcrawl.crawler.extract.urls import canonical
from shardcrawl.crawler.frontier.base import Task
from shardcrawl.crawler.node import codec
from shardcrawl.crawler.node.fetch import STOPPED, describe
from shardcrawl.crawler.node.job import Job
from shardcrawl.crawler.node.origins import ROBOTS_FOR
from shardcrawl.crawler.spiders.recheck import checks, passes
from shardcrawl.crawler.spiders.recheck.ledger import own_urls
from shardcrawl.crawler.spiders.recheck.policy import LONGEST_DAYS, HostBreaker, Policy
from shardcrawl.crawler.spiders.recheck.reading import Reading
from shardcrawl.crawler.spiders.recheck.revisit import FIRST_URL, ROW, RevisitSpider, settled_job, url_to_ask
from shardcrawl.crawler.spiders.recheck.verdict import Finding, Verdict
from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.store import Row, Store

# The meta key of a request for one of a post's other URLs: the row's own URL, the finding and the cause so
# far, and the URLs that are left to try.
_SEARCH = "recheck_search"

_HOST_FAILING = "host is down or blocking"
_PAGE_ROWS = 500
_PAGE_BYTES = 1024 * 1024
_MAX_OTHER_URLS = 20
_TURN_S = 0.05


class RecheckSpider(RevisitSpider):
    name = "recheck"
    known_arguments = "older_than or sites"

    def __init__(self, older_than: str = "", sites: str = "", **others: Any) -> None:
        super().__init__(sites, **others)
        self._days = _days(older_than) if older_than != "" else None

    @cached_property
    def _breaker(self) -> HostBreaker:
        return HostBreaker(self.node.politeness.max_failures)

    @cached_property
    def _policy(self) -> Policy:
        return Policy.from_config(self.config)

    async def feed(self) -> None:
        node = self.node
        days = min(self.config.number("RECHECK_DAYS") if self._days is None else self._days, LONGEST_DAYS)
        most = self.config.integer("RECHECK_QUEUE_SIZE", 1)
        _ = self._policy  # A bad setting is refused before anything is queued.
        with node.holding_off():
            own = await self.ledger.call(partial(passes.new_pass, days=days))
            await node.starts.start(passes.SITE, [], trusted=False)
            if await node.starts.announce("rechecks"):
                raise CloseSpider("spare")
            while not (joined := await node.queue(partial(passes.join, spider=node.name, own=own))):
                await asyncio.sleep(_TURN_S)
        since = f"{passes.checked_before(joined):%F %H:%M}"
        self.logger.info("Checking the links not checked since %s UTC.", since)
        size = min(_PAGE_ROWS, most // 2 + 1)
        while not node.closing:
            await node.room_below(most - size + 1)
            # Through `queue`, so that the node counts what others have added before it calls itself drained.
            place = await node.queue(passes.current)
            if place is None or place.done:
                return
            if place.store != own.store:
                raise ConfigError("Another node rechecks another store. Give every node the same STORE_URL.")
            rows, moved = await self.ledger.call(partial(passes.next_page, place=place, size=size))
            tasks = [_task(row, place.began) for row in rows if canonical(row.url)]
            advance = partial(passes.advance, spider=node.name, old=place, new=moved, tasks=tasks)
            if not await node.queue(advance):
                await asyncio.sleep(_TURN_S)
            elif len(tasks) < len(rows):
                node.counts.skip("no http link", len(rows) - len(tasks))

    async def prepare(self, request: Request, job: Job) -> None:
        meta = request.meta
        meta["max_retry_times"] = min(1, self.node.politeness.retry_times)  # The next pass is the real retry.
        await super().prepare(request, job)
        if ROBOTS_FOR in meta:
            return
        # A file is not refused but cut short: its status is the answer.
        meta.pop(PAGES_ONLY, None)
        meta[TRUNCATE_AT] = _PAGE_BYTES
        request.errback = self.no_page
        is_first_try = job.origin.known and "retry_times" not in meta and request.url == meta[FIRST_URL]
        if job.origin.unreachable or (is_first_try and not self._breaker.allows(job.lease.host)):
            raise Skipped(_HOST_FAILING)

    async def no_page(self, failure: Failure) -> list[Any]:
        job, error = settled_job(), failure.value
        assert isinstance(error, Exception)
        if isinstance(error, STOPPED):
            cause = skip_cause(error)
            if cause in (_HOST_FAILING, PRIVATE_ADDRESS):
                return []  # Nothing was asked, so the row stays due.
        else:
            cause = describe(error)
            self._breaker.record(job.lease.host, refused=True)
        return await self.commit(job, failure.request.meta, Verdict(Finding.UNKNOWN, cause))  # type: ignore[attr-defined]

    async def conclude(
        self, job: Job, meta: dict[str, Any], verdict: Verdict, reading: Reading | None
    ) -> list[Any]:
        """A post that has moved is alive while one of its own site's URLs is."""
        if reading:
            self._breaker.record(job.lease.host, refused=verdict.finding is Finding.UNKNOWN)
        row_id, _, began = meta[ROW]
        row_url = meta[_SEARCH][0] if _SEARCH in meta else meta[FIRST_URL]
        if verdict.finding is not Finding.ALIVE:
            if _SEARCH in meta:
                _, finding, cause, untried = meta[_SEARCH]
                verdict = _weaker(Verdict(Finding(finding), cause), verdict)
            else:
                untried = await self.ledger.call(partial(_other_urls, row_id=row_id))
            if untried:
                search = [row_url, verdict.finding.value, verdict.cause, untried[1:]]
                next_meta = {ROW: meta[ROW], _SEARCH: search}
                return [Request(url_to_ask(untried[0]), meta=next_meta, priority=1, dont_filter=True)]
            reading = None
        result = checks.Result(row_id, row_url, datetime.fromisoformat(began), verdict, reading)
        checked = await self.ledger.commit(partial(checks.write, policy=self._policy), result)
        return [self._report(checked, verdict)] if checked else []

    def _report(self, checked: checks.Checked, verdict: Verdict) -> dict[str, Any]:
        row, check, is_edited = checked
        self.node.counts.add(f"checks/{verdict.finding.value}")
        if check.is_valid != row.is_valid:
            self.node.counts.add("restored" if check.is_valid else "invalidated")
        if is_edited:
            self.node.counts.add("edited")
        found = {"finding": verdict.finding.value, "cause": verdict.cause}
        return {"id": row.id, "url": row.url, **found, "is_valid": check.is_valid, "failures": check.failures}

    @staticmethod
    def tally(counts: Counter[str]) -> str:
        return (
            f"{counts['checks/alive']:,} alive ({counts['restored']:,} valid again), "
            f"{counts['checks/failed']:,} failed ({counts['invalidated']:,} now invalid), "
            f"{counts['checks/unknown']:,} not proven, {counts['edited']:,} with a new headline"
        )


def _other_urls(store: Store, row_id: int) -> list[str]:
    return [url for urls in own_urls(store, store.get([row_id])) for url in urls[1 : _MAX_OTHER_URLS + 1]]


def _weaker(first: Verdict, second: Verdict) -> Verdict:
    """A post has failed only if all of its URLs have."""
    if first.finding is Finding.FAILED and second.finding is Finding.UNKNOWN:
        return second
    return first


def _days(text: str) -> float:
    try:
        days = float(text)
    except ValueError:
        days = math.nan
    if not 0 <= days < math.inf:
        raise ConfigError(f"-a older_than={text} is not a number of days. Give one such as 30, or 0 for all.")
    return days


def _task(row: Row, began: str) -> Task:
    meta = codec.dumps({ROW: [row.id, row.title, began]})
    # Forced, so that it leaves no mark: 30 million of them would fill Redis for nothing.
    return codec.link_task(url_to_ask(row.url), meta)._replace(force=True)
