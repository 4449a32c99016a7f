"""How the `site` spider starts its sites, and which rule each start URL gets.

A site's own rule always wins: the one in this command's file, else the one in the list of sites, else the
one that another command shared through the frontier.
"""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from shardcrawl.crawler.extract import NextRequest
from shardcrawl.crawler.extract.rules import SiteRule
from shardcrawl.crawler.frontier.base import URGENT, Frontier, Start, Task
from shardcrawl.crawler.node.heartbeat import live_nodes
from shardcrawl.crawler.node.node import Node
from shardcrawl.crawler.sites.site import key_of
from shardcrawl.crawler.spiders.following import ARCHIVE, task_for
from shardcrawl.crawler.spiders.plans import Plan, Plans
from shardcrawl.pipelines.hosts import origin_of, site_of

Opening = tuple[Plan, NextRequest]

_YEAR_2025 = 1_735_689_600


def fresh_priority() -> int:
    """For the links of a start page. It grows with time, so they pass whatever earlier starts have queued."""
    return min(max(int(time.time()) - _YEAR_2025, 1), URGENT - 1)


class Starter:
    def __init__(
        self, node: Node, plans: Plans, rules: Sequence[SiteRule], keep_all: bool, follow: str | None
    ) -> None:
        self._node = node
        self._plans = plans
        self._keep_all = keep_all
        self._follow = follow
        self._own = list(map(self._plan, rules))
        self._by_host: defaultdict[str, list[Plan]] = defaultdict(list)
        for plan in self._own:
            for host in plan.first_starts:
                self._by_host[host].append(plan)
        self._with_hosts = [plan for plan in self._own if plan.rule.hosts]

    async def openings(self, bare: SiteRule | None) -> list[Opening]:
        """The start requests of the command's rules and of its bare URLs, each with its plan."""
        openings = [(plan, request) for plan in self._own for request in plan.rule.start_requests()]
        if bare is None:
            return openings
        plans = {url: self._own_plan(url) for url in bare.start}
        for url, rule in zip(bare.start, await self._plans.listed(bare.start), strict=True):
            if rule and not plans[url]:
                plans[url] = self._plan(rule)
        plans |= await self._in_force([url for url, plan in plans.items() if plan is None])
        rest = self._plan(replace(bare, start=[url for url, plan in plans.items() if plan is None]))
        return openings + [(plan or rest, NextRequest(url)) for url, plan in plans.items()]

    async def plan_for_pushed(self, url: str) -> Plan:
        home = SiteRule.from_starts([f"{origin_of(url)}/"], self._follow)
        return await self._ruled_plan(url) or self._plan(home)

    async def plan_for_moved(self, plan: Plan, url: str) -> Plan:
        return await self._ruled_plan(url) or plan.moved_to(url)

    async def start(self, openings: Sequence[Opening], first_time: set[str], moves: int = 0) -> None:
        """Each host of a plan has runs of its own. `first_time` has the keys of sites with no post yet."""
        tasks: defaultdict[str, list[Task]] = defaultdict(list)
        delays_ms, hosts = {}, {}
        for plan, request in openings:
            host = site_of(request.url)
            site = plan.site_name(host)
            meta: dict[str, Any] = {"is_start_request": True}
            if moves:
                meta["moves"] = moves
            if key_of(plan.first_starts.get(host, request.url)) in first_time:
                meta[ARCHIVE] = 1
            tasks[site].append(task_for(request, meta, self._node.spider, URGENT))
            delays_ms[site] = plan.delay_ms_for(self._node.politeness.delay_ms)
            hosts[site] = (plan, host)
        await self._plans.share(hosts.values())
        await self._node.starts.start_many(tasks, trusted=not moves, delays_ms=delays_ms)

    def _plan(self, rule: SiteRule) -> Plan:
        return Plan(rule, self._keep_all, self._node.politeness.delay_ms)

    def _own_plan(self, url: str) -> Plan | None:
        """Of the command's rules that cover a URL, the one that starts nearest above it."""
        host, place = site_of(url), key_of(url) + "/"

        def nearness(plan: Plan) -> int:
            site = plan.site_name(host)
            return len(site) if place.startswith(site + "/") else 0

        near = self._by_host.get(host) or [plan for plan in self._with_hosts if plan.rule.on_site(url)]
        return max(near, key=nearness, default=None)

    async def _ruled_plan(self, url: str) -> Plan | None:
        if own := self._own_plan(url):
            return own
        shared = await self._plans.covering(url, fresh=True)
        if shared and shared.has_own_rule:
            _ = shared.access  # If this node lacks the rule's variables, it must fail before it queues.
            return shared
        return None

    async def _in_force(self, urls: list[str]) -> dict[str, Plan]:
        """The plans that these bare URLs must not replace, because a run is under way that relies on them.

        Once the run has ended, the latest start wins: the user may have dropped the rule on purpose.
        """
        node = self._node
        shared = await self._plans.shared([site_of(url) for url in urls])
        has_company = any(each.spider == node.name for each in await node.call(live_nodes))
        stricter = {
            url: plan
            for url, plan in zip(urls, shared, strict=True)
            if plan and (plan.has_own_rule or (has_company and plan.delay_ms > node.politeness.delay_ms))
        }

        def ask(frontier: Frontier) -> list[bool]:
            # With no tasks, a start only tells whether the site has a run.
            starts = [Start(plan.site_name(site_of(url)), []) for url, plan in stricter.items()]
            return [not started.new_run for started in frontier.start_many(node.name, starts)]

        running = await node.call(ask) if stricter else []
        return {
            url: plan for (url, plan), is_running in zip(stricter.items(), running, strict=True) if is_running
        }
