"""The authors who were erased. Only hashes are kept, and they keep each name out of all later rows."""

import json
from collections.abc import Container

from shardcrawl.pipelines.clean import AUTHOR_SEPARATOR, split_authors
from shardcrawl.pipelines.key import text_hash
from shardcrawl.pipelines.record import Record


def name_hash(name: str, host: str = "") -> int:
    """With a host, the name is erased on that host alone."""
    return text_hash(f"{name}\n{host.removeprefix('www.')}")


def without_erased(record: Record, erased: Container[int]) -> Record | None:
    """The record without its erased authors. None if it has no others."""
    names = split_authors(record.author)
    gone = [name for name in names if name_hash(name) in erased or name_hash(name, record.host) in erased]
    if not gone:
        return record
    if len(gone) == len(names):
        return None

    def mentions_them(value: object) -> bool:
        text = json.dumps(value, ensure_ascii=False)
        return any(json.dumps(name, ensure_ascii=False)[1:-1] in text for name in gone)

    extra = {field: value for field, value in record.extra.items() if not mentions_them(value)}
    return record.changed(
        author=AUTHOR_SEPARATOR.join(name for name in names if name not in gone),
        extra_json=json.dumps(extra, ensure_ascii=False, separators=(",", ":")) if extra else None,
    )
