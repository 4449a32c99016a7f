"""Sitemaps and feeds. A lenient scan reads them, since so many are not well-formed XML.

No entity is defined and nothing is fetched, so a document cannot expand or reach out.
"""

import re
from collections.abc import Iterator
from typing import Any

from shardcrawl.crawler.extract.model import Item
from shardcrawl.crawler.extract.names import split_names
from shardcrawl.crawler.extract.text import plain, tidy, unescape
from shardcrawl.crawler.extract.urls import canonical

_ROOT = re.compile(r"<!--.*?(?:-->|\Z)|<(?:[\w.-]{1,40}:)?([A-Za-z][\w.-]*)", re.DOTALL)
_TOKEN = re.compile(
    r"<!\[CDATA\[(.*?)(?:\]\]>|\Z)|<!--.*?(?:-->|\Z)|<(/?)([A-Za-z_][\w.:-]*+)([^<>]*+)>|([^<]+|<)", re.DOTALL
)
_ATTRIBUTE = re.compile(r"""(?<![\w:-])([\w:-]++)\s*+=\s*+(?:"([^"]*+)"|'([^']*+)')""")
_LOCATION = re.compile(
    r"<!--.*?(?:-->|\Z)|<(?!image:|video:)(?:[\w.-]{1,40}:)?loc>\s*+(?:<!\[CDATA\[([^<>]*?)\]\]>|([^<]*+))",
    re.DOTALL,
)
_MAIL_AND_NAME = re.compile(r"[^\s@]+@\S+\s*\((.*)\)")
_FOREIGN_PREFIXES = ("media:", "itunes:", "image:", "googleplay:")
MAX_DEPTH = 32
MAX_ELEMENTS = 500_000  # Bounds the memory: 50,000 entries of ten elements.


def root_name(text: str) -> str:
    """The first element's name, in lower case and without its prefix."""
    return next((match[1].lower() for match in _ROOT.finditer(text, 0, 8192) if match[1]), "")


def sitemap_locations(text: str) -> Iterator[str]:
    for match in _LOCATION.finditer(text):
        if match[1] or match[2]:
            yield match[1] or unescape(match[2])


class _Element:
    __slots__ = ("attributes", "children", "name", "parts")

    def __init__(self, name: str, attributes: str) -> None:
        self.name = name if name.startswith(_FOREIGN_PREFIXES) else name.rpartition(":")[2]
        self.attributes = attributes
        self.children: list[_Element] = []
        self.parts: list[str] = []  # All the text inside, at any depth.

    def all(self, *names: str) -> list["_Element"]:
        return [child for child in self.children if child.name in names]

    def get(self, name: str) -> str:
        pairs = _ATTRIBUTE.findall(self.attributes)
        return next((unescape(a or b) for key, a, b in pairs if key.lower() == name), "")

    @property
    def text(self) -> str:
        return "".join(self.parts).strip()


def _parse(text: str) -> _Element:
    stack = [_Element("", "")]
    elements = 0
    for match in _TOKEN.finditer(text):
        cdata, closing, name, attributes, characters = match.groups()
        if not name:
            stack[-1].parts.append(cdata or unescape(characters or ""))
            continue
        element = _Element(name.lower(), attributes)
        if closing or element.name in ("item", "entry"):  # An entry also ends one that was left open.
            while any(each.name == element.name for each in stack[1:]):
                done = stack.pop()
                if len(stack) > 2:
                    stack[-1].parts.append("".join(done.parts))
        if not closing:
            elements += 1
            if elements > MAX_ELEMENTS:
                break
            stack[-1].children.append(element)
            if not attributes.endswith("/") and len(stack) < MAX_DEPTH:
                stack.append(element)
    return stack[0]


def xml_feed(text: str, url: str) -> tuple[list[Item], list[str]]:
    """The entries of an RSS or Atom feed, and the URLs of its further pages."""
    roots = _parse(text).all("rss", "feed", "rdf")
    if not roots:
        return [], []
    root = roots[0]
    channel = (root.all("channel") or [root])[0]
    base = canonical(root.get("xml:base")[:2000], url) or url
    # In Atom the feed's author stands for each entry that names none.
    inherited = _authors(root) if root.name == "feed" else []
    entries = []
    for entry in channel.all("item", "entry") or root.all("item"):
        link = _link(entry)
        own_base = canonical(entry.get("xml:base"), base) if "xml:base" in entry.attributes else None
        address = canonical(link, own_base or base) if link else None
        if address:
            entries.append(Item(_title(entry, root.name == "feed"), _authors(entry) or inherited, address))
    more = (link.get("href") for link in channel.all("link") if link.get("rel") in ("next", "prev-archive"))
    return entries, [address for link in more if (address := canonical(link, base))]


def _title(entry: _Element, atom: bool) -> str:
    for title in entry.all("title"):
        if title.text:
            if atom:
                return plain(title.text) if title.get("type").endswith("html") else tidy(title.text)
            return plain(title.text) if "</" in title.text else tidy(unescape(title.text))
    return ""


def _link(entry: _Element) -> str:
    for link in entry.all("origlink") + entry.all("link"):
        if link.get("rel") in ("", "alternate") and (address := link.get("href") or link.text):
            return address
    ids = (each.text for each in entry.all("guid", "id") if each.get("ispermalink").lower() != "false")
    return next((each for each in ids if each.startswith(("http://", "https://"))), "")


def _authors(entry: _Element) -> list[str]:
    names = []
    for author in (entry.all("creator") or entry.all("author") or entry.all("itunes:author"))[:100]:
        text = (author.all("name") or [author])[0].text[:1000]
        both = _MAIL_AND_NAME.fullmatch(text)
        names += split_names(plain(both[1] if both else text))
    return list(dict.fromkeys(names))


def is_json_feed(data: Any) -> bool:
    return isinstance(data, dict) and "jsonfeed.org" in str(data.get("version"))


def json_feed(data: dict[str, Any], url: str) -> tuple[list[Item], list[str]]:
    """Like `xml_feed`."""
    entries = []
    inherited = _json_authors(data)
    for entry in _objects(data.get("items")):
        link = _string(entry, "url") or _string(entry, "external_url")
        address = canonical(link, url) if link else canonical(_string(entry, "id"))
        if address:
            entries.append(Item(tidy(_string(entry, "title")), _json_authors(entry) or inherited, address))
    more = canonical(_string(data, "next_url"), url)
    return entries, [more] if more else []


def _objects(value: Any) -> list[dict[str, Any]]:
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, dict)]


def _string(holder: dict[str, Any], key: str) -> str:
    value = holder.get(key)
    return value if isinstance(value, str) else ""


def _json_authors(holder: dict[str, Any]) -> list[str]:
    authors = _objects(holder.get("authors") or holder.get("author"))[:100]
    return list(dict.fromkeys(name for author in authors for name in split_names(_string(author, "name"))))
