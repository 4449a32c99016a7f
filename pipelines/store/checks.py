"""Finding the rows that are due for a check, and recording what the checks found."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from shardcrawl.pipelines.clean import clean_text
from shardcrawl.pipelines.store import changes, details, reader
from shardcrawl.pipelines.store.catalog import Catalog, Shard
from shardcrawl.pipelines.store.database import from_sql_time, to_sql_time
from shardcrawl.pipelines.store.rows import CURRENT, Check, CheckOrder, Row
from shardcrawl.pipelines.store.schema import CAUSE_LENGTH

_MAX_FAILURES = 65_535  # The column's limit.


def due(catalog: Catalog, before: datetime, after: CheckOrder | None, limit: int) -> list[Row]:
    """Merge the shards' check indexes, then read only the rows that made the page."""
    while True:
        entries = _next_entries(catalog, before, after or (None, 0), limit)
        rows = reader.by_ids(catalog, [item_id for _, item_id in entries])
        # A row that was checked between the two reads has left its place in the order.
        listed = set(entries)
        rows = [row for row in rows if row.check_order in listed and row.is_current]
        if rows or not entries:
            return rows
        after = entries[-1]


def _next_entries(catalog: Catalog, before: datetime, after: CheckOrder, limit: int) -> list[CheckOrder]:
    moment, last_id = after
    # First the rest of the rows that tie with the cursor. Never-checked rows all tie.
    tie, values = ("checked_at = ?", [to_sql_time(moment)]) if moment else ("checked_at IS NULL", [])
    ties: list[CheckOrder] = []
    if moment is None or to_sql_time(moment) < to_sql_time(before):
        for shard in catalog.shards:
            if shard.last_id > last_id and len(ties) < limit:
                found = _entries(catalog, shard, f"{tie} AND id > ?", [*values, last_id], limit - len(ties))
                ties += [(moment, item_id) for _, item_id in found]
    room = limit - len(ties)
    later: list[tuple[datetime, int]] = []
    lower, values = ("checked_at > ?", values) if moment else ("checked_at IS NOT NULL", [])
    for shard in catalog.shards if room else ():
        found = _entries(catalog, shard, f"{lower} AND checked_at < ?", [*values, to_sql_time(before)], room)
        later = sorted(later + [(from_sql_time(text), item_id) for text, item_id in found])[:room]
        if len(later) == room:
            before = later[-1][0]  # Later shards have higher ids, so only an older check can get in.
    return [*ties, *later]


def _entries(
    catalog: Catalog, shard: Shard, condition: str, values: list[Any], limit: int
) -> Sequence[tuple[Any, ...]]:
    database = catalog.database(shard)
    index = f"{shard.name}_checked"
    hint = f"FORCE INDEX ({index})" if database.dialect == "mysql" else f"INDEXED BY {index}"
    # MySQL sorts all the never-checked rows if asked to order them by `checked_at`.
    order = "id" if condition.endswith("id > ?") else "checked_at, id"
    return database.query(
        f"SELECT checked_at, id FROM {shard.name} {hint} WHERE {condition} ORDER BY {order} LIMIT ?",
        [*values, limit],
    )


def record(catalog: Catalog, checks: Sequence[Check]) -> None:
    latest = {check.id: check for check in sorted(checks, key=lambda check: to_sql_time(check.checked_at))}
    for shard, ids in catalog.by_shard(sorted(latest)).items():
        # A move holds this lock for its last comparison and its switch, so a check lands before or after.
        with catalog.primary.transaction():
            server = catalog.lock_shard(shard)
            if server is None:
                continue
            database = catalog.servers[server]
            verdicts = f"SELECT id, is_valid FROM {shard.name} WHERE id IN ({{}})"
            before = dict(database.query_in(verdicts, ids))
            database.executemany(
                f"UPDATE {shard.name} SET checked_at = ?, is_valid = ?, failures = ?, failed_at = ?, "
                "cause = ? WHERE id = ? AND (checked_at IS NULL OR checked_at <= ?) AND title <> ''",
                [_values(latest[item_id]) for item_id in ids],
            )
            _log_verdicts(catalog, before, dict(database.query_in(verdicts, ids)))


def _log_verdicts(catalog: Catalog, before: dict[int, int], after: dict[int, int]) -> None:
    # A moved shard commits before the log does. If a kill came between, the row's next check makes up for it.
    logged = changes.last_verdicts(catalog, after)
    flipped = [
        row_id
        for row_id, is_valid in after.items()
        if is_valid != before[row_id] or bool(is_valid) != logged.get(row_id, True)
    ]
    if not flipped:
        return
    catalog.refresh(lock=True)
    known = details.read(catalog, flipped)
    entries = []
    for row_id in flipped:
        post_id, state = (
            (known[row_id].post_id, known[row_id].state) if row_id in known else (row_id, CURRENT)
        )
        entries.append(("alive" if after[row_id] else "dead", row_id, post_id, state, state))
    changes.append(catalog, entries)


def _values(check: Check) -> tuple[Any, ...]:
    checked_at = to_sql_time(check.checked_at)
    return (
        checked_at,
        int(check.is_valid),
        min(check.failures, _MAX_FAILURES),
        check.failed_at and to_sql_time(check.failed_at),
        clean_text(check.cause or "")[:CAUSE_LENGTH] or None,
        check.id,
        checked_at,
    )
