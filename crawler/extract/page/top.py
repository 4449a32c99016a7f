"""Finds the part of a large page that is worth a tree.

Half of a real page is scripts and styles, and two thirds of the remainder follow the byline.
"""

import re
from typing import NamedTuple

from shardcrawl.crawler.extract.byline.byline_ending import may_be_signed
from shardcrawl.crawler.extract.page.markup import BLOCK_END, MAX_TAGS, WINDOW_BYTES, full_end

SMALL_BYTES = 24_576  # A page up to this size is parsed as it is.
MARGIN_BYTES = 8192  # How far a short tree reaches past the last sign of a headline or a byline.
MAX_LANDMARKS = 2000
MAX_LATE_JSON_LD = 20
MAX_MENTIONS = 100

# What looks like a tag inside any of these but <h1> is none.
_LANDMARK = re.compile(
    rb"<(?=[sStTh!][cCtTiIeE1-])(?:((?i:script|style|title|textarea))(?:\s[^<>]*+)?>|!--|h1[\s>])"
)
_BULK = (b"script", b"style", b"!-")
_CLOSING = {name: re.compile(b"</(?i:%b)" % name) for name in (b"script", b"style", b"title", b"textarea")}
_CLOSING[b"!-"] = re.compile(b"--!?>")
_HAN = re.compile(rb"[\xe4-\xe9]")
_SIGNS = (b"uthor", b"yline", b"autor")
_MARK = re.compile(rb"uthor(?!i[stz])|(?<=[bB])yline|(?<![a-z])autor(?:en|in|e)?(?![a-z])")


class Part(NamedTuple):
    html: bytes  # To be parsed.
    rest: memoryview  # What follows it on the page. Only links are read there.


class Splitter:
    """Goes through a page once, and leaves out what is inside its scripts, styles and comments."""

    def __init__(self, html: bytes) -> None:
        self._html = html
        self._kept = bytearray()
        self._at = 0
        self._headings: list[int] = []  # Where each <h1> stands in what is kept.
        self._budget = MAX_LANDMARKS
        self._unsigned: bool | None = None

    def short(self) -> Part | None:
        """The top of the page, if the headline and any byline are likely to be there."""
        html, kept = self._html, self._kept
        if len(html) <= SMALL_BYTES:
            return None
        while not self._headings and self._step(len(html)):
            pass
        if not self._headings or len(kept) > 10 * MAX_TAGS:
            return None
        start = self._at
        self._advance(MARGIN_BYTES)
        # Chinese bylines have no signs, and often stand below the text.
        if not self._looks_signed(self._headings[-1]) and (
            _HAN.search(html, start, start + 400) or not self.rest_is_unsigned()
        ):
            return None
        if (
            not self._end_block()
            or self._at > len(html) - MARGIN_BYTES
            or html.find(b'"robots"', self._at) >= 0
        ):
            return None
        described = b'"headline"' in kept
        return Part(
            bytes(kept) + (b"" if described else _json_ld(html, self._at)), memoryview(html)[self._at :]
        )

    def full(self) -> Part:
        html = self._html
        if len(html) > SMALL_BYTES:
            while self._step(len(html)):
                pass
            html = bytes(self._kept) + html[self._at :]
        end = full_end(html)
        return Part(html[:end], memoryview(html)[end:])

    def rest_is_unsigned(self) -> bool:
        """Whether what follows the short part shows no sign of a headline or a byline."""
        if self._unsigned is None:
            html, start = self._html, self._at
            marked = html.find(b"<h1", start) >= 0 or any(_marks(sign, html, start) for sign in _SIGNS)
            self._unsigned = not marked and not may_be_signed(html, start)
        return self._unsigned

    def _looks_signed(self, heading: int) -> bool:
        near = self._kept[max(0, heading - 1000) :]
        return any(sign in near for sign in _SIGNS) or self._kept.find(b'"author"') >= 0

    def _step(self, end: int) -> bool:
        """Keep all up to the next landmark, and pass it. False if none starts before `end`."""
        html = self._html
        match = _LANDMARK.search(html, self._at, end + 1000) if self._budget else None
        if match is None or match.start() >= end:
            self._kept += html[self._at : end]
            self._at = max(self._at, end)
            return False
        self._budget -= 1
        start, end = match.span()
        name = (match[1] or match[0][1:3]).lower()
        if name == b"h1":
            self._kept += html[self._at : end]
            self._headings.append(len(self._kept))
            self._at = end
            return True
        closing = _CLOSING[name].search(html, end - 2)
        resume = max(end, closing.start()) if closing else len(html)
        # After anything but a tag, it may be part of an attribute's value.
        is_bulk = name in _BULK and closing and html[max(0, start - 200) : start].rstrip()[-1:] in b">"
        self._kept += html[self._at : end if is_bulk and b"ld+json" not in match[0].lower() else resume]
        self._at = resume
        return True

    def _advance(self, size: int) -> None:
        """Keep `size` more bytes, counted anew from each of the first few <h1>."""
        goal = len(self._kept) + size
        while len(self._kept) < goal and self._at < len(self._html):
            self._step(min(len(self._html), self._at + goal - len(self._kept)))
            goal = max(goal, self._headings[:3][-1] + size)

    def _end_block(self) -> bool:
        """Go on to the end of a block."""
        while self._budget and (cut := BLOCK_END.search(self._html, self._at, self._at + 4 * WINDOW_BYTES)):
            if not self._step(cut.end()):
                return True
        return False


def _marks(sign: bytes, html: bytes, start: int) -> bool:
    """Whether the sign stands in a tag or is a JSON key. In prose, or in `authority`, it marks no byline."""
    at = start - 1
    for _ in range(MAX_MENTIONS):
        at = html.find(sign, at + 1)
        if at < 0:
            return False
        if _MARK.match(html, at):
            before = html[max(0, at - WINDOW_BYTES) : at]
            if before.rfind(b"<") >= before.rfind(b">") or before.endswith(b'"a'):
                return True
    return True


def _json_ld(html: bytes, start: int) -> bytes:
    """The JSON-LD scripts after `start`. Many themes put them at the end of the page."""
    scripts = []
    for _ in range(MAX_LATE_JSON_LD):
        at = html.find(b"ld+json", start)
        end = html.find(b"</script>", at) if at >= 0 else -1
        if end < 0:
            break
        opening = html.rfind(b"<", start, at)
        if opening >= 0 and html.startswith(b"<script", opening) and html.find(b">", opening, at) < 0:
            scripts.append(html[opening:end] + b"</script>")
        start = end
    return b"".join(scripts)
