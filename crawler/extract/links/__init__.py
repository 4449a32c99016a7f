"""The links of a page, resolved as a browser resolves them."""

import re
from collections.abc import Iterable
from urllib.parse import quote

from shardcrawl.crawler.extract.page.document import Document
from shardcrawl.crawler.extract.page.markup import scan_links
from shardcrawl.crawler.extract.urls import canonical

MAX_CACHED = 40_000
MAX_CACHED_CHARS = 400
MAX_BASE_CHARS = 8192  # Each relative link repeats the base, so a longer one counts as the site's root.

_FEED_TYPES = ("application/rss+xml", "application/atom+xml", "application/feed+json", "application/rdf+xml")
_COMMENT_FEED = re.compile(r"comments?(?:/feed|-rss|/default|\.xml)|feed=comments|feed=\w+&(?:p|page_id)=")
_REFRESH = re.compile(
    r"""\s*+(\d{0,9})[\d.]*+\s*+[;,\s]\s*+(?:url\s*+=\s*+)?+(?:"([^"]*+)|'([^']*+)|(.*+))""", re.IGNORECASE
)
_LINK_HEADER = re.compile(r"<([^<>]*+)>([^<]*+)")
_PARAMETER = re.compile(r"""\b(rel|type)\s*+=\s*+(?:"([^"]*+)"|([^\s;,]*+))""")
# Most links are so plain that they are canonical as they stand, and the URL parser is slow to say so.
_PLAIN = re.compile(r"(?:https?://(?:(?!xn--)[a-z][a-z0-9-]*+\.)++[a-z]++)?/(?:[\w-][\w.-]*+/?)*+", re.ASCII)
_NON_ASCII = re.compile(r"[^\x00-\x7f]+")

Relations = list[tuple[list[str], str, str]]  # The rel words, type and href of each.


class _Memo:
    """Resolved hrefs. Pages of one site share those that start with a slash; pages of a folder, the rest."""

    def __init__(self) -> None:
        self.size = 0
        self._tables: dict[tuple[str, bool], dict[str | None, str]] = {}

    def tables(self, origin: str, folder: str) -> tuple[dict[str | None, str], dict[str | None, str]]:
        if self.size + len(self._tables) > MAX_CACHED:
            self.size, self._tables = 0, {}
        return self._tables.setdefault((origin, True), {}), self._tables.setdefault((folder, False), {})


_MEMO = _Memo()


def resolve(hrefs: Iterable[str | None], base: str, encoding: str = "utf-8") -> dict[str, None]:
    """The distinct canonical URLs, in order. `base` is canonical."""
    base = base if len(base) <= MAX_BASE_CHARS else base[: base.find("/", 8) + 1]
    origin = base[: base.find("/", 8) + 1]
    of_site, of_folder = _MEMO.tables(origin, base[: base.partition("?")[0].rfind("/") + 1])

    def parsed(given: str | None) -> str:
        if given is None:
            return ""
        href = given.partition("#")[0]
        if not href:
            return base
        known = of_site.get(href) or of_folder.get(href)
        if known:
            return known
        if "?" in href and not href.isascii():
            return resolve_one(href, base, encoding) or ""
        if _PLAIN.fullmatch(href):
            url = origin + href[1:] if href[0] == "/" else href
        else:
            url = canonical(href, base) or ""
        if len(url) + len(href) < MAX_CACHED_CHARS and _MEMO.size <= MAX_CACHED and url:
            _MEMO.size += 1
            if href[0] == "/" or href.startswith(("http://", "https://")):
                of_site[href] = url
            elif href[0] > " " and href[0] != "?" and ":" not in href:  # Those may need all of the base.
                of_folder[href] = url
        return url

    urls = dict.fromkeys(
        [of_site.get(href) or of_folder.get(href) or parsed(href) for href in dict.fromkeys(hrefs)]
    )
    urls.pop("", None)
    return urls


def resolve_one(href: str, base: str, encoding: str) -> str | None:
    """Unlike `resolve`, it keeps a hash route."""
    address, sign, fragment = href.partition("#")
    if "?" in address:
        address = _encode_query(address, encoding)
    return canonical(address + sign + fragment, base)


def _encode_query(href: str, encoding: str) -> str:
    """Browsers send a query in the page's encoding, and a GBK site understands no other."""
    if encoding.startswith(("utf", "replacement", "x-user")):  # The last two are no codecs of Python.
        return href
    address, _, query = href.partition("?")
    query = _NON_ASCII.sub(
        lambda match: quote(match[0], encoding=encoding, errors="xmlcharrefreplace"), query
    )
    return f"{address}?{query}"


def hrefs(document: Document) -> list[str | None]:
    """The addresses of anchors, frames and image maps."""
    found = [anchor.attributes.get("href") for anchor in document.anchors]
    return [*found, *document.embedded, *(scan_links(document.rest) if document.rest else ())]


def related(relations: Iterable[tuple[list[str], str, str]]) -> list[str]:
    """The addresses of next and previous pages and of sitemaps."""
    return [href for words, _, href in relations if "next" in words or "prev" in words or "sitemap" in words]


def announced_feeds(relations: Iterable[tuple[list[str], str, str]]) -> list[str]:
    """The addresses of feeds of posts."""
    return [
        href
        for words, media_type, href in relations
        if "alternate" in words and media_type in _FEED_TYPES and not _COMMENT_FEED.search(href)
    ]


def header_relations(header: str) -> Relations:
    """A Link header in the form of `Document.relations`."""
    relations = []
    for href, rest in _LINK_HEADER.findall(header):
        parameters = {name: quoted or bare for name, quoted, bare in _PARAMETER.findall(rest.lower())}
        relations.append((parameters.get("rel", "").split(), parameters.get("type", ""), href))
    return relations


def header_url(header: str) -> str:
    """A header that was read as Latin-1, with its other bytes escaped, so that they go back as they came."""
    return _NON_ASCII.sub(lambda match: quote(match[0], encoding="latin-1", errors="replace"), header)


def refresh(content: str) -> tuple[int, str]:
    """The seconds and the address of a Refresh header or meta tag."""
    match = _REFRESH.match(content)
    return (int(match[1] or 0), match[2] or match[3] or match[4] or "") if match else (0, "")
