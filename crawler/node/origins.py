"""What the cluster knows of each origin: its robots.txt, and whether a start URL named it.

robots.txt is a task like any other, so it keeps the host's delay, and its redirects and retries do too.
Whoever first needs it writes a claim into the origin's note and queues that task. The result replaces the
claim.
"""

import asyncio
import time
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from scrapy.http import Response

from shardcrawl.crawler.download import limits
from shardcrawl.crawler.download.robots import Robots, product_token, robots_text
from shardcrawl.crawler.frontier import notes
from shardcrawl.crawler.frontier.base import Frontier, Task
from shardcrawl.crawler.frontier.naming import clock_of, fingerprint
from shardcrawl.crawler.node.causes import STOPPED, describe
from shardcrawl.crawler.node.channel import Batch, Channel
from shardcrawl.crawler.node.codec import dumps
from shardcrawl.pipelines.hosts import origin_of, site_of

ROBOTS_FOR = "shardcrawl_robots_for"  # The meta key of a robots.txt request. Its value is the origin.
_CACHE_S = 600
_CACHE_SIZE = 10_000
_TOP_PRIORITY = 2**31 - 1

robots_agent = product_token  # Its released name.
_parse = lru_cache(_CACHE_SIZE)(Robots)


@dataclass(frozen=True, slots=True)
class Origin:
    named: bool = False  # A start URL named it, so it may have a private address.
    known: bool = True  # False while robots.txt is on its way.
    retrying: bool = False  # It is on its way, but a try has failed.
    unreachable: str = ""  # Why robots.txt could not be read. Nothing may be fetched until it can.
    was_up: bool = False  # It is unreachable now, but has answered in the last week.
    robots: Robots | None = None
    error: str = ""  # The name of the exception that made it unreachable.

    def allows(self, url: str) -> bool:
        return self.robots is None or self.robots.allows(url)


class _Cached(NamedTuple):
    version: Hashable
    expires_at: float
    lookup: asyncio.Future[Origin]


def trust(frontier: Frontier, url: str) -> None:
    """Record that a start URL named this host."""
    notes.NAMED.put(frontier, site_of(url), notes.Flag())


def forget_robots(frontier: Frontier, url: str) -> None:
    """Have the origin's robots.txt read afresh."""
    notes.ROBOTS.delete(frontier, origin_of(url))


class Origins:
    def __init__(self, channel: Channel, agent: str, obey: bool, claim_ms: int) -> None:
        self._channel = channel
        self._agent = agent
        self._obey = obey
        self._claim_ms = claim_ms
        self._cache: dict[str, _Cached] = {}
        self._look_up = Batch(channel, self._read)
        self._share = Batch(channel, _write_found)

    async def get(self, url: str, version: Hashable) -> Origin:
        """What was read under another `version`, such as an earlier run, is read again. None takes any."""
        if len(self._cache) >= _CACHE_SIZE:
            self._cache.clear()
        name, now = origin_of(url), time.monotonic()
        cached = self._cache.get(name)
        if cached is None or version not in (None, cached.version) or now > cached.expires_at:
            lookup = asyncio.ensure_future(self._look_up(name))
            cached = self._cache[name] = _Cached(version, now + _CACHE_S, lookup)
        origin = await asyncio.shield(cached.lookup)
        if not origin.known or origin.unreachable:
            self.uncache(name)
        return origin

    def uncache(self, name: str) -> None:
        self._cache.pop(name, None)

    async def claim(self, url: str) -> Task | None:
        """The task that fetches the robots.txt of `url`, unless someone has queued it already."""
        name = origin_of(url)
        if not await self._channel.call(
            lambda frontier: notes.ROBOTS.claim(frontier, name, notes.Robots(), self._claim_ms)
        ):
            return None
        robots = f"{name}/robots.txt"
        return Task(
            fingerprint(robots), clock_of(robots), dumps([robots, {ROBOTS_FOR: name}]), _TOP_PRIORITY, True
        )

    async def extend_claim(self, name: str, wait_ms: int) -> None:
        await self._write(name, notes.Robots(retrying=True), wait_ms + self._claim_ms)

    async def record(self, name: str, url: str, result: Response | Exception, failure_ms: int) -> None:
        """Share what the request for the robots.txt of `name` gave, at `url` after any redirects.

        RFC 9309 §2.3.1: a 4xx or endless redirects allow everything; a 5xx or no answer, nothing.
        """
        if isinstance(result, Response):
            if result.status >= 500 or result.status == 429:
                await self._write(name, notes.Robots(unreachable=f"HTTP {result.status}"), failure_ms)
            else:
                await self._found(name, robots_text(result.body) if 200 <= result.status < 300 else "")
        elif limits.skip_cause(result) == limits.PRIVATE_ADDRESS and origin_of(url) == name:
            # Its pages are skipped for the same cause. A later run may be allowed to ask.
            await self._write(name, notes.Robots(""), failure_ms)
        elif isinstance(result, STOPPED):
            await self._found(name, "")
        else:
            await self._write(
                name, notes.Robots(unreachable=describe(result), error=type(result).__name__), failure_ms
            )

    async def _found(self, name: str, text: str) -> None:
        await self._share((name, text))
        self.uncache(name)

    async def _write(self, name: str, note: notes.Robots, lifetime_ms: int) -> None:
        await self._channel.call(lambda frontier: notes.ROBOTS.put(frontier, name, note, lifetime_ms))
        self.uncache(name)

    def _read(self, frontier: Frontier, names: Sequence[str]) -> list[Origin]:
        flags = notes.NAMED.get_many(frontier, [site_of(name) for name in names])
        ruled = [name for name in names if self._obey and name.startswith(("http://", "https://"))]
        rules = dict(zip(ruled, notes.ROBOTS.get_many(frontier, ruled), strict=True))
        return [
            self._origin(frontier, name, flag is not None, rules[name] or notes.Robots())
            if name in rules
            else Origin(flag is not None)
            for name, flag in zip(names, flags, strict=True)
        ]

    def _origin(self, frontier: Frontier, name: str, named: bool, note: notes.Robots) -> Origin:
        if note.unreachable:
            was_up = notes.ANSWERED.get(frontier, name) is not None
            return Origin(named, unreachable=note.unreachable, was_up=was_up, error=note.error)
        if note.text is None:
            return Origin(named, known=False, retrying=note.retrying)
        return Origin(named, robots=_parse(note.text, self._agent))


def _write_found(frontier: Frontier, found: Sequence[tuple[str, str]]) -> list[None]:
    notes.ROBOTS.put_many(frontier, {name: notes.Robots(text) for name, text in found})
    notes.ANSWERED.put_many(frontier, {name: notes.Flag() for name, _ in found})
    return [None] * len(found)
