"""Parses HTML in linear time.

The parser follows the HTML standard, whose algorithm is quadratic in the depth of nesting, in a tag's
attributes and in formatting tags left open. Cheap counts find the pages at risk, and those are rewritten
within limits, much as browsers limit them. Counts can be fooled, so the tree is also limited in size; the
links beyond it are found by a scan.
"""

import re
from collections import Counter
from collections.abc import Iterator

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser

from shardcrawl.crawler.extract.text import unescape

MAX_DEPTH = 200
MAX_ATTRIBUTES = 200
MAX_OPEN_FORMATTING = 16
MAX_TAGS = 30_000  # The headline and the byline are looked for among the first so many.
WINDOW_BYTES = 8192

_FORMATTING = b"b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u"
_FORMATTING_NAMES = frozenset(_FORMATTING.split(b"|"))
_LEFT_OPEN = re.compile(
    rb"<(?=[bcefinstuBCEFINSTU][^ap])(?i:(%b)([\s/][^<>]*+)(?!>[^<]*+</\1>))" % _FORMATTING
)
_ATTRIBUTE = rb"""(?:[\s/]*+[^\s/>][^\s/>=]*+(?:\s*+=\s*+(?:"[^"]*+"?|'[^']*+'?|[^\s>]*+))?+)"""
_ALLOWED = rb"%b{0,%d}+" % (_ATTRIBUTE, MAX_ATTRIBUTES)
_CROWDED = re.compile(rb"</?[a-zA-Z][^\s/>]*+%b%b" % (_ALLOWED, _ATTRIBUTE))
_TOKEN = re.compile(
    rb"<(?:!--.*?(?:-->|\Z)|(script|style|textarea|title)(?=[\s/>])%b[\s/]*+>(?:[^<]++|<(?!/\1))*+"
    rb"|(/?)([a-z][^\s/>]*+)%b(%b*+)[\s/]*+>?)" % (_ALLOWED, _ALLOWED, _ATTRIBUTE),
    re.IGNORECASE | re.DOTALL,
)
_VOID = b"area base br col embed frame hr img input keygen link meta param source track wbr "
_NEVER_NESTED = frozenset((_VOID + b"a p li dt dd option tr td th tbody head").split())
_OFTEN_UNCLOSED = _NEVER_NESTED | {b"path", b"use"}
_NAME = re.compile(rb"<(/?[a-zA-Z]\w*+)")
_BLOCK_END = re.compile(rb"</(?:p|div|li|dd|tr)>")
_LINK = re.compile(
    rb"""<(?=[aAiIfFsStT!][^\sp]|[aA]\s)(?:!--.*?(?:-->|\Z)|(script|style|textarea|template)\b(?:[^<]++|<(?!/\1))*+
    |(?:a|area|i?frame)(?=\s)(?:\s++(?!(?:href|src)\s*+=)[^\s<>=]++(?:\s*+=\s*+(?:"[^"]*+"|'[^']*+'|[^\s<>]*+))?+)*+
    \s*+(?:href|src)\s*+=\s*+(?:"([^"\#]*+(?:(?<=&)\#[^"]*+)?)|'([^']*+)|([^\s<>]*+)))""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)


def parse(html: bytes) -> LexborHTMLParser:
    """The tree of UTF-8 markup."""
    if _at_risk(html):
        html = _limited(html)
    return LexborHTMLParser(html, options=LexborDocumentOptions.WO_EVENTS)


def full_end(html: bytes) -> int:
    """Where the largest tree that is built ends. For nearly every page, that is its end."""
    if len(html) < 10 * MAX_TAGS or html.count(b"<") <= MAX_TAGS:
        return len(html)
    tags = 0
    for start in range(0, len(html), WINDOW_BYTES):
        if tags > MAX_TAGS:
            return _cut(html, start) or start
        tags += html.count(b"<", start, start + WINDOW_BYTES)
    return len(html)


def _cut(html: bytes, start: int) -> int | None:
    """The end of a block soon after `start`, outside scripts and comments."""
    cut = _BLOCK_END.search(html, start, start + WINDOW_BYTES)
    if cut is None:
        return None
    for opening, closing in ((b"<script", b"</script"), (b"<!--", b"-->")):
        at = html.rfind(opening, 0, cut.end())
        if at >= 0 and html.find(closing, at, cut.end()) < 0:
            return None
    return cut.end()


def scan_links(html: bytes | memoryview) -> Iterator[str]:
    """The addresses in markup that has no tree."""
    for _, double, single, bare in dict.fromkeys(_LINK.findall(html)):
        if address := double or single or bare:
            yield unescape(address.decode(errors="replace"))


def _at_risk(html: bytes) -> bool:
    # A tag with thousands of attributes spans a window with no end tag.
    for start in range(0, len(html) - WINDOW_BYTES, WINDOW_BYTES):
        if html.find(b"</", start, start + WINDOW_BYTES) < 0:
            opening = html.rfind(b"<", max(0, start - 2 * WINDOW_BYTES), start + 1)
            if _CROWDED.match(html, max(0, opening), start + WINDOW_BYTES):
                return True
    tags = html.count(b"<")
    if tags < 1000:
        return False
    if len(html) < 10 * tags or tags > MAX_TAGS + WINDOW_BYTES:
        return True
    if (tags > 3000 or len(html) < 40 * tags) and tags - 2 * html.count(b"</") > 500 + tags // 8:
        names = Counter(map(bytes.lower, _NAME.findall(html)))
        nesting = (name for name in names if name[:1] != b"/" and name not in _OFTEN_UNCLOSED)
        if sum(max(0, names[name] - names[b"/" + name]) for name in nesting) > 500:
            return True
    return len(set(_LEFT_OPEN.findall(html))) > 2 * MAX_OPEN_FORMATTING


def _limited(html: bytes) -> bytes:
    """Drops the start tags that nest too deep, and the attributes past the limit."""
    stack: list[bytes] = []
    depths: Counter[bytes] = Counter()  # How many elements of each name are on the stack.
    formatting: Counter[bytes] = Counter()  # These outlive the stack: the parser reopens them in each block.
    once: set[bytes] = set()

    def rewrite(token: re.Match[bytes]) -> bytes:
        _, closing, name, excess = token.groups()
        if not name:
            return token[0]
        name = name.lower()
        tag = html[token.start() : token.start(4)] + b">" if excess else token[0]
        if name in _NEVER_NESTED or (name in _OFTEN_UNCLOSED and tag.endswith(b"/>") and depths[b"svg"]):
            return tag
        if name in (b"html", b"body"):  # Each further one adds its attributes to the first.
            repeated = closing + name in once
            once.add(closing + name)
            return b"" if repeated else tag
        if name in _FORMATTING_NAMES:
            if not closing and formatting.total() >= MAX_OPEN_FORMATTING:
                return b""
            formatting[name] = max(0, formatting[name] + (-1 if closing else 1))
        elif closing:
            while depths[name]:
                depths[stack[-1]] -= 1
                if stack.pop() == name:
                    break
        elif len(stack) < MAX_DEPTH + (4 if name in (b"h1", b"h2") else 0):
            stack.append(name)
            depths[name] += 1
        else:
            return b"<br>"
        return tag

    return _TOKEN.sub(rewrite, html)
