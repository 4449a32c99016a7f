"""The change log: one entry for each change to a stored row, numbered in the order of the commits.

supersede, revive  Another row of the post became current, or this one did again.
hide, unhide       The post was hidden, or is shown again.
erase, erased      The row is no longer shown; then its text is gone.
date               Its published time was filled in or put right.
url                Its post gained or lost a URL.
dead, alive        A recheck's verdict changed.
"""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from shardcrawl.pipelines.store.catalog import Catalog
from shardcrawl.pipelines.store.database import from_sql_time, to_sql_time
from shardcrawl.pipelines.store.rows import Change

Entry = tuple[str, int, int, str, str]  # A change's kind, row id, post id, old state and new state.

_COLUMNS = "number, kind, row_id, post_id, old_state, new_state, changed_at"


def append(catalog: Catalog, entries: Sequence[Entry]) -> None:
    """The caller holds the write lock, so numbers have no gaps and become visible in order."""
    if entries:
        now = to_sql_time(datetime.now(UTC))
        catalog.primary.executemany(
            f"INSERT INTO store_changes ({_COLUMNS}) VALUES (?,?,?,?,?,?,?)",
            [(number, *entry, now) for number, entry in enumerate(entries, head(catalog)[1] + 1)],
        )


def head(catalog: Catalog) -> tuple[int, int]:
    """The last row's id and the last change's number, as of one moment."""
    if not catalog.has_posts:
        return catalog.head.last_id, 0
    sql = "SELECT last_id, (SELECT MAX(number) FROM store_changes) FROM store_head"
    [(last_id, number)] = catalog.primary.query(sql)
    return last_id, number or 0


def read(catalog: Catalog, after: int, limit: int) -> list[Change]:
    if not catalog.has_posts:
        return []
    sql = f"SELECT {_COLUMNS} FROM store_changes WHERE number > ? ORDER BY number LIMIT ?"
    rows = catalog.primary.query(sql, [after, limit])
    return [Change._make((*row[:-1], from_sql_time(row[-1]))) for row in rows]


def states_at(catalog: Catalog, number: int, ids: Iterable[int]) -> dict[int, str]:
    """For those of the rows that changed after the change `number`, the state that they had then."""
    sql = (
        "SELECT row_id, old_state FROM store_changes WHERE number > ? AND row_id IN ({}) ORDER BY number DESC"
    )
    return dict(catalog.primary.query_in(sql, ids, [number]))


def last_verdicts(catalog: Catalog, ids: Iterable[int]) -> dict[int, bool]:
    """Whether each row is valid, as far as the log has said."""
    sql = "SELECT row_id, kind FROM store_changes WHERE kind IN ('dead', 'alive') AND row_id IN ({}) "
    rows = catalog.primary.query_in(sql + "ORDER BY number", ids)
    return {row_id: kind == "alive" for row_id, kind in rows}
