"""The authors that a page declares in JSON-LD and meta tags."""

import re
from collections.abc import Iterator
from typing import Any

from shardcrawl.crawler.extract.byline.mention import Mention
from shardcrawl.crawler.extract.byline.names import split_names
from shardcrawl.crawler.extract.page.document import Document, types_of
from shardcrawl.crawler.extract.text import plain, tidy, unescape

MAX_AUTHORS = 50
ORGANIZATION = "is declared an organization"

_AUTHOR_KEY = re.compile(r"(?:.{0,30}[:._-])?authors?(?:[_-]?name)?|byl|dc(?:terms)?[.:]creator")
_WRITTEN_BY = re.compile(r"written by|verfasst von|geschrieben von|écrit par|escrito por|作者", re.IGNORECASE)


def declared_mentions(document: Document) -> list[Mention]:
    return [*_from_json_ld(document), *_from_meta(document)]


def starter_mentions(document: Document) -> list[Mention]:
    """Some forum engines name each message's poster in an attribute."""
    message = document.tree.css_first("[data-author]") if document.is_forum else None
    names = split_names(message.attrs.get("data-author") or "") if message is not None else []
    return [Mention(names, "the first message", [])] if names else []


def _from_json_ld(document: Document) -> Iterator[Mention]:
    by_id = {str(each["@id"]): each for each in document.objects if "@id" in each and "name" in each}
    pages = [each for each in document.objects if {"WebPage", "VideoObject"} & set(types_of(each))]
    for thing in document.articles + pages:
        names, is_body = [], True
        for author in _listed(thing.get("author") or thing.get("creator")):
            described = author if isinstance(author, dict) else {"name": author}
            if "name" not in described:
                described = by_id.get(str(described.get("@id")), {})
            is_body &= any("Organization" in each for each in types_of(described))
            for name in _listed(described.get("name")):
                names += split_names(plain(name[:1000])) if isinstance(name, str) else []
        if names:
            yield Mention(names, "JSON-LD", [ORGANIZATION] if is_body else [])
            return


def _listed(value: Any) -> list[Any]:
    return value[:MAX_AUTHORS] if isinstance(value, list) else [value]


def _from_meta(document: Document) -> Iterator[Mention]:
    keys = [key for key in document.meta if ("aut" in key or key[0] in "bd") and _AUTHOR_KEY.fullmatch(key)]
    if _WRITTEN_BY.fullmatch(document.first("twitter:label1")):
        keys.append("twitter:data1")
    for key in keys[:4]:
        names = []
        is_catalogued = key.startswith(("citation", "dc"))
        for content in document.meta.get(key, ())[:MAX_AUTHORS]:
            content = tidy(unescape(content[:1000]))
            if is_catalogued and re.fullmatch(r"[^,\s]+, [^,]+", content):
                content = " ".join(reversed(content.split(", ")))
            names += split_names(content) if "://" not in content else []
        if names:
            yield Mention(
                names, "a citation" if key.startswith("citation") else "a meta tag", [f"meta {key}"]
            )
    if names := split_names(document.microdata.get("author", "")):
        yield Mention(names, "a meta tag", ["meta itemprop"])
