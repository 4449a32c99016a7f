"""Keeps the frontier true to the store: a seen mark promises that the page's items are stored."""

import logging

from shardcrawl.crawler.frontier.base import Frontier, Report, StoreMark
from shardcrawl.crawler.node.background import Background
from shardcrawl.crawler.node.heartbeat import live_nodes
from shardcrawl.crawler.node.leases import Leases
from shardcrawl.pipelines.commits import Committer
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.store import Position, Store, open_store

logger = logging.getLogger(__name__)


def mark_of(position: Position) -> StoreMark:
    return StoreMark(position.id, str(position))


def watch_store(
    frontier: Frontier, config: Config, committer: Committer, leases: Leases, background: Background
) -> None:
    """Check the store now, and from now on tell the frontier which rows its acks rely on."""
    # This needs a connection of its own: the committer's may be writing the spider's start items.
    with open_store(config, read_only=True) as store:
        check_store(frontier, store, leases.spider)
    location = committer.store.location

    async def forget_marks() -> None:
        await leases.queue(lambda frontier: refill(frontier, location))

    leases.store_mark = lambda: mark_of(committer.position)
    committer.on_step_back = lambda: background.spawn(forget_marks())


def check_store(frontier: Frontier, store: Store, spider: str) -> None:
    """Refill a store that was replaced or restored. Refuse to fill one while other nodes fill another."""
    mark = frontier.store_mark()
    if mark and not store.holds(filled := Position.parse(mark.position)):
        if filled.store != store.identity and live_nodes(frontier):
            raise ConfigError(
                f"Other nodes on {frontier.location} fill another store than {store.location}. "
                "Give every node the same STORE_URL, or stop them and run `shardcrawl reset`."
            )
        refill(frontier, store.location)
    frontier.exchange(spider, Report(store_mark=mark_of(store.position())))


def refill(frontier: Frontier, location: str) -> None:
    logger.warning(
        "%s lacks rows that earlier crawls stored: it is new, or was restored from a backup. "
        "The seen marks are forgotten, so pages are fetched again.",
        location,
    )
    frontier.forget_marks()
