"""The post and the links in a page's embedded state. Objects are told by the names of their fields."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, unquote

from shardcrawl.crawler.extract.byline.names import split_names
from shardcrawl.crawler.extract.date.written import Clock, parse_date
from shardcrawl.crawler.extract.hard.state_sources import nested, sources
from shardcrawl.crawler.extract.model import Item
from shardcrawl.crawler.extract.page.document import Document
from shardcrawl.crawler.extract.text import plain, tidy, unescape
from shardcrawl.crawler.extract.urls import canonical, path_and_query

MAX_VALUES = 100_000

# Names are in lower case, and without underscores.
_TITLES = ("title", "headline", "articletitle", "posttitle", "subject")
_ADDRESSES = ("url", "permalink", "link", "href", "path", "uri", "canonicalurl")
_IDS = ("slug", "id", "articleid", "postid")
_AUTHORS = (
    "authors",
    "author",
    "authorname",
    "byline",
    "creator",
    "createdby",
    "writer",
    "user",
    "authorinfo",
)
_NAMES = ("name", "displayname", "fullname", "nickname", "username")
_TEXTS = ("content", "body", "html", "contenthtml", "bodyhtml", "markdown", "text", "poststream")
_DATES = (
    "publishedat",
    "datepublished",
    "published",
    "publishtime",
    "pubdate",
    "date",
    "createdat",
    "createtime",
)
_NEXT = ("next", "nexturl", "nextpage", "nextpageurl")
_MORE = ("hasmore", "hasnext", "hasnextpage", "nextcursor", *_NEXT)
_ASIDE = re.compile(r"comment|repl|related|prev|next|recommend|site|seo|meta$", re.IGNORECASE)

Fields = dict[str, Any]


@dataclass(slots=True)
class State:
    post: Item | None = None  # The page's own.
    links: list[str] = field(default_factory=list)
    has_more: bool = False  # It speaks of a further page, and gives no address for it.


def read(document: Document, html: str, clock: Clock) -> State:
    state = State()
    roots = list(sources(document, html))
    by_key: Fields = {}  # Apollo refers to an object by its key in the cache.
    titled: list[tuple[Fields, bool]] = []
    for holder, stands_alone in _objects(roots):
        by_key |= {key: value for key, value in holder.items() if ":" in key}
        fields = _fields(holder)
        if _text(fields, _TITLES):
            titled.append((fields, stands_alone))
        if following := _address(fields, _NEXT):
            state.links.append(following)
        elif any(fields.get(name) and not isinstance(fields[name], dict) for name in _MORE):
            state.has_more = True
    if not titled:
        return State()
    if own := _own_post(titled, document):
        authors = next(filter(None, (_names(own.get(name), by_key) for name in _AUTHORS)), [])
        dates = (parse_date(str(own[name])[:100], clock) for name in _DATES if own.get(name))
        state.post = Item(_title(own), authors, document.url, next(filter(None, dates), None))
    state.links += _links([fields for fields, _ in titled if fields is not own], document)
    return state


def _objects(roots: list[Any]) -> Iterator[tuple[Fields, bool]]:
    """Each object, outermost first, and whether it stands outside any list or side matter."""
    queue = [(root, True) for root in roots]
    for value, stands_alone in queue:  # It grows as it is read.
        if isinstance(value, str):
            value = nested(value)
        if len(queue) > MAX_VALUES:
            return
        if isinstance(value, list):
            queue += [(each, stands_alone and len(value) == 1) for each in value]
        elif isinstance(value, dict):
            yield value, stands_alone
            queue += [(each, stands_alone and not _ASIDE.search(key)) for key, each in value.items()]


def _fields(holder: Fields) -> Fields:
    """Some keep a part of a post's fields one level down."""
    inner = (holder.get(name) for name in ("frontmatter", "attributes", "fields", "details"))
    parts = [part for part in (*inner, holder) if isinstance(part, dict)]
    return {key.lower().replace("_", ""): value for part in parts for key, value in part.items()}


def _text(fields: Fields, names: tuple[str, ...]) -> str:
    for name in names:
        value = fields.get(name)
        if isinstance(value, dict):
            value = value.get("rendered") or value.get("current")  # As WordPress and Sanity have it.
        if isinstance(value, str) and value.strip():
            return value[:2000]
    return ""


def _title(fields: Fields) -> str:
    title = _text(fields, _TITLES)
    return plain(title) if "</" in title else tidy(unescape(title))


def _address(fields: Fields, names: tuple[str, ...]) -> str:
    texts = (_text(fields, (name,)) for name in names)
    return next((text for text in texts if text.startswith(("/", "?", "#/", "http://", "https://"))), "")


def _ids(fields: Fields) -> list[str]:
    texts = (str(fields[name]) if type(fields.get(name)) is int else _text(fields, (name,)) for name in _IDS)
    return [text.strip("/") for text in texts if text.strip("/")]


def _own_post(titled: list[tuple[Fields, bool]], document: Document) -> Fields | None:
    """The post that has the page's address or id, or else the only whole one that stands alone."""
    path, query = path_and_query(document.url)
    if (path, query) == ("/", ""):
        return None
    last_part = unquote(path.rstrip("/").rpartition("/")[2]).removesuffix(".html")
    own_ids = {last_part, *re.findall(r"(?:^|&)(?:\w*id|p|slug)=([^&]+)", unquote(query))}
    whole = []
    for fields, stands_alone in titled:
        has_author, has_text, has_date = (any(map(fields.get, names)) for names in (_AUTHORS, _TEXTS, _DATES))
        address = canonical(_address(fields, _ADDRESSES) or "about:blank", document.base)
        is_named = document.is_own(address) if address else not own_ids.isdisjoint(_ids(fields))
        # On /page/2, the teaser of the post with the id 2 is not the page's own.
        is_teaser = not (address or stands_alone) and "/page" in path
        if is_named and not is_teaser and (has_author or (has_text and has_date)):
            return fields
        if stands_alone and has_text and (has_author or has_date) and not address:
            whole.append(fields)
    return whole[0] if len({_title(fields) for fields in whole}) == 1 else None


def _names(value: Any, by_key: Fields, depth: int = 0) -> list[str]:
    if isinstance(value, str):
        return split_names(tidy(unescape(value[:1000])))
    if isinstance(value, dict) and depth < 4:
        fields = _fields(value)
        inner = fields.get("node") or fields.get("data") or by_key.get(_text(fields, ("ref",)))
        return _names(_text(fields, _NAMES) or inner, by_key, depth + 1)
    if isinstance(value, list) and depth < 4:
        return list(dict.fromkeys(name for each in value[:100] for name in _names(each, by_key, depth + 1)))
    return []


def _links(posts: list[Fields], document: Document) -> list[str]:
    """A post that has only a slug gets its address from the way that the page links to another."""
    links = [address for fields in posts if (address := _address(fields, _ADDRESSES))]
    slugs = [
        slug for fields in posts if not _address(fields, _ADDRESSES) and (slug := _text(fields, ("slug",)))
    ]
    known = {slug.strip("/") for slug in slugs}
    for anchor in document.anchors if slugs else ():
        href = anchor.attrs.get("href") or ""
        folder, _, name = href.rstrip("/").rpartition("/")
        if unquote(name) in known:
            end = "/" if href.endswith("/") else ""
            return links + [f"{folder}/{quote(slug.strip('/'), errors='replace')}{end}" for slug in slugs]
    return links
