"""What a crawl tells its user: live progress on a terminal, a line a minute in a log, and a summary."""

import asyncio
import logging
import time
from collections import Counter, deque
from collections.abc import Callable

from scrapy import Spider, signals
from scrapy.crawler import Crawler

from shardcrawl.crawler.cli.bar import logs_above_display
from shardcrawl.crawler.node.counts import own_counts
from shardcrawl.crawler.node.engine import log_handler, queue_length
from shardcrawl.crawler.node.hooks import FrontierSpider
from shardcrawl.pipelines.config import hide_passwords
from shardcrawl.pipelines.errors import UnavailableError
from shardcrawl.pipelines.words import duration, plural, printable

logger = logging.getLogger(__name__)

_LIVE_S = 0.25
_RATE_SAMPLES = 20


class _SafeFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(hide_passwords(super().format(record)))


def _is_news(record: logging.LogRecord) -> bool:
    """Work that a failing crawl left behind meets the same failure, and asyncio would print its traceback."""
    return not (record.exc_info and isinstance(record.exc_info[1], UnavailableError))


def tidy_logging(crawler: Crawler) -> None:
    """Hide passwords and escapes, and stop making records that no handler would print."""
    settings = crawler.settings
    logging.getLogger("asyncio").addFilter(_is_news)
    if handler := log_handler():
        handler.setFormatter(_SafeFormatter(settings["LOG_FORMAT"], settings["LOG_DATEFORMAT"]))
        logging.root.setLevel(handler.level)
        if logging.getLogger("scrapy").level < handler.level:
            logging.getLogger("scrapy").setLevel(handler.level)


class Progress:
    def __init__(self, crawler: Crawler, live: bool) -> None:
        self._crawler = crawler
        self._live = live
        self._samples: deque[tuple[float, int]] = deque(maxlen=_RATE_SAMPLES if live else 2)
        self._task: asyncio.Task[None] | None = None
        crawler.signals.connect(self._open, signals.engine_started)
        crawler.signals.connect(self._close, signals.spider_closed)

    def _open(self) -> None:
        self._samples.append((time.monotonic(), 0))
        if self._live:
            self._task = asyncio.create_task(self._show_live())
        elif interval_s := self._crawler.settings.getfloat("LOGSTATS_INTERVAL"):
            self._task = asyncio.create_task(self._repeat(interval_s, lambda line: logger.info("%s", line)))

    def _close(self) -> None:
        if self._task:
            self._task.cancel()

    async def _show_live(self) -> None:
        from rich.console import Console
        from rich.live import Live
        from rich.spinner import Spinner

        spinner = Spinner("dots")
        live = Live(spinner, console=Console(stderr=True), transient=True, redirect_stdout=False)
        with live, logs_above_display():
            await self._repeat(_LIVE_S, lambda line: spinner.update(text=line))

    async def _repeat(self, interval_s: float, show: Callable[[str], None]) -> None:
        while True:
            await asyncio.sleep(interval_s)
            counts = own_counts(self._crawler.stats.get_stats())
            self._samples.append((time.monotonic(), counts["pages"]))
            (then, before), (now, pages) = self._samples[0], self._samples[-1]
            queued = queue_length(self._crawler)
            show(
                f"{(pages - before) / (now - then):.1f} pages/s, {tally(self._crawler.spidercls, counts)}, "
                f"{queued:,} queued, {plural(counts['errors'], 'error')}"
            )


def tally(spider: type[Spider], counts: Counter[str]) -> str:
    return (spider if issubclass(spider, FrontierSpider) else FrontierSpider).tally(counts)


def summary(spider: type[Spider], counts: Counter[str], seconds: float, finished: bool) -> list[str]:
    """`counts` are those of `own_counts`, summed over the processes of this command."""
    lines = [
        f"{'Finished' if finished else 'Stopped'}: {plural(counts['pages'], 'page')} in {duration(seconds)}, "
        f"{tally(spider, counts)}, {plural(counts['errors'], 'error')}, "
        f"{plural(counts['dead'], 'dead letter')}."
    ]
    for title, prefix in (("Errors", "errors/"), ("Skipped", "skipped/")):
        causes = [
            f"{count:,} {name.removeprefix(prefix)}"
            for name, count in counts.most_common()
            if name.startswith(prefix)
        ]
        if causes:
            lines.append(f"{title}: {', '.join(causes)}.")
    if counts["dead"]:
        lines.append("`shardcrawl status` lists the dead letters, and `shardcrawl requeue` tries them again.")
    if counts["left"] and not finished:
        lines.append(f"{plural(counts['left'], 'request')} left in the queue. The same command resumes.")
    return lines
