"""The pages that tell of a site's new posts, and what is believed of each. Pure.

A *source* is a feed, a sitemap or a listing. Its *window* is the links that it showed last, as digests.
"""

import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum

from shardcrawl.crawler.extract import Page, PageKind
from shardcrawl.crawler.extract.rules import SiteRule
from shardcrawl.crawler.extract.urls import canonical, path_and_query
from shardcrawl.crawler.sites.rhythm import DAY_S

MAX_WINDOW = 2000
_CHECK_EVERY = 8  # One poll in so many asks for the whole page, whatever its validators say.
_CHECK_WITHIN_S = 2 * DAY_S
_MAX_YOUNG = 200
_TRIES = 3  # Failures in a row before the next source takes over.
_REST_POLLS = 10  # After each further failure, a source is left out for this many more polls,
_LONG_REST_POLLS = 100  # or this many if it has never worked and is unlikely to.

_FEED_LINK = re.compile(r"/(?:feed|rss|atom)2?(?:\.xml|\.php|/)?$|/index\.xml$|\.(?:rss|atom)$")
_SECTION_LINK = re.compile(r"/(?:blog|news|posts|articles|archives?|writing)(?:/|\.html)?$")
_POST_SITEMAP = re.compile(r"post(?!_?tag)|news|article|blog|stor(?:y|ies)|topic|thread")
_CURSOR = re.compile(r"[?&](?:offset|start|skip|before|after|cursor|updated-max)=")
_DIGITS = re.compile(r"\d+")
_LAST_NUMBER = re.compile(r"[/=_-](\d{1,3})(?:/|\.\w+)?$")
_PAGE_NUMBER = re.compile(r"(?:\b(?:page|paged|pg|pn)[/=_-]?|\b(?:index|list)(?:_\d+)*[_-])(\d{1,4})\b")


class Rank(IntEnum):
    """What a source is. The cheapest to poll comes first."""

    FEED = 0
    NEWS_SITEMAP = 1
    LISTING = 2
    SITEMAP = 3


def digest(url: str) -> int:
    return zlib.crc32(url.encode(errors="replace"))


@dataclass(slots=True)
class Source:
    url: str
    rank: int
    target: str = ""  # Where it redirects for good. Only a check goes the long way round.
    window: list[int] | None = None  # None until it has been read.
    young: list[int] = field(default_factory=list)  # New since the last check, which offers them once more.
    headlines: list[int] = field(default_factory=list)  # Digests of what a feed said of each entry.
    validators: dict[str, str] = field(default_factory=dict)  # The headers of a conditional request.
    doubted: bool = False  # The validators are from before a change, so a 304 for them is a lie.
    lies: bool = False
    incomplete: bool = False  # It left out a post that another source showed.
    failures: int = 0
    rests_until: int = 0  # This and the next two are numbers of polls.
    tried_in: int = -1
    checked_in: int = 0
    checked_at: float = 0.0

    def needs_check(self, poll: int, now: float) -> bool:
        return poll - self.checked_in >= _CHECK_EVERY or now - self.checked_at >= _CHECK_WITHIN_S

    def not_modified(self) -> None:
        self.failures = 0
        if self.doubted:
            self.lies, self.doubted, self.validators = True, False, {}

    def take(self, window: list[int], validators: dict[str, str], *, is_check: bool) -> list[int]:
        """Take in a whole answer, and return the links that are new."""
        before = set(window if self.window is None else self.window)
        new = [link for link in window if link not in before]
        # A check cannot tell what a conditional request would have got. So the next poll asks with the old
        # validators, which an honest server must now refuse.
        self.doubted = is_check and bool(new and self.validators)
        if not (self.doubted or self.lies):
            self.validators = validators
        self.young = new if is_check else (self.young + new)[-_MAX_YOUNG:]
        self.window, self.failures = window, 0
        return new

    def fail(self, poll: int, *, lasting: bool, may_rest: bool) -> None:
        self.failures += 1
        if may_rest and (lasting or self.failures >= _TRIES):
            rest = _LONG_REST_POLLS if lasting and self.window is None else _REST_POLLS
            self.rests_until = poll + rest * self.failures


def rank_of(page: Page) -> Rank:
    if page.kind is PageKind.FEED:
        return Rank.FEED
    if page.kind is PageKind.SITEMAP:
        return Rank.NEWS_SITEMAP if page.entries else Rank.SITEMAP
    return Rank.LISTING


def discover(url: str, page: Page, rule: SiteRule, sitemaps: Sequence[str]) -> list[tuple[str, Rank]]:
    """The sources that a listing and its robots.txt, or an index of sitemaps, point to. The best is first."""
    if page.is_index:
        parts = [link for link in page.links if _POST_SITEMAP.search(path_and_query(link)[0])] or page.links
        # The part that grows stands at one end or the other.
        return [(link, Rank.SITEMAP) for link in dict.fromkeys(parts[:1] + parts[-1:])]
    if rank_of(page) is not Rank.LISTING or rule.item:
        return []
    own_links = [link for link in page.links if rule.refusal(link, follow=False) is None]
    feeds = page.feeds or [link for link in own_links if _FEED_LINK.search(link)]
    maps = list(filter(None, (canonical(href, url) for href in sitemaps)))
    found = [(link, Rank.FEED) for link in feeds[:2]]
    found += [(link, Rank.NEWS_SITEMAP) for link in maps if "news" in path_and_query(link)[0].lower()][:1]
    if not found:
        # A home page may never change, while the posts are listed one step away.
        found += [
            (link, Rank.LISTING) for link in own_links if _SECTION_LINK.fullmatch(path_and_query(link)[0])
        ][:2]
        if path_and_query(url) == ("/", ""):  # A sitemap tells of the whole host, and not of one section.
            found.append((maps[0] if maps else f"{url}sitemap.xml", Rank.SITEMAP))
    return found


def next_page(url: str, page: Page) -> str | None:
    """The link to the next older page of a feed or a listing."""
    if page.kind is PageKind.FEED:
        entries = {entry.url for entry in page.entries}
        return next((link for link in page.links if link not in entries), None)
    number = _page_number(url) or 1
    later = [link for link in page.links if _page_number(link) == number + 1]
    if not later and not _page_number(url):  # Some sites call their second page `index_1`.
        later = [link for link in page.links if _page_number(link) == 1]
    # Of several pagers, the page's own is the one whose URL is most like the page's.
    return min(later, key=lambda link: abs(len(link) - len(url)), default=None)


def pager_links(url: str, page: Page) -> set[str]:
    """The links to the numbered pages of this listing."""
    shapes = {_DIGITS.sub("", each) for each in (url, next_page(url, page)) if each}
    return {link for link in page.links if _page_number(link) and _DIGITS.sub("", link) in shapes}


def guess_older(url: str, page: Page) -> str | None:
    """Where older posts may be listed, if `next_page` finds no pager. A wrong guess costs one request."""
    own = _LAST_NUMBER.search(url)
    wanted = str(int(own[1]) + 1) if own else "2"
    guesses = [link for link in reversed(page.links) if _CURSOR.search(link)]
    guesses += [link for link in page.links if (last := _LAST_NUMBER.search(link)) and last[1] == wanted]
    guesses += [link for link in page.links if _SECTION_LINK.fullmatch(path_and_query(link)[0])]
    return next(iter(guesses), None)


def _page_number(url: str) -> int:
    numbers = _PAGE_NUMBER.findall("?".join(path_and_query(url)).lower())
    return int(numbers[-1]) if numbers else 0
