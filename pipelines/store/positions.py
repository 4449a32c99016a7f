"""Places among the store's rows and in its change log, and whether a restore has taken one away."""

from collections import defaultdict

from shardcrawl.pipelines.errors import FormatError
from shardcrawl.pipelines.store.catalog import Catalog
from shardcrawl.pipelines.store.database import from_sql_time
from shardcrawl.pipelines.store.details import microseconds
from shardcrawl.pipelines.store.rows import Position, row_checksum
from shardcrawl.pipelines.store.servers import PRIMARY

_CHANGE = "SELECT number, NULL, changed_at FROM store_changes WHERE number = {}"


def at(catalog: Catalog, row_id: int, change: int) -> Position:
    rows, changes = _checksums(catalog, {min(row_id, catalog.head.last_id)}, change)
    return Position(catalog.identity, row_id, rows.get(row_id, ""), change, changes.get(change, ""))


def head_after(catalog: Catalog, last_id: int, earlier: Position) -> tuple[Position, bool]:
    """The place after the row `last_id` and the last change, and whether the store holds an earlier one."""
    rows, changes = _checksums(catalog, {earlier.id, last_id}, earlier.change)

    def place(row_id: int, change: int) -> Position:
        return Position(catalog.identity, row_id, rows.get(row_id, ""), change, changes.get(change, ""))

    head = place(last_id, max(changes, default=0))
    if earlier.id == 0 and not earlier.store:  # Taken before the store was made.
        return head, True
    if earlier.id > last_id or (earlier.change and earlier.change not in changes):
        return head, False
    return head, place(earlier.id, earlier.change) == earlier


def _checksums(catalog: Catalog, row_ids: set[int], change: int) -> tuple[dict[int, str], dict[int, str]]:
    """Those of these rows, and those of this change and the last. One query for each server."""
    selects = defaultdict(list)
    for shard in catalog.shards:
        if ids := ",".join([str(row_id) for row_id in row_ids if shard.first_id <= row_id <= shard.last_id]):
            selects[shard.server].append(f"SELECT id, md5, crawled_at FROM {shard.name} WHERE id IN ({ids})")
    if catalog.has_posts:
        selects[PRIMARY].append(_CHANGE.format("(SELECT MAX(number) FROM store_changes)"))
        if change:
            selects[PRIMARY].append(_CHANGE.format(int(change)))
    rows, changes = {}, {}
    for server, some in selects.items():
        for number, md5, time_text in catalog.servers[server].query(" UNION ALL ".join(some)):
            try:
                moment = from_sql_time(time_text)
            except (ValueError, TypeError) as error:
                raise FormatError(f"Row {number} has a bad time ({error}). Correct it in SQL.") from error
            if md5 is None:
                changes[number] = f"{microseconds(moment):x}"
            else:
                rows[number] = row_checksum(md5, moment)
    return rows, changes
