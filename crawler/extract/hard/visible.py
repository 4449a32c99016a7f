"""The text of a short page. Walls, shells and redirects are short, and most pages are found not to be."""

import re
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from shardcrawl.crawler.extract.page.document import Document
from shardcrawl.crawler.extract.text import tidy, width

MAX_WIDTH = 1000

_MAX_NODES = 1500
_TITLE_WIDTH = 14  # A link with less text is likelier a menu's than a post's.
_UNSEEN = frozenset(("script", "style", "noscript", "template", "svg", "nav", "footer", "aside", "-comment"))
_BOXES = frozenset(("div", "section", "dialog", "ul"))
_BANNER = re.compile(r"cookie|consent|gdpr|privacy", re.IGNORECASE)
_MENU = re.compile(r"(?<![a-z])(?:nav|navbar|menu|footer)(?![a-z])", re.IGNORECASE)


class Visible(NamedTuple):
    """A page without its menus, its footer and a cookie banner."""

    text: str  # Outside links.
    links: list[str]  # The text of each.
    banner: str

    @property
    def titles(self) -> int:
        """How many of the links may be those of posts."""
        return sum(width(link) >= _TITLE_WIDTH for link in self.links)


def visible_text(document: Document) -> Visible | None:
    """None if it is wider than `MAX_WIDTH`."""
    body = document.tree.body
    if document.rest:
        return None
    waiting = [body.child] if body is not None else []
    parts: list[str] = []
    links: list[str] = []
    banners: list[str] = []
    size = 0
    for _ in range(_MAX_NODES):
        if not waiting:
            return Visible(tidy(" ".join(parts)), links, tidy(" ".join(banners)))
        node = waiting.pop()
        if node is None:
            continue
        waiting.append(node.next)
        tag = node.tag
        if tag in ("-text", "a"):
            text = node.text()[: 10 * MAX_WIDTH].strip()
            if not text and tag != "a":
                continue
            (links if tag == "a" else parts).append(text)
            size += width(tidy(text))
            if size > MAX_WIDTH:
                return None
        elif tag in _BOXES and _is_named(node, _BANNER):
            banners.append(node.text(separator=" ")[:MAX_WIDTH])
        elif tag not in _UNSEEN and not (tag in _BOXES and _is_named(node, _MENU)):
            waiting.append(node.child)
    return None


def names_of(node: LexborNode) -> str:
    attributes = node.attrs
    return f"{attributes.get('id') or ''} {attributes.get('class') or ''}"


def _is_named(node: LexborNode, names: re.Pattern[str]) -> bool:
    """The box around a whole page may have such a name too, as in `has-menu`."""
    return bool(names.search(names_of(node))) and node.css_first("h1, main, article") is None
