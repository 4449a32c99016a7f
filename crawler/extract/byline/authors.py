"""Chooses the authors: each source offers a group of names, and the best supported group wins."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from selectolax.lexbor import LexborNode

from shardcrawl.crawler.extract.byline import (
    byline_bare,
    byline_ending,
    byline_marks,
    byline_metadata,
    byline_text,
)
from shardcrawl.crawler.extract.byline.names import is_full_name
from shardcrawl.crawler.extract.byline.people import is_known_person
from shardcrawl.crawler.extract.model import Candidate, Offer
from shardcrawl.crawler.extract.page import layout
from shardcrawl.crawler.extract.page.document import Document
from shardcrawl.crawler.extract.text import DATE, fold, has_cjk
from shardcrawl.crawler.extract.title.declared import title_suffixes

GENERATED_META_TAGS = 10  # A head with this many was filled by a plug-in, not by the writer.
MAX_MENTIONS = 40
ENOUGH = 2.0  # Below this, no author is better than a wrong one.

_OWN_BLOG = re.compile("hexo|hugo|jekyll|pelican|typecho|halo|gridea|eleventy|astro|zola|vuepress")
_OUTLET = re.compile(r".(?:[网網报報社]|网站|新闻|在线|频道|政府|公司|办公室|论坛|之家|财经|科技|客户端)$")
_MEDIUM = re.compile(r"\b(?:News|Online|Magazine?|Times|Zeitung|Media|Press|TV|Radio)\b|\w\.[a-z]{2,3}$")
_COMPANY = re.compile(
    r"\b(?:g?GmbH|AG|KG|e\. ?V|Inc|Ltd|LLC|S\.[AL]|\w*[Vv]erlag|Ediciones|Medi(?:a|en)|\w*[Aa]gentur|Agency"
    r"|Webdesign|Publishing|Group|Corporation)\b"
)
_BLOG_OF = re.compile("的|博客|空间|笔记|专栏|日志|小站")
_OTHER_CREDIT = re.compile("编辑|編輯|责编|来源|來源")
_LEADS_TO_NAME = re.compile(rb"(?:>|\b[Bb]y|\b[Vv]on|:)$")
_MARKUP = re.compile(r"<[^<>]*+>|^[^<>]*+>|&nbsp;|\s")


@dataclass(slots=True)
class Byline(Candidate):
    names: list[str]
    visible: bool = False  # It stands on the page, next to the headline.


def bylines(
    document: Document,
    regions: layout.Regions,
    title: str,
    headline: LexborNode | None,
    lines: list[layout.Line],
    sites: set[str],
) -> list[Byline]:
    """The candidates, best first. `lines` follow the headline, and `sites` are the site's names."""
    chinese = has_cjk(title) or any(has_cjk(line.text[:40]) for line in lines[:3])
    offers = _offers(document, regions, headline, lines, chinese)
    found: dict[str, Byline] = {}
    for offer in offers:
        byline = _supported(offer, offers, sites)
        if not byline.visible:
            _doubt(byline, document, title, sites, chinese)
        elif fold(byline.text) in sites and _MEDIUM.search(byline.text):
            byline.score = min(byline.score, ENOUGH - 0.5)
            byline.reasons.append("is the site's name")
        if byline.text not in found or found[byline.text].score < byline.score:
            found[byline.text] = byline
    return sorted(found.values(), key=lambda each: -each.score)


def _offers(
    document: Document,
    regions: layout.Regions,
    headline: LexborNode | None,
    lines: list[layout.Line],
    chinese: bool,
) -> list[Offer]:
    """The cheap sources first. The others are asked only while there is doubt."""
    linked, meta = list(byline_metadata.from_json_ld(document)), list(byline_metadata.from_meta(document))
    offers = list(byline_marks.from_thread(document)) if byline_marks.is_forum(document) else []
    offers += [*linked, *meta, *byline_text.from_opening(lines, chinese)]

    def seen() -> bool:
        return any(offer.visible for offer in offers)

    if not seen() and not chinese:
        offers += byline_bare.repeating(lines, [*linked, *meta])
    if linked and meta and all(offer.names == offers[0].names for offer in offers):
        return offers
    shown = next((offer.names for offer in offers if offer.visible), None)
    if shown and len(offers) > 1:
        folded = set(map(fold, shown))
        if all(fold(name) in folded for offer in offers for name in offer.names):
            return offers
    above = list(layout.ancestry(headline))
    # A mark far from the headline counts only if there is nothing else.
    scope = above[: byline_marks.NEAR_HEIGHT + 2][-1] if offers and above else document.tree.root
    if scope is not None and byline_marks.may_be_marked(document.html):
        offers += byline_marks.from_marks(scope, regions, {node.mem_id: n for n, node in enumerate(above)})
    if headline is not None and not seen():
        offers += byline_marks.from_neighbours(lines, regions)
    if headline is not None and not seen():
        offers += byline_bare.from_bare_name(lines, chinese)
    if headline is not None and not seen() and not linked:
        before = [line for node in islice(layout.before(headline), 2) for line in _short_lines(node, regions)]
        offers += [
            offer._replace(weight=2.6, visible=False) for offer in byline_text.from_opening(before, chinese)
        ]
        dated = [line for line in before if DATE.search(line.text[:100])]
        offers += [
            offer._replace(weight=2.1, visible=False) for offer in byline_bare.from_bare_name(dated, chinese)
        ]
    start = headline or document.tree.body
    if start is not None and not seen():
        named = any(is_known_person(offer.names[0]) for offer in offers)
        if chinese or (
            not named and byline_ending.may_be_signed(document.html, max(0, document.html.find(b"<h1")))
        ):
            offers += byline_ending.from_ending(start, regions, chinese)
    return offers


def _short_lines(node: LexborNode, regions: layout.Regions) -> list[layout.Line]:
    """Those of an element that holds little more than a byline could."""
    if regions.own(node) & layout.NOISE:
        return []
    lines = list(islice(layout.lines_after(node, regions, 40, inside=True), 4))
    return lines if len(lines) < 4 else []


def _supported(offer: Offer, offers: list[Offer], sites: set[str]) -> Byline:
    by_key: dict[str, str] = {}
    for name in offer.names:
        by_key.setdefault(fold(name) or name, name)
    own = set(by_key)
    names = [name for key, name in by_key.items() if key not in sites] or list(by_key.values())
    byline = Byline("; ".join(names), offer.weight, [offer.source], names, offer.visible)
    for other in offers:
        # Meta tags are filled from one field, so they do not vouch for each other.
        if other is offer or (offer.source.startswith("meta") and other.source.startswith("meta")):
            continue
        theirs = {fold(name) or name for name in other.names}
        if own & theirs:
            byline.score += 0.3 * other.weight * len(own & theirs) / len(theirs) + (own > theirs)
            byline.reasons.append(f"{other.source} agrees")
            byline.visible |= other.visible
        elif other.visible and " " not in names[0] and other.names[0].startswith(f"{names[0]} "):
            byline.score -= 3
            byline.reasons.append("is part of the visible name")
    return byline


def _doubt(byline: Byline, document: Document, title: str, sites: set[str], chinese: bool) -> None:
    """Metadata often names the site, its maker, or the account that put the page up."""
    name, key = byline.names[0], fold(byline.text)
    in_meta = byline.reasons[0].startswith("meta")
    is_outlet = _OUTLET.search(name) is not None
    own_blog = _OWN_BLOG.search(document.first("generator").lower()) is not None
    # A personal blog bears its writer's name.
    is_person = is_known_person(name) or (not in_meta and name.count(" ") == 1 and is_full_name(name))
    personal = own_blog or (is_person and not is_outlet and not _MEDIUM.search(name))
    around = title_suffixes(document, title) if in_meta else set()
    is_brand = chinese and not personal and any(_is_channel(suffix, key) for suffix in around)
    declared_only = all(reason.startswith(("meta", "JSON-LD")) for reason in byline.reasons)
    if key in sites or key in around or is_brand or (in_meta and is_outlet):
        byline.score -= 0.5 if personal else 2.6
        byline.reasons.append("is the site's name")
        return
    if in_meta and chinese and any(_OTHER_CREDIT.search(text[-6:]) for text in _before(name, document.html)):
        reason = "is the editor or the source"
    elif declared_only and in_meta and _COMPANY.search(name):
        reason = "is a company"
    elif declared_only and not own_blog and _is_hidden_account(name, document):
        reason = "is an account that the page does not show"
    else:
        return
    byline.score = min(byline.score - 2.6, ENOUGH - 0.1)
    byline.reasons.append(reason)


def _is_channel(suffix: str, brand: str) -> bool:
    """海滨新闻 is a channel of 海滨. But 小海螺的博客 is a writer's blog."""
    return suffix.startswith(brand) and 0 < len(suffix) - len(brand) <= 3 and not _BLOG_OF.search(suffix)


def _mentions(name: str, html: bytes) -> Iterator[tuple[int, int]]:
    """Where each of the first few mentions of a name starts and ends."""
    wanted, at = name.encode(), 0
    for _ in range(MAX_MENTIONS):
        at = html.find(wanted, at + 1)
        if at < 0:
            return
        yield at, at + len(wanted)


def _before(name: str, html: bytes) -> Iterator[str]:
    """The few words that precede each mention of a name."""
    for start, _ in _mentions(name, html):
        yield _MARKUP.sub("", html[max(0, start - 300) : start].decode(errors="ignore"))


def _is_hidden_account(name: str, document: Document) -> bool:
    """SEO plug-ins declare the login of whoever pressed "publish", also where the site credits nobody."""
    if len(document.meta) < GENERATED_META_TAGS or is_full_name(name) or has_cjk(name):
        return False
    html = document.html + document.rest
    for start, end in _mentions(name, html):
        before, after = html[max(0, start - 200) : start], html[end : end + 200]
        if _LEADS_TO_NAME.search(before.rstrip()[-5:]) and after.lstrip()[:1] in b"<,|":
            return False
    return True
