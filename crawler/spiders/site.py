"""The `site` spider: every post of the sites that it is pointed at."""

import json
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

from scrapy import Request
from scrapy.exceptions import CloseSpider, IgnoreRequest
from scrapy.http import Response
from scrapy.settings import BaseSettings
from twisted.python.failure import Failure

from shardcrawl.crawler.extract import Item, NextRequest, PageKind, read
from shardcrawl.crawler.extract.rules import SiteRule
from shardcrawl.crawler.extract.urls import canonical, start_url
from shardcrawl.crawler.frontier import uses_redis
from shardcrawl.crawler.frontier.base import Kind, Task
from shardcrawl.crawler.node.job import Job, current_job
from shardcrawl.crawler.node.starts import MOVED
from shardcrawl.crawler.spiders import arguments
from shardcrawl.crawler.spiders.following import ENTRY, GUESS, Follower, task_for
from shardcrawl.crawler.spiders.planned import PlannedSpider, page_headers
from shardcrawl.crawler.spiders.plans import Plan
from shardcrawl.pipelines.errors import ConfigError, ShardcrawlError
from shardcrawl.pipelines.hosts import site_of
from shardcrawl.settings.project import SITE_SPIDER_SKIPS

_MAX_START_MOVES = 5
_MANY_LINKS = 10


class SiteSpider(PlannedSpider):
    name = "site"

    @classmethod
    def update_settings(cls, settings: BaseSettings) -> None:
        super().update_settings(settings)
        for setting, names in SITE_SPIDER_SKIPS.items():
            settings.set(setting, settings.getdict(setting) | dict.fromkeys(names), "spider")

    def __init__(
        self,
        start: str = "",
        start_file: str = "",
        sites: str = "",
        follow: str = "",
        keep: str = "posts",
        **others: Any,
    ) -> None:
        if unknown := [name for name in others if not name.startswith("_")]:  # scrapyd passes `_job`.
            raise ConfigError(f"-a {unknown[0]} is not known. Use start, start_file, sites, follow or keep.")
        super().__init__(**others)
        self._rules = arguments.rules_from(start, start_file, sites, follow)
        self._follow = follow or None
        self._keep_all = arguments.keeps_all(keep)
        self._unmatched: dict[str, set[str]] = {}  # By the rule's first start URL.

    async def start(self) -> AsyncIterator[Any]:
        node = self.node
        try:
            _ = self.limits, self._follower  # A bad setting is refused before anything is queued.
            if uses_redis(self.config) and (node.standing or not self._rules):
                node.standing = True
                node.listen()
            elif not (self._rules or node.standing):
                raise ConfigError(
                    "No start URL. Give one with -a start=URL, or set REDIS_URL or WORKER=1 to wait for work."
                )
            with node.holding_off():
                for rule in self._rules:
                    await self._start(self._plan(rule), rule.start_requests())
                spare = await node.starts.announce()
        except ShardcrawlError as error:
            node.fail(error)
            return
        if spare:
            raise CloseSpider("spare")
        return
        yield

    async def start_pushed(self, entry: str) -> None:
        """An entry is a URL, or scrapy-redis's JSON object with a `url`."""
        url = start_url(str(json.loads(entry).get("url") or "") if entry.lstrip().startswith("{") else entry)
        await self._start(await self._plan_for_pushed(url), [NextRequest(url)])

    async def _plan_for_pushed(self, url: str) -> Plan:
        """A bare URL must not replace the rule that another node gave its site: the delay, the selectors."""
        if own := next((rule for rule in self._rules if rule.on_site(url)), None):
            return self._plan(own)
        shared = await self.plans.covering(url, fresh=True)
        if shared and shared.rule != SiteRule(shared.rule.start, follow=shared.rule.follow):
            _ = shared.access  # If this node lacks the rule's variables, the entry fails and not the node.
            return shared
        return self._plan(SiteRule.from_starts([url], self._follow))

    @cached_property
    def _follower(self) -> Follower:
        return Follower(self.node)

    def _plan(self, rule: SiteRule) -> Plan:
        return Plan(rule, self._keep_all, self.node.politeness.delay_ms)

    async def _start(self, plan: Plan, requests: Iterable[NextRequest], moves: int = 0) -> None:
        """Each host of a plan has runs of its own."""
        tasks: defaultdict[str, list[Task]] = defaultdict(list)
        names: dict[str, str] = {}
        meta = {"is_start_request": True} | ({"moves": moves} if moves else {})
        for request in requests:
            host = site_of(request.url)
            tasks[names.setdefault(host, plan.site_name(host))].append(task_for(request, meta, self))
        await self.plans.share(plan, names)
        for site, site_tasks in tasks.items():
            await self.node.starts.start(site, site_tasks, trusted=not moves)

    async def may_redirect(self, request: Request, job: Job) -> bool:
        url, plan = canonical(request.url), job.plan
        # The scope is judged on the canonical URL, so the one that is fetched must have the same host.
        if url is None or plan is None or site_of(url) != site_of(request.url):
            self.node.counts.skip("offsite")
            return False
        refusal = plan.rule.refusal(url, follow=False)
        if refusal in ("offsite", "subdomain") and request.meta.get("is_start_request"):
            job.failure = await self._move(plan, request, url)
        elif refusal:
            self.node.counts.skip(refusal)
        return refusal is None

    async def _move(self, plan: Plan, request: Request, url: str) -> str:
        """Start again where a start URL leads. The new host gets the rule, but none of its secrets."""
        moves = request.meta.get("moves", 0) + 1
        if moves > _MAX_START_MOVES:
            return "too many redirects"
        self.logger.info("%s redirects to %s. Crawling that site.", request.meta["redirect_urls"][0], url)
        rule = replace(plan.rule, start=[url], hosts=[], headers={}, cookies={})
        await self._start(
            replace(plan, rule=rule), [NextRequest(url, request.method, request.body.decode())], moves
        )
        return MOVED + url

    async def prepare(self, request: Request, job: Job) -> None:
        await super().prepare(request, job)
        request.errback = self.no_page

    def parse(self, response: Response) -> Iterator[dict[str, Any] | Request]:
        job = current_job.get()
        plan = job.plan if job and job.plan else Plan(SiteRule.from_starts([response.url]), self._keep_all, 0)
        request = response.request or Request(response.url)
        entry = request.meta.get(ENTRY)
        ok = 200 <= response.status < 300
        if not (ok or plan.rule.blocked_if):
            yield from self._after_error(response, request, job)
            return
        page = read(
            response.body,
            response.url,
            page_headers(response),
            plan.rule,
            plan.keep_all,
            hint=Item(entry[0], entry[1], response.url) if entry else None,
            method=request.method,
            request_body=request.body.decode(errors="replace"),
            limits=self.limits,
        )
        if job and page.blocked:
            job.blocked = True
        elif not ok:
            yield from self._after_error(response, request, job)
        elif job is None:  # As under `scrapy parse`.
            yield from map(_as_dict, page.items)
            yield from (Request(link) for link in page.links if plan.rule.in_scope(link))
        else:
            yield from map(_as_dict, page.items)
            if page.kind is PageKind.OTHER and not (page.items or page.redirect):
                yield from _stand_in(request)
            if page.entries and request.meta.get("is_start_request"):
                yield from (
                    _as_dict(each) for each in page.entries if each.title and not plan.rule.on_site(each.url)
                )
            job.kind = Kind.POST if page.kind is PageKind.POST else Kind.LISTING
            self._follower.queue(page, request, job, plan)
            self.node.counts.skip_all(page.skipped)
            if plan.rule.selectors:
                unmatched = self._unmatched.setdefault(plan.rule.start[0], set(plan.rule.selectors))
                unmatched.difference_update(page.matched)

    def no_page(self, failure: Failure) -> Iterator[dict[str, Any]]:
        if failure.check(IgnoreRequest):
            yield from _stand_in(failure.request)  # type: ignore[attr-defined]

    def _after_error(self, response: Response, request: Request, job: Job | None) -> Iterator[dict[str, Any]]:
        if job and request.meta.get(GUESS):
            job.kind = Kind.LISTING
        elif job and response.status < 400:
            job.failure = f"HTTP {response.status} with no usable Location"
        if 400 <= response.status < 500 and response.status not in (408, 429):
            yield from _stand_in(request)

    def advice(self) -> list[str]:
        lines = [
            f'{count} links to subdomains were skipped. To include them, put hosts = ["{pattern}"] in a site '
            "rule (-a sites=FILE), or add each as a start URL."
            for pattern, count in self._follower.subdomains.most_common(5)
            if count >= _MANY_LINKS
        ]
        counts = self.node.counts.headline()
        if counts["pages"] > len(self._rules) and not (counts["new"] or counts["duplicate"]):
            lines.append("No new post was found. `shardcrawl extract URL` shows how a page is read.")
        return lines + [
            f"In the rule for {start}, {', '.join(f'`{name}`' for name in sorted(names))} matched nothing. "
            f"Try it with: shardcrawl extract {start} --sites FILE"
            for start, names in self._unmatched.items()
            if names
        ]


def _as_dict(item: Item) -> dict[str, Any]:
    return {"title": item.title, "author": "; ".join(item.authors), "url": item.url}


def _stand_in(request: Request) -> Iterator[dict[str, Any]]:
    """An entry of a feed that the user named is stored even if its page gives nothing."""
    title, authors, stands_in = request.meta.get(ENTRY) or ("", [], False)
    if stands_in and title:
        yield _as_dict(Item(title, authors, request.meta.get("redirect_urls", [request.url])[0]))
