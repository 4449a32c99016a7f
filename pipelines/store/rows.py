"""The values that the store hands out and takes in. Times are aware and in UTC."""

import json
import re
import zlib
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, NamedTuple

from shardcrawl.pipelines.errors import FormatError
from shardcrawl.pipelines.key import Key
from shardcrawl.pipelines.published import Published
from shardcrawl.pipelines.record import ITEM
from shardcrawl.pipelines.store.database import from_sql_time

CheckOrder = tuple[datetime | None, int]

# A row's states.
CURRENT = "current"  # The one row that stands for its post.
SUPERSEDED = "superseded"
HIDDEN = "hidden"  # It would be current, but its post is hidden.
ERASING = "erasing"  # Its text is kept until counts have been taken back. Never show it.
ERASED = "erased"

_POSITION = re.compile(r"1:([0-9a-f]*):([0-9]+):([0-9a-f]*)(?::([0-9]+):([0-9a-f]*))?")


class Row(NamedTuple):
    """A stored item."""

    id: int
    title: str
    author: str  # Several are joined by "; ". None is ''.
    url: str
    host: str
    crawled_at: datetime
    is_valid: bool
    checked_at: datetime | None
    splitmd5: int
    md5: str
    sha1: int
    extra: dict[str, Any]
    failures: int  # Failed checks in a row.
    failed_at: datetime | None  # When the last of them was counted.
    cause: str  # What the last check found wrong, or ''.
    published_at: Published | None = None
    post_id: int = 0  # The id of its post's first row.
    state: str = CURRENT
    source: str = ITEM
    is_archive: bool = False
    variant: str = ""  # Set on a row that DEDUP_KEY keyed.

    @classmethod
    def from_sql(cls, row: tuple[Any, ...]) -> "Row":
        """From the columns of `schema.COLUMNS`, as a post of one row. `details.applied` adds the rest."""
        try:
            return cls(
                row[0],
                row[1],
                row[2],
                row[3],
                row[4],
                from_sql_time(row[5]),
                bool(row[6]),
                row[7] and from_sql_time(row[7]),
                row[8],
                row[9],
                row[10],
                json.loads(row[11]) if row[11] else {},
                row[12],
                row[13] and from_sql_time(row[13]),
                row[14] or "",
                None,
                row[0],
            )
        except (ValueError, TypeError) as error:
            raise FormatError(
                f"Row {row[0]} has a bad time or `extra` ({error}). Correct it in SQL."
            ) from error

    @property
    def key(self) -> Key:
        return Key(self.splitmd5, self.md5, self.sha1)

    @property
    def is_current(self) -> bool:
        return self.state == CURRENT

    @property
    def check_order(self) -> CheckOrder:
        """Pass the last row's as `after` to get the next page of `Store.due_for_check`."""
        return self.checked_at, self.id


class Outcome(NamedTuple):
    """What became of a record."""

    kind: Literal["new", "version", "revived", "sighting", "duplicate", "erased"]
    id: int | None = None  # Of its new row, if it made one.


class Change(NamedTuple):
    """An entry of the change log. It holds no text: `Store.get` gives the row."""

    number: int
    kind: str
    row_id: int
    post_id: int
    old_state: str
    new_state: str
    changed_at: datetime


class Check(NamedTuple):
    """A row's state after a check. Values are final, not increments, so recording one twice is safe."""

    id: int
    checked_at: datetime
    is_valid: bool
    failures: int = 0
    failed_at: datetime | None = None
    cause: str = ""


class Activity(NamedTuple):
    minute: datetime  # The start of the minute, or of the longer step that was asked for.
    new: int
    duplicate: int


def row_checksum(md5: str, crawled_at: datetime) -> str:
    """A repeated crawl may give the same item the same id, but not at the same time."""
    return f"{md5}{zlib.crc32(crawled_at.isoformat().encode()):08x}"


@dataclass(frozen=True, slots=True)
class Position:
    """A place among one store's rows and in its change log.

    The two checksums tell that row and that change from others that got their numbers after a restore.
    """

    store: str
    id: int
    mark: str = ""
    change: int = 0
    change_mark: str = ""

    @classmethod
    def at(cls, store: str, row: Row) -> "Position":
        return cls(store, row.id, row_checksum(row.md5, row.crawled_at))

    def __str__(self) -> str:
        if self.change:
            return f"1:{self.store}:{self.id}:{self.mark}:{self.change}:{self.change_mark}"
        return f"1:{self.store}:{self.id}:{self.mark}"

    @classmethod
    def parse(cls, text: str) -> "Position":
        match = _POSITION.fullmatch(text.strip())
        if not match:
            raise FormatError(
                f"{text[:80]!r} is not a position in a store. It is damaged or from a newer release: "
                "rebuild what kept it, or upgrade shardcrawl."
            )
        return cls(match[1], int(match[2]), match[3], int(match[4] or 0), match[5] or "")
