"""Joining and leaving the crawl that a spider's nodes share, and flushing its queue as scrapy-redis does.

Every method blocks, and runs on the channel's thread.
"""

import contextlib
import logging
import secrets
import time
from collections.abc import Iterator
from dataclasses import replace

from scrapy import Spider

from shardcrawl.crawler.frontier import notes
from shardcrawl.crawler.frontier.base import Frontier, Report
from shardcrawl.crawler.frontier.naming import fingerprint
from shardcrawl.crawler.node.heartbeat import Heartbeat, live_nodes
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.words import plural

logger = logging.getLogger(__name__)

_POLL_S = 0.05
_JUST_HEARD_S = 0.3  # Less than it takes to start a process, so this is not a node that the user killed.


def arguments_of(spider: Spider) -> dict[str, int]:
    """Scrapy keeps a spider's arguments only as attributes. One may be a password, so they are hashed."""
    arguments = {}
    for name, value in vars(spider).items():
        values = value if isinstance(value, list | tuple) else [value]
        if not name.startswith("_") and values and all(isinstance(each, str | int) for each in values):
            arguments[name] = fingerprint(repr(value))
    return arguments


class Membership:
    def __init__(self, config: Config, spider: str, arguments: dict[str, int], heartbeat: Heartbeat) -> None:
        self.crawl_id = ""
        self.since_s = 0
        self.continues = False  # The crawl was under way before this node came.
        self.resumes = False  # It was, and no other node is at work on it.
        self.restarts = False  # Its start requests were last queued more than RESTART_SECONDS ago.
        self.follows_a_crawl = False  # An earlier crawl has left its seen marks.
        self._flush_at_start = config.flag("SCHEDULER_FLUSH_ON_START")
        self._flush_at_end = not config.flag("SCHEDULER_PERSIST")
        self._restart_s = config.number("RESTART_SECONDS")
        self._spider = spider
        self._arguments = arguments
        self._heartbeat = heartbeat

    def join(self, frontier: Frontier, *, wait_for_the_dead: bool) -> None:
        """`wait_for_the_dead` is for a node that must know whether it is alone, even after a kill."""
        with self._locked(frontier):
            self._heartbeat.send(frontier)
            if wait_for_the_dead or self._flush_at_start or self._flush_at_end:
                has_company = self._has_company(frontier)
            else:
                has_company = bool(self._others(frontier))
            if self._flush_at_start and has_company:
                logger.info("Another node is in this crawl, so SCHEDULER_FLUSH_ON_START flushes nothing.")
            elif self._flush_at_start:
                self._flush(frontier)
            self._enter(frontier, has_company)

    def leave(self, frontier: Frontier, *, failed: bool, start_over: bool) -> None:
        """With `start_over`, the next node begins a new crawl, in which failed pages are fetched again."""
        frontier.leave(self._heartbeat.name)
        if start_over:
            notes.CRAWL.delete(frontier, self._spider)
        if self._flush_at_end and not failed:  # After a failure, the same command must be able to resume.
            with self._locked(frontier):
                if not self._others(frontier):
                    self._flush(frontier)

    def _enter(self, frontier: Frontier, has_company: bool) -> None:
        crawl, now_s = notes.CRAWL.get(frontier, self._spider), frontier.fresh_start_s(self._spider)
        pending = frontier.exchange(self._spider, Report()).pending
        is_old = crawl is not None and now_s - crawl.started_s >= self._restart_s
        self.continues = bool(pending) or (crawl is not None and has_company and not is_old)
        self.resumes = self.continues and not has_company
        self.follows_a_crawl = crawl is not None and not self.continues
        if crawl and self.continues:
            self._compare_arguments(crawl.arguments, pending)
            self.restarts = is_old
            if is_old:
                crawl = replace(crawl, started_s=now_s)
        else:
            # Nodes that are still here go on using the cookies of their crawl.
            crawl_id = crawl.id if crawl and has_company else secrets.token_hex(8)
            crawl = notes.Crawl(crawl_id, now_s, now_s, self._arguments)
        notes.CRAWL.put(frontier, self._spider, crawl)
        self.crawl_id, self.since_s = crawl.id, crawl.since_s

    def _compare_arguments(self, theirs: dict[str, int], pending: int) -> None:
        own = self._arguments
        if differing := sorted(name for name in own | theirs if own.get(name) != theirs.get(name)):
            logger.warning(
                "This node shares a queue of %s with a crawl of %s that was given other arguments (%s), so "
                "each may take the other's pages. To keep them apart, give each its own -s JOB_NAME=NAME.",
                plural(pending, "request"),
                self._spider,
                ", ".join(differing),
            )

    def _flush(self, frontier: Frontier) -> None:
        frontier.reset(self._spider)
        notes.CRAWL.delete(frontier, self._spider)

    def _others(self, frontier: Frontier) -> dict[str, float]:
        """The seconds since each other node of this spider was heard from."""
        return {
            each.node: each.heartbeat_age_s for each in live_nodes(frontier) if each.spider == self._spider
        }

    def _has_company(self, frontier: Frontier) -> bool:
        """A killed node looks alive for a while, so wait until one is heard from or all are silent."""
        began_at, first_seen = time.monotonic(), self._others(frontier)
        while others := self._others(frontier):
            if min(others.values()) < max(_JUST_HEARD_S, time.monotonic() - began_at):
                return True
            self._heartbeat.send(frontier)
            time.sleep(_POLL_S * 2)
        # A node that was killed stays on the list. One that is gone from it has just left in good order.
        return not first_seen.keys() <= {each.node for each in frontier.nodes()}

    @contextlib.contextmanager
    def _locked(self, frontier: Frontier) -> Iterator[None]:
        """No node can join between another's look at the nodes and its flush."""
        while not notes.CRAWL_LOCK.claim(frontier, self._spider, notes.Flag()):
            time.sleep(_POLL_S)
        try:
            yield
        finally:
            notes.CRAWL_LOCK.delete(frontier, self._spider)
