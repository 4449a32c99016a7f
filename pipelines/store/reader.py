"""Reading rows across shards and servers. Each function expects a fresh catalog: see `Catalog.read`."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from shardcrawl.pipelines.clean import AUTHOR_SEPARATOR, clean_author, encodable
from shardcrawl.pipelines.hosts import bare_host
from shardcrawl.pipelines.key import Key
from shardcrawl.pipelines.store.catalog import SEALED, Catalog, Shard
from shardcrawl.pipelines.store.database import chunks, marks, to_sql_time
from shardcrawl.pipelines.store.rows import Row
from shardcrawl.pipelines.store.schema import COLUMNS

_IDS_A_QUERY = 1000


@dataclass(frozen=True, slots=True)
class Selection:
    """The filters of `Store.rows`."""

    since: datetime | None
    until: datetime | None
    host: str | None
    author: str | None
    is_valid: bool | None

    def conditions(self, dialect: str) -> tuple[str, list[Any]]:
        found: list[tuple[str, list[Any]]] = []
        if self.since:
            found.append(("crawled_at >= ?", [to_sql_time(self.since)]))
        if self.until:
            found.append(("crawled_at < ?", [to_sql_time(self.until)]))
        if self.host is not None:
            bare = bare_host(encodable(self.host.strip()))
            found.append(("host IN (?, ?)", [bare, f"www.{bare}"]))
        if self.author is not None:
            padded = "CONCAT(?, author, ?)" if dialect == "mysql" else "? || author || ?"
            name = AUTHOR_SEPARATOR + clean_author(self.author) + AUTHOR_SEPARATOR
            found.append((f"INSTR({padded}, ?) > 0", [AUTHOR_SEPARATOR, AUTHOR_SEPARATOR, name]))
        if self.is_valid is not None:
            found.append(("is_valid <> 0" if self.is_valid else "is_valid = 0", []))
        return "".join(f" AND {sql}" for sql, _ in found), [value for _, values in found for value in values]

    def excludes(self, shard: Shard) -> bool:
        """True if a sealed shard's crawl times show that it need not be read."""
        if shard.state != SEALED or not shard.oldest or not shard.newest:
            return False
        return bool(
            (self.since and datetime.fromisoformat(shard.newest) < _naive(self.since))
            or (self.until and datetime.fromisoformat(shard.oldest) >= _naive(self.until))
        )


def _naive(moment: datetime) -> datetime:
    return datetime.fromisoformat(to_sql_time(moment))


def page(
    catalog: Catalog, low: int, high: int, limit: int, descending: bool, selection: Selection
) -> list[Row]:
    """Up to `limit` rows with ids from `low` to `high`."""
    # Rows past the head that we read may be there by now, but not their neighbours in the shard before.
    high = min(high, catalog.head.last_id)
    conditions, values = selection.conditions(catalog.primary.dialect)
    rows: list[Row] = []
    for shard in reversed(catalog.shards) if descending else catalog.shards:
        first, last = max(low, shard.first_id), min(high, shard.last_id)
        if len(rows) >= limit:
            break
        if first <= last and not selection.excludes(shard):
            found = catalog.database(shard).query(
                f"SELECT {COLUMNS} FROM {shard.name} WHERE id BETWEEN ? AND ?{conditions} "
                f"ORDER BY id {'DESC' if descending else 'ASC'} LIMIT ?",
                [first, last, *values, min(limit - len(rows), shard.size)],
            )
            rows += map(Row.from_sql, found)
    return rows


def by_ids(catalog: Catalog, ids: list[int]) -> list[Row]:
    """The rows that exist, in the order of `ids`."""
    rows: dict[int, Row] = {}
    for shard, group in catalog.by_shard(ids).items():
        for chunk in chunks(group, _IDS_A_QUERY):
            sql = f"SELECT {COLUMNS} FROM {shard.name} WHERE id IN ({marks(len(chunk))})"
            rows |= {row[0]: Row.from_sql(row) for row in catalog.database(shard).query(sql, chunk)}
    return [rows[item_id] for item_id in ids if item_id in rows]


def by_key(catalog: Catalog, key: Key) -> Row | None:
    for shard in reversed(catalog.shards):
        sql = f"SELECT {COLUMNS} FROM {shard.name} WHERE splitmd5 = ? AND md5 = ? AND sha1 = ?"
        if rows := catalog.database(shard).query(sql, key):
            return Row.from_sql(rows[0])
    return None
