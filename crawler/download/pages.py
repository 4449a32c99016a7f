"""Joins Scrapy's requests and responses to site rules and the page reader, which know nothing of Scrapy."""

from scrapy import Request
from scrapy.http import Response

from shardcrawl.crawler.extract import Headers
from shardcrawl.crawler.extract.rules import Access, SiteRule
from shardcrawl.crawler.extract.urls import canonical
from shardcrawl.pipelines.hosts import origin_of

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
