"""The tasks of the `watch` spider: their meta keys, and who goes first."""

import json
from typing import Any

from scrapy import Spider

from shardcrawl.crawler.extract import NextRequest
from shardcrawl.crawler.frontier.base import URGENT, Task
from shardcrawl.crawler.frontier.naming import fingerprint
from shardcrawl.crawler.sites import Site
from shardcrawl.crawler.sites.ledger import Errand
from shardcrawl.crawler.sites.polling import Order
from shardcrawl.crawler.spiders.following import GUESS, task_for

ORDER = "o"  # The task is a step of a poll.
FOUND_BY = "s"  # The URL of the source whose poll showed this link.
WALK = "w"  # A listing on the way to close a gap: the posts sought, the links to skip, and the pages left.
REVISIT = "r"

# Priorities. New posts go before polls, or a host with many sites might do nothing but answer polls.
FRESH = URGENT + 2
POLL = URGENT + 1
LATEST = URGENT  # What a source showed when it was first read.
REVISITING = 1
BACKLOG = 0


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


def errand_task(errand: Errand) -> Task:
    return Task(*json.loads(errand.task))._replace(again=True)
