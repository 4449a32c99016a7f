"""Joins Scrapy's requests and responses to site rules and the page reader, which know nothing of Scrapy."""

from collections.abc import Callable

from scrapy import Request
from scrapy.http import Response

from shardcrawl.crawler.download.browser import DRAWN_TYPE, Drawing
from shardcrawl.crawler.extract import Headers, Page, PageKind
from shardcrawl.crawler.extract.rules import Access, SiteRule
from shardcrawl.crawler.extract.urls import canonical
from shardcrawl.pipelines.hosts import origin_of

ReadBody = Callable[
    [bytes, str, Headers, bool], Page
]  # A body, its URL and headers, and whether it is drawn.

_HEADERS = (b"Content-Type", b"X-Robots-Tag", b"Refresh", b"Link")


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


def read_drawing(drawing: Drawing, url: str, headers: Headers, read: ReadBody) -> Page | None:
    """One page of all the snapshots, or None if there are none."""
    target = canonical(drawing.redirect) if drawing.redirect else None
    if target and target != canonical(url):
        return Page(PageKind.OTHER, "it redirects", links=[target], redirect=target)
    if not drawing.snapshots:
        return None
    headers = headers._replace(content_type=DRAWN_TYPE)
    page, *later = (read(each.body, each.url, headers, True) for each in drawing.snapshots)
    links = [*page.links, *(link for each in later for link in each.links)]
    if "nofollow" not in page.skipped:
        links += filter(None, map(canonical, drawing.links))
    page.links = list(dict.fromkeys(links))
    page.items += [item for each in later if "item" in each.matched for item in each.items]
    return page
