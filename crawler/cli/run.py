"""One `crawl` command, from its settings to its summary."""

import contextlib
import gc
import logging
import sys
import time
from collections import Counter
from typing import Any

from scrapy import Spider, signals
from scrapy.crawler import AsyncCrawlerProcess
from scrapy.settings import Settings, default_settings
from scrapy.spiderloader import get_spider_loader
from scrapy.utils.log import configure_logging

from shardcrawl.crawler.cli.processes import Result, process_count, run_processes
from shardcrawl.crawler.cli.progress import Progress, summary, tidy_logging
from shardcrawl.crawler.cli.project import project_module
from shardcrawl.crawler.node.counts import own_counts
from shardcrawl.crawler.node.hooks import FrontierSpider
from shardcrawl.pipelines import failure
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import ConfigError, ShardcrawlError
from shardcrawl.pipelines.words import printable
from shardcrawl.settings import DEFAULTS, from_environment

logger = logging.getLogger(__name__)

_WHOLE_NUMBERS = (
    "CONCURRENT_REQUESTS",
    "CONCURRENT_REQUESTS_PER_DOMAIN",
    "CONCURRENT_ITEMS",
    "DEPTH_LIMIT",
    "DOWNLOAD_MAXSIZE",
    "REDIRECT_MAX_TIMES",
    "RETRY_TIMES",
    "URLLENGTH_LIMIT",
)


def run_crawl(settings: Settings, name: str, arguments: dict[str, str]) -> None:
    """Raises `ShardcrawlError` if the crawl could not do its job."""
    count = _check(settings, name)
    on_stderr = settings.getbool("LOG_ENABLED") and not settings["LOG_FILE"]
    failure.logger.addFilter(lambda record: not on_stderr)  # A failure is printed last, and once.
    started_at = time.monotonic()
    if count == 1:
        results: list[Result | None] = [_run_node(settings, name, arguments, sys.stderr.isatty())]
    else:
        most = Config.from_settings(settings).integer("MAX_NODES_PER_MACHINE")
        settings.set("MAX_NODES_PER_MACHINE", most and max(most, count), "cmdline")
        results = run_processes(count, lambda index: _run_node(settings, name, arguments, False))
        with contextlib.suppress(OSError):  # The nodes could not open LOG_FILE either, and have said so.
            configure_logging(settings)
    ended = [result for result in results if result]
    counts: Counter[str] = sum((Counter(result["counts"]) for result in ended), Counter())
    counts["left"] = min((result["counts"].get("left", 0) for result in ended), default=0)
    finished = any(result["reason"] == "finished" for result in ended)
    failures = [result["failure"] for result in ended if result["failure"]]
    if any(result["reason"] != "spare" for result in ended) and (counts["pages"] or not failures):
        spider = get_spider_loader(settings).load(name)
        lines = summary(spider, counts, time.monotonic() - started_at, finished and not failures)
        lines += dict.fromkeys(line for result in ended for line in result["advice"])
        if store := ended[0]["store"]:
            lines.append(f"Rows are in {store}. See them with: shardcrawl export")
        for line in lines:
            if sys.stderr.isatty():
                print(printable(line), file=sys.stderr)
            if not (sys.stderr.isatty() and on_stderr):
                logger.info("%s", line)
    if failures:
        raise ShardcrawlError(failures[0])
    if not finished and len(ended) < count:
        raise ShardcrawlError("A crawl process died. Nothing is lost: run the same command again.")


def _check(settings: Settings, name: str) -> int:
    """Refuse bad settings before Scrapy meets them. Returns the number of processes."""
    config = Config.from_settings(settings)
    names = get_spider_loader(settings).list()
    if name not in names:
        fix = f"Use one of: {', '.join(sorted(names))}."
        if project_module():
            fix += f" Run a spider of your own project with: scrapy crawl {name}"
        raise ConfigError(f"There is no spider named {name!r}. {fix}")
    for setting in ("DOWNLOAD_DELAY", "DOWNLOAD_TIMEOUT", "LOGSTATS_INTERVAL"):
        config.number(setting)
    for setting in _WHOLE_NUMBERS:
        config.integer(setting)
    for setting, default in (vars(default_settings) | DEFAULTS).items():
        # Scrapy reads no `yes` or `off`, and reads some flags only when a page needs them.
        if isinstance(default, bool) and isinstance(settings[setting], str):
            settings.set(setting, config.flag(setting), settings.getpriority(setting) or 0)
    level = config.text("LOG_LEVEL").upper()
    if level not in logging.getLevelNamesMapping():
        raise ConfigError(f"LOG_LEVEL is {level!r}. Set it to DEBUG, INFO, WARNING or ERROR.")
    settings.set("LOG_LEVEL", level, settings.getpriority("LOG_LEVEL") or 0)
    count = process_count(config)
    if count > 1 and settings.getdict("FEEDS"):
        raise ConfigError("Several PROCESSES cannot write one -o file. Use `shardcrawl export` afterwards.")
    return count


def _run_node(settings: Settings, name: str, arguments: dict[str, str], live: bool) -> Result:
    result: dict[str, Any] = {"counts": {}, "reason": "", "failure": "", "store": "", "advice": []}
    # Scrapy's banners and stats dump are for those who ask for a log level.
    quiet = (settings.getpriority("LOG_LEVEL") or 0) < 40 and "LOG_LEVEL" not in from_environment()
    logging.disable(logging.INFO if quiet else logging.NOTSET)
    try:
        process = AsyncCrawlerProcess(settings)
    except OSError as error:
        return result | {"failure": f"Cannot write {error.filename}: {error.strerror}. Check LOG_FILE."}
    finally:
        logging.disable(logging.NOTSET)
    if quiet:
        logging.getLogger("scrapy").setLevel(logging.WARNING)
    crawler = process.create_crawler(name)

    def started() -> None:
        tidy_logging(crawler)
        # The collector need not look again at what start-up made, or often at pages, which make few cycles.
        gc.freeze()
        gc.set_threshold(20_000)

    def closed(spider: Spider, reason: str) -> None:
        result["reason"] = reason
        if isinstance(spider, FrontierSpider) and reason != failure.REASON:
            result["advice"] = spider.advice()

    crawler.signals.connect(started, signals.engine_started)
    crawler.signals.connect(closed, signals.spider_closed)
    progress = Progress(crawler, live)  # noqa: F841  Signals hold their receivers weakly.
    crawl = process.crawl(crawler, **arguments)
    process.start()
    if crawl.done() and not crawl.cancelled() and (raised := crawl.exception()):
        if not isinstance(raised, ShardcrawlError):
            raise raised
        return result | {"failure": str(raised)}
    stats = crawler.stats.get_stats()
    if result["reason"] == "start_error":
        stats.setdefault(failure.FAILURE, "The spider's start() raised an error. See the log.")
    return result | {
        "counts": own_counts(stats),
        "failure": stats.get(failure.FAILURE, ""),
        "store": stats.get("shardcrawl/store", ""),
    }
