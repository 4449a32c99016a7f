"""The title and authors of a page."""

from dataclasses import dataclass, field

from selectolax.lexbor import LexborNode

from shardcrawl.crawler.extract.byline import byline_marks, byline_metadata, byline_text
from shardcrawl.crawler.extract.byline.authors import ENOUGH, Byline, bylines
from shardcrawl.crawler.extract.page import layout
from shardcrawl.crawler.extract.page.document import Document
from shardcrawl.crawler.extract.page.top import SMALL_BYTES, Splitter
from shardcrawl.crawler.extract.text import has_cjk, tidy
from shardcrawl.crawler.extract.title.declared import site_names
from shardcrawl.crawler.extract.title.titles import CONVINCING, Headline, headlines

OPENING_LINES = 16
DESCRIBED_LINES = 6  # Enough where JSON-LD describes an article and names its author.
OPENING_STEPS = 260
UNANIMOUS_STEPS = 40
LIKELY = 7.0  # The score of an <h1> in the article that resembles the declared title.


@dataclass(slots=True)
class Found:
    title: str  # Empty if the page has none.
    authors: list[str]
    title_candidates: list[Headline]  # Best first.
    author_candidates: list[Byline]  # Best first. The first won only if `authors` is not empty.
    anchor: Headline | None = field(repr=False)  # The best candidate that stands on the page.
    opening: list[layout.Line] = field(repr=False)  # The text right after the headline.


def find(html: bytes, url: str, *, whole: bool = False) -> tuple[Document, Found]:
    """Most of a long page is its text, so only its top is parsed, if that leaves no doubt."""
    if whole:
        document = Document(html, url)
        return document, _analyse(document)
    splitter = Splitter(html)
    if part := splitter.short():
        document = Document(part.html, url, part.rest)
        found = _analyse(document)
        if _is_settled(found, splitter):
            return document, found
    part = splitter.full()
    document = Document(part.html, url, part.rest)
    return document, _analyse(document)


def _is_settled(found: Found, splitter: Splitter) -> bool:
    if not found.title_candidates or (best := found.title_candidates[0]).score < LIKELY:
        return False
    if best.score >= CONVINCING and found.author_candidates:
        byline = found.author_candidates[0]
        if byline.visible or (best.confirmed and "JSON-LD" in " ".join(byline.reasons)):
            return True
    # Anything less sure stands only if the rest of the page shows no rival <h1> and no byline.
    enough = bool(found.authors) or len(found.opening) > 2
    return enough and not has_cjk(found.title) and splitter.rest_is_unsigned()


def _opening(start: LexborNode | None, regions: layout.Regions, inside: bool, most: int) -> list[layout.Line]:
    """Enough lines to hold a byline, and to tell text from a list."""
    lines = []
    prose = links = 0
    for line in layout.lines_after(start, regions, OPENING_STEPS, inside=inside) if start is not None else ():
        lines.append(line)
        prose += len(line.text) if len(line.text) - line.linked > 100 else 0
        links = links + 1 if line.linked else 0
        if len(lines) == most or links > 8 or (prose > 450 and len(lines) > 3):
            break
    return lines


def _unanimous(document: Document, regions: layout.Regions) -> Found | None:
    """The short way, for an article whose metadata repeats its <h1> and the byline below that exactly."""
    source, title = "og:title", document.first("og:title")
    if len(document.articles) == 1:
        source, title = "JSON-LD", document.articles[0].get("headline") or ""
    elif document.first("og:type") != "article":
        return None
    plain = (node for node in document.headings[:3] if node.tag == "h1" and next(node.iter(), None) is None)
    node = next((node for node in plain if node.text().strip() == title), None)
    if node is None or not title or title != tidy(title) or title == document.first("og:site_name"):
        return None
    if title == document.title or byline_marks.is_forum(document):  # It may hold the site's name.
        return None
    declared = [*byline_metadata.from_json_ld(document), *byline_metadata.from_meta(document)]
    for line in layout.lines_after(node, regions, UNANIMOUS_STEPS) if declared else ():
        for seen in byline_text.from_opening([line], has_cjk(title)):
            if any(offer.names != seen.names for offer in declared):
                return None
            headline = Headline(title, CONVINCING, ["<h1>", f"matches {source}"], node, confirmed=True)
            reasons = [seen.source, *(f"{offer.source} agrees" for offer in declared)]
            byline = Byline("; ".join(seen.names), seen.weight + len(declared), reasons, seen.names, True)
            return Found(title, seen.names, [headline], [byline], headline, [line])
    return None


def _analyse(document: Document) -> Found:
    regions = layout.Regions()
    if len(document.html) <= SMALL_BYTES and (unanimous := _unanimous(document, regions)):
        return unanimous
    sites = site_names(document)
    titles = headlines(document, regions, sites)
    title = titles[0].text if titles else ""
    anchor = next((each for each in titles[:4] if each.node is not None and each.score > 2), None)
    node = anchor.node if anchor else None
    described = len(document.articles) == 1 and "author" in document.articles[0]
    most = DESCRIBED_LINES if described else OPENING_LINES
    opening = _opening(node or document.tree.body, regions, node is None, most)
    found = bylines(document, regions, title, node, opening, sites)
    return Found(
        title, found[0].names if found and found[0].score >= ENOUGH else [], titles, found, anchor, opening
    )
