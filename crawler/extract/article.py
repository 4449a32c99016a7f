"""One call that turns HTML into a title, authors, a published time and a kind of page."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo

from shardcrawl.crawler.extract.date.written import Clock, parse_date
from shardcrawl.crawler.extract.found import find
from shardcrawl.crawler.extract.kind.kinds import classify
from shardcrawl.crawler.extract.model import Candidate, PageKind, Published
from shardcrawl.crawler.extract.page.document import Document
from shardcrawl.crawler.extract.urls import canonical


@dataclass(slots=True)
class Extraction:
    title: str  # Empty if the page has none.
    authors: list[str]
    title_candidates: Sequence[Candidate]  # Best first.
    author_candidates: Sequence[Candidate]  # Best first. The first won only if `authors` is not empty.
    published_at: Published | None = None
    date_candidates: Sequence[Candidate] = ()
    kind: PageKind = PageKind.OTHER
    why: str = ""  # The reason for `kind`.
    sure: bool = True  # False if `kind` is a close call.
    has_headline: bool = False  # False if `title` is empty, or is only the site's name.


def extract(html: str, url: str, fetched_at: datetime | None = None) -> Extraction:
    """What the page at `url` says of itself, whether or not it is a post. It never raises.

    Without `fetched_at`, "3 hours ago" is no date.
    """
    return examine(html, canonical(url) or "http://invalid/", clock_for(fetched_at))[1]


def clock_for(fetched_at: datetime | None, zone: tzinfo | None = None) -> Clock:
    """A naive `fetched_at` is in this machine's zone, as `datetime.now()` gives it."""
    if fetched_at and fetched_at.tzinfo is None:
        fetched_at = fetched_at.astimezone()
    return Clock(fetched_at, zone)


def examine(
    html: str, url: str, clock: Clock, *, listed: bool = False, whole: bool = False
) -> tuple[Document, Extraction]:
    """`url` is canonical. `listed` says that a feed named the page. `whole` asks for a tree of all of it."""
    document, found = find(html.encode(errors="replace"), url, whole=whole)
    declared = [str(article.get("datePublished")) for article in document.articles]
    declared.append(document.first("article:published_time", "pubdate", "date"))
    published_at = next(filter(None, (parse_date(text, clock) for text in declared)), None)
    has_headline = bool(found.title) and not found.title_candidates[0].names_site
    return document, Extraction(
        found.title,
        found.authors,
        found.title_candidates,
        found.author_candidates,
        published_at,
        (),
        *classify(document, found, listed),
        has_headline,
    )
