"""Gathers what a node sees of its sites' health, and writes it to the list of sites."""

import asyncio
from collections import defaultdict
from datetime import UTC, datetime, time

from scrapy import Request

from shardcrawl.crawler.download.limits import FORBIDDEN, PRIVATE_ADDRESS
from shardcrawl.crawler.extract import Page, PageKind
from shardcrawl.crawler.extract.model import Published
from shardcrawl.crawler.node.causes import STOPPED
from shardcrawl.crawler.node.hooks import Visited
from shardcrawl.crawler.node.job import Job
from shardcrawl.crawler.node.starts import MOVED
from shardcrawl.crawler.sites import Cause, Sites
from shardcrawl.crawler.sites.evidence import Sample, Trouble
from shardcrawl.crawler.sites.ledger import Errand, Ledger
from shardcrawl.crawler.spiders.store_thread import StoreThread

# Meta keys of a request that has been leased. They are never stored.
PAGE = "shardcrawl_page"  # The `Page` that was read.
WALL = "shardcrawl_wall"  # The `Cause`, if the page was a wall or needs a browser.

_FLUSH_S = 1.0


def trouble_of(request: Request, job: Job, visited: Visited) -> Trouble | None:
    """What went wrong with a try, as the site's health calls it."""
    status, cause = visited.status, visited.cause
    if wall := request.meta.get(WALL):
        return Trouble(wall)
    if job.blocked:
        return Trouble(Cause.BLOCKED_IF)
    if cause.startswith(MOVED):
        return Trouble(Cause.REDIRECTS, cause.removeprefix(MOVED))
    if cause == FORBIDDEN:
        return Trouble(Cause.ROBOTS, request.url, lasting=True)
    if cause == PRIVATE_ADDRESS:
        return Trouble(Cause.PRIVATE_ADDRESS, lasting=True)
    if status == 429 or cause.endswith("HTTP 429"):
        return Trouble(Cause.TOO_MANY_REQUESTS, "HTTP 429")
    if status in (401, 403, 451):
        return Trouble(Cause.REFUSED, f"HTTP {status}", lasting=True)
    if status and status >= 400:
        return Trouble(Cause.ERROR_STATUS, f"HTTP {status}", lasting=status < 500 and status != 408)
    if cause:
        is_pages_own = status is not None or isinstance(visited.error, STOPPED)
        return Trouble(Cause.NO_ANSWER, cause.rstrip("."), lasting=is_pages_own)
    page: Page | None = request.meta.get(PAGE)
    if page and page.kind is PageKind.LOGIN:
        return Trouble(Cause.LOGIN_WALL, lasting=True)
    if page and page.kind is PageKind.ERROR:
        return Trouble(Cause.ERROR_STATUS, "an error page", lasting=True)
    return None


def unix_time(published: Published | None) -> float | None:
    """A day stands for its midnight in UTC."""
    if published is None:
        return None
    moment = published if isinstance(published, datetime) else datetime.combine(published, time(), UTC)
    return moment.timestamp()


class Witness:
    """It writes once a second, so a kill loses a second of evidence, and never a post."""

    def __init__(self, store: StoreThread) -> None:
        self._store = store
        self._samples: defaultdict[str, list[Sample]] = defaultdict(list)
        self._errands: list[Errand] = []

    def saw(self, site: str, sample: Sample) -> None:
        self._samples[site].append(sample)

    def remind(self, errand: Errand) -> None:
        self._errands.append(errand)

    async def keep_writing(self) -> None:
        while True:
            await asyncio.sleep(_FLUSH_S)
            await asyncio.shield(self.write())

    async def write(self) -> None:
        samples, self._samples = self._samples, defaultdict(list)
        errands, self._errands = self._errands, []

        def write(sites: Sites) -> None:
            if errands:
                Ledger(sites).add_errands(errands)
            Ledger(sites).take_samples(samples)

        if samples or errands:
            await self._store.on_sites(write)
