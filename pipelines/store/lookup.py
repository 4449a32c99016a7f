"""Asking shards which keys they hold, by their key indexes."""

from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from shardcrawl.pipelines.key import Key
from shardcrawl.pipelines.store.catalog import Shard
from shardcrawl.pipelines.store.database import CrowdedError, chunks
from shardcrawl.pipelines.store.servers import Servers

Question = tuple[Shard, list[Key]]


class Held(NamedTuple):
    """The row that holds a key."""

    id: int
    url: str


_KEYS_A_QUERY = 1000
_BYTES_A_KEY = 250  # If each key went to a shard of its own.
_SHARDS_A_QUERY = 100
_LANES = 4
_KEYS_FOR_LANES = 100
_SPLITS = 65_536
_KEYS_A_SCAN = 20_000


def lookup_sql(dialect: str, table: str, wanted: list[Key]) -> str:
    """Selects each key as one text, for the driver's time goes by the number of values."""
    # A key is our own numbers and hex digits, and binding them one by one would cost more than the lookup.
    keys = ",".join([f"({splitmd5},'{md5}',{sha1})" for splitmd5, md5, sha1 in wanted])
    if dialect == "sqlite":  # It scans the table for a list of row values, but not for this join.
        return (
            f"SELECT splitmd5 || md5 || ':' || sha1, id, url FROM (VALUES {keys}) AS wanted "
            f"CROSS JOIN {table} ON splitmd5 = wanted.column1 AND md5 = wanted.column2 "
            "AND sha1 = wanted.column3"
        )
    columns = "CONCAT(splitmd5, md5, ':', sha1), id, url"
    return f"SELECT {columns} FROM {table} WHERE (splitmd5, md5, sha1) IN ({keys})"


def held(servers: Servers, questions: list[Question]) -> dict[Key, Held]:
    """The keys that their shards hold, in few queries."""
    by_server: dict[str, list[tuple[str, Key]]] = defaultdict(list)
    for shard, keys in questions:
        if keys:
            table = shard.name
            by_server[shard.server] += [(table, key) for key in keys]
    found: dict[Key, Held] = {}
    for server, pairs in by_server.items():
        database = servers[server]
        size = min(_KEYS_A_QUERY, database.max_row_bytes() // _BYTES_A_KEY)
        for chunk in chunks(pairs, size):
            by_table: dict[str, list[Key]] = defaultdict(list)
            for table, key in chunk:
                by_table[table].append(key)
            for group in chunks(by_table.items(), _SHARDS_A_QUERY):
                sql = " UNION ALL ".join(lookup_sql(database.dialect, name, keys) for name, keys in group)
                if rows := database.query(sql):
                    by_text = {f"{key.splitmd5}{key.md5}:{key.sha1}": key for _, key in chunk}
                    found |= {by_text[text]: Held(row_id, url) for text, row_id, url in rows}
    return found


def held_by_sealed(servers: Servers, questions: list[Question]) -> dict[Key, Held]:
    """Like `held`, outside any transaction.

    Most keys of old shards cost a disk read, and one connection waits for one read at a time. So many keys
    in many shards are asked for on several connections at once.
    """
    many = len(questions) > 1 and sum(len(keys) for _, keys in questions) >= _KEYS_FOR_LANES
    if not many or not servers.has_lanes():
        return held(servers, questions)
    with ThreadPoolExecutor(_LANES) as pool:
        answers = [pool.submit(held, servers.lane(n), questions[n::_LANES]) for n in range(_LANES)]
    try:
        return {key: row for answer in answers for key, row in answer.result().items()}
    except CrowdedError:  # A repeat would want those connections again.
        servers.rest_lanes()
        return held(servers, questions)


def split_ranges(rows: int) -> Iterator[tuple[int, int]]:
    """Ranges of `splitmd5`, ends included, that cut `rows` keys into pieces that suit one query."""
    step = max(1, min(_SPLITS, _SPLITS * _KEYS_A_SCAN // max(rows, 1)))
    return ((low, min(low + step, _SPLITS) - 1) for low in range(0, _SPLITS, step))
