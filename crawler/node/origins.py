"""What the cluster knows of each origin: its robots.txt, and whether a start URL named it.

robots.txt is a task like any other, so it keeps the host's delay, and its redirects and retries do too.
Whoever first needs it writes a claim into the origin's note and queues that task. The result replaces the
claim.
"""

import asyncio
import json
import math
import time
from dataclasses import dataclass

from protego import Protego

from shardcrawl.crawler.frontier.base import Frontier, Task
from shardcrawl.crawler.frontier.naming import clock_of, fingerprint
from shardcrawl.crawler.node.channel import Channel
from shardcrawl.crawler.node.codec import dumps
from shardcrawl.pipelines.hosts import origin_of, site_of

ROBOTS_FOR = "shardcrawl_robots_for"  # The meta key of a robots.txt request. Its value is the origin.
ROBOTS_BYTES = 512 * 1024  # RFC 9309 asks for at least 500 KiB.
_ROBOTS_TTL_MS = 24 * 3600 * 1000  # RFC 9309, section 2.4.
_ANSWERED_TTL_MS = 7 * _ROBOTS_TTL_MS
_CACHE_S = 600
_CACHE_SIZE = 10_000
_TOP_PRIORITY = 2**31 - 1


@dataclass(frozen=True, slots=True)
class Origin:
    named: bool  # A start URL named it, so it may have a private address.
    known: bool = True  # False while robots.txt is on its way.
    retrying: bool = False  # It is on its way, but a try has failed.
    unreachable: str = ""  # Why robots.txt could not be read. Nothing may be fetched until it can.
    was_up: bool = False  # It is unreachable now, but has answered in the last week.
    rules: Protego | None = None
    crawl_delay_s: float = 0.0
    sitemaps: tuple[str, ...] = ()


def trust(frontier: Frontier, url: str) -> None:
    """Record that a start URL named this host."""
    frontier.put_note(f"named:{site_of(url)}", "1")


def forget_robots(frontier: Frontier, url: str) -> None:
    """A new run reads robots.txt afresh, so that a change to it counts at once."""
    frontier.put_note(f"robots:{origin_of(url)}", None)


def robots_agent(agent: str) -> str:
    """The agent less its comment. Protego would take each word there, such as "crawler", for our name."""
    return agent if agent.startswith("Mozilla/") else agent.partition("(")[0].strip() or agent


class Origins:
    def __init__(self, channel: Channel, agent: str, obey: bool, claim_ms: int) -> None:
        self._channel = channel
        self._agent = robots_agent(agent)
        self._obey = obey
        self._claim_ms = claim_ms
        self._cache: dict[str, tuple[float, asyncio.Future[Origin]]] = {}
        self._generation = ""

    async def get(self, url: str, generation: str) -> Origin:
        if generation != self._generation or len(self._cache) >= _CACHE_SIZE:
            self._cache, self._generation = {}, generation
        name = origin_of(url)
        expires_at, lookup = self._cache.get(name, (0.0, None))
        if lookup is None or time.monotonic() > expires_at:
            lookup = asyncio.ensure_future(self._channel.call(lambda frontier: self._read(frontier, name)))
            self._cache[name] = (time.monotonic() + _CACHE_S, lookup)
        origin = lookup.result() if lookup.done() else await asyncio.shield(lookup)
        if not origin.known or origin.unreachable:
            self.uncache(name)
        return origin

    def uncache(self, name: str) -> None:
        self._cache.pop(name, None)

    def allows(self, origin: Origin, url: str) -> bool:
        return origin.rules is None or origin.rules.can_fetch(url, self._agent)

    async def claim(self, url: str) -> Task | None:
        """The task that fetches the robots.txt of `url`, unless someone has queued it already."""
        name = origin_of(url)
        if not await self._channel.call(
            lambda frontier: frontier.put_note(f"robots:{name}", "{}", self._claim_ms, if_absent=True)
        ):
            return None
        robots = f"{name}/robots.txt"
        return Task(
            fingerprint(robots), clock_of(robots), dumps([robots, {ROBOTS_FOR: name}]), _TOP_PRIORITY, True
        )

    async def extend_claim(self, name: str, wait_ms: int) -> None:
        await self._write(name, {"retrying": "1"}, wait_ms + self._claim_ms)

    async def found(self, name: str, body: bytes) -> None:
        """An empty body allows everything, as a missing file does."""
        await self._write(name, {"text": body[:ROBOTS_BYTES].decode("utf-8-sig", "replace")}, _ROBOTS_TTL_MS)
        await self._channel.call(
            lambda frontier: frontier.put_note(f"answered:{name}", "1", _ANSWERED_TTL_MS)
        )

    async def unreachable(self, name: str, cause: str, ttl_ms: int) -> None:
        await self._write(name, {"unreachable": cause}, ttl_ms)

    async def not_asked(self, name: str, ttl_ms: int) -> None:
        """Its address is private, so its pages are skipped too. A later run may be allowed to ask."""
        await self._write(name, {"text": ""}, ttl_ms)

    async def _write(self, name: str, note: dict[str, str], ttl_ms: int) -> None:
        await self._channel.call(lambda frontier: frontier.put_note(f"robots:{name}", dumps(note), ttl_ms))
        self.uncache(name)

    def _read(self, frontier: Frontier, name: str) -> Origin:
        named = frontier.note(f"named:{site_of(name)}") is not None
        if not (self._obey and name.startswith(("http://", "https://"))):
            return Origin(named)
        note = json.loads(frontier.note(f"robots:{name}") or "{}")
        if cause := note.get("unreachable"):
            return Origin(named, unreachable=cause, was_up=frontier.note(f"answered:{name}") is not None)
        if not note.get("text"):
            return Origin(named, known="text" in note, retrying="retrying" in note)
        rules = Protego.parse(note["text"])
        delay_s = rules.crawl_delay(self._agent) or 0.0
        if (rate := rules.request_rate(self._agent)) and rate.requests > 0:
            delay_s = max(delay_s, rate.seconds / rate.requests)
        delay_s = 0.0 if math.isnan(delay_s) else delay_s
        return Origin(named, rules=rules, crawl_delay_s=delay_s, sitemaps=tuple(rules.sitemaps))
