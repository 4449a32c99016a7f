"""The possible headlines of a page, and their features."""

import re
from typing import NamedTuple
from urllib.parse import unquote

from selectolax.lexbor import LexborNode

from shardcrawl.crawler.extract.byline.names import LABELLED
from shardcrawl.crawler.extract.page.document import Document
from shardcrawl.crawler.extract.page.outline import HEADINGS, Line, Outline, href_of
from shardcrawl.crawler.extract.page.places import Place, Places, is_teaser, role_features
from shardcrawl.crawler.extract.page.site_names import SEPARATOR, SiteNames
from shardcrawl.crawler.extract.ranking import Option, holding, scale
from shardcrawl.crawler.extract.text import DATE, fold, has_cjk, tidy, width
from shardcrawl.crawler.extract.title.declared import Declared, declared_titles, looks_like_site
from shardcrawl.crawler.extract.title.shown import MAX_OF_A_KIND, heading_text, lesser_headings
from shardcrawl.crawler.extract.urls import canonical, path_and_query

_SECTION = re.compile(
    r"press(?:releases?|emitteilung(?:en)?|emeldung(?:en)?|e)(?:n[ro])?\d*|newsroom|aktuelles|nachrichten|actualités"
    "|medien(?:mitteilung|information)(?:en)?|presseinformation(?:en)?|meldung(?:en)?|neuigkeiten|blog|home"
    "|news(?:details?|artikel)?|detail(?:s|ansicht|seite)|(?:haupt|main)?(?:navigation|men[uü])|comments?|search"
    "|synopsis|description|(?:tableof)?contents"
    "|新闻中心|通知公告|正文|.{2}(?:要闻|动态|资讯)|(?:相关|热门|推荐|最新).{2}"
)
_MAIN_ROLES = frozenset(("article", "content"))
_WIDTH = scale("width", 6, 13, 25, 45, 130, 220)
_LIKENESS = scale("likeness to a declared title", 0.15, 0.35, 0.6, 0.85)
_IN_URL = scale("likeness to the URL", 0.3, 0.7)
_PROSE_BEFORE = scale("text before it", 1, 200, 600, 2000)
_EARLIER = scale("earlier headings with its tag", 1, 2)


class Headline(NamedTuple):
    node: LexborNode | None  # None for a title that only the metadata has.
    names_site: bool
    leads_away: bool = False  # It links to another page, as in a listing.
    is_permalink: bool = False  # It links to this page.
    is_likely: bool = False  # It is an <h1> or is like a declared title, so the post may start here.


def title_options(document: Document, outline: Outline, sites: SiteNames) -> list[Option[Headline]]:
    titles = _Titles(document, outline, sites)
    for node in document.headings[: MAX_OF_A_KIND + 1]:
        titles.add_heading(node)
        if titles.is_certain:
            return titles.options[-1:]
        if titles.is_settled:
            break
    if not titles.is_settled:
        for node in lesser_headings(document, outline, titles.declared):
            titles.add_heading(node)
    titles.add_declared()
    return _without_site_name(titles.options)


def _without_site_name(options: list[Option[Headline]]) -> list[Option[Headline]]:
    """The site's name is the title only of a page that has no other, such as its home page."""
    own = [each for each in options if not each.value.names_site]
    if any("text follows" in each.features for each in options if each.value.names_site):
        return options
    opens_text = any("text follows" in each.features and not each.value.leads_away for each in own)
    has_heading = any(each.value.node is not None and each.value.node.tag in HEADINGS for each in options)
    return own if opens_text or (own and not has_heading) else options


class _Titles:
    def __init__(self, document: Document, outline: Outline, sites: SiteNames) -> None:
        self.options: list[Option[Headline]] = []
        self.declared = declared_titles(document, sites)
        self.is_settled = False  # An <h1> says what the metadata says, so the search can end.
        self.is_certain = False  # The URL says so too, so the last option has no rival.
        self._document, self._outline, self._sites = document, outline, sites
        self._places = Places(outline)
        self._seen: set[int | tuple[int, str]] = set()
        self._tags: list[str | None] = []
        self._shown: dict[str, bool] = {}  # The folded headings, and whether each is the site's name.
        path = path_and_query(document.url)[0].rstrip("/")
        self._slug = fold(unquote(path.rpartition("/")[2][:300]).removesuffix(".html"))

    def add_heading(self, node: LexborNode) -> None:
        pieces = self._outline.pieces_from(node, 1)
        if node.mem_id in self._seen or not pieces:
            return
        self._seen.add(node.mem_id)
        line, text = self._outline.lines[pieces[0].line], heading_text(node)
        if not text or (line.number, text) in self._seen or (node.tag not in HEADINGS and len(text) > 250):
            return
        self._seen.add((line.number, text))
        if node.tag not in HEADINGS and fold(text) not in self._shown and self._is_in_heading(fold(text)):
            return  # It is a step in a path of sections, or a short form of the headline.
        if fold(text) not in self.declared:
            # A heading may hold a tag or a kicker too, beside the element that has the declared title.
            parts = (tidy(piece.text) for piece in line.pieces[:6] if 2 * len(piece.text) > len(text))
            text = next((part for part in parts if fold(part) in self.declared and part in text), text)
        self._add_shown(node, line, text)

    def _add_shown(self, node: LexborNode, line: Line, text: str) -> None:
        folded, place = fold(text) or text, self._places.of(node)
        declared = self.declared.get(folded)
        likeness = 1.0 if declared else max((_likeness(folded, other) for other in self.declared), default=0)
        # A <title> of one part may be only the site's name, and a box named "newsletter" may hold the post.
        if "pop-up" in place.near and node.tag != "h1" and likeness < 0.5 and len(self.declared) > 1:
            return
        target = self._link_target(line)
        is_home = target is not None and path_and_query(target) in (("/", ""), ("/index.html", ""))
        is_own = target is not None and not is_home and self._document.is_own(target)
        is_logo = "logo" in place.own | place.parent and "headline" not in place.own
        names_site = is_home or text in self._sites or (is_logo and "article" not in place.around)
        leads_away = target is not None and not is_own and not is_home
        sequel = self._sequel(line, place)
        features = [
            f"<{node.tag}>" if node.tag in ("h1", "h2", "h3") else "is no large heading",
            *_EARLIER(self._tags.count(node.tag) if node.tag in HEADINGS else 0),
            *_PROSE_BEFORE(line.prose_before),
            *sequel,
            *self._of_text(text, folded),
        ]
        if declared:
            features += [f"matches {source}" for source in declared.sources]
            features += [f"is shown and {cut}" for cut in declared.cuts]
            if declared.sources == ["<title>"] and text == self._document.title:  # It may be the site's name.
                features += [f"is all of <title>, and {each}" for each in sequel]
        else:
            features += _LIKENESS(likeness)
        if names_site:
            features += [f"names the site, and {each}" for each in sequel]
        features += holding(
            {
                "is the only <h1>": node.tag == "h1" and len(self._document.headings) == 1,
                "matches a declared title": declared,
                "links to the home page": is_home,
                "links to this page": is_own,
                "links to another page": leads_away,
                "in the site's logo": is_logo,
                "shares its line": len(line.text) > len(text) + 10,
            }
        )
        features += role_features(place.own, place.near, place.around)
        is_likely = not names_site and (node.tag == "h1" or likeness > 0.5)
        self.options.append(Option(text, Headline(node, names_site, leads_away, is_own, is_likely), features))
        self._tags.append(node.tag)
        self._shown[folded] = names_site and self._shown.get(folded, True)
        if node.tag == "h1" and not names_site and not leads_away and self._is_named_by_url(text, folded):
            self.is_certain = True
        elif node.tag == "h1" and not names_site and likeness > 0.5:
            is_sure = not self._document.is_bare and (likeness > 0.8 or len(self._document.headings) == 1)
            # A bare <title> may be no more than the site's name, above the heading of the post.
            opens_post = "article" in place.around or "text follows" in sequel
            self.is_settled = is_sure or bool(declared and opens_post)
        elif node.tag == "h1" and not names_site and not leads_away and self._document.articles:
            self.is_settled = len(self._document.headings) == 1

    def _is_named_by_url(self, text: str, folded: str) -> bool:
        """Whether the URL's last part spells both a declared title and the start of this heading."""
        slug = self._slug
        if not slug or "?" in self._document.url or _SECTION.fullmatch(slug):
            return False  # One such URL may serve all the posts of a section.
        return slug in self.declared and folded.startswith(slug) and not SEPARATOR.search(text)

    def _is_in_heading(self, folded: str) -> bool:
        return any(folded in shown and not names_site for shown, names_site in self._shown.items())

    def _link_target(self, line: Line) -> str | None:
        href = href_of(max(line.pieces, key=lambda piece: len(piece.text))) if line.is_link else ""
        if not href or href.startswith("#"):
            return None
        return canonical(href, self._document.base)

    def add_declared(self) -> None:
        """Those that no heading shows."""
        for folded, declared in self.declared.items():
            if folded in self._shown or self._names_series(declared):
                continue
            features = [*(f"only in {source}" for source in declared.sources), *declared.cuts, "is not shown"]
            features += self._of_text(declared.text, folded)
            if self._is_in_heading(folded):
                features.append("is part of a heading")
            self.options.append(Option(declared.text, Headline(None, declared.text in self._sites), features))

    def _names_series(self, declared: Declared) -> bool:
        """Whether <title> says "Diary" where the <h1> says "Diary – May". It would make one post of many."""
        text = declared.text
        return declared.sources == ["<title>"] and any(
            each.text.startswith(text) and SEPARATOR.match(each.text, len(text)) and each.value.is_likely
            for each in self.options
        )

    def _of_text(self, text: str, folded: str) -> list[str]:
        facts = {
            "is the site's name": text in self._sites,
            "is like a site's name": looks_like_site(text),
            "is the name of a section": _SECTION.fullmatch(folded),
            "ends like a sentence or a label": text.endswith((".", "。", ":", "：")),
            "is like a byline or a path": LABELLED.match(text) or " > " in text or "位置" in text[:6],
        }
        return holding(facts) + _WIDTH(width(text)) + _IN_URL(_likeness(folded, self._slug))

    def _sequel(self, heading: Line, place: Place) -> list[str]:
        """What follows a heading, up to the next."""
        features = set()
        for line in self._outline.span(heading.number + 1, heading.number + 7):
            is_next = line.number == heading.number + 1
            if line.tag in ("h1", "h2", "h3"):
                name = "a teaser" if is_teaser(line) else f"<{line.tag}>"
                features.add(f"{name} follows" if is_next else "a heading follows soon")
                if not is_teaser(line) and (self._places.of(line.block).around - place.around) & _MAIN_ROLES:
                    features.add("the main part's heading follows")
                break
            if line.prose > 40:
                features.add("text follows")
                break
            if DATE.search(line.text) and not line.is_link:
                features.add("a date follows")
            if LABELLED.search(line.text):
                features.add("a byline follows")
            if line.is_link and is_next:
                features.add("a link follows")
        return sorted(features)


def _likeness(ours: str, theirs: str) -> float:
    """From 0 to 1: how much of two folded texts is the same."""
    if len(theirs) < 4:
        return 0.0
    size = 2 if has_cjk(ours) else 4
    chunks = [ours[at : at + size] for at in range(0, min(len(ours), 200), size)]
    shared = size * sum(map(theirs.__contains__, chunks))
    return min(1.0, 2 * shared / (len(ours) + len(theirs)))
