"""A page's inline scripts. They are found in its text, since its tree may leave them out."""

import re
from collections.abc import Iterator

_MAX_SCRIPTS = 200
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
