"""A node's sign of life, and the frontier's housekeeping."""

import asyncio
import os
import socket
import time

from shardcrawl.crawler.frontier.base import Frontier, NodeStatus
from shardcrawl.crawler.node.channel import Channel
from shardcrawl.crawler.node.counts import Counts

HEARTBEAT_S = 2.0
SILENT_AFTER_S = 4 * HEARTBEAT_S
_SWEEP_PAUSE_S = 0.02


def node_name() -> str:
    return f"{socket.gethostname()}:{os.getpid()}"


def live_nodes(frontier: Frontier) -> list[NodeStatus]:
    """The other nodes that are at work."""
    own = node_name()
    return [
        node
        for node in frontier.nodes()
        if node.heartbeat_age_s < SILENT_AFTER_S and node.node.rpartition("/")[0] != own
    ]


class Heartbeat:
    def __init__(self, channel: Channel, spider: str, counts: Counts) -> None:
        self.name = f"{node_name()}/{spider}"
        self.pages_per_s = 0.0
        self._channel = channel
        self._spider = spider
        self._counts = counts

    async def beat(self) -> None:
        pages, at = 0, time.monotonic()
        while True:
            counts, now = self._counts.headline(), time.monotonic()
            if now - at >= HEARTBEAT_S / 2:
                rate = (counts["pages"] - pages) / (now - at)
                self.pages_per_s = (self.pages_per_s + rate) / 2 if pages else rate
                pages, at = counts["pages"], now
            await self._channel.call(self.send)
            await asyncio.sleep(HEARTBEAT_S)

    async def sweep(self) -> None:
        while True:
            more = await self._channel.call(lambda frontier: frontier.sweep())
            await asyncio.sleep(_SWEEP_PAUSE_S if more else 2 * HEARTBEAT_S)

    def send(self, frontier: Frontier) -> None:
        counts = self._counts.headline()
        frontier.heartbeat(
            NodeStatus(self.name, socket.gethostname(), self._spider, self.pages_per_s, counts)
        )
