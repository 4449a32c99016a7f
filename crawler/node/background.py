"""Work that runs beside the crawl, outside any lease."""

import asyncio
import contextvars
import logging
from collections.abc import Callable, Coroutine
from typing import Any

from shardcrawl.pipelines.errors import ShardcrawlError

logger = logging.getLogger(__name__)


class Background:
    """If a piece of work fails, the crawl does."""

    def __init__(self, fail: Callable[[ShardcrawlError], None]) -> None:
        self.stopping = False
        self._fail = fail
        self._tasks: set[asyncio.Task[None]] = set()

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        # An empty context, or the work would count as part of the lease that started it.
        task = asyncio.create_task(self._guard(work), context=contextvars.Context())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _: work.close())  # In case it was cancelled before it began.
        return task

    def stop(self, but: asyncio.Task[None] | None) -> None:
        self.stopping = True
        for task in self._tasks - {but}:
            task.cancel()

    async def _guard(self, work: Coroutine[Any, Any, None]) -> None:
        try:
            await work
        except ShardcrawlError as error:
            if not self.stopping:
                self._fail(error)
        except Exception as error:
            logger.exception("The node broke down")
            message = f"The node broke down: {error!r}. Nothing is lost. Please report this."
            self._fail(ShardcrawlError(message))
