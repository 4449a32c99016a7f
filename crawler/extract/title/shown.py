"""The elements of a page that may be its headline, and their text."""

import re
from collections.abc import Iterator, Mapping
from itertools import islice

from selectolax.lexbor import LexborNode

from shardcrawl.crawler.extract.page.document import Document
from shardcrawl.crawler.extract.page.outline import INLINE, UNSEEN, Line, Outline
from shardcrawl.crawler.extract.page.roles import roles_of
from shardcrawl.crawler.extract.text import DATE, fold, tidy
from shardcrawl.crawler.extract.title.declared import Declared

MAX_HEADLINE_CHARS = 10_000
MAX_OF_A_KIND = 4
SEARCHED_LINES = 250
MAX_HEADING_NODES = 200

_TITLED = "[class*=tit i],[class*=headline i],[id*=tit i],[id*=subject],[itemprop~=headline],.bt"
_EXTRA_ROLES = frozenset(("subtitle", "label", "hidden", "date"))
# A permalink's sign, and a thread's state, which changes while the post stays the same.
_AFTER_HEADLINE = re.compile(r"\s?(?:¶|\s#|\[(?:closed|duplicate|solved|on hold|edit)\])$", re.IGNORECASE)


def lesser_headings(
    document: Document, outline: Outline, declared: Mapping[str, Declared]
) -> Iterator[LexborNode]:
    """Where to look when no <h1> is beyond doubt. Old pages set a headline in bold type or in a table."""
    lines = outline.span(0, SEARCHED_LINES)
    openings = {each.text[:4] for each in declared.values()}
    alike = (
        piece
        for line in lines
        for piece in line.pieces
        if piece.text[:4] in openings and fold(piece.text) in declared
    )
    for piece in islice(alike, 2 * MAX_OF_A_KIND):
        line = outline.lines[piece.line]
        yield line.block if line.tag in ("h1", "h2", "h3", "h4") else piece.node
    for tag in ("h2", "h3", "h4"):
        yield from islice((line.block for line in lines if line.tag == tag), MAX_OF_A_KIND - 1)
    titled = [node for node in document.tree.css(_TITLED)[:60] if outline.has_read(node)]
    yield from islice((node for node in titled if "headline" in roles_of(node)), MAX_OF_A_KIND)
    yield from islice((node for node in titled if node.tag != "a"), MAX_OF_A_KIND + 1)
    openers = (line for line in lines[1:] if not line.is_link and _may_open_post(line))
    for opener in islice(openers, 3):
        for line in outline.lines[max(0, opener.number - 2) : opener.number]:
            if not line.is_link and len(line.pieces) == 1 and not _may_open_post(line):
                yield line.pieces[0].node


def _may_open_post(line: Line) -> bool:
    is_first_text = line.prose > 60 and line.prose_before < 60
    return is_first_text or DATE.search(line.text[:100]) is not None


def heading_text(heading: LexborNode) -> str:
    """The text without kickers, badges, dates and hidden parts, unless they are all there is."""
    text = _text_in(heading, skip_extras=True) or _text_in(heading, skip_extras=False)
    return _AFTER_HEADLINE.sub("", text) if len(text) <= MAX_HEADLINE_CHARS else ""


def _text_in(heading: LexborNode, *, skip_extras: bool) -> str:
    parts: list[str] = []
    waiting = [heading.first_child]
    for _ in range(MAX_HEADING_NODES):
        if not waiting:
            break
        node = waiting.pop()
        if node is None:
            continue
        waiting.append(node.next)
        if node.tag == "-text":
            parts.append((node.text_content or "")[: MAX_HEADLINE_CHARS + 1])
        elif node.is_element_node and node.tag not in UNSEEN and not _is_control(node):
            roles = roles_of(node)
            if skip_extras and roles & _EXTRA_ROLES and ("subtitle" in roles or "headline" not in roles):
                continue
            if node.tag not in INLINE or (_has_class(node) and _has_class(node.prev)):
                parts.append(" ")  # Two classed elements side by side are nearly always set on two lines.
            waiting.append(node.first_child)
    return tidy("".join(parts))


def _is_control(node: LexborNode) -> bool:
    """A button, or the sign of a permalink. The # of "C#" is in no link of its own."""
    return node.tag == "button" or (node.tag == "a" and node.text().strip() in ("#", "§", "🔗"))


def _has_class(node: LexborNode | None) -> bool:
    return node is not None and node.is_element_node and "class" in node.attrs and len(node.text()) > 3
