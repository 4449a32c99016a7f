"""Scrapy's feeds. A page is acked for good, so its items must be in the file first."""

import asyncio
import logging
import os
import stat
from collections.abc import Iterator, Mapping
from typing import IO, Any
from urllib.parse import urlsplit

from scrapy.settings import BaseSettings

from shardcrawl.crawler.node.engine import Engine
from shardcrawl.pipelines.config import hide_passwords
from shardcrawl.pipelines.errors import ShardcrawlError

logger = logging.getLogger(__name__)

_LINE_FORMATS = ("jsonlines", "jsonl", "jl", "csv")


def is_durable(uri: object, options: Mapping[str, Any]) -> bool:
    """Whether the feed is a local file that is whole after each item."""
    is_local = urlsplit(str(uri)).scheme in ("", "file", "stdout")
    return is_local and options.get("format") in _LINE_FORMATS and not options.get("postprocessing")


def feed_warnings(settings: BaseSettings) -> Iterator[str]:
    feeds = settings.getdict("FEEDS")
    if settings["FEED_URI"]:
        feeds[settings["FEED_URI"]] = {"format": settings["FEED_FORMAT"] or "jsonlines"}
    for uri, options in feeds.items():
        suffix = os.path.splitext(str(uri))[1].removeprefix(".")
        if not is_durable(uri, {"format": suffix} | options):
            yield (
                f"The feed {hide_passwords(str(uri))} is whole only when the crawl ends. After a kill it "
                "lacks items whose pages are not fetched again. Write a local .jsonl or .csv file, or store "
                "items with shardcrawl.DedupPipeline and run `shardcrawl export`."
            )


class Feeds:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def keep_earlier_items(self) -> None:
        """For a crawl that is under way: the items in its files will not come again."""
        for feed in self._engine.feeds():
            if not feed.options.get("overwrite"):
                continue
            uri = hide_passwords(feed.uri)
            if is_durable(feed.uri, feed.options):
                feed.append()
                logger.info("The crawl is under way, so %s is added to, and not overwritten.", uri)
            else:
                logger.warning("The crawl is under way, so %s will hold only what is left of it.", uri)

    def flush(self) -> list[IO[bytes]]:
        """Hand the lines to the system, which keeps them through a kill. Returns the files."""
        files = [
            feed.file for feed in self._engine.feeds() if feed.file and is_durable(feed.uri, feed.options)
        ]
        try:
            for file in files:
                file.flush()
        except OSError as error:
            raise _cannot_write(error) from error
        return files

    async def sync(self) -> None:
        """Put the lines on the disk, which keeps them through a power cut."""
        for file in self.flush():
            if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                # A descriptor of its own: the file is closed when its batch is full.
                await asyncio.to_thread(_sync_and_close, os.dup(file.fileno()))


def _sync_and_close(descriptor: int) -> None:
    try:
        os.fsync(descriptor)
    except OSError as error:
        raise _cannot_write(error) from error
    finally:
        os.close(descriptor)


def _cannot_write(error: OSError) -> ShardcrawlError:
    return ShardcrawlError(
        f"Cannot write the feed: {error.strerror}. Mend that, and the same command resumes."
    )
