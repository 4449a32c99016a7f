"""What is done when a site shows a wall: nothing is stored, and the host is left alone for a while."""

import asyncio
import re
import time
from collections import Counter
from dataclasses import replace

from cachetools import LRUCache
from scrapy import Request
from scrapy.http import Response

from shardcrawl.crawler.extract import Page, PageKind
from shardcrawl.crawler.extract.model import Wall
from shardcrawl.crawler.extract.urls import path_and_query
from shardcrawl.crawler.frontier.base import Kind
from shardcrawl.crawler.frontier.notes import GATE, NOTICE, Gate, Notice
from shardcrawl.crawler.node.job import Job
from shardcrawl.crawler.node.node import Node
from shardcrawl.crawler.node.politeness import Pause
from shardcrawl.crawler.node.visit import BLOCKED_TIMES
from shardcrawl.crawler.sites.health import Cause
from shardcrawl.crawler.spiders.hard.redirects import first_url
from shardcrawl.crawler.spiders.witness import WALL
from shardcrawl.pipelines.hosts import site_of

MANY_URLS = 3

_CAUSES = {
    Wall.THROTTLE: Cause.THROTTLE_PAGE,
    Wall.REPEATED: Cause.THROTTLE_PAGE,
    Wall.CHALLENGE: Cause.CHALLENGE,
    Wall.CONSENT: Cause.CONSENT_WALL,
    Wall.LOGIN: Cause.LOGIN_WALL,
}
# The words in the address of a page that is rightly about such a matter, or that is a wall's own.
_SUBJECTS = {
    Wall.THROTTLE: re.compile(
        r"limit|busy|throttl|too-?(?:many|fast)|slow|blocked|sorry|\bwait|\b429\b", re.I
    ),
    Wall.CHALLENGE: re.compile(r"captcha|challenge|verify|contact", re.I),
    Wall.CONSENT: re.compile(r"consent|cookie|gdpr|privacy", re.I),
    Wall.LOGIN: re.compile(r"log-?[io]n|sign-?_?in|passport|auth\b|\bsso\b|account|register", re.I),
}
_MOST_WAITS = 8
_WAITS_FOR_A_GUESS = 4  # A wall that no wording proves may be the site's own page for what it lacks.
_HONEST_NOTICES = 5  # After so many short pages that were no wall, a site's next is believed at once.
_REMEMBERED = 10_000
_SITES_NAMED = 20


class Walls:
    """A wall that speaks for a whole site is left in the request's meta, for the site's health."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._in_a_row: Counter[str] = Counter()  # By site: walls since its last post.
        self._honest: LRUCache[str, int] = LRUCache(_REMEMBERED)
        self._notices: LRUCache[str, bool] = LRUCache(_REMEMBERED)
        self._advice: dict[str, str] = {}

    async def wall_of(self, page: Page, response: Response, job: Job) -> tuple[Wall, bool] | None:
        """The wall that the page is, and whether waiting may help."""
        request = response.request
        assert request
        if page.wall:
            return page.wall, _may_pass(page.wall, request, response.status)
        # A site may show its small home page at every URL that it lacks.
        is_home = request.meta.get("is_start_request") and page.links and not page.items
        is_notice = page.notice is not None and response.status == 200 and not is_home
        if is_notice and (notice := await self._repeated(page, request, job)):
            return Wall.REPEATED, not notice.lasts
        if page.kind is PageKind.POST:
            self._in_a_row.pop(site_of(response.url), None)
        return None

    async def stops(self, page: Page, response: Response, job: Job) -> bool:
        """Whether the page is a wall. If so, `job` has been told how to end."""
        found = await self.wall_of(page, response, job)
        if found is None:
            return False
        request, (wall, may_pass) = response.request, found
        assert request
        if _is_about(wall, first_url(request)) and not request.meta.get("is_start_request"):
            job.kind = Kind.LISTING  # Any site may link to its login page, or to its word on cookies.
            return True
        self._report(wall, request, job, may_pass=may_pass)
        is_led_here = not _is_same_page(first_url(request), request.url)
        if is_led_here:
            key = _gate_key(request.url)
            await self._node.call(lambda frontier: GATE.put(frontier, key, Gate(wall.name)))
        if not may_pass:
            job.kind = Kind.FAILED  # Waiting will not help, so it is left to the next run.
            self._node.counts.skip(f"behind {wall}")
        elif is_led_here and request.meta.get(BLOCKED_TIMES, 0) < _MOST_WAITS:
            self._go_back(wall, request, job)
        else:
            job.blocked, job.blocked_by = True, f"it shows {wall}"
        return True

    async def watch_redirect(self, redirect: Request) -> None:
        """A redirect to a wall is followed each time. If it were dropped as seen, its page would be lost."""
        url = redirect.url
        if redirect.meta.get("redirect_reasons", [0])[-1] in (301, 308) or _is_same_page(
            first_url(redirect), url
        ):
            return
        is_gate = any(_is_about(wall, url) for wall in _SUBJECTS)
        if is_gate or await self._node.call(lambda frontier: GATE.get(frontier, _gate_key(url)) is not None):
            redirect.dont_filter = True

    def advice(self) -> list[str]:
        return list(self._advice.values())

    def _go_back(self, wall: Wall, request: Request, job: Job) -> None:
        """A wall's own address will always show the wall. It is the page before it that must return."""
        times = request.meta.get(BLOCKED_TIMES, 0)
        meta = {key: each for key, each in request.meta.items() if not key.startswith("redirect_")}
        meta.pop(WALL, None)
        job.successor = Request(
            first_url(request),
            meta=meta | {BLOCKED_TIMES: times + 1},
            priority=request.priority,
            dont_filter=True,
        )
        job.pause = self._node.politeness.told_to_wait(wall, None, times)
        self._node.counts.add("blocked")

    def _report(self, wall: Wall, request: Request, job: Job, *, may_pass: bool) -> None:
        site, cause = site_of(first_url(request)), _CAUSES[wall]
        self._in_a_row[site] += 1
        job.failure = f"it shows {wall}. {cause.next_step}"
        # Many a site has a few pages for its members, or a few that are not written yet.
        is_rare = self._in_a_row[site] < MANY_URLS and not request.meta.get("is_start_request")
        if is_rare and not may_pass:
            return
        if not may_pass:
            pause_s = min(max(0.25, 3 * job.delay_ms / 1000), self._node.politeness.max_pause_s)
            job.pause = Pause(pause_s, wall, None)
        request.meta[WALL] = cause
        if len(self._advice) < _SITES_NAMED:
            self._advice[site] = f"{site} showed {wall}. {cause.next_step}"

    async def _repeated(self, page: Page, request: Request, job: Job) -> Notice | None:
        """The note of a short page, if many URLs show it.

        The first to show it cannot know, so it keeps its lease until the host's next pages have been seen.
        """
        node, site = self._node, site_of(request.url)
        key, url = f"{site}:{page.notice}", page.items[0].url if page.items else request.url
        is_believed = self._honest.get(site, 0) >= _HONEST_NOTICES
        if is_believed and key not in self._notices:
            self._notices[key] = True
            return None
        lasts = request.meta.get(BLOCKED_TIMES, 0) >= _WAITS_FOR_A_GUESS
        notice = await node.call(
            lambda frontier: NOTICE.update(frontier, key, lambda old: with_sighting(old, url, lasts))
        )
        turn_s = job.delay_ms / 1000 + request.meta.get("download_latency", 0)
        until = time.monotonic() + min(MANY_URLS * turn_s + 1, 120)
        while (
            len(notice.places) < MANY_URLS and node.pending > len(notice.places) and time.monotonic() < until
        ):
            await asyncio.sleep(max(0.05, turn_s / 4))
            latest = await node.call(lambda frontier: NOTICE.get(frontier, key))
            notice = latest or notice
        if len(notice.places) >= MANY_URLS:
            self._notices[key] = True
            return notice
        self._honest[site] = self._honest.get(site, 0) + 1
        return None


def with_sighting(notice: Notice | None, url: str, lasts: bool) -> Notice:
    """One page with several spellings of its query is at one place, unless only the query can name a page."""
    notice = notice or Notice([])
    path, query = path_and_query(url)
    place = f"{path}?{query}" if re.search(r"^/$|\.(?:php|aspx?|jsp|do)$", path) else path.rstrip("/")
    places = list(dict.fromkeys([*notice.places, place[:300]]))[:MANY_URLS]
    return replace(notice, places=places, lasts=notice.lasts or lasts)


def _may_pass(wall: Wall, request: Request, status: int) -> bool:
    """Whether waiting may help. A challenge that a site shows from the first page on is there to stay."""
    if wall is Wall.CHALLENGE:
        return status == 200 and not request.meta.get("is_start_request")
    return wall in (Wall.THROTTLE, Wall.REPEATED)


def _is_about(wall: Wall, url: str) -> bool:
    """Whether the address is of the kind that such a wall has for itself. A post's has more words."""
    path = path_and_query(url)[0]
    return wall in _SUBJECTS and bool(_SUBJECTS[wall].search(path)) and path.count("-") < 2


def _is_same_page(url: str, other_url: str) -> bool:
    return path_and_query(url)[0].rstrip("/") == path_and_query(other_url)[0].rstrip("/")


def _gate_key(url: str) -> str:
    return url.partition("?")[0][:300]
