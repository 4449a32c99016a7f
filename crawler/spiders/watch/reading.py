"""Reading a source's page: what it shows, which of that is new, and whether it leaves a gap."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from scrapy import Request, Spider

from shardcrawl.crawler.extract import Item, NextRequest, Page, PageKind
from shardcrawl.crawler.frontier.naming import fingerprint
from shardcrawl.crawler.node.job import Job
from shardcrawl.crawler.sites import Site
from shardcrawl.crawler.sites.polling import Answer, Order
from shardcrawl.crawler.sites.sources import (
    MAX_WINDOW,
    Rank,
    digest,
    discover,
    guess_older,
    next_page,
    pager_links,
    rank_of,
)
from shardcrawl.crawler.spiders.following import ARCHIVE, Follower, follow_links, links_of, task_for
from shardcrawl.crawler.spiders.posts import listed_items
from shardcrawl.crawler.spiders.watch.tasks import BACKLOG, FOUND_BY, FRESH, LATEST, LEADS_ON, REVISIT, WALK
from shardcrawl.crawler.spiders.witness import unix_time
from shardcrawl.pipelines.hosts import origin_of

# Of a source's first window, so many links count as the site's latest. The rest is its archive.
_LATEST = {Rank.FEED: 20, Rank.NEWS_SITEMAP: 20, Rank.LISTING: 50, Rank.SITEMAP: 0}
_MAX_WALK_PAGES = 50
_MAX_SKIPPED = 500
_SMALLEST_PAGE = 3  # A listing is taken to show at least so many posts.


class Shown(NamedTuple):
    """One thing that a source shows: a link to fetch, or an item to store as it is."""

    digest: int
    link: str
    item: Item | None  # Beside a link, this is the feed's entry.

    @property
    def headline(self) -> int:
        """Changes when the feed gives the entry another title or author."""
        return digest(f"{self.link} {self.item.title} {self.item.authors}") if self.item else self.digest


class SourcePage:
    def __init__(
        self, page: Page, request: Request, job: Job, site: Site, follower: Follower, spider: Spider
    ):
        self._page = page
        self._request = request
        self._job = job
        self._site = site
        self._follower = follower
        self._spider = spider
        self._shown = self._read_window()

    def poll(self, answer: Answer) -> list[Item]:
        """Fill in the answer, and queue the new links. Returns the new items that have no page to fetch."""
        page, order, shown = self._page, answer.order, self._shown[:MAX_WINDOW]
        answer.rank = rank_of(page)
        if answer.rank is Rank.SITEMAP and len(self._shown) > MAX_WINDOW:
            shown = shown[: MAX_WINDOW // 2] + self._shown[-MAX_WINDOW // 2 :]  # It may grow at either end.
        answer.window = [each.digest for each in shown]
        answer.dates = {each.digest: unix_time(each.item.published_at) for each in shown if each.item}
        answer.headlines = [each.headline for each in shown if each.link and each.item]
        answer.found = discover(self._request.url, page, self._job.plan.rule, self._job.sitemaps)
        if order.known is None:
            self._request.meta[ARCHIVE] = 1
            has_feed = self._site.feed or any(rank < Rank.LISTING for _, rank in answer.found)
            count = 0 if has_feed and answer.rank is Rank.LISTING else _LATEST[answer.rank]
            taken = shown[:count]
            self._queue(taken, {FOUND_BY: order.url, ARCHIVE: 1}, LATEST, order.is_named)
            if self._site.archive:
                taken = self._shown
                self._queue(
                    taken[count:] if not order.explores else [], {ARCHIVE: 1}, BACKLOG, order.is_named
                )
        else:
            known = set(order.known)
            changed = set(answer.headlines).difference(order.headlines)
            self._revisit(
                [each for each in shown if each.digest in known and each.headline in changed], order
            )
            known.difference_update(order.young)
            taken = [each for each in shown if each.digest not in known]
            self._queue(taken, {FOUND_BY: order.url}, FRESH, order.is_named)
            self._close_gap(order, answer)
        if order.explores:
            self._explore()
            # The feed's posts may have been read already, and then none of them leads on to the listings.
            if home := self._home(order):
                task = task_for(home, {ARCHIVE: 1}, self._spider, BACKLOG)
                self._job.follow(task._replace(again=order.known is not None), home.url)
        return [each.item for each in taken if each.item and not each.link]

    def walk(self) -> list[Item]:
        """Take what a listing shows before the first post that is known, and go on if there is none."""
        sought, skipped, pages_left = self._request.meta[WALK]
        place = next((place for place, each in enumerate(self._shown) if each.digest in sought), None)
        taken = [each for each in self._shown[:place] if each.digest not in skipped]
        self._queue(taken, {}, FRESH, is_named=False)
        # The first page of a walk may show only what the feed did.
        if place is None and (taken or pages_left == _MAX_WALK_PAGES) and pages_left:
            self._walk_on(self._older() or self._guess(), sought, pages_left - 1)
        return [each.item for each in taken if each.item and not each.link]

    def _read_window(self) -> list[Shown]:
        page, plan = self._page, self._job.plan
        if page.is_index:
            return []
        # Items may share a URL, so their titles tell them apart.
        items = listed_items(page, plan.rule, off_site=True)
        shown = [Shown(digest(f"{item.url} {item.title}"), "", item) for item in items]
        entries = {entry.url: entry for entry in page.entries}
        is_feed = page.kind is PageKind.FEED or page.entries
        links = self._follower.wanted(list(entries) if is_feed else links_of(page, plan), page, plan)
        shown += [Shown(digest(link), link, entries.get(link)) for link in links]
        if is_feed:  # Some feeds put their oldest entry first.
            shown.sort(key=lambda each: -(unix_time(each.item and each.item.published_at) or 0))
        return shown

    def _queue(self, taken: Sequence[Shown], meta: dict[str, Any], priority: int, is_named: bool) -> None:
        # A listing that is queued here is not followed, and its mark would end the way through the archive.
        url, older = self._request.url, self._older()
        passed_over = {"", url, older and older.url, f"{origin_of(self._site.url)}/"}
        if rank_of(self._page) is Rank.LISTING:
            passed_over |= pager_links(url, self._page)
        links = [each.link for each in taken if each.link not in passed_over]
        follow_links(links, self._page, self._job, meta, priority, is_named=is_named)

    def _revisit(self, edited: Sequence[Shown], order: Order) -> None:
        links = self._job.links
        first = len(links)
        self._queue(edited, {REVISIT: 1}, LATEST, order.is_named)
        links[first:] = [task._replace(again=True) for task in links[first:]]

    def _explore(self) -> None:
        meta = {ARCHIVE: 1, LEADS_ON: 1}
        self._follower.follow_all(self._page, self._request, self._job, meta, BACKLOG, is_start=True)

    def _close_gap(self, order: Order, answer: Answer) -> None:
        """If more was posted than the page can show, walk on to where the posts that it showed are now."""
        window = set(answer.window or ())
        sought = (set(order.gap) - window).union(answer.overflowed_from)
        # A listing goes back to its own last reading if it can. The feed's gap may be one of several since.
        # Some known posts may stay, because they are pinned or stand in a sidebar.
        if len(gone := set(order.posts) - window) > len(order.posts) / 2:
            sought = gone
        elif answer.rank is Rank.LISTING and not order.posts:
            # Its last links may not have been read yet, so any that has left may be a post.
            gone = set(order.known or ()) - window
            sought = gone if len(gone) >= _SMALLEST_PAGE else sought
        if not sought:
            return
        older = self._older()
        if older is None and answer.rank is Rank.LISTING:
            older = self._guess()
            if self._site.archive and not order.explores:
                self._explore()  # Its other listings and its sitemaps help where the guess does not.
        self._walk_on(older or self._home(order), sorted(sought), _MAX_WALK_PAGES)

    def _home(self, order: Order) -> NextRequest | None:
        """The way to older posts, for a site that was added by its feed alone."""
        rule, url = self._job.plan.rule, f"{origin_of(self._request.url)}/"
        is_lone_feed = rank_of(self._page) is not Rank.LISTING and order.url in self._site.rule.start
        if is_lone_feed and any(each.link for each in self._shown) and not rule.refusal(url, follow=False):
            return NextRequest(url)
        return None

    def _walk_on(self, older: NextRequest | None, sought: list[int], pages_left: int) -> None:
        if older is None or self._job.plan.rule.refusal(older.url, follow=False):
            return
        skipped = [each.digest for each in self._shown[:_MAX_SKIPPED]]
        task = task_for(older, {WALK: [sought, skipped, pages_left]}, self._spider, FRESH)
        # Its own fingerprint keeps it apart from the same page in the backlog, and from other walks.
        identity = fingerprint(task.payload)
        self._job.follow(task._replace(fingerprint=identity), identity)

    def _older(self) -> NextRequest | None:
        if self._page.next:
            return self._page.next[0]
        url = next_page(self._request.url, self._page)
        return NextRequest(url) if url else None

    def _guess(self) -> NextRequest | None:
        url = guess_older(self._request.url, self._page)
        return NextRequest(url) if url else None
