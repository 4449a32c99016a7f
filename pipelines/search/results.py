"""Pages of results: the order comes from the index, the rows and their validity from the store."""

import json
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any, NamedTuple

from shardcrawl.pipelines.clean import split_authors
from shardcrawl.pipelines.search.ids import Cursor, Ids
from shardcrawl.pipelines.search.index import IndexBehindError, Snapshot
from shardcrawl.pipelines.search.query import PAGE_SIZE, Query
from shardcrawl.pipelines.search.ranking import STORED, Ranking, foreign_cursor
from shardcrawl.pipelines.store import ERASED, ERASING, Position, Row, Store

# The most rows that one page steps over because they changed since they were indexed. It then ends early.
MAX_PASSED = 20_000
_MOST_ROWS_SCANNED = 5000
_MAX_DEPTH = 30


def _shallow(value: Any, depth: int) -> Any:
    """`value` with what lies deeper than `depth` as JSON text. Serializers give up on deep nesting."""
    if not isinstance(value, dict | list):
        return value
    if not depth:
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, list):
        return [_shallow(part, depth - 1) for part in value]
    return {name: _shallow(part, depth - 1) for name, part in value.items()}


@dataclass
class Item:
    """A stored item. `id` and `post_id` are opaque. `author` joins `authors` with "; ". Times are UTC.

    `published_at` is a time, a day or null. `urls` are all those of its post. `state` is current, superseded
    or hidden. `failures` counts the failed checks in a row, and `cause` is that of the last.
    """

    id: str
    title: str
    author: str
    authors: list[str]
    url: str
    host: str
    crawled_at: datetime
    is_valid: bool
    checked_at: datetime | None
    extra: dict[str, Any]
    published_at: datetime | date | None = None
    post_id: str = ""
    urls: list[str] = field(default_factory=list)
    state: str = "current"
    failures: int = 0
    cause: str = ""

    @classmethod
    def of(cls, row: Row, ids: Ids, urls: list[str] | None = None) -> "Item":
        item_id = ids.item_text(row.id)
        return cls(
            item_id,
            row.title,
            row.author,
            split_authors(row.author),
            row.url,
            row.host,
            row.crawled_at,
            row.is_valid,
            row.checked_at,
            _shallow(row.extra if isinstance(row.extra, dict) else {"value": row.extra}, _MAX_DEPTH),
            row.published_at,
            item_id if row.post_id == row.id else ids.item_text(row.post_id),
            [row.url] if urls is None else urls,
            row.state,
            row.failures,
            row.cause,
        )


@dataclass
class Page:
    """Results. The list ends where `next_cursor` is null. `unindexed` rows and changes were too new for
    this search to see. Only then can `total` count dead links that were left out: see `total_is_exact`."""

    items: list[Item]
    total: int
    total_is_exact: bool
    next_cursor: str | None
    previous_cursor: str | None
    stored: int
    unindexed: int
    index_error: str | None = None


@dataclass
class Author:
    """One author's items, in sum."""

    name: str
    count: int
    first_crawled_at: datetime
    last_crawled_at: datetime


class Stretch(NamedTuple):
    """Rows in the direction of travel."""

    rows: list[Row]
    start: Cursor | None  # The first place looked at.
    rest: Cursor | None  # Where to go on, if there is more.


class Finder:
    """Answers from one snapshot of the index and the store as it is now. Cheap to make."""

    def __init__(self, store: Store, snapshot: Snapshot) -> None:
        self._store = store
        self._snapshot = snapshot
        # Unlike `store.head()`, this reads no row. It also picks up the secret of a store that was replaced.
        change = store.last_change()
        head = Position(store.catalog.identity, store.catalog.head.last_id, change=change)
        self.stored, self.unindexed = head.id, snapshot.lacks(head)
        self.ids = Ids(store.secret)

    def item(self, item_id: str) -> Item | None:
        row_id = self.ids.item(item_id)
        items = self.items(self._store.get([row_id])) if row_id else []
        return items[0] if items else None

    def versions(self, item_id: str) -> list[Item]:
        """Those of that item's post, the first stored first."""
        row_id = self.ids.item(item_id)
        rows = self._store.get([row_id]) if row_id else []
        return self.items(self._store.versions(rows[0].post_id)) if rows else []

    def items(self, rows: list[Row]) -> list[Item]:
        """The rows that are not erased, each with its post's URLs."""
        rows = [row for row in rows if row.state not in (ERASING, ERASED)]
        urls = self._store.urls([row.post_id for row in rows], rows)
        return [Item.of(row, self.ids, urls.get(row.post_id)) for row in rows]

    def lookup(self, title: str, authors: list[str], url: str) -> Item | None:
        row = self._store.find(title, authors, url)
        items = self.items([row]) if row else []
        return items[0] if items else None

    def author(self, name: str) -> Author | None:
        """Raises `IndexBehindError` if the author's posts may all be among those not indexed yet."""
        query = Query.from_text(author=name, sort="newest")
        newest = self.stretch(query, None, 1).rows if query.author else []
        oldest = newest and self.stretch(Query(author=query.author, sort="oldest"), None, 1).rows
        if not oldest:
            if query.author and self._may_be_unindexed(query.author):
                raise IndexBehindError(self.unindexed)
            return None
        return Author(query.author, self._count(query), oldest[0].crawled_at, newest[0].crawled_at)

    def page(self, query: Query, cursor_text: str = "", limit: int = PAGE_SIZE) -> Page:
        """Raises `QueryError` for a cursor that is not this order's."""
        cursor = self.ids.cursor(cursor_text)
        if cursor_text and not cursor:
            raise foreign_cursor()
        rows, start, onward = self.stretch(query, cursor, limit)
        back = start._replace(backward=not start.backward) if cursor and start else None
        if cursor and cursor.backward:
            rows, onward, back = rows[::-1], back, onward
        whole = not cursor and not onward
        return Page(
            self.items(rows),
            len(rows) if whole else self._count(query),
            whole or not (query.valid_only and self.unindexed),
            self.ids.cursor_text(onward) if onward else None,
            self.ids.cursor_text(back) if back else None,
            self.stored,
            0 if query.is_listing else self.unindexed,
        )

    def stretch(self, query: Query, cursor: Cursor | None, limit: int) -> Stretch:
        """Up to `limit` rows past `cursor`."""
        rows: list[Row] = []
        start = last = None
        size, passed = limit + 1, 0  # One more than a page tells whether another follows.
        while passed < MAX_PASSED:
            found = self._next(query, cursor, size)
            for cursor, row in found:
                start = start or cursor
                if row is None or not row.is_current or (query.valid_only and not row.is_valid):
                    passed += 1
                elif len(rows) == limit:
                    return Stretch(rows, start, last)
                else:
                    rows.append(row)
                    last = cursor
            if len(found) < size:
                return Stretch(rows, start, None)
            size = min(4 * size, MAX_PASSED // 4)
        return Stretch(rows, start, cursor)

    def _next(self, query: Query, cursor: Cursor | None, size: int) -> list[tuple[Cursor, Row | None]]:
        if not query.is_listing:
            hits = Ranking(self._snapshot.searcher, query).hits(cursor, size)
            by_id = {row.id: row for row in self._store.get(hit.id for hit in hits)}
            return [(hit.place, by_id.get(hit.id)) for hit in hits]
        group, key, backward = cursor or Cursor(STORED, self.stored + 1)
        if group != STORED:
            raise foreign_cursor()
        if backward:
            rows = self._store.rows(key, size, show="current")
        else:
            rows = self._store.rows(0, size, before_id=key, descending=True, show="current")
        return [(Cursor(STORED, row.id, backward), row) for row in rows]

    def _count(self, query: Query) -> int:
        if query.is_listing:
            return self._store.count_posts()
        return Ranking(self._snapshot.searcher, query).count()

    def _may_be_unindexed(self, author: str) -> bool:
        if self.unindexed > _MOST_ROWS_SCANNED:
            return True
        return bool(self._store.rows(self._snapshot.checkpoint.last_id, 1, author=author, show="current"))
