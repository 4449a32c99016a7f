"""The start of a site's run, and how its start URLs turned out."""

import logging
import socket
from collections.abc import Mapping, Sequence
from operator import methodcaller

from scrapy import Request

from shardcrawl.crawler.frontier import notes
from shardcrawl.crawler.frontier.base import Added, Frontier, NodeStatus, Start, Started, Task
from shardcrawl.crawler.frontier.naming import fingerprint, url_of
from shardcrawl.crawler.node.channel import Channel
from shardcrawl.crawler.node.counts import Counts
from shardcrawl.crawler.node.heartbeat import live_nodes
from shardcrawl.crawler.node.leases import Leases
from shardcrawl.pipelines.errors import ShardcrawlError
from shardcrawl.pipelines.hosts import origin_of, site_of
from shardcrawl.pipelines.words import plural

logger = logging.getLogger(__name__)

MOVED = "moved to "  # Begins a failure that names the start URL which took this one's place.
# Nodes that come this soon after a run began, or within a shorter lease, were started together on purpose.
_SAME_START_S = 10.0
_MOST_MOVES = 10
_BATCH = 1000


class Starts:
    def __init__(self, channel: Channel, leases: Leases, counts: Counts, most_nodes_here: int) -> None:
        self.standing = False  # The node waits for work, rather than end when the frontier is drained.
        self.failed: dict[str, str] = {}  # The cause for each start URL that failed, once `check` has run.
        self._channel = channel
        self._leases = leases
        self._counts = counts
        self._spider = leases.spider
        self._most_nodes_here = most_nodes_here
        self._new_runs = 0
        self._youngest_run_s = float("inf")
        self._own: list[Start] = []  # What this node was asked to crawl, unless it is a standing one.

    async def start(self, site: str, tasks: Sequence[Task], *, trusted: bool = True) -> Started:
        return (await self.start_many({site: tasks}, trusted=trusted))[0]

    async def start_many(
        self,
        sites: Mapping[str, Sequence[Task]],
        *,
        trusted: bool = True,
        delays_ms: Mapping[str, int] | None = None,
        since_s: int = 0,
    ) -> list[Started]:
        """Begin or join the run of each site. `trusted` lets the tasks' hosts have private addresses."""
        starts = [Start(site, tasks, (delays_ms or {}).get(site, 0)) for site, tasks in sites.items()]
        urls_by_site = [[url_of(task.payload) for task in tasks] for tasks in sites.values()]
        urls = [url for site_urls in urls_by_site for url in site_urls]

        def start(frontier: Frontier) -> list[Started]:
            if trusted:
                notes.NAMED.put_many(frontier, {site_of(url): notes.Flag() for url in urls})
            runs = frontier.start_many(self._spider, starts, since_s=since_s)
            begun = [each for each, run in zip(urls_by_site, runs, strict=True) if run.new_run]
            # A new run reads robots.txt afresh, so that a change to it counts at once.
            notes.ROBOTS.delete(frontier, *{origin_of(url) for site_urls in begun for url in site_urls})
            return runs

        runs = await self._leases.queue(start)
        if trusted and not self.standing:
            self._own += starts
        self._counts.scheduled("enqueued", sum(run.queued for run in runs))
        self._new_runs += sum(run.new_run for run in runs)
        self._youngest_run_s = min([self._youngest_run_s, *(run.run_age_s for run in runs)])
        return runs

    async def start_again(self) -> None:
        """Queue this node's start tasks once more, after the marks were forgotten."""
        starts = [
            start._replace(tasks=[task._replace(again=True) for task in start.tasks]) for start in self._own
        ]
        for first in range(0, len(starts), _BATCH):
            await self._leases.queue(methodcaller("start_many", self._spider, starts[first : first + _BATCH]))

    async def add(self, site: str, tasks: Sequence[Task], since_s: int) -> None:
        """Queue tasks that are no start requests, and that no leased page led to."""
        added = await self._leases.queue(
            lambda frontier: frontier.add(self._spider, site, tasks, since_s=since_s)
        )
        self._counts.scheduled("enqueued", added.count(Added.QUEUED))

    async def announce(self, work: str = "") -> bool:
        """Say whether this node starts, joins or skips. True if it is spare, and should leave.

        `work` is what a new run covers, if not the sites that were started.
        """
        others = await self._others()
        if self.standing:
            logger.info("Waiting for work on %s. Stop with Ctrl-C.", self._channel.location)
        elif self._new_runs:
            logger.info("Starting a new run of %s.", work or plural(self._new_runs, "site"))
        elif not others:
            logger.info("Resuming the run that began %.0f s ago.", self._youngest_run_s)
        elif self._youngest_run_s >= min(_SAME_START_S, self._leases.lease_s) and await self.is_crowded():
            return True
        else:
            logger.info("Joining the run in progress, beside %s.", plural(len(others), "other node"))
        return False

    async def is_crowded(self) -> bool:
        """Whether this machine has enough nodes of the spider at work. If so, it says that this one skips."""
        here = sum(each.machine == socket.gethostname() for each in await self._others())
        if not 0 < self._most_nodes_here <= here:
            return False
        logger.info(
            "Skipping: %s on this machine are at work on the run (MAX_NODES_PER_MACHINE).",
            plural(here, "node"),
        )
        return True

    async def _others(self) -> list[NodeStatus]:
        return [each for each in await self._channel.call(live_nodes) if each.spider == self._spider]

    async def record(self, request: Request, cause: str) -> None:
        """Share how a start request ended: the node that asked for it may not be the one that ran it."""
        key = self._key(request.meta.get("redirect_urls", [request.url])[0])

        def write(frontier: Frontier) -> None:
            if not cause:
                notes.START_FAILURE.delete(frontier, key)
            elif cause.startswith(MOVED):
                notes.START_FAILURE.put(frontier, key, notes.StartFailure(moved_to=cause.removeprefix(MOVED)))
            else:
                notes.START_FAILURE.put(frontier, key, notes.StartFailure(cause))

        await self._channel.call(write)

    async def check(self) -> None:
        """Find out which start URLs failed. Raises if all did."""
        urls = list({url_of(task.payload): None for start in self._own for task in start.tasks})
        self.failed = await self._channel.call(lambda frontier: self._read_failures(frontier, urls))
        if self.failed and len(self.failed) == len(urls):
            which = "The start URL" if len(self.failed) == 1 else "Every start URL"
            url, cause = next(iter(self.failed.items()))
            raise ShardcrawlError(f"{which} failed. {url}: {_with_fix(cause)}")

    def _read_failures(self, frontier: Frontier, urls: list[str]) -> dict[str, str]:
        failed = {}
        for first in range(0, len(urls), _BATCH):
            batch = urls[first : first + _BATCH]
            failures = notes.START_FAILURE.get_many(frontier, [self._key(url) for url in batch])
            for url, failure in zip(batch, failures, strict=True):
                for _ in range(_MOST_MOVES):
                    if failure and failure.moved_to:
                        failure = notes.START_FAILURE.get(frontier, self._key(failure.moved_to))
                if failure:
                    failed[url] = failure.cause or "too many redirects"
        return failed

    def _key(self, url: str) -> str:
        return f"{self._spider}:{fingerprint(url)}"


def _with_fix(cause: str) -> str:
    if cause.endswith("."):  # A whole sentence names its own fix.
        return cause
    if "forbidden by robots.txt" in cause:
        return f"{cause}. The site asks crawlers to stay away: start from a page that it allows."
    if "private address" in cause:
        return f"{cause}. Name that address as a start URL, or set ALLOW_PRIVATE_HOSTS=1."
    return f"{cause}. Check the address, and that the site answers in a browser."
