"""What the project's spiders share: requests that follow a site's plan."""

from collections.abc import Hashable
from functools import cached_property

from scrapy import Request, Spider
from scrapy.http import Response

from shardcrawl.crawler.download.limits import PAGES_ONLY, may_be_sitemap
from shardcrawl.crawler.extract import Headers, Limits
from shardcrawl.crawler.extract.urls import canonical
from shardcrawl.crawler.frontier.naming import fingerprint
from shardcrawl.crawler.node.hooks import FrontierSpider, forget_proxy
from shardcrawl.crawler.node.job import Job
from shardcrawl.crawler.node.origins import ROBOTS_FOR
from shardcrawl.crawler.spiders.plans import Plan, Plans
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.hosts import origin_of

_HEADERS = (b"Content-Type", b"X-Robots-Tag", b"Refresh", b"Link")


def request_key(url: str, method: str, body: str) -> str:
    """What tells one request from another. For a GET it is the canonical URL."""
    return url if method == "GET" and not body else f"{method} {url} {body}"


def page_headers(response: Response) -> Headers:
    # Straight from the dictionary: `getlist` normalises the name anew at each call.
    values = (dict.get(response.headers, name) for name in _HEADERS)
    return Headers(*(b"\n".join(value).decode("latin-1") if value else "" for value in values))


class PlannedSpider(FrontierSpider):
    """A plan's headers, cookies and proxy go on a request just before it is sent, and are never stored."""

    @cached_property
    def config(self) -> Config:
        return Config.from_settings(self.settings)

    @cached_property
    def plans(self) -> Plans:
        return Plans(self.node)

    @cached_property
    def limits(self) -> Limits:
        return Limits(self.config.integer("MAX_LINKS_PER_PAGE", 1), self.config.integer("SITEMAP_MAXSIZE", 1))

    async def plan_for(self, request: Request, job: Job) -> Plan | None:
        return await self.plans.get(job.lease.site)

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
        headers, cookies, proxy = plan.access
        if proxy:
            request.meta["proxy"] = proxy
        if request.body:
            request.headers.setdefault("Content-Type", plan.rule.content_type)
        if (headers or cookies) and plan.rule.on_site(canonical(request.url) or origin_of(request.url) + "/"):
            request.headers.update(headers)
            request.cookies = [{"name": name, "value": value, "path": "/"} for name, value in cookies.items()]
            if cookies:  # For when COOKIES_ENABLED is off. Otherwise the middleware writes it anew.
                request.headers["Cookie"] = "; ".join(f"{name}={value}" for name, value in cookies.items())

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
