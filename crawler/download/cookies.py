"""Scrapy's cookie middleware, loaded at the first cookie. A cookie goes back in the bytes that it came in."""

import os
from functools import cached_property
from typing import TYPE_CHECKING, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from shardcrawl.crawler.download import header_bytes

if TYPE_CHECKING:
    from scrapy.downloadermiddlewares.cookies import CookiesMiddleware


class LazyCookiesMiddleware:
    """Importing Scrapy's middleware costs as much as fifty pages, and many crawls never meet a cookie."""

    def __init__(self, crawler: Crawler | None = None) -> None:
        self._crawler = crawler
        self._in_use = False

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if not crawler.settings.getbool("COOKIES_ENABLED"):
            raise NotConfigured
        return cls(crawler)

    def process_request(self, request: Request) -> None:
        if self._in_use or request.cookies:
            self._cookies.process_request(request)
            if cookies := request.headers.getlist(b"Cookie"):
                request.headers.setlist(b"Cookie", [header_bytes.unescape(each) for each in cookies])

    def process_response(self, request: Request, response: Response) -> Response:
        if b"Set-Cookie" in response.headers:
            cookies = [header_bytes.escape(each) for each in response.headers.getlist(b"Set-Cookie")]
            self._cookies.process_response(request, Response(response.url, headers={"Set-Cookie": cookies}))
        return response

    @cached_property
    def _cookies(self) -> "CookiesMiddleware":
        # tldextract would fetch the public suffix list, blocking the event loop. Its bundled copy will do.
        os.environ.setdefault("TLDEXTRACT_PUBLIC_SUFFIX_LIST_URLS", "")
        from scrapy.downloadermiddlewares.cookies import CookiesMiddleware

        self._in_use = True
        return CookiesMiddleware.from_crawler(self._crawler) if self._crawler else CookiesMiddleware()
