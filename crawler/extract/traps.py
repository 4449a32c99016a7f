"""Ends endless URL spaces, with no state but a short trail that each request inherits from its parent.

A page that shows something new has full credit. A page that shows only what a recent ancestor showed is
*barren*: it pays for the hop, and splits what is left among the links that lead to more pages like itself.
So a trap costs a bounded number of requests however it branches, while an archive that keeps showing new
posts is followed to its end.
"""

import re
import zlib
from collections.abc import Sequence
from typing import NamedTuple

from shardcrawl.crawler.extract.model import NextRequest, Page
from shardcrawl.crawler.extract.urls import path_and_query

FULL_CREDIT = 200
CALENDAR_HOP = 8  # What a barren calendar page pays: two empty years are crossed. Others pay 1.
REMEMBERED = 3  # The digests that a trail holds.

_CALENDAR = re.compile(
    r"[?&][\w-]{0,20}(?:month|year|week|date|day|calendar)[\w-]{0,20}=-?\d|[?&](?:ym|cal)=\d"
    r"|/(?:calendar|month|week|day|year)/[\d/-]+$|/\d{4}[/-]\d\d?(?:[/-]\d\d?)?/?$",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"-?\d+")
_VALUE = re.compile(r"=[^&]*")


class Onward(NamedTuple):
    links: list[str]  # Those to queue.
    next: list[NextRequest]  # Those of `page.next` to queue.
    trail: list[int]  # For each of them to carry: depth, credit, digests. It is plain JSON.
    skipped: dict[str, int]  # By cause: `too_deep` or `endless`.


def onward(trail: Sequence[int] | None, url: str, page: Page, links: list[str], max_depth: int) -> Onward:
    """Which of a page's links to queue. Call it once a page.

    `trail` came with the page's request, and is None for a start URL. `links` are the page's links that are
    in scope and, as far as this node knows, not yet seen. A redirect or a retry keeps its trail as it is.
    """
    depth, credit, *digests = trail or (0, FULL_CREDIT)
    wanted = len(links) + len(page.next)
    if not wanted:
        return Onward([], [], [], {})
    if depth >= max_depth:
        return Onward([], [], [], {"too_deep": wanted})
    calendar = bool(_CALENDAR.search(url))
    digest = _digest(url, page, calendar)
    if digest not in digests:
        # A trap's sections may each look new once, so the oldest digest goes only when it must.
        return Onward(links, page.next, [depth + 1, FULL_CREDIT, digest, *digests[: REMEMBERED - 1]], {})
    shape = _Shape(url)
    others = [link for link in links if not shape.leads_on(link) and not link.startswith(shape.folder)]
    credit = (credit - (CALENDAR_HOP if calendar else 1)) // max(1, wanted - len(others))
    if credit > 0:
        return Onward(links, page.next, [depth + 1, credit, *digests], {})
    skipped = {"endless": wanted - len(others)} if wanted > len(others) else {}
    return Onward(others, [], [depth + 1, 0, *digests], skipped)


def _digest(url: str, page: Page, calendar: bool) -> int:
    """A checksum of what the page shows, without all that a trap varies from page to page."""
    if page.items and not calendar and (page.kind == "post" or page.matched):
        shown = [item.title for item in page.items]
    else:
        shape = _Shape(url)
        shown = [link.removeprefix(shape.folder) for link in page.links if not shape.leads_on(link)]
        if not calendar:
            shown.append(_NUMBER.sub("", page.title))
    return zlib.crc32("\n".join(shown).encode(errors="replace"))


class _Shape:
    """Tells the links that only vary a URL: by a number, a date or a parameter."""

    def __init__(self, url: str) -> None:
        address, _, query = url.partition("?")
        self.folder = address[: address.rfind("/") + 1]
        self._address = address
        self._stem = _NUMBER.sub("", address)
        self._names = set(_VALUE.sub("", query).split("&")) if query else set()

    def leads_on(self, link: str) -> bool:
        address, _, query = link.partition("?")
        if address == self._address:
            if self._names and self._names <= set(_VALUE.sub("", query).split("&")):
                return True
        elif _NUMBER.sub("", address) == self._stem:
            return True
        return bool(_CALENDAR.search("?".join(path_and_query(link)).removesuffix("?")))
