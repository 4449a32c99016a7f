"""What an item is counted under. Both counters count with `tally`, so they cannot differ."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime, time, timedelta
from enum import IntEnum
from itertools import chain
from typing import Protocol, TypeVar

from shardcrawl.pipelines.clean import TITLE_LENGTH, clean_text, split_authors
from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.hosts import bare_host
from shardcrawl.pipelines.trends.terms import fold, terms
from shardcrawl.pipelines.trends.windows import DAWN, DAY, hour_of

DEFINITION = 1  # Raise it when any item would be counted differently. Stored counts are then rebuilt.
_BEFORE_ALL_WINDOWS = DAWN - DAY  # What is counted here is in the totals only.


class Kind(IntEnum):
    """The numbers are stored."""

    ITEM = 0  # Every item, under the value ''.
    HOST = 1
    AUTHOR = 2
    TITLE = 3
    TERM = 4

    @classmethod
    def named(cls, name: str) -> "Kind":
        if name not in KINDS:
            raise ConfigError(f"There are no counts by {name!r}. Choose one of {', '.join(KINDS)}.")
        return cls[name.upper()]


KINDS = ("author", "host", "title", "term")

Tally = dict[tuple[int, int], Counter[str]]  # (kind, hour) -> value -> items
RowHours = dict[int, int | None]  # Entries for the table trend_rows.


class Item(Protocol):
    @property
    def title(self) -> str: ...
    @property
    def author(self) -> str: ...
    @property
    def host(self) -> str: ...
    @property
    def crawled_at(self) -> datetime: ...
    @property
    def published_at(self) -> date | None: ...
    @property
    def is_archive(self) -> bool: ...


AnyItem = TypeVar("AnyItem", bound=Item)


def post_time(item: Item) -> datetime | None:
    """When a post appeared, as well as is known. None for an undated post from a site's archive."""
    published = item.published_at
    if isinstance(published, datetime):
        return published
    if published:
        # Noon in UTC falls on that day in nearly every zone. A post that was crawled sooner is not that new.
        midnight = datetime.combine(published, time(), UTC)
        return max(midnight, min(item.crawled_at, midnight + timedelta(hours=12)))
    return None if item.is_archive else item.crawled_at


def post_hour(item: Item) -> int:
    """The hour under which a post is counted."""
    moment = post_time(item)
    return _BEFORE_ALL_WINDOWS if moment is None else hour_of(moment)


def values_of(kind: Kind, item: Item) -> Iterable[str]:
    """The distinct values that an item counts under. The search index keeps the same ones."""
    if kind is Kind.TERM:
        return terms(item.title)
    if kind is Kind.AUTHOR:
        return {name[:TITLE_LENGTH] for name in split_authors(item.author)}
    if kind is Kind.ITEM:
        return [""]
    value = item.title if kind is Kind.TITLE else item.host.removeprefix("www.")
    return [value] if value else []


def tally(items: Iterable[AnyItem], hour: Callable[[AnyItem], int] = post_hour) -> Tally:
    """An item counts once for its host, its title, each of its authors and each of its terms."""
    by_hour = defaultdict(list)
    for item in items:
        by_hour[hour(item)].append(item)
    return {
        (int(kind), number): Counter(chain.from_iterable(values_of(kind, item) for item in group))
        for number, group in by_hour.items()
        for kind in Kind
    }


def as_counted(kind: Kind, typed: str) -> str:
    """The value that a person means by `typed`."""
    text = clean_text(typed)
    if kind is Kind.HOST:
        return bare_host(text)
    return fold(text) if kind is Kind.TERM else text[:TITLE_LENGTH]
