"""What the index keeps of a current row. Results are read from the store, so it keeps no whole text.

title, author    tokens, with positions
terms            the title's terms, as the trends count them, so that a count and its search agree
by, by_any_case  each author's whole name
whole_title      a hash of the title
host, sighted    its host without `www.`, and those of its post's other URLs
flags            see `Flag`
id               the row's id
time             the second of the crawl, then the id
posted           the second of its `post_time`, or 0, then the id
brevity          larger for a shorter title, then the id

One further document holds the checkpoint, which thus commits together with the rows that it covers.
"""

import hashlib
import json
from collections.abc import Iterable
from datetime import datetime
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

import tantivy

from shardcrawl.pipelines.clean import TITLE_LENGTH, split_authors
from shardcrawl.pipelines.hosts import bare_host
from shardcrawl.pipelines.search.text import any_case, tokens
from shardcrawl.pipelines.store import Row
from shardcrawl.pipelines.trends.values import Kind, post_time, values_of

ID_BITS = 32  # tantivy counts documents in 32 bits too.
ID_MASK = (1 << ID_BITS) - 1
MAX_KEY = (1 << 64) - 1

_LAST_SECOND = MAX_KEY >> ID_BITS  # Times before 1970 or after 2106 sort at those ends.


class Flag(StrEnum):
    POST = "post"
    VALID = "valid"
    PUBLISHED_TIME = "time"
    PUBLISHED_DAY = "day"  # The page gave only a day.
    CHECKPOINT = "checkpoint"


class Checkpoint(NamedTuple):
    """How far the index has followed the store."""

    last_id: int
    last_change: int
    position: str  # The store's head after the last read. If the store lacks it, it was restored.


START = Checkpoint(0, 0, "")


def _build() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    for name in ("title", "author"):
        builder.add_text_field(name, tokenizer_name="whitespace")
    builder.add_text_field("terms", tokenizer_name="whitespace", index_option="basic")
    for name in ("by", "by_any_case", "host", "sighted", "flags"):
        builder.add_text_field(name, tokenizer_name="raw", index_option="basic")
    builder.add_unsigned_field("id", fast=True, indexed=True)
    for name in ("time", "posted", "brevity", "whole_title"):
        builder.add_unsigned_field(name, fast=True)
    builder.add_bytes_field("checkpoint", stored=True)
    return builder.build()


SCHEMA = _build()


def add_rows(writer: tantivy.IndexWriter, rows: Iterable[Row], urls: dict[int, list[str]]) -> None:
    """`urls` are those of each row's post."""
    for row in rows:
        document = tantivy.Document()
        document.add_text("title", " ".join(tokens(row.title)))
        document.add_text("terms", " ".join(values_of(Kind.TERM, row)))
        document.add_unsigned("whole_title", title_hash(row.title))
        for field, text in _author_fields(row.author):
            document.add_text(field, text)
        document.add_text("host", row.host.removeprefix("www."))
        for url in urls.get(row.post_id, ()):
            if url != row.url:
                document.add_text("sighted", bare_host(url))
        for flag in _flags(row):
            document.add_text("flags", flag)
        document.add_unsigned("id", row.id)
        document.add_unsigned("time", _second(row.crawled_at) << ID_BITS | row.id)
        document.add_unsigned("posted", _second(post_time(row)) << ID_BITS | row.id)
        document.add_unsigned("brevity", max(TITLE_LENGTH - len(row.title), 0) << ID_BITS | row.id)
        writer.add_document(document)


def delete_rows(writer: tantivy.IndexWriter, ids: list[int]) -> None:
    writer.delete_documents_by_query(tantivy.Query.term_set_query(SCHEMA, "id", ids))


def write_checkpoint(writer: tantivy.IndexWriter, checkpoint: Checkpoint) -> None:
    writer.delete_documents_by_query(flagged(Flag.CHECKPOINT))
    document = tantivy.Document()
    document.add_text("flags", Flag.CHECKPOINT)
    document.add_bytes("checkpoint", json.dumps(checkpoint).encode())
    writer.add_document(document)


def read_checkpoint(searcher: tantivy.Searcher) -> Checkpoint:
    for _, address in searcher.search(flagged(Flag.CHECKPOINT), 1).hits:
        return Checkpoint(*json.loads(bytes(searcher.doc(address)["checkpoint"][0])))
    return START


def title_hash(title: str) -> int:
    return int.from_bytes(hashlib.blake2b(title.encode(), digest_size=8).digest())


def name_terms(name: str) -> dict[str, str]:
    """An author's term in each of its two fields. It is clipped as the trends clip it."""
    return {"by": name[:TITLE_LENGTH], "by_any_case": any_case(name[:TITLE_LENGTH])}


def flagged(flag: Flag) -> tantivy.Query:
    return tantivy.Query.term_query(SCHEMA, "flags", flag.value, "basic")


def between(column: str, low: int, high: int) -> tantivy.Query:
    """Rows whose `column` is from `low` to `high`, both included."""
    low, high = max(low, 0), min(high, MAX_KEY)
    if low > high:
        return tantivy.Query.empty_query()
    return tantivy.Query.range_query(SCHEMA, column, tantivy.FieldType.Unsigned, low, high)


@lru_cache(maxsize=2**14)
def _author_fields(author: str) -> list[tuple[str, str]]:
    names = [pair for name in split_authors(author) for pair in name_terms(name).items()]
    return [("author", " ".join(tokens(author))), *names]


def _flags(row: Row) -> list[Flag]:
    flags = [Flag.POST, Flag.VALID] if row.is_valid else [Flag.POST]
    if isinstance(row.published_at, datetime):
        flags.append(Flag.PUBLISHED_TIME)
    elif row.published_at:
        flags.append(Flag.PUBLISHED_DAY)
    return flags


def _second(moment: datetime | None) -> int:
    return min(max(int(moment.timestamp()), 0), _LAST_SECOND) if moment else 0
