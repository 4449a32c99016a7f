"""How each site is to be crawled. It is kept in the frontier, so a worker needs no arguments."""

import json
import time
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property

from cachetools import LRUCache, TTLCache

from shardcrawl.crawler.extract.rules import Access, SiteRule
from shardcrawl.crawler.extract.urls import path_and_query
from shardcrawl.crawler.frontier import notes
from shardcrawl.crawler.frontier.base import Frontier, Lease
from shardcrawl.crawler.frontier.naming import fingerprint
from shardcrawl.crawler.node.node import Node
from shardcrawl.crawler.spiders.store_thread import Batcher, StoreThread
from shardcrawl.pipelines.hosts import site_of

_CACHE_S = 30
_CACHE_SIZE = 10_000
_BORROWED = "moved-"  # Begins the id of a borrowed plan.


@dataclass(frozen=True)
class Plan:
    """What the node that started a site asked for."""

    rule: SiteRule
    keep_all: bool
    delay_ms: int  # That node's DOWNLOAD_DELAY. No other node goes faster.
    is_borrowed: bool = False  # The rule is that of a start URL which redirects here.

    @cached_property
    def stored(self) -> notes.StoredPlan:
        return notes.StoredPlan(self.rule.to_json(), self.keep_all, self.delay_ms)

    @cached_property
    def id(self) -> str:
        """Many start URLs share one plan, and one note."""
        return f"{_BORROWED if self.is_borrowed else ''}{fingerprint(json.dumps(asdict(self.stored)))}"

    @cached_property
    def has_own_rule(self) -> bool:
        """False for bare start URLs, also with `-a follow`."""
        return not self.is_borrowed and self.rule != SiteRule(self.rule.start, follow=self.rule.follow)

    @cached_property
    def access(self) -> Access:
        """A Cookie header counts as cookies: Scrapy's middleware would drop it for those in its jar."""
        headers = self.rule.headers
        if name := next((name for name in headers if name.lower() == "cookie"), None):
            whole = "; ".join(filter(None, (headers[name], self.rule.cookies.get(""))))
            others = {each: value for each, value in headers.items() if each != name}
            return replace(self.rule, headers=others, cookies=self.rule.cookies | {"": whole}).access()
        return self.rule.access()

    def moved_to(self, url: str) -> "Plan":
        """For the host that a start URL redirects to. It gets the rule, but none of its secrets."""
        rule = replace(self.rule, start=[url], hosts=[], headers={}, cookies={})
        return replace(self, rule=rule, is_borrowed=True)

    @cached_property
    def first_starts(self) -> dict[str, str]:
        """The first start URL on each host, by the host's `site_of` name."""
        return {site_of(url): url for url in reversed(self.rule.start)}

    def site_name(self, host: str) -> str:
        """Several rules may share a host, each for the part of it where it starts."""
        if self._is_bare or host not in self.first_starts:
            return host
        return host + "?".join(path_and_query(self.first_starts[host])).rstrip("/?")

    @cached_property
    def _is_bare(self) -> bool:
        return self.rule == SiteRule(self.rule.start)

    def delay_ms_for(self, own_delay_ms: int) -> int:
        """A rule's `delay` holds on every node. Without one, the longer DOWNLOAD_DELAY does."""
        return max(self.delay_ms, own_delay_ms) if self.rule.delay is None else round(self.rule.delay * 1000)


class Plans:
    """`store` holds the list of sites. It is None in a crawl that stores nothing."""

    def __init__(self, node: Node, store: StoreThread | None) -> None:
        self._node = node
        self._store = store
        self._by_id: LRUCache[str, Plan] = LRUCache(_CACHE_SIZE)
        self._by_run: TTLCache[tuple[str, int], Plan | None] = TTLCache(_CACHE_SIZE, _CACHE_S, time.monotonic)
        self._read = Batcher(self.shared)
        self._read_listed = Batcher(self.listed)

    async def share(self, plans: Iterable[tuple[Plan, str]]) -> None:
        """Each plan comes with the `site_of` name of a host that it starts on."""
        shared, by_site, by_host = {}, {}, {}
        for plan, host in plans:
            shared[plan.id] = plan
            site = plan.site_name(host)
            by_site[site] = notes.PlanId(plan.id)
            if site != host:
                by_host[host] = notes.PlanId(plan.id)

        def write(frontier: Frontier) -> None:
            self._by_id.update(shared)
            notes.PLAN.put_many(frontier, {plan_id: plan.stored for plan_id, plan in shared.items()})
            notes.SITE_PLAN.put_many(frontier, by_site)
            notes.HOST_PLAN.put_many(frontier, by_host)

        await self._node.call(write)
        self._by_run.clear()

    async def of(self, lease: Lease) -> Plan | None:
        return await self._cached(lease.site, lease.run)

    async def shared(self, sites: Sequence[str]) -> list[Plan | None]:
        """The plan of each site, or the last that started on a part of that host."""

        def read(frontier: Frontier) -> list[Plan | None]:
            ids = notes.SITE_PLAN.get_many(frontier, sites)
            unknown = [site for site, found in zip(sites, ids, strict=True) if not found]
            by_host = dict(zip(unknown, notes.HOST_PLAN.get_many(frontier, unknown), strict=True))
            found = (own or by_host[site] for site, own in zip(sites, ids, strict=True))
            return [self._load(frontier, each.id) if each else None for each in found]

        return await self._node.call(read)

    async def listed(self, urls: Sequence[str]) -> list[SiteRule | None]:
        """The rule that the list of sites has for each page."""
        rules = await self._store.on_sites(lambda sites: sites.rules_for(urls)) if self._store else {}
        return [rules.get(url) for url in urls]

    async def covering(self, url: str, *, fresh: bool = False) -> Plan | None:
        """By the rule of the page's site in the list; else the last plan for its host or a domain above."""
        if fresh:
            self._by_run.clear()
        site = site_of(url)
        plan = await self._cached(site, 0)
        while plan is None and site.count(".") > 1:
            site = site.partition(".")[2]
            above = await self._cached(site, 0)
            plan = above if above and above.rule.on_site(url) else None
        if rule := await self._read_listed(url):
            return replace(plan or Plan(rule, False, 0), rule=rule, is_borrowed=False)
        return plan

    async def _cached(self, site: str, run: int) -> Plan | None:
        try:
            return self._by_run[site, run]
        except KeyError:
            plan = self._by_run[site, run] = await self._read(site)
            return plan

    def _load(self, frontier: Frontier, plan_id: str) -> Plan | None:
        if plan_id not in self._by_id and (stored := notes.PLAN.get(frontier, plan_id)):
            rule, is_borrowed = SiteRule.from_json(stored.rule), plan_id.startswith(_BORROWED)
            self._by_id[plan_id] = Plan(rule, stored.keep_all, stored.delay_ms, is_borrowed)
        return self._by_id.get(plan_id)
