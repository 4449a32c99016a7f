"""Which links of a page are queued, and what they carry."""

from collections import Counter
from collections.abc import Iterable
from datetime import date, datetime
from typing import Any

from scrapy import Request, Spider

from shardcrawl.crawler.download.limits import may_be_sitemap
from shardcrawl.crawler.extract import Item, NextRequest, Page, PageKind, traps
from shardcrawl.crawler.extract.urls import canonical, path_and_query, skip_cause
from shardcrawl.crawler.frontier.base import Task
from shardcrawl.crawler.frontier.naming import fingerprint
from shardcrawl.crawler.node import codec
from shardcrawl.crawler.node.job import Job
from shardcrawl.crawler.node.node import Node
from shardcrawl.crawler.node.seen import SeenCache
from shardcrawl.crawler.spiders.hard.redirects import first_url as first_url
from shardcrawl.crawler.spiders.planned import SITEMAP_OF, request_key, sitemap_key
from shardcrawl.crawler.spiders.plans import Plan
from shardcrawl.pipelines.hosts import origin_of, site_of

# Meta keys. They are stored with every queued link, so they are short.
TRAIL = "t"  # See `shardcrawl.crawler.extract.traps`.
ENTRY = "e"  # The feed entry that led here: title, authors, whether it stands in for its page, and its date.
GUESS = "g"  # Nothing says that this URL exists.
ARCHIVE = "a"  # It was found in a site's first crawl, so it is no news.
API_OF = "p"  # It is a site's list of posts as JSON. The value is the URL of the page that offered it.

_NO_LIMIT = 2**62
_MAX_INDEX_DEPTH = 8  # Indexes that name ever new indexes must end.


def task_for(request: NextRequest, meta: dict[str, Any], spider: Spider, priority: int = 0) -> Task:
    key = request_key(*request)
    if key == request.url:
        return codec.link_task(request.url, codec.dumps(meta))._replace(priority=priority)
    meta = meta | {"verbatim_url": True}
    whole = Request(request.url, method=request.method, body=request.body, meta=meta, priority=priority)
    return codec.request_task(whole, spider, fingerprint(key), force=False)


def entry_of(request: Request) -> tuple[Item | None, bool]:
    """The feed entry that led to a request, and whether it stands in for a page that gives nothing."""
    if ENTRY not in request.meta:
        return None, False
    title, authors, stands_in, *dates = request.meta[ENTRY]
    published_at = None
    if dates:
        published_at = (datetime if "T" in dates[0] else date).fromisoformat(dates[0])
    return Item(title, authors, first_url(request), published_at), stands_in


class Follower:
    def __init__(self, node: Node) -> None:
        # Skipped links, by the `hosts` entry that would let them in.
        self.subdomains: Counter[str] = Counter()
        self._node = node
        self._max_depth = node.config.integer("DEPTH_LIMIT") or _NO_LIMIT
        self._max_url_length = node.config.integer("URLLENGTH_LIMIT") or _NO_LIMIT
        self._refused = SeenCache(20_000)

    def follow_all(
        self, page: Page, request: Request, job: Job, meta: dict[str, Any], priority: int, *, is_start: bool
    ) -> None:
        """Queue all that a page leads to. Each task carries `meta`."""
        rule = job.plan.rule
        links = links_of(page, job.plan)
        if page.is_index:
            job.fresh = True  # An index never changes, while the sitemaps behind it do.
            depth = (request.meta.get(TRAIL) or [0])[0] + 1
            if depth > min(self._max_depth, _MAX_INDEX_DEPTH):
                self._node.counts.skip("too_deep", len(links))
                return
            self._follow_sitemaps(links, request, job, meta | {TRAIL: [depth, traps.FULL_CREDIT]}, priority)
            return
        if is_start and not rule.item and page.kind not in (PageKind.FEED, PageKind.SITEMAP):
            self._seek_lists(page, request, job, meta | {TRAIL: [1, traps.FULL_CREDIT]}, priority)
        links = self.wanted(self._node.unseen(links), page, job.plan)
        onward = traps.onward(request.meta.get(TRAIL), request.url, page, links, self._max_depth)
        self._node.counts.skip_all(onward.skipped)
        meta_on = meta | {TRAIL: onward.trail}
        follow_links(onward.links, page, job, meta_on, priority, is_named=is_start)
        for following in onward.next:
            if rule.refusal(following.url, follow=False) is None:
                job.follow(task_for(following, meta_on, self._node.spider, priority), request_key(*following))

    def _seek_lists(
        self, page: Page, request: Request, job: Job, meta: dict[str, Any], priority: int
    ) -> None:
        """Queue the lists of a whole site, which no link leads to: its sitemaps and its API."""
        rule, origin = job.plan.rule, origin_of(request.url)
        named = [url for each in job.sitemaps if (url := canonical(each, f"{origin}/"))]
        self._follow_sitemaps(named, request, job, meta, priority)
        guess = f"{origin}/sitemap.xml"
        if not named and path_and_query(request.url) == ("/", "") and rule.in_scope(guess):
            self._follow_sitemaps([guess], request, job, meta | {GUESS: 1}, priority)
        if page.api and rule.refusal(page.api, follow=False) is None:
            offered = {API_OF: request.url} if page.scripted else {}
            follow_links([page.api], page, job, meta | {GUESS: 1} | offered, priority)

    def _follow_sitemaps(
        self, urls: list[str], request: Request, job: Job, meta: dict[str, Any], priority: int
    ) -> None:
        """A sitemap may be on any host. Only the site's own URLs are taken from it."""
        site = request.meta.get(SITEMAP_OF) or site_of(request.url)
        meta_json = codec.dumps(meta | {SITEMAP_OF: site})
        for url in urls:
            if job.plan.rule.refusal(url, follow=False) != "denied" and len(url) <= self._max_url_length:
                key = sitemap_key(url, site)
                task = codec.link_task(url, meta_json)
                job.follow(task._replace(fingerprint=fingerprint(key), priority=priority), key)

    def wanted(self, links: list[str], page: Page, plan: Plan) -> list[str]:
        """The links in scope and within the limits. Each of the others is counted once."""
        wanted = []
        rule, plan_id = plan.rule, plan.id
        for _, link in self._refused.unseen([(plan_id, link) for link in links]):
            leads_to_pages = rule.follow and (link == page.redirect or may_be_sitemap(link))
            cause = rule.refusal(link, follow=not leads_to_pages) or skip_cause(link, self._max_url_length)
            if cause is None:
                wanted.append(link)
                continue
            self._refused.add([(plan_id, link)])
            self._node.counts.skip(cause)
            if cause == "subdomain":
                self.subdomains[rule.subdomain_pattern(link)] += 1
        return wanted


def links_of(page: Page, plan: Plan) -> list[str]:
    """A rule with `item` and `next` names the way through its listings, so their links are left alone."""
    rule = plan.rule
    return [] if rule.item and rule.next and not rule.follow else page.links


def follow_links(
    links: Iterable[str], page: Page, job: Job, meta: dict[str, Any], priority: int, *, is_named: bool = False
) -> None:
    """Queue some of a page's links. `is_named` says that the user gave the page's URL."""
    meta_json = codec.dumps(meta)
    entries = {entry.url: entry for entry in page.entries}
    for link in links:
        own_json = meta_json
        if entry := entries.get(link):
            # A feed found on the way races with the pages that link to the same posts. If its authors
            # filled in, the key would depend on who won.
            hint = [entry.title, entry.authors if is_named else [], is_named]
            if entry.published_at:
                hint.append(entry.published_at.isoformat())
            own_json = codec.dumps(meta | {ENTRY: hint})
        task = codec.link_task(link, own_json)
        job.follow(task._replace(priority=priority) if priority else task, link)
