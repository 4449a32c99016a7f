"""The authors in elements that a class, rel, itemprop or link marks as a byline."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from shardcrawl.crawler.extract.byline.byline_text import BY, CJK_BY
from shardcrawl.crawler.extract.byline.names import is_full_name, is_name, split_names
from shardcrawl.crawler.extract.byline.people import is_known_person
from shardcrawl.crawler.extract.model import Offer
from shardcrawl.crawler.extract.page import layout
from shardcrawl.crawler.extract.page.document import Document
from shardcrawl.crawler.extract.text import has_cjk, tidy

MAX_MARKED = 80
NEAR_HEIGHT = 3  # A byline is near if it meets the headline at most this many levels above it.

_MARKED = (
    "[class]:is([class*=auth i],[class*=autor i],[class*=byline i],[class*=writer i]),"
    "[id*=author i],[itemprop~=author],[rel~=author],[href*='/author']"
)
_AUTHOR_CLASS = re.compile(r"author(?!i[sz]|it)|by-?line|(?<![a-z])(?:autor(?:en|in|e)?|writer)(?![a-z])")
_NOT_NAME_CLASS = re.compile(
    r"(?<![a-z])(?:desc|description|avatar|image|img|photo|pic|job|role|position|social|date|time|count|follow"
    r"|twitter|email|location|label|prefix|affiliations?|editor)(?![a-z])"
)
_AUTHOR_URL = re.compile(
    r"/(?:authors?|autor(?:en)?|auteurs?|profiles?|people|staff|by|users?|u)/[^/]|[?&]author="
)
_NAME_INSIDE = "[itemprop~=name],[class*=name i],.fn,[rel~=author]"
# The first poster of a thread, by the engine of the forum.
_FIRST_POSTER = {
    "Discuz": ".authi>a.xw1,.authi>a[href*=uid]",
    "phpBB": ".postauthor,.postprofile [class^=username],p.author strong",
    "XenForo": "article.message[data-author],li.message[data-author]",
    "vBulletin": "a.bigusername,.postbit a.username,.postcontainer a.username",
    "Discourse": ".crawler-post .creator,.topic-meta-data .username",
    "Invision": ".cAuthorPane_author",
    "MyBB": ".author_information .largetext",
    "SMF": ".poster>h4",
    "bbPress": ".bbp-author-name",
    "FluxBB": ".postleft dt",
    "Vanilla": ".ItemDiscussion .Username",
    "phpwind": ".readName>a",
    "Flarum": ".PostUser-name",
    "NodeBB": "[component=post][data-username]",
    "Stack Exchange": ".question .owner .user-details>a",
}
_FORUM_POSTER = ",".join(_FIRST_POSTER.values())
_FORUM_SIGN = re.compile(
    r"forum|thread|topic|bbs|discu|/[td]/|/questions/|board|community|phpbb|phpwind|vbulletin|xenforo|ipsapp"
    r"|read\.php|论坛|論壇|社区"
)
_PROFILE_URL = re.compile(
    r"/(?:u|users?|members?|people|profiles?|space|auteurs?|autor(?:en|es?)?|journalists?|by)/[^/]|[?&-]uid[=-]"
    r"|/@[\w.-]+/?$|/(?:user|member|profile)(?:\.php)?\?|viewprofile|action=profile|showuser="
)


class _Mark(NamedTuple):
    height: int
    node: LexborNode
    names: list[str]
    explicit: bool  # By itemprop or rel.


def _names_in(node: LexborNode, regions: layout.Regions) -> list[str]:
    if node.tag == "meta":
        return split_names(node.attrs.get("content") or "")
    named = [
        each
        for each in node.css(_NAME_INSIDE)[:20]
        if each.mem_id != node.mem_id and not regions.own(each) & layout.NOISE
    ]
    texts = [each.attrs.get("content") or layout.heading_text(each, "\t") for each in named]
    if len(texts) == 2 and "first" in layout.classes_of(named[0]).lower():
        texts = [" ".join(texts)]
    # The lines are read too, since a theme may give only the first of two authors a link.
    inner = [name for text in texts for name in split_names(text)]
    for line in islice(layout.lines_after(node, regions, 80, inside=True), 4):
        label = CJK_BY.search(line.text[:400]) or BY.search(line.text[:400])
        names = split_names(line.text[label.start() :] if label else line.text)
        if inner and not (label and set(inner) < set(names)):
            break
        if not label and not (names and is_full_name(names[0])):  # Initials or a word stand first.
            later = next((field for field in line.text.split("\t")[1:3] if is_known_person(field)), None)
            names = split_names(line.text[line.text.find(later) :]) if later else names
        if names:
            plausible = label or line.linked or len(line.text) < 40 or is_full_name(names[0])
            short = has_cjk(names[0]) or names[0].count(" ") < 3 or is_full_name(names[0])
            return names if plausible and short else []
    return inner


def _is_author_link(node: LexborNode) -> bool:
    """A link to an author's page is a byline, unless it stands in running text or in a list of authors."""
    if not _AUTHOR_URL.search(node.attrs.get("href") or ""):
        return False
    for each in islice(layout.ancestry(node), 1, 3):
        if each.tag == "p" and len(each.text(strip=True)) > 250:
            return False
        if each.tag == "li" and each.parent is not None:
            return len(each.parent.css("[href*='/author']")) < 5 or "author" in layout.classes_of(each.parent)
    return True


def _marks(scope: LexborNode, regions: layout.Regions, path: dict[int, int]) -> list[_Mark]:
    """The nearest to the headline first."""
    marks: list[_Mark] = []
    seen = set(path)
    for node in scope.css(_MARKED)[:MAX_MARKED]:
        if node.mem_id in seen or node.tag in ("body", "html", "link", "img", "input", "article"):
            continue
        seen.add(node.mem_id)
        attributes = node.attributes
        explicit = "author" in f"{attributes.get('itemprop')} {attributes.get('rel')}"
        if not explicit:
            classes = filter(_AUTHOR_CLASS.search, layout.words_of(layout.classes_of(node)).split())
            if all(map(_NOT_NAME_CLASS.search, classes)) and not _is_author_link(node):
                continue
        region, height = regions.apart(node, path)
        if region & layout.NOISE or (marks and height > marks[0].height + 1) or _is_of_another(node, path):
            continue
        if names := _names_in(node, regions):
            marks.append(_Mark(height, node, names, explicit))
            marks.sort(key=lambda mark: mark.height)
            if len(marks) > 12:
                break
    return marks


def may_be_marked(html: bytes) -> bool:
    """Whether the markup has a word of `_MARKED` outside a <link>. It is cheaper than the selector."""
    html = html.lower()
    for word in (b"auth", b"autor", b"byline", b"writer"):
        at = html.find(word)
        if at >= 0 and (
            not html.startswith(b"<link ", html.rfind(b"<", 0, at)) or word in html[html.find(b">", at) :]
        ):
            return True
    return False


def from_marks(scope: LexborNode, regions: layout.Regions, path: dict[int, int]) -> Iterator[Offer]:
    """`path` gives the height of each of the headline's ancestors."""
    marks = _marks(scope, regions, path)
    if not marks:
        return
    height, first, names, explicit = marks[0]
    # Co-authors stand side by side. A forum's repliers have the same mark, but each in a post of their own.
    around = list(islice(layout.ancestry(first), 4))
    near = {each.mem_id for index, each in enumerate(around) if index < 2 or each.mem_id not in path}
    for _, node, more, _ in marks[1:]:
        twin = (node.tag, node.attrs.get("class")) == (first.tag, first.attrs.get("class"))
        shared = next((each for each in islice(layout.ancestry(node), 4) if each.mem_id in near), None)
        if twin and shared is not None and _is_byline_block(shared, node, path):
            names = names + more
    close = height <= NEAR_HEIGHT or not path
    weight = (3.6 if close else 2.4) + 0.4 * explicit
    yield Offer("marked byline", names, weight, visible=close and first.tag != "meta")


def _is_byline_block(block: LexborNode, member: LexborNode, path: dict[int, int]) -> bool:
    """Whether a block holds co-authors, and not a thread's posts."""
    if block.mem_id in path:
        return (
            member.parent is not None and member.parent.mem_id == block.mem_id and member.tag in ("a", "span")
        )
    marked = _AUTHOR_CLASS.search(layout.words_of(layout.classes_of(block)))
    return bool(marked) or (len(block.css("p")) < 2 and len(" ".join(block.text().split())) < 300)


def _is_of_another(node: LexborNode, path: dict[int, int]) -> bool:
    """Whether the byline belongs to a quotation, or to another post, whose link stands beside it."""
    for each in islice(layout.ancestry(node), 1, 5):
        if each.mem_id in path:
            return False
        if each.tag == "blockquote":
            return True
        if each.tag == "a" and each.parent is not None and each.parent.tag == "li":
            others = len(each.text(strip=True)) - len(node.text(strip=True))
            if others > (5 if has_cjk(node.text()[:20]) else 40):
                return True
        if each.tag in ("li", "article") or "card" in (each.attrs.get("class") or ""):
            heading = each.css_first("h2 a[href],h3 a[href],h4 a[href],a[href] h2,a[href] h3")
            if heading is not None and not _AUTHOR_URL.search(heading.attrs.get("href") or ""):
                return len(heading.text(strip=True)) > 0 and heading.text(strip=True) not in node.text(
                    strip=True
                )
    return False


def is_forum(document: Document) -> bool:
    """A cheap guess, which spares most pages the search for each engine's marks."""
    body = document.tree.body
    classes = layout.classes_of(body) if body is not None else ""
    signs = f"{document.url} {document.first('generator')} {document.title} {classes}"
    return _FORUM_SIGN.search(signs.lower()) is not None


def from_thread(document: Document) -> Iterator[Offer]:
    for node in document.tree.css(_FORUM_POSTER)[:5]:
        given = node.attrs.get("data-author") or node.attrs.get("data-username")
        name = tidy(given or node.text(separator="\t", strip=True).strip().partition("\t")[0])
        if name and len(name) <= 60:
            yield Offer("thread starter", [name], 6, visible=True)
            return


def from_neighbours(lines: list[layout.Line], regions: layout.Regions) -> Iterator[Offer]:
    """Rarer marks, and links to profiles. They count only in the first lines, before any text."""
    for line in lines:
        if len(line.text) > 200 or line.is_teaser:
            return
        for node in line.signed[:4]:
            if names := _names_in(node, regions):
                yield Offer("marked name", names, 3.3, visible=True)
                return
        profiles = [link for link in line.links[:8] if _PROFILE_URL.search(link.attrs.get("href") or "")]
        names = [tidy(link.text()[:200]).strip("@, ") for link in profiles]
        names = [name for name in names if is_name(name) and name.count(" ") < 4]
        if names:
            yield Offer("profile link", names if all(map(is_full_name, names)) else names[:1], 3.2, True)
            return
