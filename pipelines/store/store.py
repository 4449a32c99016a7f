"""The store as its users see it."""

import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, tzinfo
from functools import partial
from typing import Any

from shardcrawl.pipelines.clean import clean_url
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.record import Record
from shardcrawl.pipelines.store import changes, checks, positions, reader, schema, upgrade
from shardcrawl.pipelines.store.catalog import Catalog, Shard
from shardcrawl.pipelines.store.database import Database, MissingTableError, chunks
from shardcrawl.pipelines.store.filter_cache import FilterCache
from shardcrawl.pipelines.store.posts import Posts
from shardcrawl.pipelines.store.rows import (
    CURRENT,
    HIDDEN,
    Activity,
    Change,
    Check,
    CheckOrder,
    Outcome,
    Position,
    Row,
)
from shardcrawl.pipelines.store.selection import Selection, Show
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
        if not read_only:
            upgrade.migrate_if_quick(store.catalog)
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
        self.writer = Writer(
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
        """Store the records in one transaction. For each, the id of its new row, or None if it made none."""
        return [outcome.id for outcome in self.save(records)]

    def save(self, records: Sequence[Record]) -> list[Outcome]:
        """Like `add`, but says of each record whether it was a new post, a version or a sighting.

        Safe to repeat. If only the answer to a commit was lost, the repeat calls its records duplicates.
        Never call it inside `database.transaction()`: it may have to make a table.
        """
        self._must_write()
        return self.writer.save(records)

    def hide(self, post_ids: Iterable[int]) -> int:
        """Leave posts out of all that shows current rows, and return how many were shown. Safe to repeat."""
        return self._turn(post_ids, "hide", CURRENT, HIDDEN)

    def unhide(self, post_ids: Iterable[int]) -> int:
        return self._turn(post_ids, "unhide", HIDDEN, CURRENT)

    def _turn(self, post_ids: Iterable[int], kind: str, old_state: str, new_state: str) -> int:
        def turn(ids: list[int], posts: Posts) -> int:
            leaders = [posts.leaders[post_id] for post_id in ids if post_id in posts.leaders]
            turning = [leader for leader in leaders if leader.details.state == old_state]
            for leader in turning:
                posts.change(leader, kind, new_state)
            return len(turning)

        self._must_write()
        return sum(self.writer.amend(ids, partial(turn, ids)) for ids in chunks(sorted(set(post_ids)), _PAGE))

    def last_id(self) -> int:
        """The highest id, which is also the number of rows."""
        self.catalog.refresh()
        return self.catalog.head.last_id

    def count_posts(self) -> int:
        """The number of current rows."""
        rows = self.last_id()
        if not self.catalog.has_posts:
            return rows
        others = "SELECT COUNT(*) FROM store_details WHERE post_id > 0 AND state <> ?"
        return int(self.database.query(f"SELECT last_id - ({others}) FROM store_head", [CURRENT])[0][0])

    def has_variants(self) -> bool:
        """True if DEDUP_KEY has keyed any row."""
        self.catalog.refresh()
        sql = "SELECT 1 FROM store_details WHERE post_id > 0 AND LENGTH(variant) = 33 LIMIT 1"
        return self.catalog.has_posts and bool(self.database.query(sql))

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
        show: Show = "all",
        published_since: datetime | None = None,
        published_until: datetime | None = None,
        zone: tzinfo = UTC,
        sighted: bool = False,
        as_of: int | None = None,
    ) -> list[Row]:
        """Up to `limit` rows with `after_id < id < before_id`, in id order. Fewer means there are no more.

        Ids become visible in order, so paging by `after_id` is a change feed that misses nothing. Page a
        `descending` list by `before_id`. The filters are `since <= crawled_at < until`; `host`, with or
        without `www.`; `author`, as one whole name among a row's authors; and `is_valid`. They use no index.

        `show` is "all" ids, the "current" rows, the "versions" that are not erased, or the "hidden" rows.
        The published bounds leave undated rows out, and place a bare day at its midnight in `zone`. `sighted`
        widens `host` to the posts that were seen there. With `as_of`, rows have the states that they had
        after that change.
        """
        selection = Selection(
            since, until, host, author, is_valid, show, published_since, published_until, zone, sighted, as_of
        )
        high = _MAX_ID if before_id is None else before_id - 1
        return self.catalog.read(
            lambda: reader.page(self.catalog, after_id + 1, high, limit, descending, selection)
        )

    def scan(
        self, after_id: int = 0, *, before_id: int | None = None, descending: bool = False, **filters: Any
    ) -> Iterator[Row]:
        """All that `rows` selects now, whatever is edited meanwhile, in constant memory."""
        self.catalog.refresh()
        last_id, change = changes.head(self.catalog)
        filters.setdefault("as_of", change)
        end = last_id + 1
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

    def get(self, ids: Iterable[int], as_of: int | None = None) -> list[Row]:
        """The rows with these ids, in any state and in the same order. An id with no row is left out."""
        wanted = list(ids)
        return self.catalog.read(lambda: reader.by_ids(self.catalog, wanted, as_of))

    def current(self, post_ids: Iterable[int]) -> dict[int, Row]:
        """Each post's current or hidden row, by post id. An erased post is left out."""
        wanted = list(post_ids)
        rows = self.catalog.read(lambda: reader.of_posts(self.catalog, wanted, leading=True))
        return {row.post_id: row for row in rows}

    def versions(self, post_id: int) -> list[Row]:
        """The post's rows that are not erased, in id order."""
        return self.catalog.read(lambda: reader.of_posts(self.catalog, [post_id]))

    def urls(self, post_ids: Iterable[int], read_before: Sequence[Row] = ()) -> dict[int, list[str]]:
        """Each post's URLs: that of its current row, and then the others, sorted.

        Rows of these posts that the caller has `read_before` only save work.
        """
        wanted = list(post_ids)
        return self.catalog.read(lambda: reader.urls(self.catalog, wanted, read_before))

    def posts_at(self, url: str) -> list[Row]:
        """The current or hidden row of each post that has this URL, in any of its usual spellings."""
        return self.catalog.read(lambda: reader.at_url(self.catalog, clean_url(url)))

    def find(self, title: object, author: object = "", url: object = "") -> Row | None:
        """The row that this item would be a duplicate of. `url` matters only when there is no author."""
        record = Record.create(title, author, url)
        if record is None:
            return None
        return self.catalog.read(lambda: reader.by_key(self.catalog, record.key))

    def changes(self, after: int = 0, limit: int = _PAGE) -> list[Change]:
        """The entries of the change log after that number. They become visible in order, with no gaps."""
        self.catalog.refresh()
        return changes.read(self.catalog, after, limit)

    def last_change(self) -> int:
        self.catalog.refresh()
        return changes.head(self.catalog)[1]

    def head(self) -> Position:
        """The place after the last row and the last change, as of one moment."""
        self.catalog.refresh()
        return self.position(*changes.head(self.catalog))

    def position(self, id: int | None = None, change: int = 0) -> Position:
        """The place just after the row `id`, or after the last row, and after the change `change`."""
        item_id = self.last_id() if id is None else id
        return self.catalog.read(lambda: positions.at(self.catalog, item_id, change))

    def position_of(self, row: Row) -> Position:
        """Like `position(row.id)` for a row just read, with no query."""
        return Position.at(self.catalog.identity, row)

    def holds(self, position: Position) -> bool:
        """False if the position is another store's, or a restore has taken its row or its change away."""
        return self.head_after(position)[1]

    def head_after(self, earlier: Position, *, just_saved: bool = False) -> tuple[Position, bool]:
        """A place after all that is stored, and whether the store `holds` an earlier one.

        With `just_saved`, the place need only be after this object's last batch, which spares a query.
        """
        catalog, last_id = self.catalog, self.writer.last_id
        if just_saved and catalog.shards and last_id <= catalog.shards[-1].last_id:
            with suppress(MissingTableError):  # A shard has moved since.
                return positions.head_after(catalog, last_id, earlier)
        return catalog.read(lambda: positions.head_after(catalog, catalog.head.last_id, earlier))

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
        """Up to `limit` current rows not checked since `checked_before`: never checked first, then oldest.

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
