"""The tasks of the `watch` spider: their meta keys, and who goes first."""

import json
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from scrapy import Spider

from shardcrawl.crawler.extract import NextRequest
from shardcrawl.crawler.frontier.base import URGENT, Task
from shardcrawl.crawler.frontier.naming import fingerprint
from shardcrawl.crawler.sites import Site
from shardcrawl.crawler.sites.ledger import Errand
from shardcrawl.crawler.sites.polling import Order
from shardcrawl.crawler.spiders.following import GUESS, task_for
from shardcrawl.pipelines.store.database import chunks

ORDER = "o"  # The task is a step of a poll.
FOUND_BY = "s"  # The URL of the source whose poll showed this link.
WALK = "w"  # A listing on the way to close a gap: the posts sought, the links to skip, and the pages left.
REVISIT = "r"
LEADS_ON = "l"  # A post or the start URL linked it. It may lead to others, so it is read even if stored.

# Priorities. New posts go before polls, or a host with many sites might do nothing but answer polls.
FRESH = URGENT + 2
POLL = URGENT + 1
LATEST = URGENT  # What a source showed when it was first read.
REVISITING = 1
BACKLOG = 0

_LINKS_AN_ERRAND = 1000


class Found(NamedTuple):
    """Links that a poll found. Those whose marks are from `since_s` or later have reached the frontier."""

    links: list[Task]
    since_s: int


def poll_task(site: Site, order: Order, spider: Spider) -> Task:
    request = NextRequest(order.target)
    if order.url in site.rule.start:
        request = NextRequest(order.target, site.rule.method, site.rule.body)
    # Each step has a fingerprint of its own: the next may be queued before this one is acked.
    identity = fingerprint(f"poll {order.step} {site.key}")
    meta: dict[str, Any] = {ORDER: vars(order)}
    if order.known is None and not order.is_named:
        meta[GUESS] = 1  # A source that was found may not exist, and what is shown in its place is no post.
    return task_for(request, meta, spider, POLL)._replace(fingerprint=identity, again=True)


def as_errand(site: str, task: Task, due_at: float | None, number: int = 0) -> Errand:
    """`number` tells apart the errands of one task."""
    text = json.dumps([task.fingerprint, task.host, task.payload, task.priority])
    return Errand(fingerprint(f"{task.fingerprint} {number} {site}"), site, due_at, text)


def found_errands(site: str, links: Sequence[Task], wait_s: float) -> list[Errand]:
    """Errands that offer a poll's links once more. One that ignores its mark would be fetched twice."""
    now = time.time()
    marked = (link for link in links if not (link.again or link.force))
    texts = [json.dumps({"links": part, "since_s": int(now)}) for part in chunks(marked, _LINKS_AN_ERRAND)]
    return [Errand(fingerprint(f"{site} {text}"), site, now + wait_s, text) for text in texts]


def read_errand(errand: Errand) -> Task | Found:
    stored = json.loads(errand.task)
    if isinstance(stored, dict):
        return Found([Task(*link) for link in stored["links"]], stored["since_s"])
    return Task(*stored)._replace(again=True)
