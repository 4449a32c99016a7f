"""The `site` spider: every post of the sites that it is pointed at."""

import json
from collections.abc import AsyncIterator, Sequence
from functools import cached_property
from typing import Any

from scrapy import Request
from scrapy.exceptions import CloseSpider

from shardcrawl.crawler.extract import Item, NextRequest, Page, PageKind
from shardcrawl.crawler.extract.urls import canonical, start_url
from shardcrawl.crawler.frontier import uses_redis
from shardcrawl.crawler.node.hooks import Visited
from shardcrawl.crawler.node.job import Job
from shardcrawl.crawler.node.starts import MOVED
from shardcrawl.crawler.sites.ledger import Ledger
from shardcrawl.crawler.sites.site import key_of
from shardcrawl.crawler.spiders import arguments
from shardcrawl.crawler.spiders.following import ARCHIVE, TRAIL, first_url
from shardcrawl.crawler.spiders.plans import Plan
from shardcrawl.crawler.spiders.posts import PostSpider, listed_items, redirect_refusal
from shardcrawl.crawler.spiders.starting import Opening, Starter, fresh_priority
from shardcrawl.pipelines.dedup import DedupPipeline
from shardcrawl.pipelines.errors import ConfigError, ShardcrawlError
from shardcrawl.pipelines.hosts import site_of
from shardcrawl.pipelines.store.database import chunks
from shardcrawl.pipelines.words import plural

_MAX_START_MOVES = 5
_MANY_LINKS = 10
_MANY_STARTS = 1000


class SiteSpider(PostSpider):
    name = "site"

    def __init__(
        self,
        start: str = "",
        start_file: str = "",
        sites: str = "",
        follow: str = "",
        keep: str = "posts",
        **others: Any,
    ) -> None:
        arguments.refuse_unknown(others, "start, start_file, sites, follow or keep")
        super().__init__(**others)
        self._rules = arguments.rules_from(start, start_file, sites, follow)
        self._bare = self._rules.pop() if arguments.has_bare_urls(start, start_file) else None
        self._follow = follow or None
        self.keep_all = arguments.keeps_all(keep)
        self._start_count = sum(len(rule.start) for rule in (*self._rules, self._bare) if rule)
        self._unmatched: dict[str, set[str]] = {}  # By the rule's first start URL.
        # The sites that the frontier knows to have had posts. An older release left no health behind.
        self._fruitful: set[str] = set()

    @cached_property
    def uses_store(self) -> bool:
        return self.crawler.get_item_pipeline(DedupPipeline) is not None

    @cached_property
    def _starter(self) -> Starter:
        return Starter(self.node, self.plans, self._rules, self.keep_all, self._follow)

    # Starting.

    async def start(self) -> AsyncIterator[Any]:
        node = self.node
        try:
            _ = self.limits, self.follower, self.rendering  # A bad setting is refused at once.
            if uses_redis(self.config) and (node.standing or not self._start_count):
                node.standing = True
                node.listen()
            elif not (self._start_count or node.standing):
                raise ConfigError(
                    "No start URL. Give one with -a start=URL, or set REDIS_URL or WORKER=1 to wait for work."
                )
            many = plural(self._start_count, "start URL") if self._start_count > _MANY_STARTS else ""
            if many:
                self.logger.info("Queueing %s.", many)
            with node.holding_off():
                if self._start_count:
                    status = await node.call(lambda frontier: frontier.status(_MANY_STARTS))
                    self._fruitful = {site.site for site in status.sites if site.last_item_at}
                batches = chunks(await self._starter.openings(self._bare), _MANY_STARTS)
                if first := next(batches, None):
                    await self._start(first)
                spare = await node.starts.announce(many)
            # The first sites are crawled while the rest of a long list is queued.
            for batch in batches:
                await self._start(batch)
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
        await self._start([(await self._starter.plan_for_pushed(url), NextRequest(url))])

    async def _start(self, openings: Sequence[Opening], moves: int = 0) -> None:
        first_time: set[str] = set()
        if self.uses_store:
            homes = {_home(plan, request.url) for plan, request in openings}
            first_time = await self.store_thread.on_sites(lambda sites: Ledger(sites).enlist(homes))
        if first_time and not self.node.standing:
            first_time = {key for key in first_time if self._fruitful.isdisjoint((key, site_of(f"//{key}")))}
            self.without_posts.update(first_time)
        await self._starter.start(openings, first_time, moves)

    async def may_redirect(self, request: Request, job: Job) -> bool:
        if request.meta.get("is_start_request") and redirect_refusal(request, job) in (
            "offsite",
            "subdomain",
        ):
            job.failure = await self._move(request, job.plan)
            return False
        return await super().may_redirect(request, job)

    async def _move(self, request: Request, plan: Plan) -> str:
        """Start again where a start URL leads."""
        url, moves = canonical(request.url) or request.url, request.meta.get("moves", 0) + 1
        if moves > _MAX_START_MOVES:
            return "too many redirects"
        self.logger.info("%s redirects to %s. Crawling that site.", first_url(request), url)
        opening = NextRequest(url, request.method, request.body.decode())
        await self._start([(await self._starter.plan_for_moved(plan, url), opening)], moves)
        return MOVED + url

    # Reading.

    def follow(self, page: Page, request: Request, job: Job) -> list[Item]:
        rule, is_start = job.plan.rule, bool(request.meta.get("is_start_request"))
        meta = {ARCHIVE: 1} if ARCHIVE in request.meta else {}
        priority = fresh_priority() if is_start else _inherited_priority(page, request)
        self.follower.follow_all(page, request, job, meta, priority, is_start=is_start)
        if rule.selectors:
            self._unmatched.setdefault(rule.start[0], set(rule.selectors)).difference_update(page.matched)
        return listed_items(page, rule, off_site=is_start)

    async def visited(self, request: Request, job: Job, visited: Visited) -> None:
        if self.uses_store and job.plan and (sample := self.sample_of(request, job, visited)):
            home = _home(job.plan, sample.url)
            if request.meta.get("is_start_request") and sample.url == home:
                sample = sample._replace(is_start=True)
            self.witness.saw(key_of(home), sample)

    def advice(self) -> list[str]:
        failed = self.node.starts.failed
        lines = [f"The start URL {url} failed: {cause.rstrip('.')}." for url, cause in failed.items()]
        if failed and self.uses_store:
            lines.append("`shardcrawl sites list` gives the next step for each site.")
        lines += [
            f'{count} links to subdomains were skipped. To include them, put hosts = ["{pattern}"] in a site '
            "rule (-a sites=FILE), or add each as a start URL."
            for pattern, count in self.follower.subdomains.most_common(5)
            if count >= _MANY_LINKS
        ]
        counts = self.node.counts.headline()
        if counts["pages"] > len(self._rules) + bool(self._bare) and not (
            counts["new"] or counts["duplicate"]
        ):
            lines.append("No new post was found. `shardcrawl extract URL` shows how a page is read.")
        lines += [
            f"In the rule for {start}, {', '.join(f'`{name}`' for name in sorted(names))} matched nothing. "
            f"Try it with: shardcrawl extract {start} --sites FILE"
            for start, names in self._unmatched.items()
            if names
        ]
        return lines + super().advice()


def _home(plan: Plan, url: str) -> str:
    """The start URL under which the health of a page's site is kept."""
    return plan.first_starts.get(site_of(url), plan.rule.start[0])


def _inherited_priority(page: Page, request: Request) -> int:
    """New posts are also found one step from a start page: in its sections, feeds and sitemaps."""
    depth = (request.meta.get(TRAIL) or [1])[0]
    lists_posts = page.kind in (PageKind.FEED, PageKind.SITEMAP) or (
        page.kind is not PageKind.POST and depth == 1
    )
    return request.priority if lists_posts else 0
