"""The downloads on this node that wait for a turn at their host."""

import asyncio

from scrapy.exceptions import IgnoreRequest

from shardcrawl.crawler.node.job import Job


class TurnQueue:
    def __init__(self) -> None:
        self._waiting: dict[asyncio.Future[Job | None], str] = {}  # Each with its host, oldest first.
        self._closed = False

    def __len__(self) -> int:
        return len(self._waiting)

    def hosts(self) -> list[str]:
        return list(self._waiting.values())

    async def wait(self, host: str) -> Job:
        if not self._closed:
            turn: asyncio.Future[Job | None] = asyncio.get_running_loop().create_future()
            self._waiting[turn] = host
            try:
                if job := await turn:
                    return job
            finally:
                self._waiting.pop(turn, None)
        raise IgnoreRequest("The node is stopping.")

    def give(self, job: Job) -> bool:
        """False if nothing waits for that host any more."""
        for turn, host in self._waiting.items():
            if host == job.lease.host and not turn.done():
                turn.set_result(job)
                del self._waiting[turn]
                return True
        return False

    def close(self) -> None:
        self._closed = True
        for turn in self._waiting:
            if not turn.done():
                turn.set_result(None)
