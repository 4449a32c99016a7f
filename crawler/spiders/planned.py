"""What the project's spiders share: requests that follow a site's plan."""

from collections.abc import Hashable
from datetime import UTC, datetime
from functools import cached_property

from scrapy import Request, Spider
from scrapy.http import Response

from shardcrawl.crawler.download.limits import PAGES_ONLY, may_be_sitemap
from shardcrawl.crawler.download.pages import add_rule
from shardcrawl.crawler.download.pages import page_headers as page_headers
from shardcrawl.crawler.extract import Item, Limits, Page, read
from shardcrawl.crawler.extract.urls import canonical
from shardcrawl.crawler.frontier.naming import fingerprint
from shardcrawl.crawler.node.hooks import FrontierSpider, forget_proxy
from shardcrawl.crawler.node.job import Job
from shardcrawl.crawler.node.origins import ROBOTS_FOR
from shardcrawl.crawler.spiders.plans import Plan, Plans
from shardcrawl.crawler.spiders.store_thread import StoreThread
from shardcrawl.pipelines.config import Config


def request_key(url: str, method: str, body: str) -> str:
    """What tells one request from another. For a GET it is the canonical URL."""
    return url if method == "GET" and not body else f"{method} {url} {body}"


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
        return Limits(self.config.integer("MAX_LINKS_PER_PAGE", 1), self.config.integer("SITEMAP_MAXSIZE", 1))

    async def plan_for(self, request: Request, job: Job) -> Plan | None:
        return await self.plans.of(job.lease)

    def identify(self, request: Request, spider: Spider) -> tuple[int, Hashable]:
        key = request_key(
            canonical(request.url) or request.url, request.method, request.body.decode(errors="replace")
        )
        return fingerprint(key), key

    async def prepare(self, request: Request, job: Job) -> None:
        job.plan = plan = await self.plan_for(request, job)
        if ROBOTS_FOR not in request.meta:
            request.meta[PAGES_ONLY] = True
            if may_be_sitemap(request.url):
                request.meta["download_maxsize"] = self.limits.unzipped_bytes
        if plan is None:
            return
        job.delay_ms = plan.delay_ms_for(job.delay_ms)
        add_rule(request, plan.rule, plan.access)

    async def read_page(self, response: Response, job: Job | None, hint: Item | None = None) -> Page | None:
        """Read an answer by the job's plan. None means that the page comes again, so nothing is done."""
        plan: Plan | None = job.plan if job else None
        request = response.request or Request(response.url)
        return read(
            response.body,
            response.url,
            page_headers(response),
            plan.rule if plan else None,
            plan.keep_all if plan else self.keep_all,
            hint=hint,
            method=request.method,
            request_body=request.body.decode(errors="replace"),
            limits=self.limits,
            fetched_at=datetime.now(UTC),
        )

    async def unprepare(self, request: Request, job: Job) -> None:
        await super().unprepare(request, job)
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
