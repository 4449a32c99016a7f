"""Finding rows by something other than their key.

An alias is a hash that leads to a row: of a URL, of a DEDUP_KEY identity, of a post's label in a loaded file,
or of the key that a weekly column repeats. Aliases are grouped by the shard that was open when they were
written, and go into that shard's filter. So a new one touches only the newest part of the table, and a lookup
asks only the groups whose filters know it.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import datetime
from urllib.parse import quote, unquote

from shardcrawl.pipelines.hosts import site_and_rest
from shardcrawl.pipelines.key import url_hash
from shardcrawl.pipelines.store.catalog import Catalog, Shard
from shardcrawl.pipelines.store.database import Database, chunks, from_sql_time, placeholders
from shardcrawl.pipelines.store.schema import POSTS_VERSION

Found = dict[int, set[int]]  # Row ids by alias.

_LOOKUP = "SELECT alias, id FROM store_aliases WHERE shard = {} AND alias IN ({})"
# To plan a short list, MariaDB would first look each value up. The other databases take this for a comment.
_NO_TRIAL_LOOKUPS = "/*M! SET STATEMENT eq_range_index_dive_limit = 1 FOR */ "
_ALIASES_A_QUERY = 1000
_GROUPS_A_QUERY = 100


def insert(database: Database, rows: Iterable[tuple[int, int, int]]) -> None:
    """Write (shard number, alias, row id), unless it is there."""
    ignore = "IGNORE" if database.dialect == "mysql" else "OR IGNORE"
    database.executemany(f"INSERT {ignore} INTO store_aliases (shard, alias, id) VALUES (?,?,?)", rows)


def find(database: Database, wanted: Mapping[int, Collection[int]]) -> Found:
    """`wanted` gives, by shard number, the aliases to look for in that shard's group."""
    asked = [(number, alias) for number, some in wanted.items() for alias in some]
    found: Found = defaultdict(set)
    for chunk in chunks(asked, _ALIASES_A_QUERY):
        by_group = defaultdict(list)
        for number, alias in chunk:
            by_group[number].append(str(alias))
        for some in chunks(by_group.items(), _GROUPS_A_QUERY):
            # The values are our own integers, and binding them one by one would cost more than the lookup.
            sql = " UNION ALL ".join(_LOOKUP.format(number, ",".join(listed)) for number, listed in some)
            for alias, row_id in database.query(_NO_TRIAL_LOOKUPS + sql):
                found[alias].add(row_id)
    return found


def first_without(catalog: Catalog, shard: Shard) -> int:
    """The id from which the rows of a shard in format 1 may lack the aliases of their URLs."""
    sql = "SELECT next_id FROM store_upgrades WHERE shard = ?"
    rows = catalog.primary.query(sql, [shard.number]) if catalog.has_posts else []
    return rows[0][0] if rows else shard.first_id


def search_unmigrated(catalog: Catalog, urls: dict[str, datetime | None]) -> Found:
    """Scan the rows that still wait for their aliases. Call it before `find`, so that none slips between.

    Each URL comes with a time before which it cannot have been crawled, or None.
    """
    found: Found = defaultdict(set)
    for shard in catalog.shards:
        if shard.version >= POSTS_VERSION:
            continue
        newest = from_sql_time(shard.newest) if shard.newest else None
        possible = [url for url, since in urls.items() if not (since and newest and since > newest)]
        spellings = {spelling for url in possible for spelling in _spellings(url)}
        database = catalog.database(shard)
        for some in _fitting(sorted(spellings), database.max_row_bytes()):
            sql = f"SELECT url, id FROM {shard.name} WHERE id >= ? AND url IN ({placeholders(len(some))})"
            for url, row_id in database.query(sql, [first_without(catalog, shard), *some]):
                found[url_hash(url)].add(row_id)
    return found


def _spellings(url: str) -> set[str]:
    """The usual URLs that have the same `url_hash`."""
    site, rest = site_and_rest(url)
    rest = rest.removesuffix("/")
    paths = {rest, unquote(rest), quote(rest, safe="%/?#&=:;,+@!$'()*")}
    starts = ("http://", "https://", "http://www.", "https://www.")
    return {url} | {start + site + path + end for start in starts for path in paths for end in ("", "/")}


def _fitting(texts: list[str], packet_bytes: int) -> Iterator[list[str]]:
    longest = max((2 * len(text.encode()) + 3 for text in texts), default=1)
    return chunks(texts, max(1, min(packet_bytes // longest, 20_000)))
