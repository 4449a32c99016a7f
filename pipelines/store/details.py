"""What a row has beyond its shard's columns. A row with no details is an undated post of one current row."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from typing import Any

from shardcrawl.pipelines.errors import FormatError
from shardcrawl.pipelines.published import Published, from_published_text, published_text
from shardcrawl.pipelines.record import ITEM, identity_of
from shardcrawl.pipelines.store.catalog import Catalog
from shardcrawl.pipelines.store.database import Database, placeholders
from shardcrawl.pipelines.store.rows import CURRENT, ERASED, ERASING, HIDDEN, Row

_COLUMNS = (
    "id, source, fetched_us, published_at, is_archive, post_id, state, variant, fetched_url, mended_url, "
    "denied_link, erased_site"
)
_NAMES = _COLUMNS.split(", ")


@dataclass(slots=True)
class Details:
    id: int
    source: str
    fetched_us: int  # The last fetch that showed this row, in microseconds since 1970.
    published_at: Published | None
    is_archive: bool
    post_id: int
    state: str = CURRENT
    variant: str = ""
    fetched_url: str = ""  # Where it was read, if the row's URL is the page's canonical link.
    mended_url: str = ""  # Stands in for the row's URL, which was a canonical link that proved wrong.
    denied_link: int | None = None  # The hash of a canonical link that it named and did not get.
    erased_site: int | None = None  # The hash of an erased row's site.

    @classmethod
    def default(cls, row: Row) -> "Details":
        return cls(row.id, ITEM, microseconds(row.crawled_at), None, False, row.id)

    @classmethod
    def from_sql(cls, row: tuple[Any, ...]) -> "Details":
        try:
            published = from_published_text(row[3]) if row[3] else None
        except ValueError as error:
            raise FormatError(f"Row {row[0]} has a bad published time. Correct it in SQL.") from error
        row_id, source, fetched_us, _, is_archive, post_id, state, variant, fetched_url, mended_url = row[:10]
        texts = variant or "", fetched_url or "", mended_url or ""
        return cls(
            row_id,
            source,
            fetched_us,
            published,
            bool(is_archive),
            post_id or row_id,
            state,
            *texts,
            *row[10:],
        )

    def to_sql(self) -> tuple[Any, ...]:
        """The columns, as far as they differ from their defaults."""
        published = self.published_at and published_text(self.published_at)
        usual = (self.id, self.source, self.fetched_us, published)
        # `post_id` is NULL for an ordinary post of one row, so its index leads straight to all other rows.
        is_ordinary = self.post_id == self.id and self.state == CURRENT and not self.variant
        if is_ordinary and not (self.fetched_url or self.mended_url or self.denied_link):
            return (*usual, 1) if self.is_archive else usual
        texts = (self.variant or None, self.fetched_url or None, self.mended_url or None)
        post_id = None if is_ordinary else self.post_id
        return (*usual, int(self.is_archive), post_id, self.state, *texts, self.denied_link, self.erased_site)

    @property
    def leads(self) -> bool:
        """True for the one row of a post that is shown, or would be if the post were not hidden."""
        return self.state in (CURRENT, HIDDEN)

    @property
    def is_erased(self) -> bool:
        return self.state in (ERASING, ERASED)


def microseconds(moment: datetime) -> int:
    return round(moment.timestamp() * 1_000_000)


def read(catalog: Catalog, ids: Iterable[int]) -> dict[int, Details]:
    return _select(catalog, "id IN ({})", ids)


def of_posts(catalog: Catalog, post_ids: Iterable[int], *, leading: bool = False) -> dict[int, Details]:
    """The details of these posts' rows, or of their leading rows. An ordinary first row is left out."""
    states = f"state IN ('{CURRENT}', '{HIDDEN}') AND " if leading else ""
    return _select(catalog, states + "post_id IN ({})", post_ids)


def _select(catalog: Catalog, condition: str, values: Iterable[int]) -> dict[int, Details]:
    if not catalog.has_posts:
        return {}
    rows = catalog.primary.query_in(f"SELECT {_COLUMNS} FROM store_details WHERE {condition}", values)
    return {row[0]: Details.from_sql(row) for row in rows}


def applied(row: Row, details: Details) -> Row:
    # By position, for `_replace` is several times as slow.
    url = details.mended_url or row.url
    published = None if details.state == ERASED else details.published_at
    variant = details.variant if details.variant and identity_of(details.variant) else ""
    added = published, details.post_id, details.state, details.source, details.is_archive, variant
    return Row._make((*row[:3], url, *row[4:15], *added))


def insert(database: Database, new: Iterable[Details]) -> None:
    for count, rows in groupby(sorted(map(Details.to_sql, new), key=len), key=len):
        sql = f"INSERT INTO store_details ({', '.join(_NAMES[:count])}) VALUES ({placeholders(count)})"
        database.executemany(sql, rows)


def replace(database: Database, changed: list[Details]) -> None:
    if changed:
        database.executemany("DELETE FROM store_details WHERE id = ?", [[details.id] for details in changed])
        insert(database, changed)
