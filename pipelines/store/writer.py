"""Saving a batch in one transaction: place each record, give out ids, and roll over to new shards.

Ids are given out under the write lock and committed with it, so they have no gaps and become visible
in order.
"""

import json
import logging
import time
from bisect import bisect_left
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, TypeVar

from shardcrawl.pipelines.errors import FormatError, ShardcrawlError, UnavailableError
from shardcrawl.pipelines.key import Key
from shardcrawl.pipelines.record import Record
from shardcrawl.pipelines.store import aliases, filters, schema
from shardcrawl.pipelines.store.catalog import OPEN, SEALED, Catalog, Head
from shardcrawl.pipelines.store.database import DatabaseError, MissingTableError, placeholders, to_sql_time
from shardcrawl.pipelines.store.filter_cache import FilterCache
from shardcrawl.pipelines.store.gathering import Gathering
from shardcrawl.pipelines.store.names import without_erased
from shardcrawl.pipelines.store.placing import DUPLICATE, REFUSED, Placer
from shardcrawl.pipelines.store.posts import Posts
from shardcrawl.pipelines.store.rows import Outcome

logger = logging.getLogger(__name__)

T = TypeVar("T")

_FILTER_RETRY_SECONDS = 5
_NEW_IN_A_ROW = 1000


class _TablesNeeded(Exception):
    def __init__(self, numbers: range) -> None:
        self.numbers = numbers


class _NamesChanged(Exception):
    """An author was erased after the batch's keys were looked up."""


class _WrongGuess(Exception):
    """A key that was guessed to be new made no row, so no index has checked it."""


class Writer:
    def __init__(self, catalog: Catalog, cache: FilterCache, shard_size: int) -> None:
        self.last_connection = 0  # The number of the connection that made the last commit.
        self.last_id = 0  # The store's last id as of the last batch.
        self._catalog = catalog
        self._primary = catalog.primary
        self._cache = cache
        self._shard_size = shard_size
        self._made = range(0)  # The shard numbers whose tables this writer has just seen to.
        self._filters_due = 0.0
        self._new_in_a_row = 0  # The records since the last batch in which one made no row.
        self._count_sql = self._primary.upsert_sql(
            "store_activity", ["minute"], add=["new_items", "duplicates"]
        )

    def save(self, records: Sequence[Record]) -> list[Outcome]:
        if not records:
            return []
        # After a long run of new items, as in a first load, the open shard's unique index can do the work of
        # the lookup. A wrong guess costs the batch twice, so the run must be many times as long as the batch.
        if self._new_in_a_row >= max(_NEW_IN_A_ROW, 10 * len(records)):
            with suppress(_WrongGuess, DatabaseError):
                return self._repeated(lambda: self._save(records, guess_new=True))
            self._new_in_a_row = 0
        return self._repeated(lambda: self._save(records, guess_new=False))

    def amend(self, ids: Sequence[int], work: Callable[[Posts], T], keys_of: Sequence[Record] = ()) -> T:
        """Let `work` change the rows `ids`, and those with the keys of `keys_of`, in one transaction."""

        def attempt() -> T:
            gathering = Gathering(self._catalog, self._cache.sealed(), keys_of)
            with self._primary.transaction():
                self._catalog.refresh(lock=True)
                posts = gathering.finish()
                posts.load(ids)
                result = work(posts)
                self._write(posts)
            return result

        return self._repeated(attempt)

    def _repeated(self, attempt: Callable[[], T]) -> T:
        self._made = range(0)
        while True:
            token = self._catalog.head.token
            try:
                result = attempt()
                break
            except _TablesNeeded as needed:
                schema.make_shard_tables(self._primary, needed.numbers)
                self._made = needed.numbers
            except _NamesChanged:
                pass
            except (MissingTableError, UnavailableError):
                # The shard may have left that server since we last read the catalog.
                if not self._moved_since(token):
                    raise
        self.last_connection = self._primary.connections
        self._tend_filters()
        return result

    def _moved_since(self, token: str) -> bool:
        before = {shard.number: shard.server for shard in self._catalog.shards}
        self._catalog.refresh()
        after = {shard.number: shard.server for shard in self._catalog.shards}
        return self._catalog.head.token != token and not before.items() <= after.items()

    def _save(self, offered: Sequence[Record], guess_new: bool) -> list[Outcome]:
        catalog = self._catalog
        erased = catalog.erased_names
        records = [without_erased(record, erased) for record in offered] if erased else offered
        gathering = Gathering(catalog, self._cache.sealed(), list(filter(None, records)))
        with self._primary.transaction():
            catalog.refresh(lock=True)
            if catalog.erased_names is not erased and catalog.erased_names != erased:
                raise _NamesChanged
            posts = gathering.finish(guess_new)
            placer = Placer(posts, gathering.are_apart())
            outcomes = []
            for record in records:
                if record is None:
                    outcomes.append(REFUSED)
                elif gathering.is_plain_repeat(record):
                    outcomes.append(DUPLICATE)
                else:
                    outcomes.append(placer.place(record))
            if gathering.guessed - {record.key for record in posts.new_rows}:
                raise _WrongGuess
            self._write(posts)
            counts = (int(time.time()) // 60, len(posts.new_rows), len(records) - len(posts.new_rows))
            self._primary.executemany(self._count_sql, [counts])
        self.last_id = posts.next_id - 1
        self._new_in_a_row = self._new_in_a_row + len(records) if len(posts.new_rows) == len(records) else 0
        return outcomes

    def _write(self, posts: Posts) -> None:
        plan = self._plan(len(posts.new_rows))
        posts.write()
        if posts.new_rows:
            self._insert(posts.new_rows, plan)
        if posts.new_aliases:
            # The alias of an older row joins the open shard's group, or that of the shard to be opened next.
            numbers = [number for number, _ in plan] or [len(self._catalog.shards) + 1]
            ends = [last_id for _, last_id in plan]
            rows = [
                (numbers[bisect_left(ends, row_id)], alias, row_id) for alias, row_id in posts.new_aliases
            ]
            aliases.insert(self._primary, rows)

    def _insert(self, records: list[Record], plan: list[tuple[int, int]]) -> None:
        """Write new rows from the next id on. The caller holds the lock."""
        head = self._catalog.head
        columns = _columns(records, head.last_id + 1, self._primary.max_row_bytes())
        sql = f"INSERT INTO {{}} ({', '.join(columns)}) VALUES ({placeholders(len(columns))})"
        rows = list(zip(*columns.values(), strict=True))
        for number, last_id in plan:
            room = last_id - head.last_id
            part, rows = rows[:room], rows[room:]
            self._primary.executemany(sql.format(schema.table_name(number)), part)
            times = {row[5] for row in part} | {moment for moment in (head.oldest, head.newest) if moment}
            head = Head(head.last_id + len(part), head.token, min(times), max(times))
            if head.last_id == last_id:
                self._primary.executemany(
                    "UPDATE store_shards SET state = ?, seal = ?, oldest = ?, newest = ? WHERE number = ?",
                    [(SEALED, schema.new_token(), head.oldest, head.newest, number)],
                )
                self._catalog.touch()
                self._filters_due = -1
                head = Head(head.last_id, head.token)
        self._primary.executemany(
            "UPDATE store_head SET last_id = ?, oldest = ?, newest = ? WHERE id = 1",
            [(head.last_id, head.oldest, head.newest)],
        )

    def _plan(self, count: int) -> list[tuple[int, int]]:
        """The number and last id of each shard that `count` new rows go to. Opens those that are new."""
        shards, stored = self._catalog.shards, self._catalog.head.last_id
        number, end = (shards[-1].number, shards[-1].last_id) if shards else (0, 0)
        is_open = bool(shards) and shards[-1].state == OPEN
        if not (shards[-1].first_id - 1 <= stored < end if is_open else stored == end):
            raise FormatError(
                f"The last id of {self._primary.location} does not fit its catalog. Run `shardcrawl verify`."
            )
        plan = [(number, end)] if is_open else []
        starts = range(end + 1, stored + count + 1, self._shard_size)
        if starts:
            numbers = range(number + 1, number + 1 + len(starts))
            if numbers[0] not in self._made or numbers[-1] not in self._made:
                raise _TablesNeeded(numbers)
            opened = [
                (n, start, start + self._shard_size - 1) for n, start in zip(numbers, starts, strict=True)
            ]
            self._primary.executemany(
                "INSERT INTO store_shards (number, first_id, last_id, state, version) VALUES (?,?,?,?,?)",
                [(*shard, OPEN, schema.VERSION) for shard in opened],
            )
            self._catalog.touch()
            plan += [(n, last_id) for n, _, last_id in opened]
        return plan

    def _tend_filters(self) -> None:
        """Build the filter of a shard that this batch sealed, or that a killed writer left without one."""
        if self._filters_due >= 0 and (
            time.monotonic() < self._filters_due or not any(map(filters.is_owed, self._catalog.shards))
        ):
            return
        self._filters_due = time.monotonic() + _FILTER_RETRY_SECONDS
        try:
            filters.build_missing(self._catalog)
        except ShardcrawlError as error:  # The batch is committed, and must say so.
            logger.warning("A filter will be built later: %s", error)


def _columns(records: list[Record], first_id: int, limit: int) -> dict[str, Sequence[Any]]:
    """The new rows, by column. Parsing a value costs the server much, so unused columns are left out."""
    fields = dict(zip(Record._fields, zip(*records, strict=True), strict=True))
    now = to_sql_time(datetime.now(UTC).replace(microsecond=0))
    columns: dict[str, Sequence[Any]] = {"id": range(first_id, first_id + len(records))}
    columns |= {name: fields[name] for name in ("title", "author", "url", "host")}
    columns["crawled_at"] = [to_sql_time(moment) if moment else now for moment in fields["crawled_at"]]
    columns |= zip(Key._fields, zip(*fields["key"], strict=True), strict=True)
    if not all(fields["is_valid"]):
        columns["is_valid"] = list(map(int, fields["is_valid"]))
    if any(fields["checked_at"]):
        columns["checked_at"] = [moment and to_sql_time(moment) for moment in fields["checked_at"]]
    if any(fields["extra_json"]):
        columns["extra"] = [_fitting_extra(record, limit) for record in records]
    return columns


def _weight(text: str) -> int:
    return len(text.encode()) + text.count("\\") + text.count("'")


def _fitting_extra(record: Record, limit: int) -> str | None:
    """`extra` without its largest fields, if the server could not take the row with them."""
    text, others = record.extra_json, record.title + record.author + record.url + record.host
    if not text or 4 * (len(text) + len(others)) <= limit:
        return text
    room, extra, omitted = limit - _weight(others), record.extra, []
    largest_last = sorted(extra, key=lambda name: len(json.dumps(extra[name])))
    while _weight(text) > room and largest_last:
        omitted.append(largest_last.pop()[:100])
        kept = {name: value for name, value in extra.items() if name in largest_last}
        text = json.dumps(kept | {"_omitted": omitted[:10]}, ensure_ascii=False, separators=(",", ":"))
    if omitted:
        logger.warning(
            "Storing %r without %r: the row is too large. Raise the server's max_allowed_packet.",
            record.url[:200],
            omitted[:10],
        )
    return text
