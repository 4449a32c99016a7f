"""The hooks of a guest, which make a lease look to it as a download under Scrapy's scheduler does."""

import logging
from collections.abc import Container, Hashable

from scrapy import Request, exceptions

from shardcrawl.crawler.download.limits import Skipped
from shardcrawl.crawler.frontier.base import Kind
from shardcrawl.crawler.node.causes import FORBIDDEN, RobotsUnreachableError
from shardcrawl.crawler.node.hooks import Hooks
from shardcrawl.crawler.node.job import Job

logger = logging.getLogger(__name__)


class GuestHooks(Hooks):
    def __init__(self, named_slots: Container[str] = ()) -> None:
        self._named_slots = named_slots  # Those of DOWNLOAD_SLOTS.
        self._said_slot = False
        self._chains: set[Hashable] = set()  # Callbacks that have given one item and a link from one page.

    async def prepare(self, request: Request, job: Job) -> None:
        slot = request.meta.get("download_slot")
        if slot and not self._said_slot and slot not in self._named_slots:
            self._said_slot = True
            logger.warning(
                "The download_slot of %s is not used: limits hold for each host, whatever the slot. To give "
                "such requests other limits, name their slot in DOWNLOAD_SLOTS.",
                request.url,
            )

    def kind_of(self, request: Request, job: Job) -> Kind:
        """A page that leads on is visited in each crawl, or what is added behind it could never be found.

        So is the last page of a chain, which has no link yet but may have one by then.
        """
        if job.items != 1:
            return Kind.LISTING
        callback = request.callback, request.meta.get("rule")  # The rules of a CrawlSpider share a callback.
        if job.requests:
            self._chains.add(callback)
        if callback not in self._chains:
            return Kind.POST
        job.fresh = True
        return Kind.LISTING

    def error_for_errback(self, error: Exception) -> Exception:
        """An errback checks for Scrapy's exceptions, and cannot know ours."""
        if isinstance(error, Skipped) and str(error) == FORBIDDEN:
            return exceptions.IgnoreRequest("Forbidden by robots.txt")
        if not isinstance(error, RobotsUnreachableError):
            return error
        if not error.download_error:  # The host answered, but in a way that allows nothing.
            return exceptions.IgnoreRequest(str(error))
        kind: type[Exception] = getattr(exceptions, error.download_error, exceptions.DownloadFailedError)
        return kind(str(error))
