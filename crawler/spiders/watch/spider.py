"""The `watch` spider. It reads and follows as `site` does, but starts from polls."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import ExitStack
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Any

from scrapy import Request
from scrapy.exceptions import CloseSpider
from scrapy.http import Response

from shardcrawl.crawler.download.limits import Skipped
from shardcrawl.crawler.extract import Item, NextRequest, Page
from shardcrawl.crawler.extract.rules import SiteRule
from shardcrawl.crawler.extract.urls import canonical
from shardcrawl.crawler.frontier.base import Kind, Task
from shardcrawl.crawler.node.hooks import Visited
from shardcrawl.crawler.node.job import Job, current_job
from shardcrawl.crawler.node.origins import ROBOTS_FOR
from shardcrawl.crawler.sites import Cause, Mode, Result, Site
from shardcrawl.crawler.sites.evidence import Sample, Trouble
from shardcrawl.crawler.sites.polling import Answer, Order
from shardcrawl.crawler.spiders import arguments
from shardcrawl.crawler.spiders.following import ARCHIVE, ENTRY, task_for
from shardcrawl.crawler.spiders.plans import Plan
from shardcrawl.crawler.spiders.posts import PostSpider, listed_items, own_post
from shardcrawl.crawler.spiders.watch import tasks
from shardcrawl.crawler.spiders.watch.dispatcher import Dispatcher
from shardcrawl.crawler.spiders.watch.reading import SourcePage
from shardcrawl.crawler.spiders.watch.tasks import FOUND_BY, LEADS_ON, ORDER, REVISIT, WALK
from shardcrawl.crawler.spiders.witness import PAGE, trouble_of
from shardcrawl.pipelines import alerts
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import ConfigError, ShardcrawlError
from shardcrawl.pipelines.hosts import origin_of
from shardcrawl.pipelines.words import plural

# Meta keys of a request that has been leased. They are never stored.
_SITE = "shardcrawl_site"
_ANSWER = "shardcrawl_answer"

_VALIDATORS = {"If-None-Match": b"ETag", "If-Modified-Since": b"Last-Modified"}
_LEAST_GAP = 1.5  # In host delays. A site's other pages get a turn between two polls.
_FIRST_REVISIT_S = 3600  # Or two budget intervals, if that is less.
_REVISIT_GROWTH = 8
_YOUNG_S = 2 * 24 * 3600


class WatchSpider(PostSpider):
    name = "watch"

    def __init__(self, once: str = "", **others: Any) -> None:
        arguments.refuse_unknown(others, "once, and add sites with `shardcrawl sites add URL`")
        super().__init__(**others)
        self._once = Config({"-a once": once}).flag("-a once")
        self._alerts = ExitStack()
        self._slow_hosts: set[str] = set()

    @cached_property
    def _dispatcher(self) -> Dispatcher:
        return Dispatcher(self.node, self.store_thread)

    @cached_property
    def _revisits(self) -> int:
        return min(self.config.integer("WATCH_REVISITS"), 10)

    async def start(self) -> AsyncIterator[Any]:
        node = self.node
        try:
            _ = self.limits, self.follower, self.rendering, self._revisits  # Refuses a bad setting at once.
            node.standing = not self._once
            count = await self._dispatcher.begin(once=self._once)
            if self._once and not await self.store_thread.on_sites(lambda sites: count or sites.count()):
                raise ConfigError("The list of sites is empty. Add one with `shardcrawl sites add URL`.")
            self._alerts.enter_context(alerts.delivering(self.config))
            if not self._once:
                self.logger.info(
                    "Watching %s. `shardcrawl sites add URL` adds one. Stop with Ctrl-C.",
                    plural(count, "site"),
                )
                node.spawn(self._dispatcher.run(once=False))
                return
            self.logger.info("Polling what is due of %s.", plural(count, "site"))
            had_work = node.pending > 0
            await self._dispatcher.run(once=True)
            self.without_posts.update(self._dispatcher.without_posts)
            # Under cron, runs overlap while an archive lasts. The nodes at work serve these polls too.
            if had_work and await node.starts.is_crowded():
                raise CloseSpider("spare")
        except ShardcrawlError as error:
            node.fail(error)
        return
        yield

    async def closed(self, reason: str) -> None:
        await super().closed(reason)
        await asyncio.to_thread(self._alerts.close)

    @staticmethod
    def tally(counts: Counter[str]) -> str:
        polls = sum(count for name, count in counts.items() if name.startswith("polls/"))
        failed = counts[f"polls/{Result.FAILED}"]
        of_them = f" ({failed:,} failed)" if failed else ""
        return f"{plural(polls, 'poll')}{of_them}, {PostSpider.tally(counts)}"

    # Asking.

    async def plan_for(self, request: Request, job: Job) -> Plan | None:
        site = await self._dispatcher.site(job.lease.site)
        if site is None:
            return None
        request.meta[_SITE] = site
        plan = _plan(site.url, site.rule_json, self.node.politeness.delay_ms)
        url = canonical(request.url) or request.url
        # A feed may be on any host. A page is off the site only if the site has moved there.
        if ORDER in request.meta and request.meta[ORDER]["url"] not in plan.rule.start:
            url = request.meta[ORDER]["moved_to"] or site.url
        if plan.rule.on_site(url):
            return plan
        (own_rule,) = await self.plans.listed([url])
        return Plan(own_rule, False, plan.delay_ms) if own_rule else plan.moved_to(f"{origin_of(url)}/")

    async def prepare(self, request: Request, job: Job) -> None:
        meta = request.meta
        if ORDER in meta:
            # A poll that fails is the site's health, and no dead letter. The schedule tries it again.
            job.kind, job.unmarked = Kind.FAILED, True
            meta["max_retry_times"] = min(1, self.node.politeness.retry_times)
            meta[_ANSWER] = Answer(Order(**meta[ORDER]))
            request.headers.update(meta[ORDER]["validators"])
        try:
            await super().prepare(request, job)
        except ConfigError as error:  # One site's rule must not stop the others.
            if _ANSWER in meta:
                meta[_ANSWER].trouble = Trouble(Cause.RULE_UNUSABLE, str(error))
            raise _dropped(request, job, "unusable rule") from error
        if ROBOTS_FOR in meta:
            return
        job.unmarked = job.unmarked or WALK in meta
        site: Site | None = meta.get(_SITE)
        if site is None or site.mode is not Mode.WATCHED:
            if site and site.mode is Mode.PAUSED and ORDER not in meta:
                lease = job.lease
                task = Task(lease.fingerprint, lease.host, lease.payload, lease.priority)
                await self._dispatcher.set_aside(tasks.as_errand(site.key, task, None))
            meta.pop(_SITE, None)
            raise _dropped(request, job, "site paused" if site else "site removed")
        if ARCHIVE not in meta or FOUND_BY in meta:
            return
        if not site.archive:
            raise _dropped(request, job, "archive not wanted")
        if LEADS_ON not in meta and await self._dispatcher.is_stored_before((request.url, site.added_at)):
            raise _dropped(request, job, "stored before", Kind.POST)

    def wants_whole_list(self, request: Request) -> bool:
        """A poll looks only at what a listing shows first, unless the archive is to be queued from it."""
        meta = request.meta
        return bool(meta[ORDER]["explores"]) if ORDER in meta else ARCHIVE in meta

    async def unprepare(self, request: Request, job: Job) -> None:
        await super().unprepare(request, job)
        request.meta.pop(_SITE, None)
        request.meta.pop(_ANSWER, None)

    async def may_redirect(self, request: Request, job: Job) -> bool:
        if ORDER not in request.meta:
            return await super().may_redirect(request, job)
        if canonical(request.url) is None:
            job.failure = "a redirect to no usable URL"
            return False
        request.dont_filter = True  # Its target has been seen at every earlier poll.
        return True

    # Reading.

    async def parse(self, response: Response) -> AsyncIterator[dict[str, Any] | Request]:
        answer: Answer | None = response.meta.get(_ANSWER)
        if answer and response.status == 304:
            return
        if answer:
            for name, header in _VALIDATORS.items():
                if value := response.headers.get(header):
                    answer.validators[name] = value.decode("latin-1")[:500]
        if current_job.get() is None:
            raise CloseSpider("`watch` reads the list of sites. Use --spider site.")
        async for each in super().parse(response):
            yield each

    def follow(self, page: Page, request: Request, job: Job) -> list[Item]:
        meta, site = request.meta, request.meta[_SITE]
        if ORDER in meta or WALK in meta:
            source = SourcePage(page, request, job, site, self.follower, self)
            return source.poll(meta[_ANSWER]) if ORDER in meta else source.walk()
        if ARCHIVE in meta and site.archive:
            onward = {ARCHIVE: 1, LEADS_ON: 1} if own_post(page) else {ARCHIVE: 1}
            self.follower.follow_all(page, request, job, onward, tasks.BACKLOG, is_start=False)
        return listed_items(page, job.plan.rule, off_site=False)

    def is_archive(self, item: Item, request: Request, job: Job) -> bool:
        """The walk through an archive may meet a new post before a poll does."""
        published_at = item.published_at
        is_new = isinstance(published_at, datetime) and published_at > request.meta[_SITE].added_at
        return (ARCHIVE in request.meta or REVISIT in request.meta) and not is_new

    # Recording.

    async def visited(self, request: Request, job: Job, visited: Visited) -> None:
        site: Site | None = request.meta.get(_SITE)
        if site is None:
            return
        if ORDER in request.meta:
            await self._record_poll(site, request, job, visited)
        elif not isinstance(visited.error, _Dropped) and (sample := self.sample_of(request, job, visited)):
            self.witness.saw(site.key, self._with_origin(sample, site, request, job))

    async def _record_poll(self, site: Site, request: Request, job: Job, visited: Visited) -> None:
        answer: Answer = request.meta[_ANSWER]
        answer.trouble = answer.trouble or trouble_of(request, job, visited)
        if not visited.final:
            if sample := self.sample_of(request, job, visited):  # It was told to wait, perhaps for long.
                self.witness.saw(site.key, sample._replace(is_start=True))
            return
        if not answer.trouble and answer.window is None and visited.status != 304:
            if job.links:
                return  # It redirects, and the next hop carries the order.
            answer.trouble = Trouble(Cause.NOTHING_FOUND, lasting=True)
        if job.items:
            self.witness.saw(site.key, Sample(request.url, posts=job.items))
        reasons = request.meta.get("redirect_reasons")
        if answer.order.target != answer.order.url or reasons:
            is_for_good = all(reason in (301, 308) for reason in reasons or ())
            answer.target = request.url if is_for_good else ""
        if not site.rule.on_site(canonical(request.url) or request.url):
            answer.moved_to = request.url
        answer.least_gap_s = _LEAST_GAP * job.delay_ms / 1000
        self._warn_if_slow(job)
        await self._dispatcher.keep_links(site.key, job.links)
        result, next_order = await self._dispatcher.record((site.key, answer))
        if result:
            self.node.counts.add(f"polls/{result}")
        if next_order:
            task = tasks.poll_task(site, next_order, self)
            job.follow(task, task.fingerprint)

    def _warn_if_slow(self, job: Job) -> None:
        interval_s, host = self._dispatcher.budget.interval_s, job.lease.host
        is_own_delay = job.delay_ms > self.node.politeness.delay_ms
        if is_own_delay and job.delay_ms / 1000 > interval_s and host not in self._slow_hosts:
            self._slow_hosts.add(host)
            self.logger.warning(
                "WATCH_INTERVAL is %g s, but the rule or robots.txt of %s asks for %g s between requests. "
                "It is polled less often than the budget allows.",
                *(interval_s, host, job.delay_ms / 1000),
            )

    def _with_origin(self, sample: Sample, site: Site, request: Request, job: Job) -> Sample:
        """Add how the page was found. A fresh post also has its delay counted, and its revisits planned."""
        meta, now = request.meta, time.time()
        sample = sample._replace(found_by=meta.get(FOUND_BY, ""), is_revisit=REVISIT in meta)
        if sample.is_revisit:
            return sample._replace(is_archive=False)
        post = own_post(meta[PAGE]) if PAGE in meta else None
        if post is None or now - (sample.published_at or now) > _YOUNG_S:
            return sample
        if sample.is_archive:
            # A post that was young when its site was added gets those of its revisits that are still to come.
            self._plan_revisits(site, request, sample.published_at or 0)
            return sample
        self._plan_revisits(site, request, now)
        if not isinstance(post.published_at, datetime) or job.dropped:
            return sample
        delay_s = max(0.0, now - post.published_at.timestamp())
        self.node.counts.add("delays")
        self.node.counts.add("delay_seconds", round(delay_s))
        return sample._replace(delay_s=delay_s)

    def _plan_revisits(self, site: Site, request: Request, since: float) -> None:
        kept = {REVISIT: 1} | ({ENTRY: request.meta[ENTRY]} if ENTRY in request.meta else {})
        task = task_for(NextRequest(canonical(request.url) or request.url), kept, self, tasks.REVISITING)
        first_s = min(_FIRST_REVISIT_S, 2 * self._dispatcher.budget.interval_s)
        for number in range(self._revisits):
            if (due_at := since + first_s * _REVISIT_GROWTH**number) > time.time():
                self.witness.remind(tasks.as_errand(site.key, task, due_at, number + 1))


class _Dropped(Skipped):
    """The task is no longer wanted. That says nothing of its site's health."""


def _dropped(request: Request, job: Job, cause: str, kind: Kind = Kind.FAILED) -> _Dropped:
    job.kind = kind  # By default it counts as new when it is found again.
    request.meta.pop(ENTRY, None)  # Nor does its feed entry stand in for it.
    return _Dropped(cause)


@lru_cache(maxsize=10_000)
def _plan(url: str, rule_json: str, delay_ms: int) -> Plan:
    return Plan(SiteRule.from_json(rule_json) if rule_json else SiteRule([url]), False, delay_ms)
