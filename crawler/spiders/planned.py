"""What the project's spiders share: requests that follow a site's plan."""

from collections.abc import Hashable
from datetime import UTC, datetime
from functools import cached_property

from scrapy import Request, Spider
from scrapy.http import Response

from shardcrawl.crawler.download.limits import PAGES_ONLY, may_be_sitemap
from shardcrawl.crawler.download.pages import Reader, ReadSettings, add_rule, page_headers
from shardcrawl.crawler.extract import Item, Limits, NextRequest, Page
from shardcrawl.crawler.extract.urls import canonical
from shardcrawl.crawler.frontier.naming import fingerprint
from shardcrawl.crawler.node.hooks import FrontierSpider, forget_proxy
from shardcrawl.crawler.node.job import Job
from shardcrawl.crawler.node.origins import ROBOTS_FOR
from shardcrawl.crawler.spiders.hard.redirects import redirected
from shardcrawl.crawler.spiders.hard.rendering import Rendering
from shardcrawl.crawler.spiders.hard.walls import Walls
from shardcrawl.crawler.spiders.plans import Plan, Plans
from shardcrawl.crawler.spiders.store_thread import StoreThread
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.hosts import site_of

# A stored meta key: robots.txt or an index names the URL as a sitemap. Its value is the site that it is for.
SITEMAP_OF = "m"


def request_key(url: str, method: str, body: str) -> str:
    """What tells one request from another. For a GET it is the canonical URL."""
    return url if method == "GET" and not body else f"{method} {url} {body}"


def sitemap_key(url: str, site: str) -> str:
    """A sitemap on another host may serve several sites, and is read for each of them."""
    return url if site_of(url) == site else f"{url} for {site}"


class PlannedSpider(FrontierSpider):
    """A plan's headers, cookies and proxy go on a request just before it is sent, and are never stored."""

    keep_all = False  # Listings are stored too.

    @cached_property
    def config(self) -> Config:
        return Config.from_settings(self.settings)

    @cached_property
    def plans(self) -> Plans:
        return Plans(self.node, self.store_thread if self.uses_store else None)

    @cached_property
    def store_thread(self) -> StoreThread:
        return StoreThread(self.config)

    @property
    def uses_store(self) -> bool:
        return True

    @cached_property
    def limits(self) -> Limits:
        return self.read_settings.limits

    @cached_property
    def read_settings(self) -> ReadSettings:
        return ReadSettings.from_config(self.config)

    @cached_property
    def rendering(self) -> Rendering:
        return Rendering(self.node)

    @cached_property
    def walls(self) -> Walls:
        return Walls(self.node)

    def wants_whole_list(self, request: Request) -> bool:
        """Whether a browser is to press a listing's controls, or only to draw what it shows at first."""
        return True

    async def plan_for(self, request: Request, job: Job) -> Plan | None:
        return await self.plans.of(job.lease)

    def identify(self, request: Request, spider: Spider) -> tuple[int, Hashable]:
        key = request_key(
            canonical(request.url) or request.url, request.method, request.body.decode(errors="replace")
        )
        if SITEMAP_OF in request.meta:
            key = sitemap_key(key, request.meta[SITEMAP_OF])
        return fingerprint(key), key

    async def prepare(self, request: Request, job: Job) -> None:
        job.plan = plan = await self.plan_for(request, job)
        if SITEMAP_OF in request.meta:
            request.meta["download_maxsize"] = self.limits.unzipped_bytes
        elif ROBOTS_FOR not in request.meta:
            request.meta[PAGES_ONLY] = True
            if may_be_sitemap(request.url):
                request.meta["download_maxsize"] = self.limits.unzipped_bytes
            rule = plan.rule if plan else None
            self.rendering.prepare(request, rule, whole_list=self.wants_whole_list(request))
        if plan is None:
            return
        job.delay_ms = plan.delay_ms_for(job.delay_ms)
        add_rule(request, plan.rule, plan.access)

    def reader_of(self, response: Response, plan: Plan | None, hint: Item | None = None) -> Reader:
        request = response.request or Request(response.url)
        return Reader(
            self.read_settings,
            NextRequest(response.url, request.method, request.body.decode(errors="replace")),
            page_headers(response),
            plan.rule if plan else None,
            datetime.now(UTC),
            plan.keep_all if plan else self.keep_all,
            hint,
        )

    async def read_page(self, response: Response, job: Job, hint: Item | None = None) -> Page | None:
        """Read an answer by the job's plan. None means that the page comes again, in a browser."""
        reader = self.reader_of(response, job.plan, hint)
        if SITEMAP_OF in response.meta:  # An app answers any URL with its shell.
            return reader.plain(response.body)
        return await self.rendering.read(response, job, reader)

    def follow_redirect(self, request: Request, url: str, job: Job) -> bool:
        """Treat a page's refresh or script as a redirect by status. False if there have been too many."""
        if request.meta.get("redirect_times", 0) < self.config.integer("REDIRECT_MAX_TIMES"):
            job.successor = redirected(request, url)
        return job.successor is not None

    def advice(self) -> list[str]:
        return [*self.walls.advice(), *self.rendering.advice(), *super().advice()]

    async def unprepare(self, request: Request, job: Job) -> None:
        await super().unprepare(request, job)
        self.rendering.unprepare(request)
        request.meta.pop(PAGES_ONLY, None)
        request.meta.pop("download_maxsize", None)
        request.headers.pop("Cookie", None)
        if job.plan:
            for name in job.plan.rule.headers:
                request.headers.pop(name, None)
            if job.plan.access.cookies:
                request.cookies = {}
            if job.plan.rule.proxy:
                forget_proxy(request)
