"""What the index keeps of a row. It keeps no text and no validity: results are read from the store.

title, author    tokens, with positions
by               each author's whole name, folded
host             without `www.`
id               the row's id
time             the second of the crawl, then the id
brevity          larger for a shorter title, then the id
"""

import hashlib
from collections.abc import Iterable
from functools import lru_cache

import tantivy

from shardcrawl.pipelines.clean import AUTHOR_SEPARATOR, TITLE_LENGTH, clean_text
from shardcrawl.pipelines.search.text import fold, tokens
from shardcrawl.pipelines.store import Row

ID_BITS = 32  # tantivy counts documents in 32 bits too.
ID_MASK = (1 << ID_BITS) - 1
MAX_KEY = (1 << 64) - 1

_LAST_SECOND = MAX_KEY >> ID_BITS  # Times before 1970 or after 2106 sort at those ends.
_LONG_NAME = 200  # tantivy drops very long terms, so such a name is kept as a hash.


def _build() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    for name in ("title", "author"):
        builder.add_text_field(name, tokenizer_name="whitespace")
    for name in ("by", "host"):
        builder.add_text_field(name, tokenizer_name="raw", index_option="basic")
    for name in ("id", "time", "brevity"):
        builder.add_unsigned_field(name, fast=True)
    return builder.build()


SCHEMA = _build()


def add_rows(writer: tantivy.IndexWriter, rows: Iterable[Row]) -> None:
    for row in rows:
        document = tantivy.Document()
        document.add_text("title", " ".join(tokens(row.title)))
        if row.author:
            words, names = _author_fields(row.author)
            document.add_text("author", words)
            for name in names:
                document.add_text("by", name)
        document.add_text("host", row.host.removeprefix("www."))
        second = min(max(int(row.crawled_at.timestamp()), 0), _LAST_SECOND)
        document.add_unsigned("id", row.id)
        document.add_unsigned("time", second << ID_BITS | row.id)
        document.add_unsigned("brevity", max(TITLE_LENGTH - len(row.title), 0) << ID_BITS | row.id)
        writer.add_document(document)


def split_authors(author: str) -> list[str]:
    return [name for name in author.split(AUTHOR_SEPARATOR) if name]


def author_terms(author: str) -> list[str]:
    names = map(fold, split_authors(clean_text(author)))
    return [name if len(name) < _LONG_NAME else hashlib.sha256(name.encode()).hexdigest() for name in names]


@lru_cache(maxsize=2**14)
def _author_fields(author: str) -> tuple[str, list[str]]:
    return " ".join(tokens(author)), author_terms(author)


def between(column: str, low: int, high: int) -> tantivy.Query:
    """Rows whose `column` is from `low` to `high`, both included."""
    low, high = max(low, 0), min(high, MAX_KEY)
    if low > high:
        return tantivy.Query.empty_query()
    return tantivy.Query.range_query(SCHEMA, column, tantivy.FieldType.Unsigned, low, high)
