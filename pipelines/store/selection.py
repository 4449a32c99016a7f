"""The filters of `Store.rows`. Some are asked of a shard, some of the primary, and the rest in Python."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any, Literal

from shardcrawl.pipelines.clean import AUTHOR_SEPARATOR, clean_author, encodable, split_authors
from shardcrawl.pipelines.hosts import bare_host
from shardcrawl.pipelines.published import published_moment, published_text
from shardcrawl.pipelines.store.catalog import SEALED, Catalog, Shard
from shardcrawl.pipelines.store.database import to_sql_time
from shardcrawl.pipelines.store.rows import CURRENT, ERASED, ERASING, HIDDEN, SUPERSEDED, Row

Show = Literal["all", "current", "versions", "hidden"]
Condition = tuple[str, list[Any]]

_STATES = {
    "all": {CURRENT, HIDDEN, SUPERSEDED, ERASING, ERASED},
    "versions": {CURRENT, HIDDEN, SUPERSEDED},
    "current": {CURRENT},
    "hidden": {HIDDEN},
}
_IDS_A_LIST = 1000
_EARLIEST, _LATEST = datetime(1900, 1, 1, tzinfo=UTC), datetime(9000, 1, 1, tzinfo=UTC)
_SIGHTED = (
    "SELECT post_id AS id FROM store_sightings WHERE host IN (?, ?) AND post_id BETWEEN ? AND ? UNION "
    "SELECT d.id FROM store_sightings AS s JOIN store_details AS d ON d.post_id = s.post_id "
    "WHERE s.host IN (?, ?) AND d.id BETWEEN ? AND ?"
)


@dataclass(frozen=True, slots=True)
class Selection:
    since: datetime | None = None
    until: datetime | None = None
    host: str | None = None
    author: str | None = None
    is_valid: bool | None = None
    show: Show = "all"
    published_since: datetime | None = None
    published_until: datetime | None = None
    zone: tzinfo = UTC
    sighted: bool = False
    as_of: int | None = None

    def excludes(self, shard: Shard) -> bool:
        """True if a sealed shard's crawl times show that it need not be read."""
        if shard.state != SEALED or not shard.oldest or not shard.newest:
            return False
        return bool(
            (self.since and datetime.fromisoformat(shard.newest) < _naive(self.since))
            or (self.until and datetime.fromisoformat(shard.oldest) >= _naive(self.until))
        )

    def conditions(
        self, catalog: Catalog, first: int, last: int, order: str
    ) -> tuple[str | None, list[Any], int]:
        """The SQL for a shard's rows, its values, and how far from the range's start that SQL holds.

        What only the primary knows goes in as lists of ids. The SQL is None if no row there can match.
        """
        reached = first if order == "DESC" else last

        def ids_from_primary(sql: str, values: list[Any]) -> str:
            nonlocal reached
            rows = catalog.primary.query(f"{sql} ORDER BY id {order} LIMIT {_IDS_A_LIST}", values)
            if len(rows) == _IDS_A_LIST:
                reached = max(reached, rows[-1][0]) if order == "DESC" else min(reached, rows[-1][0])
            return ",".join(str(row_id) for (row_id,) in rows)

        found = self._on_shard(catalog.primary.dialect)
        if on_details := self._on_details():
            sql, values = _joined(on_details)
            sql = f"SELECT id FROM store_details WHERE id BETWEEN ? AND ?{sql}"
            ids = catalog.has_posts and ids_from_primary(sql, [first, last, *values])
            if not ids:
                return None, [], reached
            found.append((f"id IN ({ids})", []))
        if self.host is not None:
            bare = bare_host(encodable(self.host.strip()))
            hosts = [bare, f"www.{bare}"]
            ids = self.sighted and catalog.has_posts and ids_from_primary(_SIGHTED, [*hosts, first, last] * 2)
            found.append((f"(host IN (?, ?) OR id IN ({ids}))" if ids else "host IN (?, ?)", hosts))
        return *_joined(found), reached

    def keeps(self, row: Row) -> bool:
        if row.state not in _STATES[self.show]:
            return False
        # SQL took the `; ` that ends an entity for the end of a name.
        if self.author and "&" in row.author:
            return set(split_authors(clean_author(self.author))) <= set(split_authors(row.author))
        return True

    def _on_shard(self, dialect: str) -> list[Condition]:
        found: list[Condition] = []
        if self.since:
            found.append(("crawled_at >= ?", [to_sql_time(self.since)]))
        if self.until:
            found.append(("crawled_at < ?", [to_sql_time(self.until)]))
        if self.author is not None:
            padded = "CONCAT(?, author, ?)" if dialect == "mysql" else "? || author || ?"
            name = AUTHOR_SEPARATOR + clean_author(self.author) + AUTHOR_SEPARATOR
            found.append((f"INSTR({padded}, ?) > 0", [AUTHOR_SEPARATOR, AUTHOR_SEPARATOR, name]))
        if self.is_valid is not None:
            found.append(("is_valid <> 0" if self.is_valid else "is_valid = 0", []))
        return found

    def _on_details(self) -> list[Condition]:
        found: list[Condition] = []
        bound = "CASE WHEN LENGTH(published_at) = 10 THEN ? ELSE ? END"
        if self.published_since:
            found.append((f"published_at >= {bound}", self._first_from(self.published_since)))
        if self.published_until:
            found.append((f"published_at < {bound}", self._first_from(self.published_until)))
        if self.show == "hidden":
            found.append(("post_id > 0 AND state = ?", [HIDDEN]))
        return found

    def _first_from(self, moment: datetime) -> list[str]:
        """The first day whose midnight, and the first whole second, that is not before `moment`."""
        moment = min(max(published_moment(moment), _EARLIEST), _LATEST).astimezone(UTC)
        day = moment.astimezone(self.zone).date()
        if published_moment(day, self.zone) < moment:
            day += timedelta(days=1)
        return [published_text(day), published_text(moment + timedelta(microseconds=999_999))]


def _joined(conditions: list[Condition]) -> Condition:
    return "".join(f" AND {sql}" for sql, _ in conditions), [
        value for _, some in conditions for value in some
    ]


def _naive(moment: datetime) -> datetime:
    return datetime.fromisoformat(to_sql_time(moment))
