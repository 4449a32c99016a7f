"""What `site` and `watch` share: a page becomes items, links, and evidence of its site's health."""

import logging
from abc import abstractmethod
from collections.abc import AsyncIterator, Iterator
from functools import cached_property
from typing import Any

from scrapy import Request
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from twisted.python.failure import Failure

from shardcrawl.crawler.extract import Item, NextRequest, Page, PageKind
from shardcrawl.crawler.extract.rules import SiteRule
from shardcrawl.crawler.extract.urls import canonical
from shardcrawl.crawler.frontier.base import Kind
from shardcrawl.crawler.node.hooks import Visited
from shardcrawl.crawler.node.job import Job, current_job
from shardcrawl.crawler.sites import State
from shardcrawl.crawler.sites.evidence import Sample
from shardcrawl.crawler.sites.ledger import Ledger
from shardcrawl.crawler.spiders.following import (
    API_OF,
    ARCHIVE,
    ENTRY,
    GUESS,
    Follower,
    entry_of,
    first_url,
    task_for,
)
from shardcrawl.crawler.spiders.hard.rendering import NOW_DRAWN
from shardcrawl.crawler.spiders.planned import SITEMAP_OF, PlannedSpider
from shardcrawl.crawler.spiders.plans import Plan
from shardcrawl.crawler.spiders.witness import PAGE, Witness, trouble_of, unix_time
from shardcrawl.pipelines.errors import ShardcrawlError
from shardcrawl.pipelines.hosts import site_of
from shardcrawl.pipelines.items import PageItem

logger = logging.getLogger(__name__)


class PostSpider(PlannedSpider):
    # The spider and the node do the work of these themselves, and each costs time on every page.
    switched_off = (
        "scrapy.downloadermiddlewares.offsite.OffsiteMiddleware",
        "scrapy.downloadermiddlewares.robotstxt.RobotsTxtMiddleware",
        "scrapy.spidermiddlewares.start.StartSpiderMiddleware",
        "scrapy.spidermiddlewares.httperror.HttpErrorMiddleware",
        "scrapy.spidermiddlewares.urllength.UrlLengthMiddleware",
        "scrapy.spidermiddlewares.depth.DepthMiddleware",
        "scrapy.spidermiddlewares.metacopy.MetaCopyDetectionMiddleware",
    )

    @cached_property
    def follower(self) -> Follower:
        return Follower(self.node)

    @cached_property
    def witness(self) -> Witness:
        witness = Witness(self.store_thread)
        self.node.spawn(witness.keep_writing())
        return witness

    @cached_property
    def without_posts(self) -> set[str]:
        """The keys of the sites that this node started, and that had shown no post before."""
        return set()

    @abstractmethod
    def follow(self, page: Page, request: Request, job: Job) -> list[Item]:
        """Queue the page's links. Returns the items to store that are not the page's own post."""

    def is_archive(self, item: Item, request: Request, job: Job) -> bool:
        return ARCHIVE in request.meta

    async def prepare(self, request: Request, job: Job) -> None:
        request.errback = self.no_page
        await super().prepare(request, job)

    async def may_redirect(self, request: Request, job: Job) -> bool:
        refusal = redirect_refusal(request, job)
        if SITEMAP_OF in request.meta and refusal in ("offsite", "subdomain"):
            return True
        if refusal:
            self.node.counts.skip(refusal)
        else:
            await self.walls.watch_redirect(request)
        return refusal is None

    async def parse(self, response: Response) -> AsyncIterator[dict[str, Any] | Request]:
        job = current_job.get()
        if job is None:  # As under `scrapy parse`.
            for each in await self._parse_alone(response):
                yield each
            return
        request = response.request or Request(response.url)
        job.plan = job.plan or Plan(SiteRule.from_starts([response.url]), self.keep_all, 0)
        is_ok = 200 <= response.status < 300
        page = None
        if is_ok or response.status == 403 or job.plan.rule.blocked_if:  # Many a wall comes with a 403.
            page = await self.read_page(response, job, entry_of(request)[0])
            if page is None:
                return
        if page and _is_sought(request):
            page.notice = None
        if page and page.blocked:
            job.blocked = True
        elif page and await self.walls.stops(page, response, job):
            return
        elif page and is_ok:
            for item in self._take(page, request, job):
                yield item
        else:
            for item in self._after_error(response, request, job):
                yield item

    def no_page(self, failure: Failure) -> Iterator[dict[str, Any]]:
        if failure.check(IgnoreRequest) and (job := current_job.get()):
            self._without_api(failure.request, job)  # type: ignore[attr-defined]
            yield from self._stand_in(failure.request, job)  # type: ignore[attr-defined]

    def sample_of(self, request: Request, job: Job, visited: Visited) -> Sample | None:
        """None if the try says nothing yet, as a redirect or a first failure does."""
        trouble = trouble_of(request, job, visited)
        page: Page | None = request.meta.get(PAGE)
        is_told_off = trouble and (job.blocked or trouble.cause.state is State.THROTTLED)
        if not (is_told_off or (visited.final and (trouble or page))) or (trouble and GUESS in request.meta):
            return None
        post = own_post(page) if page else None
        return Sample(
            first_url(request),
            trouble,
            posts=job.items,
            title=post.title if post else "",
            has_author=bool(post and post.authors),
            published_at=unix_time(post and post.published_at),
            is_entry=ENTRY in request.meta,
            is_archive=self.is_archive(post, request, job) if post else ARCHIVE in request.meta,
        )

    async def closed(self, reason: str) -> None:
        if "store_thread" not in vars(self):
            return
        self.store_thread.stop_waiting()
        try:
            if "witness" in vars(self):
                await self.witness.write()
            if reason == "finished":
                await self.store_thread.on_sites(lambda sites: Ledger(sites).conclude(self.without_posts))
        except ShardcrawlError as error:
            logger.warning("The health of some sites is not up to date. %s", error)
        finally:
            self.store_thread.close()

    def _take(self, page: Page, request: Request, job: Job) -> Iterator[dict[str, Any]]:
        if page.redirect and not self.follow_redirect(request, page.redirect, job):
            job.failure = "too many redirects"
        if page.redirect:
            return
        if _is_sought(request) and page.kind not in (PageKind.SITEMAP, PageKind.FEED, PageKind.LISTING):
            job.kind = Kind.LISTING
            self._without_api(request, job)
            return
        request.meta[PAGE] = page
        if job.kind is None:
            job.kind = Kind.POST if page.kind is PageKind.POST else Kind.LISTING
        self.node.counts.skip_all(page.skipped)
        if post := own_post(page):
            yield PageItem(
                _fields(post), fetched_url=request.url, is_archive=self.is_archive(post, request, job)
            )
        elif page.kind is PageKind.OTHER and not page.items:
            yield from self._stand_in(request, job)
        for item in self.follow(page, request, job):
            yield self._listed(item, request, job)

    def _after_error(self, response: Response, request: Request, job: Job) -> Iterator[dict[str, Any]]:
        if request.meta.get(GUESS):
            job.kind = Kind.LISTING
            self._without_api(request, job)
        elif response.status < 400:
            job.failure = f"HTTP {response.status} with no usable Location"
        if 400 <= response.status < 500 and response.status not in (408, 429):
            yield from self._stand_in(request, job)

    def _without_api(self, request: Request, job: Job) -> None:
        """A site's API is closed, so the page that offered it gets the browser that it was spared."""
        if url := request.meta.get(API_OF):
            meta = {key: request.meta[key] for key in (ARCHIVE,) if key in request.meta} | NOW_DRAWN
            job.follow(task_for(NextRequest(url), meta, self)._replace(force=True), url)

    def _stand_in(self, request: Request, job: Job) -> Iterator[dict[str, Any]]:
        """An entry of a feed that the user named is stored even if its page gives nothing."""
        entry, stands_in = entry_of(request)
        if entry and entry.title and stands_in:
            yield self._listed(entry, request, job)

    def _listed(self, item: Item, request: Request, job: Job) -> dict[str, Any]:
        """An item that was not read from its own page. Such items may share a URL, and make no versions."""
        fields = _fields(item)
        if item.published_at is None:
            del fields["published_at"]  # Or the row's `extra` would hold an empty field.
        if self.is_archive(item, request, job):
            fields["is_archive"] = True
        return fields

    async def _parse_alone(self, response: Response) -> list[dict[str, Any] | Request]:
        if not 200 <= response.status < 300:
            return []
        page = self.reader_of(response, None).plain(response.body)
        rule = SiteRule.from_starts([response.url])
        return [*map(_fields, page.items), *(Request(link) for link in page.links if rule.in_scope(link))]


def _is_sought(request: Request) -> bool:
    """Whether only a list of posts is wanted of it. Many a site answers any URL with some page."""
    return GUESS in request.meta or SITEMAP_OF in request.meta


def own_post(page: Page) -> Item | None:
    """The post whose own page this is."""
    if page.kind is PageKind.POST and len(page.items) == 1 and "item" not in page.matched:
        return page.items[0]
    return None


def listed_items(page: Page, rule: SiteRule, *, off_site: bool) -> list[Item]:
    """The posts that a page gives of others. With `off_site`, also a feed's entries that are not fetched."""
    items = [] if own_post(page) else page.items
    if page.kind is PageKind.FEED and not off_site:
        items = [item for item in items if rule.on_site(item.url)]
    if off_site and page.kind is PageKind.FEED:
        items = items + [entry for entry in page.entries if entry.title and not rule.on_site(entry.url)]
    return items


def redirect_refusal(request: Request, job: Job) -> str | None:
    """Why a redirect leaves the site's scope, as in `SiteRule.refusal`."""
    url, plan = canonical(request.url), job.plan
    # The scope is judged on the canonical URL, so the one that is fetched must have the same host.
    if url is None or plan is None or site_of(url) != site_of(request.url):
        return "no usable URL"
    refusal: str | None = plan.rule.refusal(url, follow=False)
    return refusal


def _fields(item: Item) -> dict[str, Any]:
    published_at = item.published_at and item.published_at.isoformat()
    return {
        "title": item.title,
        "author": "; ".join(item.authors),
        "url": item.url,
        "published_at": published_at,
    }
