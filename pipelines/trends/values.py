"""What an item is counted under. Both counters count with `tally`, so they cannot differ."""

import hashlib
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import datetime
from enum import IntEnum
from itertools import chain
from typing import Protocol

from shardcrawl.pipelines.clean import AUTHOR_SEPARATOR, TITLE_LENGTH, clean_text
from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.hosts import bare_host
from shardcrawl.pipelines.trends.windows import hour_of

DEFINITION = 1  # Raise it when any item would be counted differently. Stored counts are then rebuilt.
_NAME_BYTES = 24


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


class Item(Protocol):
    @property
    def title(self) -> str: ...
    @property
    def author(self) -> str: ...
    @property
    def host(self) -> str: ...
    @property
    def crawled_at(self) -> datetime: ...


def tally(items: Iterable[Item]) -> Tally:
    """An item counts once for its host, its title, each of its authors and each of its terms."""
    from shardcrawl.pipelines.trends.terms import (
        terms,  # Its dictionary is large, and readers do not need it.
    )

    by_hour = defaultdict(list)
    for item in items:
        by_hour[hour_of(item.crawled_at)].append(item)
    counts: Tally = {}
    for hour, group in by_hour.items():
        titles = [item.title for item in group]
        counts[int(Kind.ITEM), hour] = Counter({"": len(group)})
        for kind, values in (
            (Kind.HOST, (item.host.removeprefix("www.") for item in group)),
            (Kind.AUTHOR, chain.from_iterable(_authors(item.author) for item in group)),
            (Kind.TITLE, titles),
            (Kind.TERM, chain.from_iterable(map(terms, titles))),
        ):
            counts[int(kind), hour] = Counter(filter(None, values))
    return counts


def _authors(author: str) -> set[str]:
    return {name[:TITLE_LENGTH] for name in author.split(AUTHOR_SEPARATOR)}


def fold(text: str) -> str:
    """One spelling for upper and lower case, and for full-width and plain letters."""
    return unicodedata.normalize("NFKC", text).lower().replace("’", "'")


def as_counted(kind: Kind, typed: str) -> str:
    """The value that a person means by `typed`."""
    text = clean_text(typed)
    if kind is Kind.HOST:
        return bare_host(text)
    return fold(text) if kind is Kind.TERM else text[:TITLE_LENGTH]


def name_of(value: str) -> bytes:
    """A value's short key in the tables: its UTF-8, or its first 12 bytes and a 96-bit hash of it all."""
    data = value.encode()
    if len(data) < _NAME_BYTES:
        return data
    return data[: _NAME_BYTES // 2] + hashlib.blake2b(data, digest_size=_NAME_BYTES // 2).digest()
