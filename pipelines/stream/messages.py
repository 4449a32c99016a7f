"""The JSON message that stands for one row. docs/trends.md describes it for other consumers."""

import json
from datetime import UTC, date, datetime
from typing import TYPE_CHECKING, Any, NamedTuple

from shardcrawl.pipelines.clean import TITLE_LENGTH, encodable
from shardcrawl.pipelines.hosts import HOST_LENGTH
from shardcrawl.pipelines.moments import iso

if TYPE_CHECKING:  # Executors have no database driver.
    from shardcrawl.pipelines.store import Row

VERSION = 1
LARGEST_BYTES = 900_000  # A broker takes 1 MiB by default.
_CLIPPED_LENGTH = 10_000
_TEXTS = {"run": 64, "title": TITLE_LENGTH, "author": LARGEST_BYTES, "host": HOST_LENGTH, "crawled_at": 64}
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class MalformedError(ValueError):
    """Says what is wrong, and quotes nothing from the message."""


class Message(NamedTuple):
    """The fields that counting needs."""

    id: int
    run: str
    title: str
    author: str
    host: str
    crawled_at: datetime
    clipped: bool
    published_at: date | None = None
    is_archive: bool = False
    state: str = "current"

    @property
    def is_current(self) -> bool:
        return self.state == "current"


def encode(row: "Row", store: str, run: str, urls: list[str] | None = None) -> bytes:
    """With its post's `urls`, the message is one for the topic of posts."""
    if row.state in ("erasing", "erased"):  # While it is being erased, its text is still in the store.
        row = row._replace(
            title="",
            author="",
            url="",
            host="",
            extra={},
            splitmd5=0,
            md5="",
            published_at=None,
            state="erased",
        )
    fields: dict[str, Any] = {
        "version": VERSION,
        "store": store,
        "run": run,
        "id": row.id,
        "title": row.title,
        "author": row.author,
        "url": row.url,
        "host": row.host,
        "crawled_at": iso(row.crawled_at),
        "splitmd5": row.splitmd5,
        "md5": row.md5,
        "extra": row.extra,
        "post_id": row.post_id,
        "published_at": iso(row.published_at) if row.published_at else None,
        "is_archive": row.is_archive,
        "state": row.state,
    }
    if urls is not None:
        fields |= {"urls": urls, "is_valid": row.is_valid}
    data = encodable(_encode(fields)).encode()
    if len(data) <= LARGEST_BYTES:
        return data
    fields |= {"author": row.author[:_CLIPPED_LENGTH], "url": row.url[:_CLIPPED_LENGTH], "extra": {}}
    if urls:
        fields["urls"] = [fields["url"]]
    return _encode(fields | {"clipped": True}).encode()


def decode(data: bytes | None) -> Message:
    try:
        fields = json.loads((data or b"").decode())
    except (ValueError, RecursionError):
        raise MalformedError("it is not JSON in UTF-8") from None
    if not isinstance(fields, dict):
        raise MalformedError("it is not a JSON object")
    version, item_id = fields.get("version"), fields.get("id")
    if type(version) is not int or version < 1:
        raise MalformedError("it has no `version`")
    if version > VERSION:
        raise MalformedError("it comes from a newer release: upgrade shardcrawl")
    if type(item_id) is not int or not 0 < item_id < 2**63:
        raise MalformedError("`id` is not a positive whole number")
    for name, longest in _TEXTS.items():
        text = fields.get(name)
        if type(text) is not str or len(text) > longest or encodable(text) != text:
            raise MalformedError(f"`{name}` is not text of at most {longest:,} characters")
    return Message(
        item_id,
        fields["run"],
        fields["title"],
        fields["author"],
        fields["host"],
        _time(fields, "crawled_at"),
        bool(fields.get("clipped")),
        _published(fields),
        bool(fields.get("is_archive")),
        str(fields.get("state", "current")),
    )


def _time(fields: dict[str, Any], name: str) -> datetime:
    try:
        moment = datetime.fromisoformat(fields[name])
    except (TypeError, ValueError):
        raise MalformedError(f"`{name}` is not an ISO 8601 time") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _published(fields: dict[str, Any]) -> date | None:
    if fields.get("published_at") is None:
        return None
    moment = _time(fields, "published_at")
    return moment if "T" in fields["published_at"] else moment.date()
