"""What `recheck` and `reread` share: asking for a post's page, and reading it under its site's rule."""

from collections.abc import AsyncIterator
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from ada_url import join_url
from scrapy import Request
from scrapy.http import Response

from shardcrawl.crawler.download.browser import DRAWING
from shardcrawl.crawler.download.limits import PRIVATE_ADDRESS, start_is_not_a_page, type_is_not_a_page
from shardcrawl.crawler.download.pages import page_headers
from shardcrawl.crawler.extract import Page
from shardcrawl.crawler.extract.encoding import decode
from shardcrawl.crawler.extract.model import Wall
from shardcrawl.crawler.extract.rules import load_rules
from shardcrawl.crawler.extract.urls import canonical
from shardcrawl.crawler.frontier import notes
from shardcrawl.crawler.frontier.base import Kind
from shardcrawl.crawler.node.job import Job, current_job
from shardcrawl.crawler.node.origins import ROBOTS_FOR
from shardcrawl.crawler.node.visit import BLOCKED_TIMES
from shardcrawl.crawler.sites import Sites
from shardcrawl.crawler.spiders.planned import PlannedSpider
from shardcrawl.crawler.spiders.plans import Plan
from shardcrawl.crawler.spiders.recheck.ledger import Ledger
from shardcrawl.crawler.spiders.recheck.reading import Reading
from shardcrawl.crawler.spiders.recheck.verdict import Reply, Verdict, judge
from shardcrawl.pipelines.clean import clean_title
from shardcrawl.pipelines.errors import ConfigError, ShardcrawlError
from shardcrawl.pipelines.hosts import site_of

# Meta keys. The first is stored with every queued link, so it is short.
ROW = "r"  # A list that begins with the row's id and title.
FIRST_URL = "recheck_url"  # The URL that was asked for, before any redirect.


def url_to_ask(stored_url: str) -> str:
    """The URL as it is stored: a parameter that a crawl would drop may be what names the post."""
    url = join_url(stored_url, "").partition("#")[0]
    # Only a route such as `#/post/3` survives in a canonical URL, and it is part of the address.
    _, hash_sign, route = (canonical(stored_url) or "").partition("#")
    return url + hash_sign + route


class RevisitSpider(PlannedSpider):
    """A subclass queues tasks with `ROW` in their meta, and says in `conclude` what follows for the row."""

    # Its items are reports, for `-o FILE`, and an error's status is an answer like any other.
    custom_settings = {"ITEM_PIPELINES": {}, "HTTPERROR_ALLOW_ALL": True}  # noqa: RUF012
    known_arguments = "sites"

    def __init__(self, sites: str = "", **others: Any) -> None:
        if unknown := [name for name in others if not name.startswith("_")]:  # scrapyd passes `_job`.
            raise ConfigError(f"-a {unknown[0]} is not known. Use {self.known_arguments}.")
        super().__init__(**others)
        self._rules = load_rules(sites) if sites else []
        for rule in self._rules:
            rule.access()

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.config)

    async def feed(self) -> None:
        """Queue the work, or join it."""
        raise NotImplementedError

    async def conclude(
        self, job: Job, meta: dict[str, Any], verdict: Verdict, reading: Reading | None
    ) -> list[Any]:
        """Commit what follows from the answer, before the lease is acked. Returns items and requests."""
        raise NotImplementedError

    async def start(self) -> AsyncIterator[Any]:
        named = {site_of(url): notes.Flag() for rule in self._rules for url in rule.start}
        try:
            with self.node.holding_off():
                location = await self.ledger.call(lambda store: store.location)
                self.crawler.stats.set_value("shardcrawl/store", location)
                await self.node.call(lambda frontier: notes.NAMED.put_many(frontier, named))
            await self.feed()
        except ShardcrawlError as error:
            self.node.fail(error)
        return
        yield

    def closed(self, reason: str) -> None:
        if "ledger" in vars(self):
            self.ledger.close()

    async def plan_for(self, request: Request, job: Job) -> Plan | None:
        """The plan of the host's last crawl, with the rule from `-a sites` or else from the list of sites."""
        url = canonical(request.url) or request.url
        crawled = await self.plans.covering(url)
        rule = next((own for own in self._rules if own.on_site(url)), None)
        if rule is None:
            rule = await self.ledger.call(lambda store: Sites(store).rule_for(url))
        if rule is None:
            return crawled
        return Plan(rule, bool(crawled and crawled.keep_all), self.node.politeness.delay_ms)

    async def prepare(self, request: Request, job: Job) -> None:
        if ROBOTS_FOR not in request.meta:
            request.meta.setdefault(FIRST_URL, request.url)
            request.dont_filter = True  # Its redirects too: many posts may lead to one home page.
            job.unmarked = True
        await super().prepare(request, job)

    def wants_whole_list(self, request: Request) -> bool:
        return False

    async def parse(self, response: Response) -> AsyncIterator[Any]:
        job, meta = settled_job(), response.meta
        page = await self.read_page(response, job)
        if page is None:  # It comes again, in a browser.
            return
        assert response.request
        if (
            page.redirect
            and response.status == 200
            and self.follow_redirect(response.request, page.redirect, job)
        ):
            return
        is_itself = any(clean_title(item.title) == meta[ROW][1] for item in page.items)
        wall, may_pass = (not is_itself and await self.walls.wall_of(page, response, job)) or (None, False)
        if (page.blocked or may_pass) and not meta.get(BLOCKED_TIMES):
            job.blocked = True  # The host is paused, and the link gets one more try.
            return
        if wall:
            page.items = []
        reply = _reply(response, page, wall)
        reading = Reading(meta[FIRST_URL], reply, page, job.plan and job.plan.rule, datetime.now(UTC))
        for result in await self.commit(job, meta, judge(meta[FIRST_URL], meta[ROW][1], reply), reading):
            yield result

    async def commit(
        self, job: Job, meta: dict[str, Any], verdict: Verdict, reading: Reading | None = None
    ) -> list[Any]:
        try:
            return await self.conclude(job, meta, verdict, reading)
        except ShardcrawlError as error:
            self.node.fail(error)
            job.item_error = str(error)
            return []

    def advice(self) -> list[str]:
        lines = super().advice()
        if self.crawler.stats.get_value(f"shardcrawl/skipped/{PRIVATE_ADDRESS}"):
            lines.append(
                "Links to private addresses were not checked. If they are yours, set ALLOW_PRIVATE_HOSTS=1."
            )
        return lines


def settled_job() -> Job:
    """The current job. Whatever the answer, its work is done: it is no dead letter."""
    job = current_job.get()
    assert job
    job.kind = Kind.POST
    return job


def _reply(response: Response, page: Page, wall: Wall | None) -> Reply:
    content_type = page_headers(response).content_type
    is_file = type_is_not_a_page(content_type) or start_is_not_a_page(response.body, "")
    html = None if is_file else decode(response.body, content_type).text
    headline = page.items[0].title if len(page.items) == 1 else ""
    url = response.url
    if (drawing := response.meta.get(DRAWING)) and drawing.snapshots:
        url, html = drawing.snapshots[0].url, drawing.snapshots[0].body.decode()
    return Reply(url, response.status, html, page.dead, page.blocked, headline, wall, page.is_shell)
