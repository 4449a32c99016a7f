"""Joins Scrapy's requests and responses to site rules and the page reader, which know nothing of Scrapy."""

from dataclasses import dataclass
from datetime import datetime

from scrapy import Request
from scrapy.http import Response

from shardcrawl.crawler.download.browser import DRAWN_TYPE, Drawing
from shardcrawl.crawler.download.robots import agent_of, product_token
from shardcrawl.crawler.extract import Headers, Item, Limits, NextRequest, Page, PageKind, read
from shardcrawl.crawler.extract.rules import Access, SiteRule
from shardcrawl.crawler.extract.urls import canonical
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.hosts import origin_of

_HEADERS = (b"Content-Type", b"X-Robots-Tag", b"Refresh", b"Link")


@dataclass(frozen=True, slots=True)
class ReadSettings:
    limits: Limits
    robot_name: str

    @classmethod
    def from_config(cls, config: Config) -> "ReadSettings":
        limits = Limits(config.integer("MAX_LINKS_PER_PAGE", 1), config.integer("SITEMAP_MAXSIZE", 1))
        return cls(limits, product_token(agent_of(config)))


@dataclass(slots=True)
class Reader:
    """Reads the answer to one request. Crawls, polls, rechecks and `extract` all read through it."""

    settings: ReadSettings
    request: NextRequest
    headers: Headers
    rule: SiteRule | None = None
    fetched_at: datetime | None = None
    keep_all: bool = False
    hint: Item | None = None

    def plain(self, body: bytes) -> Page:
        return self._read(body, self.request.url, self.headers, drawn=False)

    def drawn(self, drawing: Drawing) -> Page | None:
        """One page of all the snapshots, or None if there are none."""
        target = canonical(drawing.redirect) if drawing.redirect else None
        if target and target != canonical(self.request.url):
            return Page(PageKind.OTHER, "it redirects", links=[target], redirect=target)
        if not drawing.snapshots:
            return None
        headers = self.headers._replace(content_type=DRAWN_TYPE)
        page, *later = (self._read(each.body, each.url, headers, drawn=True) for each in drawing.snapshots)
        links = [*page.links, *(link for each in later for link in each.links)]
        if "nofollow" not in page.skipped:
            links += filter(None, map(canonical, drawing.links))
        page.links = list(dict.fromkeys(links))
        page.items += [item for each in later if "item" in each.matched for item in each.items]
        return page

    def _read(self, body: bytes, url: str, headers: Headers, *, drawn: bool) -> Page:
        return read(
            body,
            url,
            headers,
            self.rule,
            self.keep_all,
            hint=self.hint,
            method=self.request.method,
            request_body=self.request.body,
            limits=self.settings.limits,
            fetched_at=self.fetched_at,
            drawn=drawn,
            robot_name=self.settings.robot_name,
        )


def page_headers(response: Response) -> Headers:
    # Straight from the dictionary: `getlist` normalises the name anew at each call.
    values = (dict.get(response.headers, name) for name in _HEADERS)
    return Headers(*(b"\n".join(value).decode("latin-1") if value else "" for value in values))


def add_rule(request: Request, rule: SiteRule, access: Access) -> None:
    """Give a request the rule's proxy, and its headers and cookies too if it stays on the rule's site."""
    headers, cookies, proxy = access
    if proxy:
        request.meta["proxy"] = proxy
    if request.body:
        request.headers.setdefault("Content-Type", rule.content_type)
    if (headers or cookies) and rule.on_site(canonical(request.url) or origin_of(request.url) + "/"):
        request.headers.update(headers)
        request.cookies = [{"name": name, "value": value, "path": "/"} for name, value in cookies.items()]
        if cookies:  # For when COOKIES_ENABLED is off. Otherwise the middleware writes it anew.
            request.headers["Cookie"] = "; ".join(f"{name}={value}" for name, value in cookies.items())


def wants_browser(plain: Page, mode: str) -> bool:
    """Whether a page that was read without a browser has use for one."""
    if mode == "always" and plain.kind in (PageKind.POST, PageKind.LISTING):
        return True
    # A site's API lists all its posts, whatever its pages' controls would show.
    return bool(plain.scripted) and (plain.is_shell or not plain.api)
