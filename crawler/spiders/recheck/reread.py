"""Fetching stored posts again, so that a mended rule mends their rows."""

import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import Any, NamedTuple

from scrapy import Request
from twisted.python.failure import Failure

from shardcrawl.crawler.download.limits import Skipped, skip_cause
from shardcrawl.crawler.extract.urls import canonical, start_url
from shardcrawl.crawler.frontier import notes, open_frontier
from shardcrawl.crawler.frontier.base import Task
from shardcrawl.crawler.frontier.naming import fingerprint, url_of
from shardcrawl.crawler.node import codec
from shardcrawl.crawler.node.fetch import STOPPED, describe
from shardcrawl.crawler.node.job import Job
from shardcrawl.crawler.node.origins import ROBOTS_FOR
from shardcrawl.crawler.spiders.recheck.ledger import own_urls
from shardcrawl.crawler.spiders.recheck.reading import Reading, after_reread, is_no_post, may_be_hidden
from shardcrawl.crawler.spiders.recheck.revisit import FIRST_URL, ROW, RevisitSpider, settled_job, url_to_ask
from shardcrawl.crawler.spiders.recheck.verdict import Finding, Verdict, is_same_address
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import ConfigError, ShardcrawlError
from shardcrawl.pipelines.hosts import bare_host, site_of
from shardcrawl.pipelines.record import PAGE
from shardcrawl.pipelines.store import Row, Store, open_store
from shardcrawl.pipelines.words import plural

SPIDER = "reread"

_SITE = "stored posts"
_PAGE_ROWS = 500
_DENIED = Verdict(Finding.FAILED, "denied by its site's rule")
_RESULTS = {"version": "mended", "revived": "mended", "new": "new"}  # By the store's outcome.


def queue_rereads(
    config: Config, *, host: str | None = None, url: str | None = None, trusted: bool = False
) -> int:
    """Queue the current posts of a host, or those at a URL, for the `reread` spider. Returns how many.

    `trusted` lets that host have a private address. Safe to repeat: no page is in the queue twice.
    """
    if bool(host) == bool(url):
        raise ConfigError("Name the posts to read again with either --host or --url.")
    address = start_url(host or url or "")
    count = 0
    with open_store(config, read_only=True) as store, closing(open_frontier(config)) as frontier:
        if host:
            found = store.scan(show="current", host=bare_host(address))
        else:
            found = (row for row in store.posts_at(address) if row.is_current)
        rows = (row for row in found if canonical(row.url))
        while batch := list(islice(rows, _PAGE_ROWS)):
            tasks = list(_tasks(store, batch))
            if trusted:
                urls = [url_of(task.payload) for task in tasks]
                sites = {site_of(each) for each in urls if bare_host(each) == bare_host(address)}
                notes.NAMED.put_many(frontier, dict.fromkeys(sites, notes.Flag()))
            frontier.add(SPIDER, _SITE, tasks)
            count += len(batch)
        if not count:
            raise ConfigError(
                f"No post of {host or url} is in {store.location}. `shardcrawl export` lists those that are."
            )
    return count


def _tasks(store: Store, rows: list[Row]) -> Iterator[Task]:
    """One for each URL that a post has on its site: a bad rule may have read many pages as one post."""
    for row, urls in zip(rows, own_urls(store, rows), strict=True):
        for url in urls:
            task = codec.link_task(url_to_ask(url), codec.dumps({ROW: [row.id, row.title]}))
            yield task._replace(fingerprint=fingerprint(f"{row.id} {url}"), again=True)


class Reread(NamedTuple):
    id: int
    url: str
    verdict: Verdict
    reading: Reading | None


def write(store: Store, rereads: list[Reread]) -> list[str]:
    """Mend or hide each row. Returns a word for each: mended, new, unchanged, hidden or unread."""
    rows = {row.id: row for row in store.get({reread.id for reread in rereads})}
    results, records, junk = ["unread"] * len(rereads), {}, []
    for place, (row_id, url, verdict, reading) in enumerate(rereads):
        row = rows.get(row_id)
        if not (row and row.title):  # It was erased meanwhile.
            continue
        if reading and (record := after_reread(row, verdict, reading)):
            records[place] = record
        elif _is_junk(store, row, url, verdict, reading):
            results[place] = "hidden"
            junk.append(row.post_id)
        elif verdict.finding is Finding.ALIVE:
            results[place] = "unchanged"
    for place, outcome in zip(records, store.save(list(records.values())), strict=True):
        results[place] = _RESULTS.get(outcome.kind, "unchanged")
    store.hide(junk)
    return results


def _is_junk(store: Store, row: Row, url: str, verdict: Verdict, reading: Reading | None) -> bool:
    if not (row.is_current and is_same_address(row.url, url)):
        return False
    if verdict == _DENIED:
        return may_be_hidden(row, None)
    if not (reading and is_no_post(row, verdict, reading)):
        return False
    return row.source == PAGE or len(store.posts_at(row.url)) == 1  # Entries of a feed may share a link.


class RereadSpider(RevisitSpider):
    """Works through what `queue_rereads` has queued."""

    name = SPIDER

    async def feed(self) -> None:
        await self.node.room_below(sys.maxsize)  # Returns once the queue has been counted.
        self.logger.info("Reading %s again.", plural(self.node.pending, "page"))

    async def prepare(self, request: Request, job: Job) -> None:
        if ROBOTS_FOR not in request.meta:
            request.errback = self.no_page
        await super().prepare(request, job)
        is_post = request.url == request.meta.get(FIRST_URL)
        if is_post and job.plan and job.plan.rule.refusal(canonical(request.url), follow=False) == "denied":
            raise Skipped(_DENIED.cause)

    async def no_page(self, failure: Failure) -> list[Any]:
        error = failure.value
        assert isinstance(error, Exception)
        cause = skip_cause(error) if isinstance(error, STOPPED) else describe(error)
        verdict = _DENIED if cause == _DENIED.cause else Verdict(Finding.UNKNOWN, cause)
        return await self.commit(settled_job(), failure.request.meta, verdict)  # type: ignore[attr-defined]

    async def conclude(
        self, job: Job, meta: dict[str, Any], verdict: Verdict, reading: Reading | None
    ) -> list[Any]:
        row_id, url = meta[ROW][0], meta[FIRST_URL]
        result = await self.ledger.commit(write, Reread(row_id, url, verdict, reading))
        self.node.counts.add(f"reread/{result}")
        if result == "hidden":
            self.logger.info("Hid row %d, as %s is no post. `shardcrawl unhide` undoes it.", row_id, url)
        elif result == "unread":
            self.logger.warning("Could not read %s again: %s. Its row stays.", url, verdict.cause)
        return [{"id": row_id, "url": url, "result": result, "cause": verdict.cause}]

    def closed(self, reason: str) -> None:
        super().closed(reason)
        stats = self.crawler.stats.get_stats()
        results = [name.rpartition("/")[2] for name in stats if name.startswith("shardcrawl/reread/")]
        if reason == "finished" and results == ["unread"]:
            self.node.fail(ShardcrawlError("No page could be read again. The lines above say why."))

    @staticmethod
    def tally(counts: Counter[str]) -> str:
        return (
            f"{counts['reread/mended']:,} mended, {counts['reread/new']:,} new, "
            f"{counts['reread/hidden']:,} hidden, {counts['reread/unchanged']:,} unchanged, "
            f"{counts['reread/unread']:,} not read"
        )
