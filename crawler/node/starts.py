"""Work that no leased page led to: start requests, pushed entries, and how they turned out."""

import logging
import socket
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import TYPE_CHECKING

from scrapy import Request

from shardcrawl.crawler.frontier.base import Frontier, Started, Task
from shardcrawl.crawler.frontier.naming import fingerprint, url_of
from shardcrawl.crawler.node import codec
from shardcrawl.crawler.node.fetch import describe
from shardcrawl.crawler.node.heartbeat import live_nodes
from shardcrawl.crawler.node.hooks import FrontierSpider
from shardcrawl.crawler.node.origins import forget_robots, trust
from shardcrawl.pipelines.errors import ConfigError, ShardcrawlError
from shardcrawl.pipelines.hosts import origin_of, site_of
from shardcrawl.pipelines.words import plural

if TYPE_CHECKING:
    from shardcrawl.crawler.node.node import Node

logger = logging.getLogger(__name__)

MOVED = "moved to "  # A failure note that names the start URL which took this one's place.
_BATCH = 500
_SAME_START_S = 10.0  # Nodes that come this soon after a run began were started together, on purpose.
_REMEMBERED = 1000  # If this many start URLs all failed, the rest are taken to have failed too.
_FAILURE_TTL_MS = 24 * 3600 * 1000


class Starts:
    def __init__(self, node: "Node") -> None:
        self._new_runs = 0
        self._youngest_run_s = float("inf")
        self._node = node
        self._urls: list[str] = []
        self._outbox: list[tuple[bool, str, Task]] = []  # Is it a start request; its site; the task.
        self._repeats: Counter[int] = Counter()

    @property
    def waiting(self) -> bool:
        return bool(self._outbox)

    async def start(self, site: str, tasks: Sequence[Task], *, trusted: bool = True) -> Started:
        """Begin or join the run of `site`. `trusted` lets the tasks' hosts have private addresses."""
        urls = [url_of(task.payload) for task in tasks]
        origins = {origin_of(url) for url in urls}

        def start(frontier: Frontier) -> Started:
            for origin in origins if trusted else ():
                trust(frontier, origin)
            started = frontier.start(self._node.spider.name, site, tasks)
            for origin in origins if started.new_run else ():
                forget_robots(frontier, origin)
            return started

        started = await self._node.queue(start)
        self._urls += islice(urls if trusted else (), _REMEMBERED - len(self._urls))
        self._new_runs += started.new_run
        self._youngest_run_s = min(self._youngest_run_s, started.run_age_s)
        return started

    def put(self, request: Request) -> None:
        """Take a request from the engine. Raises `NotShareableError`."""
        is_start = bool(request.meta.get("is_start_request"))
        self._outbox.append((is_start, site_of(request.url), self._task(request, is_start, self._repeats)))
        if len(self._outbox) == 1:
            self._node.spawn(self._flush())

    async def announce(self, work: str = "") -> bool:
        """Say whether this node starts, joins or skips. True if it is spare, and should leave.

        `work` is what a new run covers, if not the sites that were started.
        """
        node = self._node
        others = [each for each in await node.call(live_nodes) if each.spider == node.spider.name]
        here = sum(each.machine == socket.gethostname() for each in others)
        most = node.config.integer("MAX_NODES_PER_MACHINE")
        if node.standing:
            logger.info("Waiting for work on %s. Stop with Ctrl-C.", node.channel.location)
        elif self._new_runs:
            logger.info("Starting a new run of %s.", work or plural(self._new_runs, "site"))
        elif not others:
            logger.info("Resuming the run that began %.0f s ago.", self._youngest_run_s)
        elif 0 < most <= here and self._youngest_run_s >= _SAME_START_S:
            logger.info(
                "Skipping: %s on this machine are at work on the run (MAX_NODES_PER_MACHINE).",
                plural(here, "node"),
            )
            return True
        else:
            logger.info("Joining the run in progress, beside %s.", plural(len(others), "other node"))
        return False

    async def _flush(self) -> None:
        while batch := self._outbox[:_BATCH]:
            await self._send(batch)
            del self._outbox[: len(batch)]

    async def take_pushed(self, entry: str) -> str:
        """Queue what a pushed entry asks for. Returns what is wrong with it, if anything."""
        spider = self._node.spider
        try:
            if isinstance(spider, FrontierSpider):
                await spider.start_pushed(entry)
                return ""
            made = spider.make_request_from_data(entry.encode(errors="surrogateescape"))  # type: ignore[attr-defined]
            requests = [made] if isinstance(made, Request) else list(made or ())
            for request in requests:
                request.meta["is_start_request"] = True
            repeats: Counter[int] = Counter()
            batch = [(True, site_of(request.url), self._task(request, True, repeats)) for request in requests]
        except (ConfigError, ValueError) as error:
            return f"bad start entry: {describe(error)}"
        await self._send(batch)
        return ""

    async def record(self, request: Request, failure: str) -> None:
        """Share how a start request ended: the node that asked for it may not be the one that ran it."""
        name = self._note(request.meta.get("redirect_urls", [request.url])[0])
        await self._node.call(lambda frontier: frontier.put_note(name, failure or None, _FAILURE_TTL_MS))

    async def check(self) -> None:
        """Raise if every start URL failed."""

        def failures(frontier: Frontier) -> list[str]:
            causes = []
            for url in self._urls:
                cause, passed = frontier.note(self._note(url)), {url}
                while (
                    cause and cause.startswith(MOVED) and (target := cause.removeprefix(MOVED)) not in passed
                ):
                    passed.add(target)
                    cause = frontier.note(self._note(target))
                if not cause:
                    return []
                causes.append(cause)
            return causes

        if causes := await self._node.call(failures):
            which = "The start URL" if len(causes) == 1 else "Every start URL"
            raise ShardcrawlError(f"{which} failed. {self._urls[0]}: {causes[0]}. {_fix_for(causes[0])}")

    def _note(self, url: str) -> str:
        return f"failed:{self._node.spider.name}:{fingerprint(url)}"

    def _task(self, request: Request, is_start: bool, repeats: Counter[int]) -> Task:
        spider = self._node.spider
        mark, _ = self._node.hooks.identify(request, spider)
        task = codec.request_task(request, spider, mark, request.dont_filter and not is_start)
        if not (is_start and request.dont_filter):
            return task
        # Every node yields the same start requests. Each is queued once, but as often as one node yields it.
        whole = fingerprint(task.payload)
        repeats[whole] += 1
        return task._replace(fingerprint=fingerprint(f"{whole} {repeats[whole]}"))

    async def _send(self, batch: Iterable[tuple[bool, str, Task]]) -> None:
        groups: defaultdict[tuple[bool, str], list[Task]] = defaultdict(list)
        for is_start, site, task in batch:
            groups[is_start, site].append(task)
        for (is_start, site), tasks in groups.items():
            await (self.start(site, tasks) if is_start else self._node.add(site, tasks))


def _fix_for(cause: str) -> str:
    if "forbidden by robots.txt" in cause:
        return "The site asks crawlers to stay away: start from a page that it allows."
    if "private address" in cause:
        return "Name that address as a start URL, or set ALLOW_PRIVATE_HOSTS=1."
    return "Check the address, and that the site answers in a browser."
