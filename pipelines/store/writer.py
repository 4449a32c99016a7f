"""Adding a batch: drop the duplicates, give out ids, and roll over to new shards, in one transaction.

Sealed shards never gain a key, so they are asked before the lock. Under the lock, only the open shard and any
shard sealed in between remain to be asked. Ids are given out under the lock and committed with it, so they
have no gaps and become visible in order.
"""

import json
import logging
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from shardcrawl.pipelines.errors import FormatError, ShardcrawlError, UnavailableError
from shardcrawl.pipelines.key import Key
from shardcrawl.pipelines.record import Record
from shardcrawl.pipelines.store import filters, schema
from shardcrawl.pipelines.store.catalog import OPEN, SEALED, Catalog, Head, Shard
from shardcrawl.pipelines.store.database import MissingTableError, to_sql_time
from shardcrawl.pipelines.store.lookup import held, held_by_sealed

logger = logging.getLogger(__name__)

_INSERT = (
    "INSERT INTO {} (id, title, author, url, host, crawled_at, is_valid, checked_at, "
    "splitmd5, md5, sha1, extra) VALUES (?,?,?,?,?,?,?,?,?,?,?,?)"
)
_FILTER_RETRY_SECONDS = 5


class _TablesNeeded(Exception):
    def __init__(self, numbers: range) -> None:
        self.numbers = numbers


class Writer:
    def __init__(self, catalog: Catalog, cache: filters.FilterCache, shard_size: int) -> None:
        self._catalog = catalog
        self._primary = catalog.primary
        self._cache = cache
        self._shard_size = shard_size
        self._made = range(0)  # The shard numbers whose tables this writer has just seen to.
        self._filters_due = 0.0
        self._count_sql = self._primary.upsert_sql(
            "store_activity", ["minute"], add=["new_items", "duplicates"]
        )

    def add(self, records: Sequence[Record]) -> list[int | None]:
        if not records:
            return []
        batch: dict[Key, Record] = {}
        for record in records:
            batch.setdefault(record.key, record)
        self._made = range(0)
        while True:
            token = self._catalog.head.token
            try:
                ids = self._store(dict(batch), len(records))
                break
            except _TablesNeeded as needed:
                schema.make_shard_tables(self._primary, needed.numbers)
                self._made = needed.numbers
            except (MissingTableError, UnavailableError):
                # The shard may have left that server since we last read the catalog.
                if not self._moved_since(token):
                    raise
        self._tend_filters()
        return [ids.pop(record.key, None) for record in records]

    def _moved_since(self, token: str) -> bool:
        before = {shard.number: shard.server for shard in self._catalog.shards}
        self._catalog.refresh()
        after = {shard.number: shard.server for shard in self._catalog.shards}
        return self._catalog.head.token != token and not before.items() <= after.items()

    def _store(self, batch: dict[Key, Record], offered: int) -> dict[Key, int]:
        catalog = self._catalog
        everything = dict(batch)
        asked = self._drop_sealed(batch)
        with self._primary.transaction():
            if catalog.refresh(lock=True):
                if not {shard.seal for shard, _ in asked} <= {shard.seal for shard in catalog.shards}:
                    # A backup was restored. What the lost shards held is no longer a duplicate.
                    batch, asked = everything, []
                seals = {shard.seal for shard, _ in asked}
                unasked = [shard for shard in catalog.shards if shard.seal not in seals]
            else:
                unasked = catalog.shards[len(asked) :]
            for key in held(catalog.servers, [(shard, list(batch)) for shard in unasked]):
                del batch[key]
            first = catalog.head.last_id + 1
            if batch:
                self._insert(list(batch.values()))
            counts = (int(time.time()) // 60, len(batch), offered - len(batch))
            self._primary.executemany(self._count_sql, [counts])
        return dict(zip(batch, range(first, first + len(batch)), strict=True))

    def _drop_sealed(self, batch: dict[Key, Record]) -> Sequence[tuple[Shard, object]]:
        """Take out of `batch` what sealed shards hold, and return those shards."""
        sealed = self._cache.sealed()
        if not sealed:
            return sealed
        keys = {filters.fingerprint(key.md5, key.sha1): key for key in batch}
        # A first hit is nearly always true, so the older filters are tried only if it proves false.
        for every_hit in (False, True):
            questions = []
            hit: dict[int, Key] = {}
            for shard, bloom in sealed:
                hits = list(keys if bloom is None else filter(bloom.__contains__, keys))
                if hits:
                    questions.append((shard, [keys[value] for value in hits]))
                    if bloom is not None and not every_hit:
                        hit |= {value: keys.pop(value) for value in hits}
            for key in held_by_sealed(self._catalog.servers, questions):
                del batch[key]
            keys = {value: key for value, key in hit.items() if key in batch}
            if not keys:
                break
        return sealed

    def _insert(self, records: list[Record]) -> None:
        """Write new rows from the next id on. The caller holds the lock."""
        head = self._catalog.head
        now = to_sql_time(datetime.now(UTC).replace(microsecond=0))
        limit = self._primary.max_row_bytes()
        rows = [_values(n, record, now, limit) for n, record in enumerate(records, head.last_id + 1)]
        for number, last_id in self._plan(len(rows)):
            room = last_id - head.last_id
            part, rows = rows[:room], rows[room:]
            self._primary.executemany(_INSERT.format(schema.table_name(number)), part)
            times = [row[5] for row in part] + [moment for moment in (head.oldest, head.newest) if moment]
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
            time.monotonic() < self._filters_due
            or all(shard.filter_checksum or shard.state == OPEN for shard in self._catalog.shards)
        ):
            return
        self._filters_due = time.monotonic() + _FILTER_RETRY_SECONDS
        try:
            filters.build_missing(self._catalog)
        except ShardcrawlError as error:  # The batch is committed, and must say so.
            logger.warning("A filter will be built later: %s", error)


def _values(item_id: int, record: Record, now: str, limit: int) -> tuple[Any, ...]:
    title, author, url, host, key, extra, crawled_at, is_valid, checked_at = record
    if extra and 4 * (len(extra) + len(title) + len(author) + len(url) + len(host)) > limit:
        extra = _fitting_extra(record, limit)
    return (
        item_id,
        title,
        author,
        url,
        host,
        to_sql_time(crawled_at) if crawled_at else now,
        int(is_valid),
        checked_at and to_sql_time(checked_at),
        *key,
        extra,
    )


def _weight(text: str) -> int:
    return len(text.encode()) + text.count("\\") + text.count("'")


def _fitting_extra(record: Record, limit: int) -> str | None:
    """`extra` without its largest fields, if the server could not take the row with them."""
    room = limit - _weight(record.title + record.author + record.url + record.host)
    extra, text, omitted = record.extra, record.extra_json or "", []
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
