"""One call that turns HTML into a title, authors, a published time and a kind of page."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo

from shardcrawl.crawler.extract.date.written import Clock
from shardcrawl.crawler.extract.kind.certain import LATER_THREAD_PAGE, Verdict, certain_kind
from shardcrawl.crawler.extract.model import Candidate, PageKind, Published
from shardcrawl.crawler.extract.page.document import Document
from shardcrawl.crawler.extract.questions import Questions
from shardcrawl.crawler.extract.ranking import Model, shipped_model
from shardcrawl.crawler.extract.urls import canonical

SURE = 0.9  # The probability from which a kind is no longer a close call.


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
    html: str,
    url: str,
    clock: Clock,
    *,
    listed: bool = False,
    whole: bool = False,
    model: Model | None = None,
) -> tuple[Document, Extraction]:
    """`url` is canonical. `listed` says that a feed named it. `whole` lifts the limit on the tree's size."""
    model = model or shipped_model()
    document = Document(html.encode(errors="replace"), url, whole=whole)
    asked = Questions(document, clock, model)
    title, byline = asked.headline.text, asked.authors.options[0].value
    verdict = certain_kind(document, title, signed=byline.is_shown, listed=listed)
    return document, Extraction(
        title,
        [] if verdict is LATER_THREAD_PAGE else byline.names,
        asked.title.without_values(),
        asked.authors,
        asked.date.options[0].value,
        asked.date,
        *(verdict or _likeliest_kind(asked)),
        has_headline=bool(title) and not asked.headline.value.names_site,
    )


def _likeliest_kind(asked: Questions) -> Verdict:
    """The reason is made of the features that spoke most for the winner."""
    ranking = asked.kind
    best = ranking.options[0]
    if len(ranking.options) == 1:
        return Verdict(best.value, "; ".join(best.features))
    sign = 1 if best.value is PageKind.POST else -1
    pulls = {fact: sign * pull for option in ranking.options for fact, pull in ranking.pulls(option).items()}
    reasons = [fact for fact in sorted(pulls, key=pulls.__getitem__, reverse=True)[:3] if pulls[fact] > 0]
    # A page that merely lacks a text may be a picture's post, so a site's rule can still claim it.
    is_sure = ranking.chance(best) >= SURE and (best.value is PageKind.POST or asked.lists_pages)
    return Verdict(best.value, "; ".join(reasons) or "little speaks for a post", is_sure)
