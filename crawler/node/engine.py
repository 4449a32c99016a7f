"""The adapter to Scrapy's private parts. No other file uses one, and tests/crawler/node holds it to that.

Scrapy's engine never tells a scheduler that a request has ended, and an errback's output passes no hook at
all. So the node drives each leased request itself, through the engine's own middlewares, callbacks and
pipelines. That is why requirements.txt pins Scrapy's minor version.
"""

import logging
import os
import sys
import traceback
from collections.abc import Awaitable, Callable, Collection, Coroutine, Iterator, Mapping, Sized
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import islice
from typing import IO, Any, NamedTuple

import scrapy
from pydispatch import dispatcher  # type: ignore[import-untyped]
from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider
from scrapy.extensions.corestats import CoreStats
from scrapy.extensions.feedexport import FeedExporter
from scrapy.http import Response
from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings
from scrapy.signalmanager import SignalManager
from scrapy.spidermiddlewares.referer import RefererMiddleware
from scrapy.statscollectors import MemoryStatsCollector
from scrapy.utils.asyncgen import as_async_generator
from scrapy.utils.defer import deferred_from_coro
from scrapy.utils.log import get_scrapy_root_handler, logformatter_adapter
from twisted.python.failure import Failure

logger = logging.getLogger("scrapy.core.engine")

TESTED_RELEASES = ((2, 18), (2, 19))
_SHELL_DEPTH = 8  # More than the calls that lie between the shell and the scheduler.
Send = Callable[[Request], Coroutine[Any, Any, Response]]


def untested_scrapy() -> list[str]:
    if scrapy.version_info[:2] in TESTED_RELEASES:
        return []
    tested = " and ".join(f"{major}.{minor}" for major, minor in TESTED_RELEASES)
    major, minor = TESTED_RELEASES[-1]
    return [
        f"shardcrawl is tested with Scrapy {tested}, and this is {scrapy.__version__}. It relies on Scrapy's "
        f"private parts, so it may break. Run: pip install 'scrapy=={major}.{minor}.*'"
    ]


def is_from_a_tool(request: Request) -> bool:
    """`scrapy fetch`, `parse` and `check` give a request a callback of their own.

    `scrapy shell` does so only after it has scheduled the request, so it is known as the caller.
    """
    # `parse` gives its callback the `__module__` of the spider's.
    module = getattr(request.callback, "__globals__", {}).get("__name__", "")
    if module.startswith("scrapy.commands") or "SCRAPY_CHECK" in os.environ:
        return True
    callers = islice(traceback.walk_stack(sys._getframe()), _SHELL_DEPTH)
    return any(frame.f_globals.get("__name__") == "scrapy.shell" for frame, _ in callers)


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
            # Above the project's priority, as Scrapy may apply the project's settings once more.
            settings.set(
                table, components, max(settings.getpriority(table) or 0, SETTINGS_PRIORITIES["spider"])
            )


def log_handler() -> logging.Handler | None:
    """The handler that Scrapy put on the root logger."""
    return get_scrapy_root_handler()


def queue_length(crawler: Crawler) -> int:
    slot = crawler.engine._slot
    return len(slot.scheduler) if slot and isinstance(slot.scheduler, Sized) else 0


class QuickStats(MemoryStatsCollector):
    """Scrapy's collector checks for a deprecated argument at each look-up, which costs ten times a count."""

    __getattribute__ = object.__getattribute__


def skip_unheard_signals(manager: SignalManager, counters: Mapping[Any, Callable[[], None]] = {}) -> None:
    """A page sends seven signals, and Scrapy takes long to find that no one listens to most of them.

    A signal's counter is called each time, and is no listener.
    """
    send, send_async = manager.send_catch_log, manager.send_catch_log_async

    def count_and_look(signal: Any, arguments: dict[str, Any]) -> bool:
        if signal in counters:
            counters[signal]()
        for sender in (arguments.get("sender", manager.sender), dispatcher.Any):
            heard = dispatcher.connections.get(id(sender), ())
            if signal in heard or dispatcher.Any in heard:
                return True
        return False

    def send_if_heard(signal: Any, **arguments: Any) -> list[tuple[Any, Any]]:
        return send(signal, **arguments) if count_and_look(signal, arguments) else []

    async def send_async_if_heard(signal: Any, **arguments: Any) -> list[tuple[Any, Any]]:
        return await send_async(signal, **arguments) if count_and_look(signal, arguments) else []

    manager.send_catch_log = send_if_heard  # type: ignore[method-assign]
    manager.send_catch_log_async = send_async_if_heard  # type: ignore[method-assign]


def _take_over_counts(crawler: Crawler) -> dict[Any, Callable[[], None]]:
    """Scrapy's counts of answers and items. As listeners, they cost a page two dispatches and a task."""
    core = crawler.get_extension(CoreStats)
    if type(core) is not CoreStats:
        return {}
    counters: dict[Any, Callable[[], None]] = {}
    for name in ("response_received", "item_scraped"):
        signal = getattr(signals, name)
        crawler.signals.disconnect(getattr(core, name), signal)
        counters[signal] = partial(crawler.stats.inc_value, f"{name}_count")
    return counters


class Feed(NamedTuple):
    uri: str
    options: Mapping[str, Any]
    file: IO[bytes] | None  # It is opened at the first item.
    storage: Any

    def append(self) -> None:
        """Have a local file that is not open yet added to, rather than overwritten."""
        self.storage.write_mode = "ab"


class Engine:
    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._engine = crawler.engine
        assert self._engine._slot is not None
        self._slot = self._engine._slot
        self._stopping: object = None
        self._scrapys_send = self._engine.downloader._enqueue_request
        skip_unheard_signals(crawler.signals, _take_over_counts(crawler))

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

    def send_downloads_to(self, send: Send | None) -> None:
        """Replace the slots and delay that `engine.download` goes through. None brings Scrapy's back."""
        self._engine.downloader._enqueue_request = send or self._scrapys_send  # type: ignore[method-assign,assignment]

    async def download(self, request: Request, send: Send | None = None) -> Response | Request:
        """Through the downloader middlewares to `send`, or else to where `engine.download` sends."""
        downloader = self._engine.downloader
        result = await downloader.middleware.download_async(send or downloader._enqueue_request, request)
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

    def cookie_jars(self) -> Mapping[Any, Any] | None:
        """Those of Scrapy's cookie middleware, by the `cookiejar` meta key. A missing one is made."""
        middlewares = self._engine.downloader.middleware.middlewares
        return next((each.jars for each in middlewares if hasattr(each, "jars")), None)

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

    async def scrape(
        self, result: Response | Failure, request: Request, take: Callable[[Any], Awaitable[None]]
    ) -> Exception | None:
        """Run the callback or errback, and `take` each request and item. Returns what the spider raised."""
        scraper, referer = self._engine.scraper, self._lone_referer
        try:
            output: Any
            if isinstance(result, Response) and referer is None:
                output = await scraper.spidermw.scrape_response_async(
                    scraper.call_spider_async, result, request
                )
            else:
                output = as_async_generator(await scraper.call_spider_async(result, request))
            async for each in output:
                if referer and isinstance(each, Request) and isinstance(result, Response):
                    referer.get_processed_request(each, result)
                if each is not None:
                    await take(each)
        except Exception as raised:
            if isinstance(result, Failure) and raised is result.value:  # The request has no errback.
                return None
            scraper.handle_spider_error(Failure(), request, result)
            return None if isinstance(raised, CloseSpider) else raised
        return None

    @cached_property
    def _lone_referer(self) -> RefererMiddleware | None:
        """The only spider middleware, as with our spiders. Scrapy's chain round it costs far more than it."""
        middlewares = self._engine.scraper.spidermw.middlewares
        return middlewares[0] if list(map(type, middlewares)) == [RefererMiddleware] else None

    def crawl(self, request: Request) -> None:
        self._engine.crawl(request)

    async def process_item(self, item: Any, source: Response | Failure) -> None:
        await self._engine.scraper.start_itemproc_async(item, response=source)

    def feeds(self) -> list[Feed]:
        slots = self._exporter.slots if self._exporter else []
        return [Feed(slot.uri, slot.feed_options, slot.file, slot.storage) for slot in slots]

    @cached_property
    def _exporter(self) -> FeedExporter | None:
        return self._crawler.get_extension(FeedExporter)

    def _signal(self, signal: object, **arguments: Any) -> None:
        self._crawler.signals.send_catch_log(signal, spider=self._crawler.spider, **arguments)
