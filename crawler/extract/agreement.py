"""The answers on which a page and its metadata agree. They need no ranking, which takes far longer."""

import re

from selectolax.lexbor import LexborNode

from shardcrawl.crawler.extract.byline.declared import ORGANIZATION, declared_mentions
from shardcrawl.crawler.extract.byline.names import OTHER_CREDIT, has_job_title, is_full_name
from shardcrawl.crawler.extract.byline.options import Byline
from shardcrawl.crawler.extract.date.options import declared_dates, most_exact
from shardcrawl.crawler.extract.date.written import Clock, day_of
from shardcrawl.crawler.extract.model import Published
from shardcrawl.crawler.extract.page.document import Document
from shardcrawl.crawler.extract.page.outline import UNSEEN
from shardcrawl.crawler.extract.ranking import Option
from shardcrawl.crawler.extract.text import has_cjk
from shardcrawl.crawler.extract.title.declared import social_titles
from shardcrawl.crawler.extract.title.options import Headline
from shardcrawl.crawler.extract.title.shown import heading_text

BYLINE_CHARS = 300  # How far below the headline an agreeing byline is looked for.
MAX_STEPS = 30
BESIDE_CHARS = 100  # How far from the names a co-author is looked for.

_FIELD_EDGE = re.compile(
    r"[\t,，、;&|·•]|(?<=[:：])|\b(?:and|und|et|y|with|[Bb]y|[Vv]on)\b|(?<![ -~]) | (?![ -~])"
)
_NO_NAME = re.compile(r"\d|[:：]$|作者|发[表布]")


def agreed_headline(document: Document) -> Option[Headline] | None:
    """An <h1> that an article's metadata repeats, with or without the site's name after it."""
    if not document.articles and document.first("og:type") != "article":
        return None
    site_name = document.first("og:site_name")
    for node in document.headings[:2]:
        text = heading_text(node)
        if not text or (site_name and site_name in text) or (not site_name and text == document.title):
            continue
        with_site = [f"{text} {bar} {site_name}" for bar in "|-–"]
        for source, declared in social_titles(document):
            if (declared == text or declared in with_site) and node.css_first("a") is None:
                return Option(text, Headline(node, names_site=False), ["<h1>", f"matches {source}"])
    return None


def agreed_byline(document: Document, headline: LexborNode) -> Option[Byline] | None:
    """The names that all the metadata gives, if they are also the whole byline below the headline."""
    mentions = declared_mentions(document)
    if not mentions or any(each.names != mentions[0].names for each in mentions):
        return None
    names, text = mentions[0].names, _text_below(headline)
    start = text.find(names[0], 0, BYLINE_CHARS)
    if (
        start < 0
        or (" " not in names[0] and not has_cjk(names[0]))
        or OTHER_CREDIT.search(text[:start][-30:])
    ):
        return None
    if names[0] in document.first("og:site_name") or mentions[0].features == [ORGANIZATION]:
        return None
    byline = text[max(0, start - BESIDE_CHARS) : start + len("".join(names)) + BESIDE_CHARS]
    fields = [field.strip() for field in _FIELD_EDGE.split(byline) if not _NO_NAME.search(field)]
    if any(is_full_name(field) and not has_job_title(field) and field not in names for field in fields):
        return None  # It may be a co-author whom the metadata leaves out.
    reasons = ["is shown below the headline", *(f"{each.source} agrees" for each in mentions)]
    return Option("; ".join(names), Byline(names, is_shown=True), reasons)


def agreed_date(document: Document, clock: Clock) -> Option[Published | None] | None:
    """The time that the metadata calls the published one, unless it or the URL has another day too."""
    mentions = [each for each in declared_dates(document, clock) if not each.is_modified]
    published = next((each for each in mentions if each.is_published), None)
    if published is None or any(day_of(each.value) != day_of(published.value) for each in mentions):
        return None
    value = most_exact(published, mentions)
    if value == day_of(value):
        return None  # The page may show the hour too.
    return Option(value.isoformat(), value, [f"from {each.source}" for each in mentions])


def _text_below(headline: LexborNode) -> str:
    """The first text after the headline, with a tab at the edge of each element."""
    text, node = "", headline
    for _ in range(MAX_STEPS):
        following = node.next
        if following is None:
            if node.parent is None:
                break
            node = node.parent
            continue
        node = following
        if node.tag not in UNSEEN and (more := node.text(separator="\t", strip=True, skip_empty=True)):
            text += f"\t{more[: 2 * BYLINE_CHARS]}"
            if len(text) > BYLINE_CHARS:
                break
    return text
