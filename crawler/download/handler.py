"""Scrapy's download handler for http and https."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import StopDownload
from scrapy.http import HtmlResponse, Response
from twisted.python.failure import Failure

from shardcrawl.crawler.download.browser import RENDER
from shardcrawl.crawler.download.client import HttpClient
from shardcrawl.crawler.download.limits import UNPACK
from shardcrawl.crawler.download.paced import PacedClient
from shardcrawl.crawler.download.permit import current_permit
from shardcrawl.pipelines.config import Config

if TYPE_CHECKING:
    from shardcrawl.crawler.download.browser.renderer import Renderer


class HttpHandler:
    """A page that asks for a browser is drawn here, so its lease holds its host's turn until that is done."""

    lazy = True

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._allow_private = Config.from_settings(crawler.settings).flag("ALLOW_PRIVATE_HOSTS")
        self._client = HttpClient(crawler.settings, self._stopped_by)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def download_request(self, request: Request) -> Response:
        # A request outside a lease was typed by the user, as in `scrapy fetch`.
        permit = current_permit.get()
        allow_private = self._allow_private or permit is None or permit.allow_private
        if RENDER not in request.meta or permit is None:
            return await self._client.fetch(request, allow_private=allow_private)
        request.meta[UNPACK] = True
        response = await self._client.fetch(request, allow_private=allow_private)
        if response.status != 200 or not isinstance(response, HtmlResponse):
            return response
        self._paced.follows(request.url, permit.robots)
        return await self._renderer.draw(request, response, permit.delay_s, named=permit.allow_private)

    async def close(self) -> None:
        if "_renderer" in vars(self):
            await self._renderer.close()
        await self._client.close()

    @cached_property
    def _paced(self) -> PacedClient:
        return PacedClient(self._client, self._crawler.settings)

    @cached_property
    def _renderer(self) -> "Renderer":
        from shardcrawl.crawler.download.browser.renderer import Renderer

        return Renderer(Config.from_settings(self._crawler.settings), self._paced)

    def _stopped_by(self, signal: object, **arguments: Any) -> StopDownload | None:
        crawler = self._crawler
        for _, result in crawler.signals.send_catch_log(signal, spider=crawler.spider, **arguments):
            if isinstance(result, Failure) and isinstance(result.value, StopDownload):
                return result.value
        return None
