"""Requests that the frontier does not hand out: a drawn page's own, and those of a single fetch.

They keep the rules that it would: robots.txt, one request at a time to a host, and the delay between two.
Under a lease, a request to another host than the lease's also takes a turn on the clock that all nodes share.
"""

import asyncio
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field

from cachetools import LRUCache, TTLCache
from scrapy import Request
from scrapy.exceptions import DownloadFailedError
from scrapy.http import Response
from scrapy.settings import BaseSettings
from w3lib.url import safe_url_string

from shardcrawl.crawler.download.client import HttpClient
from shardcrawl.crawler.download.limits import FORBIDDEN, TRUNCATE_AT, UNPACK, Skipped
from shardcrawl.crawler.download.permit import current_permit
from shardcrawl.crawler.download.proxies import ProxyMiddleware
from shardcrawl.crawler.download.robots import ROBOTS_BYTES, Robots, agent_of, robots_text
from shardcrawl.crawler.extract.urls import canonical
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.hosts import bare_host, origin_of, site_of

_ROBOTS_REDIRECTS = 5  # RFC 9309, section 2.3.1.2.
_ROBOTS_TTL_S = 3600
_REMEMBERED_HOSTS = 2000


@dataclass(frozen=True, slots=True)
class Terms:
    """What holds for all the requests that are made for one page."""

    delay_s: float
    named_site: str | None  # The `site_of` name of the one site that may have a private address.
    add_headers: Callable[[Request], None]  # It gives a request its user agent, secrets and proxy.
    held_host: str = ""  # The `bare_host` whose turn the page's lease holds.


@dataclass(slots=True)
class _Host:
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    ended_at: float = float("-inf")


def redirect_target(response: Response) -> str | None:
    location = response.headers.get(b"Location")
    if not location or response.status not in (301, 302, 303, 307, 308):
        return None
    return canonical(safe_url_string(location), response.url)


class PacedClient:
    def __init__(self, client: HttpClient, settings: BaseSettings) -> None:
        config = Config.from_settings(settings)
        self._client = client
        self._agent = agent_of(config)
        self._obeys_robots = config.flag("ROBOTSTXT_OBEY")
        self._allow_private = config.flag("ALLOW_PRIVATE_HOSTS")
        self._max_delay_s = config.number("MAX_PAUSE_SECONDS")
        self._proxies = ProxyMiddleware() if settings.getbool("HTTPPROXY_ENABLED") else None
        self._hosts: LRUCache[str, _Host] = LRUCache(_REMEMBERED_HOSTS)
        self._robots: TTLCache[str, Robots] = TTLCache(_REMEMBERED_HOSTS, _ROBOTS_TTL_S)

    def follows(self, url: str, robots: Robots | None) -> None:
        """Take note that `url` was just fetched under a lease, which knew its origin's `robots`."""
        self._host(url).ended_at = time.monotonic()
        self._robots[origin_of(url)] = robots or Robots("", self._agent)

    async def fetch(self, request: Request, terms: Terms) -> Response:
        """The unpacked answer. Raises as `HttpClient.fetch` does."""
        delay_s = terms.delay_s
        async with self._host(request.url).turn:
            if self._obeys_robots:
                robots = await self._robots_for(request.url, terms)
                if not robots.allows(request.url):
                    raise Skipped(FORBIDDEN)
                delay_s = max(delay_s, min(robots.delay_s, self._max_delay_s))
            return await self._send(request, terms, delay_s)

    def _host(self, url: str) -> _Host:
        return self._hosts.setdefault(bare_host(url), _Host())

    async def _send(self, request: Request, terms: Terms, delay_s: float) -> Response:
        terms.add_headers(request)
        if self._proxies:
            self._proxies.process_request(request)
        request.meta[UNPACK] = True
        was_lenient = self._client.is_lenient_with(request.url)
        try:
            return await self._send_in_turn(request, terms, delay_s)
        except DownloadFailedError:
            if was_lenient or not self._client.is_lenient_with(request.url):
                raise
        return await self._send_in_turn(request, terms, delay_s)  # The answer was malformed.

    async def _send_in_turn(self, request: Request, terms: Terms, delay_s: float) -> Response:
        host = self._host(request.url)
        # A timer may fire a little early.
        while (wait_s := host.ended_at + delay_s - time.monotonic()) > 0:
            await asyncio.sleep(wait_s + 0.001)
        allow_private = self._allow_private or site_of(request.url) == terms.named_site
        permit = current_permit.get()
        is_elsewhere = bare_host(request.url) != terms.held_host
        try:
            async with permit.turn(request.url) if permit and is_elsewhere else nullcontext():
                return await self._client.fetch(request, allow_private=allow_private)
        finally:
            host.ended_at = time.monotonic()

    async def _robots_for(self, url: str, terms: Terms) -> Robots:
        origin = origin_of(url)
        robots = self._robots.get(origin)
        if robots is None:
            robots = self._robots[origin] = Robots(await self._robots_text(origin, terms), self._agent)
        return robots

    async def _robots_text(self, origin: str, terms: Terms) -> str:
        url: str | None = f"{origin}/robots.txt"
        for _ in range(1 + _ROBOTS_REDIRECTS):
            if url is None:
                break
            response = await self._send(Request(url, meta={TRUNCATE_AT: ROBOTS_BYTES}), terms, terms.delay_s)
            if response.status >= 500 or response.status == 429:
                raise DownloadFailedError(f"robots.txt cannot be read: HTTP {response.status}")
            if response.status < 300:
                return robots_text(response.body)
            url = redirect_target(response)
        return ""
