"""Runs a page's callback, and sees each of its items through the pipelines."""

import asyncio
import contextlib
import copy
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from scrapy import Request
from scrapy.exceptions import DropItem
from scrapy.http import Response
from twisted.python.failure import Failure

from shardcrawl.crawler.node.causes import describe
from shardcrawl.crawler.node.engine import Engine
from shardcrawl.crawler.node.feeds import Feeds
from shardcrawl.crawler.node.job import Job, current_job
from shardcrawl.crawler.node.politeness import Politeness
from shardcrawl.pipelines.dedup import NotStored, UnfitItem

# Scrapy tells of a pipeline's error only by a signal. Each item has a task, and so a list, of its own.
_pipeline_errors: ContextVar[list[str] | None] = ContextVar("pipeline_errors", default=None)


@dataclass
class Callbacks:
    engine: Engine
    feeds: Feeds
    politeness: Politeness
    concurrent_items: int
    pipelines_change_items: bool
    met_unfit_items: bool = False

    async def run(self, job: Job, request: Request, result: Response | Exception) -> None:
        """Returns when all items are committed. They run side by side, so that they share a commit."""
        source = result if isinstance(result, Response) else Failure(result)
        running: list[asyncio.Task[None]] = []

        async def take(output: Any) -> None:
            if isinstance(output, Request):
                job.requests += 1
                self.engine.crawl(output)
                return
            job.items += 1
            if len(running) >= self.concurrent_items:
                await asyncio.wait([running[-self.concurrent_items]])
            running.append(asyncio.create_task(self._process(job, output, source)))

        try:
            if error := await self.engine.scrape(source, request, take):
                job.dead_cause = describe(error)
            for task in running:
                await task
        except BaseException:
            for task in running:
                task.cancel()
            await asyncio.gather(*running, return_exceptions=True)
            raise
        if running:
            await self.feeds.sync()

    def item_dropped(self, exception: DropItem) -> None:
        if job := current_job.get():
            job.dropped += 1
            if isinstance(exception, NotStored):
                job.item_error = str(exception)
            elif isinstance(exception, UnfitItem):
                job.has_unfit_items = self.met_unfit_items = True

    def item_failed(self, failure: Failure) -> None:
        if (errors := _pipeline_errors.get()) is not None and failure.value:
            errors.append(f"a pipeline raised {describe(failure.value)}")

    async def _process(self, job: Job, item: Any, source: Response | Failure) -> None:
        """An item whose pipeline raises is tried again by itself: its page's other items have passed."""
        errors: list[str] = []
        _pipeline_errors.set(errors)
        for attempt in range(1, self.politeness.retry_times + 2):
            untouched = self._copy(item)
            await self.engine.process_item(item, source)
            if len(errors) < attempt:
                self.feeds.flush()
                return
            if self.engine.closing:
                job.item_error = errors[-1]
                return
            if attempt <= self.politeness.retry_times:
                await asyncio.sleep(self.politeness.retry_wait_ms(attempt) / 1000)
            item = untouched
        job.dead_cause = errors[-1]

    def _copy(self, item: Any) -> Any:
        if self.pipelines_change_items:
            with contextlib.suppress(Exception):  # It may hold something that has no copy, such as a file.
                return copy.deepcopy(item)
        return item
