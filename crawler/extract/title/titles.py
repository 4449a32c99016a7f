"""Chooses the headline: what a reader sees at the top of the post, checked against what the page declares."""

import re
from dataclasses import dataclass
from itertools import islice
from urllib.parse import unquote

from selectolax.lexbor import LexborNode

from shardcrawl.crawler.extract.byline.names import BYLINE_START
from shardcrawl.crawler.extract.model import Candidate
from shardcrawl.crawler.extract.page import layout
from shardcrawl.crawler.extract.page.document import Document
from shardcrawl.crawler.extract.text import DATE, fold, tidy, width
from shardcrawl.crawler.extract.title.declared import declared_titles, in_slug, looks_like_site
from shardcrawl.crawler.extract.title.headings import (
    HEADLINE_CLASS,
    SUBTITLE_CLASS,
    TITLE_CLASS,
    above_dateline,
    follows_text,
    is_marked,
    looks_like_heading,
    without_extras,
)
from shardcrawl.crawler.extract.urls import canonical, path_and_query
from shardcrawl.pipelines.hosts import site_of

MAX_HEADLINE_CHARS = 10_000
MAX_HEADINGS = 40
FIRST_HEADINGS = 4  # Of each level. Later ones must resemble the declared title, or be marked as a headline.
CONVINCING = 8.0  # A candidate this good ends the search.

_LESSER = (
    "h3,h4,h5,[class*=tit i],[id*=tit i],[class*=headline i],[class*=heading i],[id*=subject],"
    "[itemprop~=headline],.bt"
)
_SECTION = re.compile(
    r"press(?:releases?|emitteilung(?:en)?|emeldung(?:en)?|e)(?:n[ro])?\d*|newsroom|aktuelles|nachrichten|actualités"
    "|medien(?:mitteilung|information)(?:en)?|presseinformation(?:en)?|meldung(?:en)?|neuigkeiten|ansprechpartner"
    "|news(?:details?|artikel)?|detail(?:s|ansicht|seite)|(?:haupt|main)?(?:navigation|men[uü])|siesindhier"
    "|新闻中心|新闻动态|通知公告|正文|.{2}(?:要闻|动态|资讯)"
)


@dataclass(slots=True)
class Headline(Candidate):
    node: LexborNode | None = None
    leads_away: bool = False  # It is a link to another page of the site, as in a listing.
    names_site: bool = False
    confirmed: bool = False  # The page's declared title says the same.


class _Search:
    def __init__(self, document: Document, regions: layout.Regions, sites: set[str]) -> None:
        self.document = document
        self.regions = regions
        self.sites = sites
        self.found: list[Headline] = []
        self._seen: set[int] = set()
        self._has_one_h1 = sum(node.tag == "h1" for node in document.headings) == 1
        path = path_and_query(document.url)[0].rstrip("/")
        self.slug = fold(unquote(path.rpartition("/")[2][:500]).removesuffix(".html"))
        self.declared = declared_titles(document, sites, self.slug)
        # What follows the headline in <title> is the site's or the section's name.
        self.suffixes: set[str] = set()
        for each in self.declared:
            if each.folded_core not in sites:
                self.suffixes |= {part for part in each.parts if part not in each.folded_core}
        distinct = {each.text: each for each in reversed(self.declared) if each.folded_core not in sites}
        # If not, the declared title may be nothing but the site's name.
        self.knows_site = bool(self.suffixes & sites or document.articles or "og:site_name" in document.meta)
        self.telling = list(distinct.values())[::-1]
        self._is_declared_twice = self.knows_site and any(each.source != "<title>" for each in self.telling)

    @property
    def best(self) -> float:
        return max((each.score for each in self.found), default=0.0)

    @property
    def is_settled(self) -> bool:
        last = self.found[-1] if self.found else None
        if last is None or last.names_site or "hidden" in last.reasons:
            return False
        placed = self.suffixes and {"in the article", "marked as a headline"} & set(last.reasons)
        return bool(self.knows_site or placed) and last.confirmed and last.score >= CONVINCING

    def consider(self, node: LexborNode, wanted: float, *, lesser: bool = False) -> None:
        """Add a candidate, if it agrees with a declared title at least as much as `wanted`."""
        if node.mem_id in self._seen or node.tag in ("title", "script", "style", "option", "meta", "body"):
            return
        self._seen.add(node.mem_id)
        text = tidy(layout.heading_text(node))
        folded = fold(text) or text
        if not text or len(text) > MAX_HEADLINE_CHARS:
            return
        agreement, source = max(((d.agreement(folded), d.source) for d in self.telling), default=(0.0, ""))
        if agreement < 0.8 and node.tag == "h1" and self.regions.of(node) & layout.ARTICLE:
            # A short headline before a long site name: "Queues — Python 3.11 documentation".
            leading = (
                each for each in self.telling if each.parts[:1] == [folded] and folded not in self.sites
            )
            agreement, source = next(((0.9, each.source) for each in leading), (agreement, source))
        if agreement < wanted and (wanted > 0.5 or node.parent is None or not is_marked(node, node.parent)):
            return
        if lesser and agreement < 0.8 and not looks_like_heading(node, text):
            return
        headline = Headline(text, 0.0, [], node, confirmed=agreement >= 0.8)
        if agreement:
            _add(headline, 5 * agreement, f"{'matches' if headline.confirmed else 'resembles'} {source}")
        self._weigh_element(headline, node)
        self._weigh_link(headline, node)
        if in_slug(folded, self.slug):
            _add(headline, 1, "is in the URL")
        if _SECTION.fullmatch(folded) and "marked as a headline" not in headline.reasons:
            _add(headline, -6 if headline.confirmed else -2, "is the name of a section")
        if folded in self.sites:
            headline.names_site = True
            _add(headline, -6, "is the site's name")
        elif folded in self.suffixes and agreement < 0.7:
            _add(headline, -3, "is a suffix of the declared title")
        if not headline.confirmed:
            if looks_like_site(text) and "marked as a headline" not in headline.reasons:
                _add(headline, -2, "is like a site's name")
            elif width(text) < 13:
                _add(headline, -0.5, "short")
            elif len(text) > 220:
                _add(headline, -2, "long")
            elif node.tag == "h1" and width(text) > 30 and not headline.leads_away:
                _add(headline, 1, "a headline's length")
            if follows_text(node):
                _add(headline, -2.5, "follows text, like a section's heading")
            elif (
                node.tag != "h1"
                and agreement < 0.3
                and self._is_declared_twice
                and "marked as a headline" not in headline.reasons
            ):
                _add(headline, -1.5, "the metadata says otherwise")
        for each in self.telling:
            if folded == each.folded and each.parts[-1] in self.sites:
                headline.text = each.core  # The heading repeats <title>, with the site's name.
            elif text.endswith("]") and fold(text.rpartition(" [")[0]) == each.folded_core:
                headline.text = text.rpartition(" [")[0]  # A thread's state, which changes: "[closed]".
        headline.text = without_extras(node, headline.text, {each.folded_core for each in self.telling})
        self.found.append(headline)

    def _weigh_element(self, headline: Headline, node: LexborNode) -> None:
        tag = node.tag or ""
        _add(headline, {"h1": 4.0, "h2": 2.0, "h3": 1.2}.get(tag, 0.8), f"<{tag}>")
        words = layout.words_of(layout.classes_of(node))
        parent = node.parent
        if "headline" in (node.attrs.get("itemprop") or "") or HEADLINE_CLASS.search(words):
            _add(headline, 2, "marked as a headline")
        elif SUBTITLE_CLASS.search(words):
            _add(headline, -1, "marked as a subtitle")
        elif parent is not None and HEADLINE_CLASS.search(layout.words_of(layout.classes_of(parent))):
            _add(headline, 1.5, "inside a headline")
        elif TITLE_CLASS.search(words):
            _add(headline, 0.5, "marked as a title")
        # Wrappers have names like `layout-sidebar`. A page's only <h1> is seldom deep in a real sidebar.
        region = self.regions.of(node, 3) if tag == "h1" and self._has_one_h1 else self.regions.of(node)
        near = self.regions.own(node) | (self.regions.own(parent) if parent is not None else 0)
        if near & layout.BRAND and not (
            region & layout.ARTICLE or "marked as a headline" in headline.reasons
        ):
            headline.names_site = not (headline.confirmed and self.suffixes)
            _add(headline, -6 if headline.names_site else -1, "in the site's logo")
        if region & layout.NOISE:
            _add(
                headline,
                -1 if headline.confirmed and tag in ("h1", "h2") else -2.5,
                "in a sidebar, menu or comment",
            )
        elif region & layout.ARTICLE:
            _add(headline, 1, "in the article")
        elif region & layout.BANNER:
            _add(headline, -1, "in the site's header")
        if near & layout.HIDDEN:
            _add(headline, -2.5, "hidden")

    def _weigh_link(self, headline: Headline, node: LexborNode) -> None:
        href = layout.link_of(node, headline.text)
        url = canonical(href, self.document.base) if href and not href.startswith("#") else None
        if url is None:
            return
        path, query = path_and_query(url)
        if path in ("/", "/index.html", "/index.php") and not query:
            headline.names_site = True
            _add(headline, -8, "links to the home page")
        elif self.document.is_own(url):
            _add(headline, 1.5, "links to this page")
        elif not headline.confirmed:
            headline.leads_away = site_of(url) == site_of(self.document.url)
            _add(headline, -2.5, "links to another page")
        elif self.document.url.startswith(url) and url.endswith("/") and not self.suffixes:
            headline.names_site = True
            _add(headline, -6, "links to the blog's home")

    def anywhere(self) -> None:
        """Old pages set the headline in a table cell or in bold type, with no mark but its words."""
        for each in self.telling[:2]:
            word = max(re.findall(r"\w+", each.core), key=len, default="")[:8]
            for node in self.document.tree.css(f'body :lexbor-contains("{word}")')[:10] if word else ():
                self.consider(node, wanted=0.8)

    def weigh_sequels(self) -> None:
        """Where the metadata confirms nothing, what follows a heading tells whether it is the headline."""
        for headline in sorted(self.found, key=lambda each: -each.score)[:5]:
            if headline.node is None or headline.score < 0:
                continue
            lines = list(islice(layout.lines_after(headline.node, self.regions, 40), 3))
            for line in lines:
                if line.tag in ("h1", "h2", "h3"):
                    break
                if len(line.text) < 150 and (BYLINE_START.search(line.text) or DATE.search(line.text)):
                    if line.linked * 2 < len(line.text) or BYLINE_START.search(line.text):
                        _add(headline, 2.2, "a byline or date follows")
                    break
                if not line.linked and (width(line.text) > 60 or line.tag == "p"):
                    _add(headline, 1.2, "text follows")
                    break

    def unmask_site_name(self) -> None:
        """On a site with one <title> for all pages, the heading that matches it is the site's name."""
        matching = [each for each in self.found if each.confirmed and each.node is not None]
        if (
            len(matching) != 1
            or matching[0].names_site
            or self.document.articles
            or self.suffixes & self.sites
        ):
            return
        suspect = matching[0]
        assert suspect.node is not None
        if {"marked as a headline", "is in the URL", "links to this page"} & set(suspect.reasons):
            return
        if any(each.tag == "article" for each in layout.ancestry(suspect.node)):
            return
        is_whole = any(fold(suspect.text) == each.folded for each in self.declared)
        if not is_whole and "in the site's header" not in suspect.reasons:
            return
        lines = list(islice(layout.lines_after(suspect.node, self.regions, 120), 8))
        for line in lines:
            if len(line.text) > 100 or BYLINE_START.search(line.text) or DATE.search(line.text):
                break
            for rival in self.found:
                if rival is not suspect and fold(rival.text) == fold(line.text) and not rival.leads_away:
                    if _outranks(rival, suspect):
                        suspect.names_site = True
                        _add(suspect, -7, "stands above the post, like the site's name")
                    return

    def ranked(self) -> list[Headline]:
        """All that was found, with the declared titles, best first."""
        for each in self.declared:
            headline = Headline(each.core, 0.0, [])
            _add(headline, 2.6 if each.source == "<title>" else 3.2, each.source)
            if each.repeated or sum(other.folded_core == each.folded_core for other in self.declared) > 1:
                _add(headline, 0.3, "other metadata agrees")
            if each.folded_core in self.sites or any(
                other.names_site and fold(other.text) == each.folded_core for other in self.found
            ):
                headline.names_site = True
                _add(headline, -2.5, "is the site's name")
            elif _SECTION.fullmatch(each.folded_core):
                _add(headline, -1.5, "is the name of a section")
            elif (
                len(each.parts) == 1 and len(self.declared) == 1 and fold(each.core.split()[0]) in self.sites
            ):
                _add(headline, -1, "starts with the site's name")
            self.found.append(headline)
        return sorted(self.found, key=lambda each: -each.score)


def _outranks(rival: Headline, suspect: Headline) -> bool:
    """Whether a heading right below the suspect starts a post, and is not just its subtitle."""
    if {"<h1>", "marked as a headline"} & set(rival.reasons):
        return True
    if "in the site's header" in suspect.reasons and "in the site's header" not in rival.reasons:
        return "in the article" in rival.reasons or "a byline or date follows" in rival.reasons
    return any(each.tag == "article" for each in layout.ancestry(rival.node))


def _add(candidate: Candidate, points: float, reason: str) -> None:
    candidate.score += points
    candidate.reasons.append(reason)


def headlines(document: Document, regions: layout.Regions, sites: set[str]) -> list[Headline]:
    """The candidates, best first. Of equals, the first on the page wins."""
    search = _Search(document, regions, sites)
    for level in ("h1", "h2"):
        for count, node in enumerate(islice((n for n in document.headings if n.tag == level), MAX_HEADINGS)):
            search.consider(node, wanted=0.0 if count < FIRST_HEADINGS else 0.3)
            if search.is_settled:
                return search.ranked()
    if search.best < 6 or not (search.knows_site or search.suffixes or search.best > 9):
        for node in document.tree.css(_LESSER)[: MAX_HEADINGS * 2]:
            search.consider(node, wanted=0.0 if len(search.found) < 3 * FIRST_HEADINGS else 0.8, lesser=True)
    if search.best < 6 and not any(each.confirmed for each in search.found):
        search.anywhere()
    if not search.knows_site or search.best < 6 or not any(each.confirmed for each in search.found):
        search.weigh_sequels()
        search.unmask_site_name()
    body = document.tree.body
    is_telling = search.suffixes and not all(looks_like_site(each.core) for each in search.declared)
    if search.best < 3.8 and not is_telling and body is not None:
        line = above_dateline(body, document.html, regions)
        if line:
            search.found.append(
                Headline(line.text.replace("\t", ""), 3.8, ["stands above the dateline"], line.first)
            )
    return search.ranked()
