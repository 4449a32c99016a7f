"""The store as its users see it."""

import secrets
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.record import Record
from shardcrawl.pipelines.store import checks, reader, schema
from shardcrawl.pipelines.store.catalog import Catalog, Shard
from shardcrawl.pipelines.store.database import Database
from shardcrawl.pipelines.store.filters import FilterCache
from shardcrawl.pipelines.store.rows import Activity, Check, CheckOrder, Position, Row
from shardcrawl.pipelines.store.servers import Servers
from shardcrawl.pipelines.store.writer import Writer

_PAGE = 1000
_MAX_ID = 2**63 - 1


def open_store(config: Config, *, read_only: bool = False) -> "Store":
    """Open the store that STORE_URL and DATA_DIR name, and make or upgrade its schema.

    With `read_only`, nothing is ever made or written, and an absent store reads as empty until it appears.
    """
    store = Store(config, read_only)
    try:
        if read_only:
            store.database.format_version(schema.COMPONENT, schema.VERSION)
        else:
            schema.prepare(store.database)
        store.catalog.refresh()
    except BaseException:
        store.close()
        raise
    return store


class Store:
    """Use it from one thread at a time. Every call sees what any process has committed before it.

    A call that raises `UnavailableError` may be repeated, and connects again by itself: see
    `shardcrawl.pipelines.outage.wait_out`.
    """

    def __init__(self, config: Config, read_only: bool) -> None:
        self.catalog = Catalog(Servers(config, read_only))
        self.database: Database = self.catalog.primary
        self.location = self.database.location  # A path, or a URL with no login.
        self._passing_secret = secrets.token_bytes(32)
        self._writer = Writer(
            self.catalog,
            FilterCache(self.catalog, config.path("DATA_DIR") / "filters"),
            config.integer("SHARD_SIZE", minimum=1),
        )

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.catalog.servers.close()

    @property
    def identity(self) -> str:
        """Made once for each store, and kept by its backups. '' while the store is absent."""
        self.catalog.refresh()
        return self.catalog.identity

    @property
    def secret(self) -> bytes:
        """32 random bytes, made once for each store. While the store is absent, this object has its own."""
        if not self.catalog.secret:
            self.catalog.refresh()
        return self.catalog.secret or self._passing_secret

    def add(self, records: Sequence[Record]) -> list[int | None]:
        """Store the records in one transaction. For each, its new id, or None if it is a duplicate.

        Safe to repeat. If only the answer to a commit was lost, the repeat calls its records duplicates.
        Never call it inside `database.transaction()`: it may have to make a table.
        """
        self._must_write()
        return self._writer.add(records)

    def last_id(self) -> int:
        """The highest id, which is also the number of rows."""
        self.catalog.refresh()
        return self.catalog.head.last_id

    def shards(self) -> list[Shard]:
        """The catalog, in id order. It asks no shard, so it works while a shard's server is down."""
        self.catalog.refresh()
        return [replace(shard, rows=self.catalog.rows_in(shard)) for shard in self.catalog.shards]

    def rows(
        self,
        after_id: int = 0,
        limit: int = _PAGE,
        *,
        before_id: int | None = None,
        descending: bool = False,
        since: datetime | None = None,
        until: datetime | None = None,
        host: str | None = None,
        author: str | None = None,
        is_valid: bool | None = None,
    ) -> list[Row]:
        """Up to `limit` rows with `after_id < id < before_id`, in id order. Fewer means there are no more.

        Ids become visible in order, so paging by `after_id` is a change feed that misses nothing. Page a
        `descending` list by `before_id`. The filters are `since <= crawled_at < until`; `host`, with or
        without `www.`; `author`, as one whole name among a row's authors; and `is_valid`. They use no index.
        """
        selection = reader.Selection(since, until, host, author, is_valid)
        high = _MAX_ID if before_id is None else before_id - 1
        return self.catalog.read(
            lambda: reader.page(self.catalog, after_id + 1, high, limit, descending, selection)
        )

    def scan(
        self, after_id: int = 0, *, before_id: int | None = None, descending: bool = False, **filters: Any
    ) -> Iterator[Row]:
        """All that `rows` selects among the rows stored by now, in constant memory."""
        end = self.last_id() + 1
        before_id = end if before_id is None else min(before_id, end)
        while True:
            page = self.rows(after_id, _PAGE, before_id=before_id, descending=descending, **filters)
            yield from page
            if len(page) < _PAGE:
                return
            if descending:
                before_id = page[-1].id
            else:
                after_id = page[-1].id

    def get(self, ids: Iterable[int]) -> list[Row]:
        """The rows with these ids, in the same order. An id with no row is left out."""
        wanted = list(ids)
        return self.catalog.read(lambda: reader.by_ids(self.catalog, wanted))

    def find(self, title: object, author: object = "", url: object = "") -> Row | None:
        """The row that this item would be a duplicate of. `url` matters only when there is no author."""
        record = Record.create(title, author, url)
        if record is None:
            return None
        return self.catalog.read(lambda: reader.by_key(self.catalog, record.key))

    def position(self, id: int | None = None) -> Position:
        """The place in the change feed just after the row `id`, or after the last row."""
        item_id = self.last_id() if id is None else id
        rows = self.get([item_id])
        return self.position_of(rows[0]) if rows else Position(self.catalog.identity, item_id)

    def position_of(self, row: Row) -> Position:
        """Like `position(row.id)` for a row just read, with no query."""
        return Position.at(self.catalog.identity, row)

    def holds(self, position: Position) -> bool:
        """False if the position is another store's, or a restore has taken its row away."""
        if position.id == 0 and not position.store:  # Taken before the store was made.
            return True
        return self.position(position.id) == position and position.id <= self.catalog.head.last_id

    def activity(self, since: datetime, step_minutes: int = 1) -> list[Activity]:
        """New and duplicate items from the minute of `since` on, oldest first. Quiet steps are left out."""
        if not self.identity:
            return []
        first = int((since if since.tzinfo else since.replace(tzinfo=UTC)).timestamp()) // 60
        rows = self.database.query(
            "SELECT minute - minute % ? AS step, SUM(new_items), SUM(duplicates) FROM store_activity "
            "WHERE minute >= ? GROUP BY step ORDER BY step",
            [step_minutes, first],
        )
        return [Activity(datetime.fromtimestamp(step * 60, UTC), new, old) for step, new, old in rows]

    def due_for_check(
        self, checked_before: datetime, after: CheckOrder | None = None, limit: int = _PAGE
    ) -> list[Row]:
        """Up to `limit` rows not checked since `checked_before`: never checked first, then oldest check.

        For the next page, pass the last row's `check_order` as `after`. Only an empty page is the end.
        """
        return self.catalog.read(lambda: checks.due(self.catalog, checked_before, after, limit))

    def record_checks(self, results: Sequence[Check]) -> None:
        """Write each result to its row, unless the row has a later check. Safe to repeat."""
        self._must_write()
        self.catalog.read(lambda: checks.record(self.catalog, results))

    def _must_write(self) -> None:
        if self.database.read_only:
            raise TypeError("This store was opened with read_only=True.")
