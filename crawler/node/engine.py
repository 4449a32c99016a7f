"""The adapter to Scrapy's private parts. No other file uses one, and tests/crawler/node holds it to that.

Scrapy's engine never tells a scheduler that a request has ended, and an errback's output passes no hook at
all. So the node drives each leased request itself, through the engine's own middlewares, callbacks and
pipelines. That is why requirements.txt pins Scrapy's minor version.
"""

import asyncio
import logging
from collections.abc import Callable, Collection, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider
from scrapy.http import Response
from scrapy.settings import BaseSettings
from scrapy.utils.asyncgen import as_async_generator
from scrapy.utils.defer import deferred_from_coro
from scrapy.utils.log import get_scrapy_root_handler, logformatter_adapter
from twisted.python.failure import Failure

logger = logging.getLogger("scrapy.core.engine")


def switch_off(settings: BaseSettings, paths: Collection[str]) -> None:
    """Leave out Scrapy's components at `paths`, and those that the settings give None, without loading them.

    Scrapy imports a component even if it is None, so its path is taken out of both tables.
    """
    for name in ("EXTENSIONS", "DOWNLOADER_MIDDLEWARES", "SPIDER_MIDDLEWARES"):
        own, base = settings.getdict(name), settings.getdict(f"{name}_BASE")
        for path in list(base):
            if path in own and own[path] is None:
                del own[path], base[path]
            elif path in paths:
                del base[path]
        for table, components in ((name, own), (f"{name}_BASE", base)):
            settings.set(table, components, settings.getpriority(table) or 0)


def log_handler() -> logging.Handler | None:
    """The handler that Scrapy put on the root logger."""
    return get_scrapy_root_handler()


class Engine:
    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._engine = crawler.engine
        assert self._engine._slot is not None
        self._slot = self._engine._slot
        self._stopping: object = None
        self._concurrent_items = max(1, crawler.settings.getint("CONCURRENT_ITEMS"))

    @property
    def closing(self) -> bool:
        return self._slot.closing is not None

    @property
    def accepts_work(self) -> bool:
        return self._engine.running and not self._engine.paused and not self.closing

    def wake(self) -> None:
        """Have the engine ask the scheduler now. Left alone, it asks every five seconds."""
        if not self.closing:
            self._slot.nextcall.schedule()

    def heed_early_stop(self) -> None:
        """Scrapy drops a stop that comes while the spider opens: the crawl would run, and then never exit."""
        crawler = self._crawler
        if not crawler.crawling and crawler._started and self._engine.running and not self._stopping:
            self._stopping = deferred_from_coro(self._engine.stop_async())

    @contextmanager
    def in_progress(self, work: Any) -> Iterator[None]:
        """The engine keeps its pipelines open until this ends."""
        self._slot.add_request(work)
        try:
            yield
        finally:
            self._slot.remove_request(work)

    async def download(
        self, request: Request, send: Callable[[Request], Coroutine[Any, Any, Response]]
    ) -> Response | Request:
        """Through the downloader middlewares to `send`, past Scrapy's own slots, delay and jitter."""
        result = await self._engine.downloader.middleware.download_async(send, request)
        if isinstance(result, Response):
            result.request = result.request or request
            spider = self._crawler.spider
            assert spider
            if logger.isEnabledFor(logging.DEBUG) and (
                entry := self._crawler.logformatter.crawled(result.request, result, spider)
            ):
                logger.log(*logformatter_adapter(entry), extra={"spider": spider})
            self._signal(signals.response_received, response=result, request=result.request)
        return result

    def take_cookies(self, request: Request, response: Response) -> None:
        """Show the cookie middleware an answer that may have gone to another node."""
        for middleware in self._engine.downloader.middleware.middlewares:
            if any(cls.__name__.endswith("CookiesMiddleware") for cls in type(middleware).__mro__):
                self._engine.downloader.middleware._handle_mw_method(
                    middleware.process_response, request=request, response=response
                )

    async def transfer(self, request: Request) -> Response:
        """Hand the request to the download handler of its scheme."""
        self._signal(signals.request_reached_downloader, request=request)
        try:
            response = await self._engine.downloader.handlers.download_request_async(request)
            self._signal(signals.response_downloaded, response=response, request=request)
            return response
        finally:
            self._signal(signals.request_left_downloader, request=request)

    async def scrape(self, result: Response | Failure, request: Request) -> tuple[int, Exception | None]:
        """Run the callback or errback, and every item through the pipelines.

        Returns the number of items, and the error if the spider raised one. Items run side by side, so
        that a page's items share a commit.
        """
        scraper = self._engine.scraper
        running: list[asyncio.Task[None]] = []
        items, error = 0, None
        try:
            try:
                output: Any
                if isinstance(result, Response):
                    output = await scraper.spidermw.scrape_response_async(
                        scraper.call_spider_async, result, request
                    )
                else:
                    output = as_async_generator(await scraper.call_spider_async(result, request))
                async for each in output:
                    if isinstance(each, Request):
                        self._engine.crawl(each)
                    elif each is not None:
                        items += 1
                        if len(running) >= self._concurrent_items:
                            await running[-self._concurrent_items]
                        running.append(
                            asyncio.create_task(scraper.start_itemproc_async(each, response=result))
                        )
            except Exception as raised:
                if not (isinstance(result, Failure) and raised is result.value):
                    scraper.handle_spider_error(Failure(), request, result)
                    error = None if isinstance(raised, CloseSpider) else raised
            for task in running:
                await task
        except asyncio.CancelledError:
            for task in running:
                task.cancel()
            await asyncio.gather(*running, return_exceptions=True)
            raise
        return items, error

    def _signal(self, signal: object, **arguments: Any) -> None:
        self._crawler.signals.send_catch_log(signal, spider=self._crawler.spider, **arguments)
