"""The text of a short page. Walls, shells and redirects are short, and most pages are found not to be."""

import re
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from shardcrawl.crawler.extract.page.document import Document
from shardcrawl.crawler.extract.text import tidy, width

MAX_WIDTH = 1000

_MAX_NODES = 1500
_UNSEEN = frozenset(("script", "style", "noscript", "template", "svg", "nav", "footer", "aside", "-comment"))
_BANNER = re.compile(r"cookie|consent|gdpr|privacy", re.IGNORECASE)


class Visible(NamedTuple):
    text: str  # Without menus, footers and a cookie banner.
    banner: str
    links: int  # Within `text`.


def visible_text(document: Document) -> Visible | None:
    """None if it is wider than `MAX_WIDTH`."""
    if document.rest:
        return None
    body = document.tree.body
    waiting = [body.child] if body is not None else []
    parts: list[str] = []
    banners: list[str] = []
    size = links = 0
    for _ in range(_MAX_NODES):
        if not waiting:
            return Visible(tidy(" ".join(parts)), tidy(" ".join(banners)), links)
        node = waiting.pop()
        if node is None:
            continue
        waiting.append(node.next)
        tag = node.tag
        if tag == "-text":
            parts.append((node.text_content or "").strip())
            size += width(parts[-1][: MAX_WIDTH + 1])
            if size > MAX_WIDTH:
                return None
        elif tag in ("div", "section", "dialog") and _is_banner(node):
            banners.append(node.text(separator=" ")[:MAX_WIDTH])
        elif tag not in _UNSEEN:
            links += tag == "a"
            waiting.append(node.child)
    return None


def _is_banner(node: LexborNode) -> bool:
    names = f"{node.attrs.get('id')} {node.attrs.get('class')}"
    return bool(_BANNER.search(names)) and node.css_first("h1, main, article") is None
