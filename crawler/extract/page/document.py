"""A parsed page, and what its metadata declares."""

import json
import re
from functools import cached_property
from typing import Any

from selectolax.lexbor import LexborNode

from shardcrawl.crawler.extract.page.markup import parse
from shardcrawl.crawler.extract.text import tidy
from shardcrawl.crawler.extract.urls import canonical

MAX_METADATA_CHARS = 2000
MAX_JSON_LD_OBJECTS = 300

_SCAN = "meta,link,h2,h1,title,script[type],iframe,base,frame,area"
_ARTICLE_TYPE = re.compile(r"Article|Posting|Report$|Recipe|Review$|Question|^HowTo$|BlogPost|Episode$", re.I)
_JSON_START = re.compile(r"\[\s*+\{|\{")
_JSON = json.JSONDecoder(strict=False)


class Document:
    def __init__(self, html: bytes, url: str, rest: bytes | memoryview = b"") -> None:
        """`html` is UTF-8. `rest` follows it on the page, and gets no tree."""
        self.url = url
        self.html, self.rest = html, rest
        self.tree = parse(self.html)
        self.title = ""
        self.base = url
        self.meta: dict[str, list[str]] = {}  # By name, property or http-equiv, in lower case.
        self.relations: list[tuple[list[str], str, str]] = []  # Each <link>'s rel words, type and href.
        self.embedded: list[str] = []  # The addresses of frames and image maps.
        self.headings: list[LexborNode] = []  # Each h1 and h2.
        self._json_ld: list[LexborNode] = []
        self._scan()

    def _scan(self) -> None:
        base = None
        for node in self.tree.css(_SCAN):
            tag = node.tag
            if tag in ("h1", "h2"):
                self.headings.append(node)
                continue
            attributes = node.attributes
            if tag == "meta":
                content = attributes.get("content")
                if content:
                    for key in ("name", "property", "http-equiv"):
                        if name := attributes.get(key):
                            self.meta.setdefault(name.strip().lower(), []).append(content)
            elif tag == "link":
                rel, href = attributes.get("rel"), attributes.get("href")
                if rel and href and rel != "stylesheet":
                    self.relations.append((rel.lower().split(), (attributes.get("type") or "").lower(), href))
            elif tag == "script":
                if "ld+json" in (attributes.get("type") or "").lower():
                    self._json_ld.append(node)
            elif tag == "title":
                if not self.title and (node.parent is None or node.parent.tag not in ("svg", "symbol", "g")):
                    self.title = tidy(node.text()[:MAX_METADATA_CHARS])
            elif tag == "base":
                base = attributes.get("href") if base is None else base
            elif address := attributes.get("href" if tag == "area" else "src"):
                self.embedded.append(address)
        if base:
            self.base = canonical(base, self.url) or self.url

    def first(self, *names: str) -> str:
        """The content of the first of these meta tags that has any."""
        for name in names:
            for content in self.meta.get(name, ()):
                if text := tidy(content[:MAX_METADATA_CHARS]):
                    return text
        return ""

    def is_own(self, url: str) -> bool:
        """Whether a canonical URL is one of this page's addresses."""
        return _loosely(url) in self._addresses

    @cached_property
    def _addresses(self) -> set[str]:
        declared = next((href for words, _, href in self.relations if "canonical" in words), "")
        given = (declared, self.first("og:url"))
        return {_loosely(canonical(href, self.base) or self.url) for href in given if href} | {
            _loosely(self.url)
        }

    @cached_property
    def objects(self) -> list[dict[str, Any]]:
        """The JSON-LD objects that describe this page. The members of lists and comments are left out."""
        queue: list[Any] = []
        for node in self._json_ld[:MAX_JSON_LD_OBJECTS]:
            text = node.text()
            start = _JSON_START.search(text)  # Some wrap it in a comment or in CDATA.
            if start is None:
                continue
            try:
                queue.append(_leniently(text[start.start() :]))
            except (ValueError, RecursionError):
                continue
        objects = []
        for value in queue:  # It grows as it is read.
            if isinstance(value, list):
                queue += value[:MAX_JSON_LD_OBJECTS]
            elif isinstance(value, dict):
                objects.append(value)
                queue += [value[key] for key in ("@graph", "mainEntity") if key in value]
        return objects[:MAX_JSON_LD_OBJECTS]

    @cached_property
    def articles(self) -> list[dict[str, Any]]:
        return [each for each in self.objects if any(map(_ARTICLE_TYPE.search, types_of(each)))]


def _leniently(text: str) -> Any:
    """Templates leave a comma before a closing bracket, or something after the last."""
    try:
        return _JSON.raw_decode(text)[0]
    except ValueError:
        return _JSON.raw_decode(re.sub(r",(?=\s*+[\]}])", "", text))[0]


def _loosely(url: str) -> str:
    return url.partition("://")[2].removeprefix("www.").removesuffix("index.html").rstrip("/")


def types_of(thing: dict[str, Any]) -> list[str]:
    """The schema.org types of a JSON-LD object."""
    given = thing.get("@type")
    return [each[-60:] for each in (given if isinstance(given, list) else [given]) if isinstance(each, str)]
