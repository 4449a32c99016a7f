"""Scrapy's download handler for http and https."""

from typing import Any, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import StopDownload
from scrapy.http import Response
from twisted.python.failure import Failure

from shardcrawl.crawler.download.client import HttpClient
from shardcrawl.crawler.download.permit import current_permit
from shardcrawl.pipelines.config import Config


class HttpHandler:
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
        return await self._client.fetch(request, allow_private=allow_private)

    async def close(self) -> None:
        await self._client.close()

    def _stopped_by(self, signal: object, **arguments: Any) -> StopDownload | None:
        crawler = self._crawler
        for _, result in crawler.signals.send_catch_log(signal, spider=crawler.spider, **arguments):
            if isinstance(result, Failure) and isinstance(result.value, StopDownload):
                return result.value
        return None
