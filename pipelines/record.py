"""An item made ready for the store: cleaned, keyed, and sure to be storable."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, time
from typing import Any, NamedTuple

from shardcrawl.pipelines.clean import clean_author, clean_title, clean_url, encodable
from shardcrawl.pipelines.errors import ShardcrawlError
from shardcrawl.pipelines.hosts import host_of
from shardcrawl.pipelines.key import Key, make_key, text_hash
from shardcrawl.pipelines.published import Published, is_plausible, parse_published, published_text

# Where a record comes from: a post's own page, a loaded file, or anything else, such as a listing.
PAGE, FILE, ITEM = "page", "file", "item"

MAX_LENGTH = 1_000_000  # Of URL and author together. Neither is clipped, and a row must fit in one packet.
_MAX_DEPTH = 30  # MariaDB's JSON functions stop at 32 levels.
_KEYED_VARIANT = re.compile(r"([0-7][0-9a-f]{15}):[0-9a-f]{16}")
_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode


class RecordError(ShardcrawlError):
    """One item cannot be stored. The others are not affected."""


class PageItem(dict[str, Any]):
    """An item that was read from the post's own page. Only such an item makes a new version of a post.

    `fetched_url` is where it was read. If the item's `url` differs, as a canonical link may, that is only a
    hint. `reread_of` is the id of the post that this reading is meant to put right.
    """

    def __init__(
        self,
        fields: Mapping[str, Any],
        *,
        fetched_url: str = "",
        fetched_at: datetime | None = None,
        reread_of: int | None = None,
        is_archive: bool = False,
    ) -> None:
        super().__init__(fields)
        self.fetched_url = fetched_url
        self.fetched_at = fetched_at or datetime.now(UTC)
        self.reread_of = reread_of
        self.is_archive = is_archive

    # A middleware may pass on a changed copy, which must still count as read from its own page.

    def copy(self) -> "PageItem":
        return PageItem(self, **vars(self))

    def __or__(self, other: Mapping[str, Any]) -> "PageItem":  # type: ignore[override]
        return PageItem({**self, **other}, **vars(self))


class Restored(NamedTuple):
    """What an export says of a row's post."""

    post: str = ""  # Rows with one label are versions of one post. It must name the file too.
    urls: Sequence[str] = ()
    state: str | None = None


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
    published_at: Published | None = None  # With the page's own offset.
    published_dropped: bool = False  # One was given, but it lay in the future or before 1990.
    source: str = ITEM
    is_archive: bool = False  # Found among a site's old posts, so it is no news.
    fetched_at: datetime | None = None  # None means `crawled_at`.
    fetched_url: str = ""  # Empty unless it differs from `url`.
    reread_of: int | None = None
    variant: str = ""  # See `make_key`.
    restored: Restored | None = None

    @property
    def extra(self) -> dict[str, Any]:
        return json.loads(self.extra_json) if self.extra_json else {}

    @classmethod
    def from_item(cls, item: Mapping[str, Any], **more: Any) -> "Record | None":
        """Like `create`. `username` stands in for a missing `author`; other fields go into `extra`."""
        extra = dict(item)
        title, author, url = extra.pop("title", None), extra.pop("author", None), extra.pop("url", None)
        if "username" in extra and not clean_author(author):
            author = extra.pop("username")
        if isinstance(item, PageItem):
            more.update(vars(item), source=PAGE, published_at=extra.pop("published_at", None))
        elif "published_at" in extra:  # Other items keep it in `extra` too, as their spider wrote it.
            more["published_at"] = extra["published_at"]
        if extra.pop("is_archive", False):
            more["is_archive"] = True
        return cls.create(title, author, url, extra, **more)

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
        published_at: object = None,
        source: str = ITEM,
        is_archive: bool = False,
        fetched_at: datetime | None = None,
        fetched_url: str = "",
        reread_of: int | None = None,
        variant: str = "",
        restored: Restored | None = None,
    ) -> "Record | None":
        """The record, or None if there is no title. A time with no zone is taken as UTC.

        Raises `RecordError` for a URL or author over `MAX_LENGTH`, or a time outside the years 1000 to 9999.
        """
        title = clean_title(title)
        if not title:
            return None
        author, url = clean_author(author), clean_url(url)
        fetched_url = "" if fetched_url in ("", url) else clean_url(fetched_url)
        if len(author) + len(url) + len(fetched_url) > MAX_LENGTH:
            raise RecordError(
                f"The URL and author of {title[:60]!r} are over {MAX_LENGTH:,} characters long. "
                "Check what fills those fields."
            )
        if variant and not identity_of(variant):
            raise RecordError(f"The variant of {title[:60]!r} is not one that `export` wrote. Leave it out.")
        published = None if published_at is None else parse_published(published_at)
        dropped = published is not None and not is_plausible(published, datetime.now(UTC))
        return cls(
            title,
            author,
            url,
            host_of(url),
            make_key(title, author, url, variant),
            _to_json(extra) if extra else None,
            crawled_at and _in_utc(crawled_at),
            bool(is_valid),
            checked_at and _in_utc(checked_at),
            None if dropped else published,
            dropped,
            source,
            is_archive,
            fetched_at and _in_utc(fetched_at),
            fetched_url,
            reread_of,
            variant,
            restored,
        )

    def changed(self, **fields: Any) -> "Record":
        """A copy with another author, URL or variant, and the host and key that go with them."""
        new = self._replace(**fields)
        return new._replace(host=host_of(new.url), key=make_key(new.title, new.author, new.url, new.variant))

    def keyed_by(self, identity: Mapping[str, Any]) -> "Record":
        """A copy that belongs to the post with this identity. Other values make another version of it."""
        published = self.published_at and published_text(self.published_at)
        values = json.dumps([self.title, self.author, published, self.extra], sort_keys=True)
        return self.changed(variant=f"{text_hash(_to_json(identity)):016x}:{text_hash(values):016x}")


def identity_of(variant: str) -> int | None:
    """The hash of the identity in a variant that `Record.keyed_by` made. None for any other."""
    match = _KEYED_VARIANT.fullmatch(variant)
    return int(match[1], 16) if match else None


def _in_utc(moment: datetime) -> datetime:
    try:
        converted = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        if converted.year >= 1000:
            return converted
    except OverflowError:
        pass
    raise RecordError(f"The time {moment} cannot be stored. Give one in the years 1000 to 9999.")


def _to_json(extra: Mapping[str, Any]) -> str:
    try:
        text = _encode(extra)
        # With more brackets it might be nested too deeply to be read back.
        if text.count("[") + text.count("{") <= _MAX_DEPTH:
            return encodable(text)
    except (TypeError, ValueError, RecursionError):
        pass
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
