"""A parsed page, and what its metadata declares."""

import json
import re
from functools import cached_property
from typing import Any

from selectolax.lexbor import LexborNode

from shardcrawl.crawler.extract.page.markup import full_end, parse
from shardcrawl.crawler.extract.text import fold, tidy, width
from shardcrawl.crawler.extract.urls import canonical

MAX_METADATA_CHARS = 2000
MAX_JSON_LD_OBJECTS = 300
SMALL_TAGS = 400

_SCAN = "meta,link,h1,title,script[type],iframe,base,frame,area"
_ARTICLE_TYPE = re.compile(r"Article|Posting|Report$|Recipe|Review$|Question|^HowTo$|BlogPost|Episode$", re.I)
_FORUM_SIGN = re.compile(
    r"forum|thread|topic(?!s/)|bbs|discu|/[td]/|/questions/|board\b|community|phpbb|phpwind|vbulletin|xenforo|ipsapp"
    r"|read\.php|论坛|論壇|社区|贴吧"
)
_JSON_START = re.compile(r"\[\s*+\{|\{")
_JSON = json.JSONDecoder(strict=False)


class Document:
    def __init__(self, html: bytes, url: str, *, whole: bool = False) -> None:
        """`html` is UTF-8. Unless it is wanted `whole`, the end of a huge page gets no tree."""
        self.url = url
        end = len(html) if whole else full_end(html)
        self.html, self.rest = html[:end], memoryview(html)[end:]
        self.tree = parse(self.html)
        self.title = ""
        self.base = url
        self.meta: dict[str, list[str]] = {}  # By name, property or http-equiv, in lower case.
        self.microdata: dict[str, str] = {}  # The first <meta> with each itemprop.
        self.relations: list[tuple[list[str], str, str]] = []  # Each <link>'s rel words, type and href.
        self.embedded: list[str] = []  # The addresses of frames and image maps.
        self.headings: list[LexborNode] = []  # Each <h1>.
        self._json_ld: list[LexborNode] = []
        self._scan()

    def _scan(self) -> None:
        base = None
        for node in self.tree.css(_SCAN):
            tag = node.tag
            if tag == "h1":
                self.headings.append(node)
                continue
            attributes = node.attributes
            if tag == "meta":
                content = attributes.get("content")
                if content:
                    if name := attributes.get("itemprop"):
                        self.microdata.setdefault(name, content)
                    for key in ("name", "property", "http-equiv"):
                        if name := (attributes.get(key) or "").strip():
                            self.meta.setdefault(name.lower(), []).append(content)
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

    @cached_property
    def anchors(self) -> list[LexborNode]:
        return self.tree.tags("a")

    @cached_property
    def language(self) -> str:
        root = self.tree.root
        return (root.attrs.get("lang") or "").lower().replace("_", "-") if root is not None else ""

    @cached_property
    def body_classes(self) -> set[str]:
        body = self.tree.body
        return (
            set((body.attrs.get("class") or "")[:MAX_METADATA_CHARS].split()) if body is not None else set()
        )

    @cached_property
    def is_forum(self) -> bool:
        """A guess from the address, the end of <title>, and what the engine says of itself."""
        if any("DiscussionForumPosting" in types_of(each) for each in self.articles):
            return True
        engine_classes = [
            name for name in self.body_classes if name.startswith(("pg_", "section-", "ips", "bb"))
        ]
        signs = [self.url[:80], self.title[-25:], self.first("generator"), *engine_classes]
        return _FORUM_SIGN.search(" ".join(signs).lower()) is not None

    @cached_property
    def sure_headline(self) -> LexborNode | None:
        """An <h1> that a declared title repeats, and that is too long to be the name of a site."""
        declared = fold(f"{self.title} {self.first('og:title')}")
        texts = ((node, fold(node.text()[:MAX_METADATA_CHARS])) for node in self.headings[:2])
        return next((node for node, text in texts if width(text) > 24 and text in declared), None)

    @cached_property
    def is_bare(self) -> bool:
        """Whether it has none of the metadata that publishing tools add, as on a hand-written page."""
        return not self.objects and "og:title" not in self.meta and "og:site_name" not in self.meta

    @property
    def is_small(self) -> bool:
        """Whether it has little markup around its post, as a plain generator writes it."""
        html = self.html
        return len(html) < 200 * SMALL_TAGS and html.count(b"<") - 2 * html.count(b"<p>") < SMALL_TAGS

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
