"""A page's scripts. The inline ones are found in its text, since its tree may leave them out."""

import re
from collections.abc import Iterator

from shardcrawl.crawler.extract.page.document import Document

ASKS_SERVER = re.compile(r"fetch\(|XMLHttpRequest|\.(?:ajax|getJSON)\(|\$\.(?:get|post)\(|axios")

_MAX_SCRIPTS = 200
_SHORT_CHARS = 6000  # A longer script is a library, which does a bit of everything.
_OPENING = re.compile(r"<(?:script|SCRIPT)\b([^<>]*+)>")
_CLOSING = re.compile(r"</(?:script|SCRIPT)")


def inline_scripts(html: str) -> Iterator[tuple[str, str]]:
    """The attributes and the code of each."""
    at = 0
    for _ in range(_MAX_SCRIPTS):
        opening = _OPENING.search(html, at)
        closing = opening and _CLOSING.search(html, opening.end())
        if not (opening and closing):
            return
        at = closing.end()
        if code := html[opening.end() : closing.start()].strip():
            yield opening[1], code


def short_scripts(html: str) -> Iterator[str]:
    """The code that was written for this page."""
    return (code for kind, code in inline_scripts(html) if len(code) <= _SHORT_CHARS and "json" not in kind)


def has_scripts(document: Document) -> bool:
    return document.tree.css_first("script:not([type*=json])") is not None
