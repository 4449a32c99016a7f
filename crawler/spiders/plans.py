"""How each site is to be crawled. It is kept in the frontier, so a worker needs no arguments."""

import json
import time
from dataclasses import dataclass, replace
from functools import cached_property

from shardcrawl.crawler.extract.rules import Access, SiteRule
from shardcrawl.crawler.extract.urls import path_and_query
from shardcrawl.crawler.frontier.base import Frontier
from shardcrawl.crawler.frontier.naming import fingerprint
from shardcrawl.crawler.node.node import Node
from shardcrawl.pipelines.errors import FormatError
from shardcrawl.pipelines.hosts import site_of

_VERSION = 1
_CACHE_S = 30
_CACHE_SIZE = 10_000


@dataclass(frozen=True)
class Plan:
    """What the node that started a site asked for. The latest start wins."""

    rule: SiteRule
    keep_all: bool
    delay_ms: int  # That node's DOWNLOAD_DELAY. No other node goes faster.

    @cached_property
    def text(self) -> str:
        fields = {"rule": self.rule.to_json(), "keep_all": self.keep_all, "delay_ms": self.delay_ms}
        return json.dumps({"version": _VERSION} | fields)

    @cached_property
    def key(self) -> str:
        """Its note's name. Many start URLs share one plan, and one note."""
        return f"plan:{fingerprint(self.text)}"

    @cached_property
    def access(self) -> Access:
        """A Cookie header counts as cookies: Scrapy's middleware would drop it for those in its jar."""
        headers = self.rule.headers
        if name := next((name for name in headers if name.lower() == "cookie"), None):
            whole = "; ".join(filter(None, (headers[name], self.rule.cookies.get(""))))
            others = {each: value for each, value in headers.items() if each != name}
            return replace(self.rule, headers=others, cookies=self.rule.cookies | {"": whole}).access()
        return self.rule.access()

    @classmethod
    def from_text(cls, text: str) -> "Plan":
        fields = json.loads(text)
        if fields["version"] > _VERSION:
            raise FormatError("A site in the frontier was started by a newer release. Upgrade this node.")
        return cls(SiteRule.from_json(fields["rule"]), fields["keep_all"], fields["delay_ms"])

    def site_name(self, host: str) -> str:
        """Several rules may share a host, each for the part of it where it starts."""
        return host + self._parts.get(host, "")

    @cached_property
    def _parts(self) -> dict[str, str]:
        starts = [] if self.rule == SiteRule(self.rule.start) else self.rule.start
        return {site_of(url): "?".join(path_and_query(url)).rstrip("/?") for url in reversed(starts)}

    def delay_ms_for(self, own_delay_ms: int) -> int:
        """A rule's `delay` holds on every node. Without one, the longer DOWNLOAD_DELAY does."""
        return max(self.delay_ms, own_delay_ms) if self.rule.delay is None else round(self.rule.delay * 1000)


class Plans:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._by_key: dict[str, Plan] = {}
        self._by_site: dict[str, tuple[float, Plan | None]] = {}
        self._generation = ""

    async def share(self, plan: Plan, sites: dict[str, str]) -> None:
        """`sites` maps the `site_of` name of each start host to the name of its site."""

        def write(frontier: Frontier) -> None:
            frontier.put_note(plan.key, plan.text)
            for host, site in sites.items():
                frontier.put_note(f"site:{site}", plan.key)
                if host != site:
                    frontier.put_note(f"host:{host}", plan.key)

        await self._node.call(write)
        self._by_site.clear()

    async def get(self, site: str) -> Plan | None:
        """The plan of a lease's site, or the last plan that started on a host, by its `site_of` name."""
        generation = self._node.leases.generation
        if generation != self._generation or len(self._by_site) >= _CACHE_SIZE:
            self._by_site, self._generation = {}, generation
        expires_at, plan = self._by_site.get(site, (0.0, None))
        if time.monotonic() > expires_at:
            plan = await self._node.call(lambda frontier: self._read(frontier, site))
            self._by_site[site] = (time.monotonic() + _CACHE_S, plan)
        return plan

    async def covering(self, url: str, *, fresh: bool = False) -> Plan | None:
        """The last plan that started on the host of `url`, or one for a domain above that includes it."""
        if fresh:
            self._by_site.clear()
        site = site_of(url)
        plan = await self.get(site)
        while plan is None and site.count(".") > 1:
            site = site.partition(".")[2]
            above = await self.get(site)
            plan = above if above and above.rule.on_site(url) else None
        return plan

    def _read(self, frontier: Frontier, site: str) -> Plan | None:
        key = frontier.note(f"site:{site}") or frontier.note(f"host:{site}") or ""
        if key not in self._by_key and (text := key and frontier.note(key)):
            if len(self._by_key) >= _CACHE_SIZE:
                self._by_key.clear()
            self._by_key[key] = Plan.from_text(text)
        return self._by_key.get(key)
