"""Results as text for a terminal, and as JSON."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime, tzinfo

from shardcrawl.pipelines.moments import iso
from shardcrawl.pipelines.search.results import Item, Page
from shardcrawl.pipelines.search.text import Clause, highlight

# What a terminal would obey rather than show: controls, line separators and changes of direction.
_OBEYED = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_MATCH, _DIM, _PLAIN = "\x1b[1;33m", "\x1b[2m", "\x1b[0m"


def _inert(text: str) -> str:
    return _OBEYED.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def as_json(page: Page) -> str:
    """One line, in the shape of `/api/items`."""
    return _inert(json.dumps(asdict(page), ensure_ascii=False, default=iso))


def as_text(item: Item, clauses: Sequence[Clause], colour: bool, zone: tzinfo = UTC) -> str:
    """The title on one line, and the rest on the next."""

    def styled(text: str, style: str) -> str:
        return f"{style}{_inert(text)}{_PLAIN}" if colour and style else _inert(text)

    def highlighted(text: str) -> str:
        return "".join(styled(piece, _MATCH if hit else "") for piece, hit in highlight(text, clauses))

    facts = [_day(item, zone), item.url, "" if item.is_valid else "(dead link)"]
    parts = [highlighted(item.author), *(styled(fact, _DIM) for fact in facts if fact)]
    return f"{highlighted(item.title)}\n    {'  '.join(filter(None, parts))}"


def _day(item: Item, zone: tzinfo) -> str:
    moment = item.published_at or item.crawled_at
    if isinstance(moment, datetime):
        with suppress(OverflowError):  # The last day of the year 9999 has no later zone.
            moment = moment.astimezone(zone)
        moment = moment.date()
    return iso(moment) if item.published_at else f"crawled {iso(moment)}"


def summary(page: Page, store_location: str) -> str:
    if not page.stored:
        return f"{store_location} holds no items. Start with: shardcrawl crawl site -a start=URL"
    if not page.items and not page.next_cursor:
        return "No results."
    shown = f"{len(page.items)} of {page.total:,}."
    return f"{shown} Next: --cursor {page.next_cursor}" if page.next_cursor else shown
