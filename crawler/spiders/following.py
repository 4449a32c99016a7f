"""Which links of a page the `site` spider queues, and what they carry."""

from collections import Counter
from typing import Any

from scrapy import Request, Spider

from shardcrawl.crawler.download.limits import may_be_sitemap
from shardcrawl.crawler.extract import NextRequest, Page, PageKind, traps
from shardcrawl.crawler.extract.urls import canonical, path_and_query, skip_cause
from shardcrawl.crawler.frontier.base import Task
from shardcrawl.crawler.frontier.naming import fingerprint
from shardcrawl.crawler.node import codec
from shardcrawl.crawler.node.job import Job
from shardcrawl.crawler.node.node import Node
from shardcrawl.crawler.node.seen import SeenCache
from shardcrawl.crawler.spiders.planned import request_key
from shardcrawl.crawler.spiders.plans import Plan
from shardcrawl.pipelines.hosts import origin_of

# Meta keys. They are stored with every queued link, so they are short.
TRAIL = "t"  # See `shardcrawl.crawler.extract.traps`.
ENTRY = "e"  # The feed entry that led here: title, authors, and whether it stands in for a missing page.
GUESS = "g"  # Nothing says that this URL exists.

_NO_LIMIT = 2**62


def task_for(request: NextRequest, meta: dict[str, Any], spider: Spider) -> Task:
    key = request_key(*request)
    if key == request.url:
        return codec.link_task(request.url, codec.dumps(meta))
    whole = Request(request.url, method=request.method, body=request.body, meta=meta | {"verbatim_url": True})
    return codec.request_task(whole, spider, fingerprint(key), force=False)


class Follower:
    def __init__(self, node: Node) -> None:
        self.subdomains: Counter[str] = (
            Counter()
        )  # Skipped links, by the `hosts` entry that would let them in.
        self._node = node
        self._max_depth = node.config.integer("DEPTH_LIMIT") or _NO_LIMIT
        self._max_url_length = node.config.integer("URLLENGTH_LIMIT") or _NO_LIMIT
        self._refused = SeenCache(20_000)

    def queue(self, page: Page, request: Request, job: Job, plan: Plan) -> None:
        rule, is_start = plan.rule, bool(request.meta.get("is_start_request"))
        # A rule with `item` and `next` names the way through its listings.
        links = [] if rule.item and rule.next and not rule.follow else page.links
        seeks_sitemaps = is_start and not rule.item and page.kind not in (PageKind.FEED, PageKind.SITEMAP)
        if seeks_sitemaps:
            links = list(dict.fromkeys([*links, *filter(None, map(canonical, job.sitemaps))]))
        links = self._wanted(self._node.leases.seen.unseen(links), page, plan)
        onward = traps.onward(request.meta.get(TRAIL), request.url, page, links, self._max_depth)
        self._node.counts.skip_all(onward.skipped)
        meta: dict[str, Any] = {TRAIL: onward.trail}
        meta_json = codec.dumps(meta) if onward.links else ""
        entries = {entry.url: entry for entry in page.entries}
        for link in onward.links:
            if entry := entries.get(link):
                # A feed found on the way races with the pages that link to the same posts. If its authors
                # filled in, the key would depend on who won.
                hint = [entry.title, entry.authors if is_start else [], is_start]
                job.follow(codec.link_task(link, codec.dumps(meta | {ENTRY: hint})), link)
            else:
                job.follow(codec.link_task(link, meta_json), link)
        for following in onward.next:
            if rule.refusal(following.url, follow=False) is None:
                job.follow(task_for(following, meta, self._node.spider), request_key(*following))
        if seeks_sitemaps and not job.sitemaps and path_and_query(request.url) == ("/", ""):
            guess = f"{origin_of(request.url)}/sitemap.xml"
            if rule.in_scope(guess):
                job.follow(codec.link_task(guess, codec.dumps({GUESS: 1})), guess)

    def _wanted(self, links: list[str], page: Page, plan: Plan) -> list[str]:
        """The links in scope and within the limits. Each of the others is counted once."""
        wanted = []
        rule, key = plan.rule, plan.key
        for _, link in self._refused.unseen([(key, link) for link in links]):
            leads_to_pages = rule.follow and (link == page.redirect or may_be_sitemap(link))
            cause = rule.refusal(link, follow=not leads_to_pages) or skip_cause(link, self._max_url_length)
            if cause is None:
                wanted.append(link)
                continue
            self._refused.add([(key, link)])
            self._node.counts.skip(cause)
            if cause == "subdomain":
                self.subdomains[rule.subdomain_pattern(link)] += 1
        return wanted
