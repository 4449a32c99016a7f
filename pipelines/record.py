"""An item made ready for the store: cleaned, keyed, and sure to be storable."""

import json
import math
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, time
from typing import Any, NamedTuple

from shardcrawl.pipelines.clean import clean_author, clean_title, clean_url, encodable
from shardcrawl.pipelines.errors import ShardcrawlError
from shardcrawl.pipelines.hosts import host_of
from shardcrawl.pipelines.key import Key, make_key

MAX_LENGTH = 1_000_000  # Of URL and author together. Neither is clipped, and a row must fit in one packet.
_MAX_DEPTH = 30  # MariaDB's JSON functions stop at 32 levels.
_OWN_FIELDS = frozenset(("title", "author", "url"))
_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode


class RecordError(ShardcrawlError):
    """One item cannot be stored. The others are not affected."""


class Record(NamedTuple):
    """Make one with `from_item` or `create`."""

    title: str
    author: str
    url: str
    host: str
    key: Key
    extra_json: str | None
    crawled_at: datetime | None  # None means the time at which it is stored.
    is_valid: bool
    checked_at: datetime | None

    @property
    def extra(self) -> dict[str, Any]:
        return json.loads(self.extra_json) if self.extra_json else {}

    @classmethod
    def from_item(
        cls,
        item: Mapping[str, Any],
        *,
        crawled_at: datetime | None = None,
        is_valid: bool = True,
        checked_at: datetime | None = None,
    ) -> "Record | None":
        """Like `create`. `username` stands in for a missing `author`; other fields go into `extra`."""
        extra = {name: item[name] for name in item if name not in _OWN_FIELDS}
        author = item.get("author")
        if "username" in extra and not clean_author(author):
            author = extra.pop("username")
        return cls.create(
            item.get("title"),
            author,
            item.get("url"),
            extra,
            crawled_at=crawled_at,
            is_valid=is_valid,
            checked_at=checked_at,
        )

    @classmethod
    def create(
        cls,
        title: object,
        author: object = "",
        url: object = "",
        extra: Mapping[str, Any] | None = None,
        *,
        crawled_at: datetime | None = None,
        is_valid: bool = True,
        checked_at: datetime | None = None,
    ) -> "Record | None":
        """The record, or None if there is no title. A time with no zone is taken as UTC.

        Raises `RecordError` for a URL or author over `MAX_LENGTH`, or a time outside the years 1000 to 9999.
        """
        title = clean_title(title)
        if not title:
            return None
        author, url = clean_author(author), clean_url(url)
        if len(author) + len(url) > MAX_LENGTH:
            raise RecordError(
                f"The URL and author of {title[:60]!r} are over {MAX_LENGTH:,} characters long. "
                "Check what fills those fields."
            )
        return cls(
            title,
            author,
            url,
            host_of(url),
            make_key(title, author, url),
            _to_json(extra) if extra else None,
            crawled_at and _in_utc(crawled_at),
            bool(is_valid),
            checked_at and _in_utc(checked_at),
        )


def _in_utc(moment: datetime) -> datetime:
    try:
        converted = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        if converted.year >= 1000:
            return converted
    except OverflowError:
        pass
    raise RecordError(f"The time {moment} cannot be stored. Give one in the years 1000 to 9999.")


def _to_json(extra: Mapping[str, Any]) -> str:
    with suppress(TypeError, ValueError, RecursionError):
        text = _encode(extra)
        # With more brackets it might be nested too deeply to be read back.
        if text.count("[") + text.count("{") <= _MAX_DEPTH:
            return encodable(text)
    return encodable(_encode(_plain(extra, ())))


def _plain(value: object, parents: tuple[int, ...]) -> object:
    """`value` with all that JSON cannot hold made into text."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, int):
        return value if value.bit_length() < 10_000 else hex(value)  # Python refuses to print more digits.
    if isinstance(value, float) and math.isfinite(value):
        return value
    if not isinstance(value, Mapping | list | tuple | set | frozenset):
        return _text(value)
    if id(value) in parents or len(parents) >= _MAX_DEPTH:
        return "..."
    parents = (*parents, id(value))
    if isinstance(value, Mapping):
        return {_text(name): _plain(part, parents) for name, part in value.items()}
    parts = value if isinstance(value, list | tuple) else sorted(value, key=_text)
    return [_plain(part, parents) for part in parts]


def _text(value: object) -> str:
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bytes | bytearray):
        return value.decode(errors="backslashreplace")
    try:
        return str(value)
    except Exception:  # Any object can be in an item, and its `__str__` is not ours.
        return f"<{type(value).__name__}>"
