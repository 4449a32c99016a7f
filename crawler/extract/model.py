"""What goes into `read`, and what comes out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from enum import StrEnum
from typing import Any, NamedTuple, Self

# An aware datetime with the page's own offset, or a date where only the day is known.
Published = datetime | date


class PageKind(StrEnum):
    POST = "post"
    LISTING = "listing"  # Home, category, tag, author, archive and search pages, and API replies.
    FEED = "feed"
    SITEMAP = "sitemap"
    ERROR = "error"  # An error page or a bot check, served as a success.
    LOGIN = "login"
    OTHER = "other"  # A redirect, a frameset, a page with no headline, or no page at all.


class Wall(StrEnum):
    """A page that a site shows in place of the one that was asked for."""

    THROTTLE = "a page that says to come back later"
    REPEATED = "one short page at many URLs"
    CHALLENGE = "a bot challenge"
    CONSENT = "a consent page"
    LOGIN = "a login page"


class Headers(NamedTuple):
    """The response headers that matter. Join repeated ones with a line feed."""

    content_type: str = ""
    robots: str = ""  # X-Robots-Tag
    refresh: str = ""
    link: str = ""


class Limits(NamedTuple):
    links: int = 50_000  # From one reply. This is also the most that a sitemap may hold.
    unzipped_bytes: int = 64 * 1024 * 1024  # A sitemap may hold 50 MB.


class _ItemFields(NamedTuple):
    title: str
    authors: list[str]
    url: str


class Item(_ItemFields):
    """A tuple of three, as programs unpack it. Its published time stands beside them."""

    published_at: Published | None = None

    def __new__(cls, title: str, authors: list[str], url: str, published_at: Published | None = None) -> Self:
        item = super().__new__(cls, title, authors, url)
        item.published_at = published_at
        return item

    def _replace(self, **changes: Any) -> Self:
        published_at = changes.pop("published_at", self.published_at)
        title, authors, url = super()._replace(**changes)
        return type(self)(title, authors, url, published_at)


class NextRequest(NamedTuple):
    url: str
    method: str = "GET"
    body: str = ""


@dataclass(slots=True)
class Candidate:
    """A possible title, author or date, and the evidence for it."""

    text: str
    score: float  # Its probability.
    reasons: list[str]


@dataclass(slots=True)
class Page:
    """All that one reply holds. Every URL is canonical, but none was checked against a site's scope."""

    kind: PageKind
    why: str = ""  # The reason for `kind`, or for storing nothing.
    sure: bool = True  # False if `kind` is a guess from the page's layout.
    title: str = ""  # The headline, also where it makes no item.
    authors: list[str] = field(default_factory=list)  # Likewise.
    items: list[Item] = field(default_factory=list)
    links: list[str] = field(default_factory=list)  # Distinct, in order, and without the page itself.
    next: list[NextRequest] = field(default_factory=list)  # By the rule's `next`, or an API's.
    entries: list[Item] = field(default_factory=list)  # Of a feed or a news sitemap. They are in `links` too.
    redirect: str | None = None  # Where a refresh or a script leads at once. It is in `links` too.
    blocked: bool = False  # The rule's `blocked_if` matched. Nothing else was read.
    dead: bool = False  # The rule's `dead_if` matched. There are no items.
    matched: list[str] = field(default_factory=list)  # The rule's selectors that found something here,
    unmatched: list[str] = field(default_factory=list)  # and those that were tried and found nothing.
    skipped: dict[str, int] = field(default_factory=dict)  # What was left out, counted by cause.
    encoding: str = ""
    title_candidates: Sequence[Candidate] = ()  # Best first.
    author_candidates: Sequence[Candidate] = ()
    published_at: Published | None = None  # Also where the page makes no item.
    date_candidates: Sequence[Candidate] = ()
    feeds: list[str] = field(default_factory=list)  # Those that the page announces, but none of comments.
    api: str | None = None  # Where its site lists all posts as JSON.
    is_index: bool = False  # A sitemap whose links are sitemaps.
    scripted: str = ""  # Why a browser may find more.
    is_shell: bool = False  # Its scripts draw its post or its list.
    wall: Wall | None = None  # By its wording.
    notice: int | None = None  # The checksum of a short page with no byline, which may be a wall.
