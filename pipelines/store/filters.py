"""The filters of sealed shards: built once, and kept in the primary.

A filter only ever saves a lookup. Without a sound one, a writer asks the shard itself.
"""

from array import array
from collections.abc import Iterable
from contextlib import nullcontext

from shardcrawl.pipelines.store import filter_format, released_filters
from shardcrawl.pipelines.store.catalog import SEALED, Catalog, Shard
from shardcrawl.pipelines.store.database import Database, Values
from shardcrawl.pipelines.store.lookup import split_ranges
from shardcrawl.pipelines.store.schema import POSTS_VERSION

_PART_BYTES = 256 * 1024
_ALIASES_A_SPLIT = 2**63 // 65_536


def build(catalog: Catalog, shard: Shard) -> bytes:
    """Read a sealed shard's keys, from its index alone, and its aliases into a filter. Takes no lock."""
    hashes = array("q")
    keys = f"{shard.name} WHERE splitmd5 BETWEEN ? AND ?"
    aliases = "store_aliases WHERE shard = ? AND alias BETWEEN ? AND ?"
    # Taking turns also keeps the primary from taking us for frozen while a moved shard is read.
    for low, high in split_ranges(shard.size):
        hashes.extend(_hashes(catalog.database(shard), "sha1", keys, [low, high]))
        bounds = low * _ALIASES_A_SPLIT, (high + 1) * _ALIASES_A_SPLIT - 1
        hashes.extend(_hashes(catalog.primary, "alias", aliases, [shard.number, *bounds]))
    return filter_format.packed(hashes)


def _hashes(database: Database, column: str, source: str, values: Values) -> Iterable[int]:
    """The driver's time goes by the number of rows, so the server joins them into one text."""
    cut = f"{column} & {filter_format.HASH_MASK}"
    [(text,)] = database.query(f"SELECT CAST(GROUP_CONCAT({cut}) AS CHAR) FROM {source}", values)
    if text and len(text) > database.max_row_bytes() // 4:  # It may have been cut short.
        return (value for (value,) in database.query(f"SELECT {cut} FROM {source}", values))
    return map(int, text.split(",")) if text else ()


def publish(catalog: Catalog, shard: Shard, bits: bytes) -> None:
    """Store a filter, unless its shard was migrated meanwhile, or a restore has taken it away."""
    primary = catalog.primary
    size = min(_PART_BYTES, primary.max_row_bytes() // 2)  # Bytes travel as hex.
    with primary.transaction():
        if primary.execute(
            "UPDATE store_shards SET filter_checksum = ? WHERE number = ? AND seal = ? AND version = ?",
            [filter_format.checksum(bits), shard.number, shard.seal, shard.version],
        ):
            primary.execute("DELETE FROM store_filters WHERE shard = ?", [shard.number])
            primary.executemany(
                "INSERT INTO store_filters (shard, part, bits) VALUES (?,?,?)",
                [(shard.number, n, bits[at : at + size]) for n, at in enumerate(range(0, len(bits), size))],
            )
            catalog.touch()


def fetch(catalog: Catalog, shard: Shard) -> bytes | None:
    """The filter in the primary, or None if it does not match the catalog's checksum."""
    rows = catalog.primary.query(
        "SELECT bits FROM store_filters WHERE shard = ? ORDER BY part", [shard.number]
    )
    bits = b"".join(part.encode() if isinstance(part, str) else bytes(part) for (part,) in rows)
    return bits if is_sound(shard, bits) else None


def is_sound(shard: Shard, bits: bytes | memoryview) -> bool:
    checksum = filter_format.checksum if shard.version >= POSTS_VERSION else released_filters.checksum
    return checksum(bits) == shard.filter_checksum


def is_owed(shard: Shard) -> bool:
    """A shard in an old format gets its filter when it is migrated."""
    return shard.state == SEALED and not shard.filter_checksum and shard.version >= POSTS_VERSION


def build_missing(catalog: Catalog) -> None:
    """Give each sealed shard its filter, unless another process is at it."""
    primary = catalog.primary
    # On SQLite the lock would stop all writers. Two that build at once only make the same bytes twice.
    with (
        primary.exclusive("filters", wait=False) if primary.dialect == "mysql" else nullcontext(True) as ours
    ):
        if ours:
            catalog.refresh()
            for shard in filter(is_owed, catalog.shards):
                publish(catalog, shard, build(catalog, shard))
            catalog.refresh()
