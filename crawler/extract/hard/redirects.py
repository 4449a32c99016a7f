"""Redirects that a script makes as the page loads. A computed one is left to the browser."""

import re

from shardcrawl.crawler.extract.hard.scripts import inline_scripts
from shardcrawl.crawler.extract.page.document import Document

PROMPT_SECONDS = 5  # A page that waits longer before it leaves is meant to be read.

_MAX_SCRIPT_CHARS = 2000
_COMMENT = re.compile(r"^\s*//.*|/\*.*?\*/", re.MULTILINE)
_QUOTED = r"""(?P<quote>["'`])(?P<text>(?:(?!(?P=quote)|\$\{).)++)(?P=quote)"""
_LEAVE = re.compile(
    r"(?<![\w$.])(?<!var )(?:(?:window|document|self|top|parent)\.)*location"
    r"(?:(?:\.href)?\s*+=(?!=)|\.(?:replace|assign)\s*+\()\s*+"
    rf"(?:{_QUOTED}|(?P<name>[\w$]++))"
    r"(?:\s*+\+\s*+(?:window\.)?location\.(?:hash|search))*+(?!\s*+[+.(\[?])"
)
# What may keep the statement from running at load: a condition, or a function that something else calls.
_GUARD = re.compile(
    r"\b(?:if|case|catch)\b|&&|\|\||\s\?\s|function\s+[\w$]|=\s*(?:function|\()|click|submit|key"
)
_ON_LOAD = re.compile(r"onload\s*=")
_WAIT_MS = re.compile(r",\s*+(\d{1,9})\s*+\)")
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|(.))")


def by_script(document: Document, html: str) -> str | None:
    """The address, as the script spells it."""
    body = document.tree.body
    on_load = (body.attrs.get("onload") or "") if body is not None else ""
    scripts = [on_load, *(code for _, code in inline_scripts(html))]
    short = (code for code in scripts if len(code) <= _MAX_SCRIPT_CHARS and "location" in code)
    return next(filter(None, map(_target_of, short)), None)


def _target_of(script: str) -> str | None:
    script = _COMMENT.sub("", script)
    leave = _LEAVE.search(script)
    if leave is None:
        return None
    before, after = script[: leave.start()], script[leave.end() :]
    if _GUARD.search(_ON_LOAD.sub("", re.sub(_QUOTED, _only_events, before))):
        return None
    wait = _WAIT_MS.search(after) if "setTimeout" in before else None
    if wait and int(wait[1]) > PROMPT_SECONDS * 1000:
        return None
    if leave["name"]:
        leave = re.search(rf"(?<![\w$.]){re.escape(leave['name'])}\s*=\s*{_QUOTED}(?!\s*\+)", before)
    return _ESCAPE.sub(_unescaped, leave["text"]) if leave else None


def _only_events(quoted: re.Match[str]) -> str:
    """Words in a string are no code, unless they name the event of a listener."""
    return quoted["text"] if quoted["text"].isalpha() else ""


def _unescaped(escape: re.Match[str]) -> str:
    return escape[3] or chr(int(escape[1] or escape[2], 16))
