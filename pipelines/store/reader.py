"""Reading rows across shards and servers. Each function expects a fresh catalog: see `Catalog.read`.

A shard is read before the details of its rows. So a row never lacks the details of its commit, and a row
whose text is gone never shows as current.
"""

from collections import defaultdict
from collections.abc import Iterable

from shardcrawl.pipelines.key import Key, url_hash
from shardcrawl.pipelines.store import aliases, changes, details
from shardcrawl.pipelines.store.catalog import Catalog, Shard
from shardcrawl.pipelines.store.rows import CURRENT, ERASED, ERASING, HIDDEN, Row
from shardcrawl.pipelines.store.schema import COLUMNS
from shardcrawl.pipelines.store.selection import Selection

_LEAST_PAGE = 200  # While rows are being filtered out, asking for fewer would only add queries.


def page(
    catalog: Catalog, low: int, high: int, limit: int, descending: bool, selection: Selection
) -> list[Row]:
    """Up to `limit` rows with ids from `low` to `high`."""
    # Rows past the head that we read may be there by now, but not their neighbours in the shard before.
    high = min(high, catalog.head.last_id)
    rows: list[Row] = []
    for shard in reversed(catalog.shards) if descending else catalog.shards:
        first, last = max(low, shard.first_id), min(high, shard.last_id)
        size = min(limit - len(rows), shard.size)
        while first <= last and len(rows) < limit and not selection.excludes(shard):
            found, reached = _stretch(catalog, shard, first, last, size, descending, selection)
            rows += filter(selection.keeps, _completed(catalog, found, selection.as_of))
            first, last = (first, reached - 1) if descending else (reached + 1, last)
            size = max(size, _LEAST_PAGE)
    return rows[:limit]


def _stretch(
    catalog: Catalog, shard: Shard, first: int, last: int, size: int, descending: bool, selection: Selection
) -> tuple[list[Row], int]:
    """Some rows that pass the SQL filters, and the id up to which there are no others."""
    order = "DESC" if descending else "ASC"
    conditions, values, reached = selection.conditions(catalog, first, last, order)
    first, last = (reached, last) if descending else (first, reached)
    if conditions is None:
        return [], reached
    found = catalog.database(shard).query(
        f"SELECT {COLUMNS} FROM {shard.name} WHERE id BETWEEN ? AND ?{conditions} "
        f"ORDER BY id {order} LIMIT ?",
        [first, last, *values, size],
    )
    return list(map(Row.from_sql, found)), found[-1][0] if len(found) == size else reached


def _completed(catalog: Catalog, rows: list[Row], as_of: int | None = None) -> list[Row]:
    known = details.read(catalog, (row.id for row in rows))
    if as_of is not None and known:
        for row_id, state in changes.states_at(catalog, as_of, known).items():
            if not known[row_id].is_erased:
                known[row_id].state = state
    return [details.applied(row, known[row.id]) if row.id in known else row for row in rows]


def stored_rows(catalog: Catalog, ids: list[int]) -> dict[int, Row]:
    """The rows as their shards hold them, without their details."""
    rows: dict[int, Row] = {}
    for shard, group in catalog.by_shard(ids).items():
        sql = f"SELECT {COLUMNS} FROM {shard.name} WHERE id IN ({{}})"
        rows |= {row[0]: Row.from_sql(row) for row in catalog.database(shard).query_in(sql, group)}
    return rows


def by_ids(catalog: Catalog, ids: list[int], as_of: int | None = None) -> list[Row]:
    """The rows that exist, in the order of `ids`."""
    rows = stored_rows(catalog, ids)
    return _completed(catalog, [rows[row_id] for row_id in ids if row_id in rows], as_of)


def by_key(catalog: Catalog, key: Key) -> Row | None:
    for shard in reversed(catalog.shards):
        sql = f"SELECT {COLUMNS} FROM {shard.name} WHERE splitmd5 = ? AND md5 = ? AND sha1 = ?"
        if rows := catalog.database(shard).query(sql, key):
            return _completed(catalog, [Row.from_sql(rows[0])])[0]
    return None


def of_posts(catalog: Catalog, post_ids: Iterable[int], *, leading: bool = False) -> list[Row]:
    """The posts' rows that are not erased, or just the current or hidden one of each, in id order."""
    wanted = set(post_ids)
    # As of one change, or a post that is edited between two of these queries would have no current row.
    as_of = changes.head(catalog)[1]
    catalog.refresh()
    ids = wanted | details.of_posts(catalog, wanted).keys()
    rows = [row for row in by_ids(catalog, sorted(ids), as_of) if row.post_id in wanted]
    if not leading:
        return [row for row in rows if row.state not in (ERASING, ERASED)]
    leaders: dict[int, Row] = {}
    for row in rows:
        if row.state in (CURRENT, HIDDEN):
            leaders.setdefault(row.post_id, row)  # A row that came after `as_of` shows as current too.
    return list(leaders.values())


def urls(catalog: Catalog, post_ids: Iterable[int], read_before: Iterable[Row] = ()) -> dict[int, list[str]]:
    """Each post's URLs: that of its leading row, and then the others, sorted."""
    wanted = set(post_ids)
    found: dict[int, list[tuple[bool, str]]] = defaultdict(list)
    # A post whose details name no post has just its first row, which need not be read again.
    ordinary = {row.id: row for row in read_before if row.id in wanted and row.is_current}
    for known in details.of_posts(catalog, ordinary).values():
        ordinary.pop(known.post_id, None)
    others = wanted - ordinary.keys()
    for row in [*ordinary.values(), *(of_posts(catalog, others) if others else ())]:
        found[row.post_id].append((row.state not in (CURRENT, HIDDEN), row.url))
    if catalog.has_posts:
        sql = "SELECT post_id, url FROM store_sightings WHERE post_id IN ({})"
        for post_id, url in catalog.primary.query_in(sql, list(found)):
            found[post_id].append((True, url))
    return {post_id: _distinct([url for _, url in sorted(found[post_id]) if url]) for post_id in wanted}


def _distinct(listed: list[str]) -> list[str]:
    if len(listed) < 2:
        return listed
    by_hash: dict[int, str] = {}
    for url in listed:
        by_hash.setdefault(url_hash(url), url)
    return list(by_hash.values())


def at_url(catalog: Catalog, url: str) -> list[Row]:
    """The leading rows of the posts that have this URL."""
    alias = url_hash(url)
    ids = aliases.search_unmigrated(catalog, {url: None})[alias]
    if catalog.has_posts:
        groups = {number: [alias] for number in range(1, len(catalog.shards) + 2)}
        ids |= aliases.find(catalog.primary, groups)[alias]
    # An alias may also stand for a URL that the post only named, or has lost.
    known = urls(catalog, {row.post_id for row in by_ids(catalog, sorted(ids))})
    holders = [post_id for post_id, listed in known.items() if alias in map(url_hash, listed)]
    return of_posts(catalog, holders, leading=True)
