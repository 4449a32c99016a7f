"""The authors that a page declares in JSON-LD and meta tags."""

import re
from collections.abc import Iterator
from typing import Any

from shardcrawl.crawler.extract.byline.names import split_names
from shardcrawl.crawler.extract.model import Offer
from shardcrawl.crawler.extract.page.document import Document, types_of
from shardcrawl.crawler.extract.text import plain, tidy, unescape

_WEIGHTS = {"citation_author": 5.0, "author": 3.0, "parsely-author": 3.0, "sailthru.author": 3.0, "byl": 3.0}
_USUAL_WEIGHT = 2.7
_AUTHOR_KEY = re.compile(r"(?:.{0,30}[:._-])?authors?(?:[_-]?name)?|byl|dc(?:terms)?[.:]creator")
_WRITTEN_BY = re.compile(r"written by|verfasst von|geschrieben von|écrit par|escrito por|作者", re.IGNORECASE)


def from_json_ld(document: Document) -> Iterator[Offer]:
    by_id = {
        each["@id"]: each for each in document.objects if isinstance(each.get("@id"), str) and "name" in each
    }
    pages = [
        each for each in document.objects if "WebPage" in types_of(each) or "VideoObject" in types_of(each)
    ]
    for thing in document.articles + pages:
        given: Any = thing.get("author") or thing.get("creator")
        names, people = [], False
        for author in given[:50] if isinstance(given, list) else [given]:
            if isinstance(author, dict):
                author = author if "name" in author else by_id.get(str(author.get("@id")), {})
                people = people or not any("Organization" in each for each in types_of(author))
                author = author.get("name")
            else:
                people = True
            for name in author[:50] if isinstance(author, list) else [author]:
                names += split_names(plain(name[:1000])) if isinstance(name, str) else []
        if names:
            yield Offer("JSON-LD", names, 4.5 if people else 2.4)
            return


def from_meta(document: Document) -> Iterator[Offer]:
    keys = [
        key
        for key in document.meta
        if ("aut" in key or "creator" in key or key == "byl") and _AUTHOR_KEY.fullmatch(key)
    ]
    if _WRITTEN_BY.fullmatch(document.first("twitter:label1")):
        keys.append("twitter:data1")
    for key in keys[:8]:
        names = []
        for content in document.meta.get(key, ())[:50]:
            content = tidy(unescape(content[:1000]))
            if key.startswith(("citation", "dc")) and re.fullmatch(r"[^,\s]+, [^,]+", content):
                content = " ".join(reversed(content.split(", ")))
            names += split_names(content) if "://" not in content else []
        if names:
            yield Offer(f"meta {key}", names, _WEIGHTS.get(key, _USUAL_WEIGHT))
