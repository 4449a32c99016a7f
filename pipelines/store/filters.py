"""The Bloom filters of sealed shards: built once, kept in the primary, cached on each node.

A filter only ever saves a lookup. Without a sound one, a writer asks the shard itself. A cached file is named
by its checksum, and used only if the catalog gives that checksum, so no restore can make it stale.
"""

import hashlib
import logging
import os
import secrets
from contextlib import nullcontext, suppress
from functools import cache
from pathlib import Path

from rbloom import Bloom

from shardcrawl.pipelines.store import aliases
from shardcrawl.pipelines.store.catalog import SEALED, Catalog, Shard
from shardcrawl.pipelines.store.lookup import split_ranges

logger = logging.getLogger(__name__)

FALSE_HIT_RATE = 0.0001  # 2.4 bytes a key or alias.
_PART_BYTES = 256 * 1024


def fingerprint(md5: str, sha1: int) -> int:
    """A key as filters take it. It is a hash already, so their hash function is `int`."""
    return sha1 << 64 | int(md5, 16)


@cache
def _scheme() -> bytes:
    """A small fixed filter. If a release of rbloom ever sets other bits, no old checksum matches."""
    sample = Bloom(16, FALSE_HIT_RATE, int)
    sample.update(fingerprint(hashlib.sha256(bytes([n])).hexdigest()[:16], 3**n) for n in range(22, 38))
    return b"shardcrawl filter 1\n" + sample.save_bytes()


def checksum(bits: bytes) -> str:
    digest = hashlib.sha256(_scheme())
    digest.update(bits)
    return digest.hexdigest()


def build(catalog: Catalog, shard: Shard) -> bytes:
    """Read a sealed shard's keys, from its index alone, and its aliases into a filter. Takes no lock."""
    bloom = Bloom(shard.size + aliases.count(catalog.primary, shard), FALSE_HIT_RATE, int)
    for some in aliases.of_shard(catalog.primary, shard):
        bloom.update(alias for alias, _ in some)
    sql = f"SELECT md5, sha1 FROM {shard.name} WHERE splitmd5 BETWEEN ? AND ?"
    for bounds in split_ranges(shard.size):
        for md5, sha1 in catalog.database(shard).query(sql, bounds):
            with suppress(ValueError):  # Not hex, so no item can match it. `verify` reports the row.
                bloom.add(fingerprint(md5, sha1))
        if shard.server:
            catalog.primary.query("SELECT 1")  # Or the server would take us for frozen, and free our lock.
    return bloom.save_bytes()


def publish(catalog: Catalog, shard: Shard, bits: bytes) -> None:
    """Store a filter, unless its shard was migrated meanwhile, or a restore has taken it away."""
    primary = catalog.primary
    size = min(_PART_BYTES, primary.max_row_bytes() // 2)  # Bytes travel as hex.
    with primary.transaction():
        if primary.execute(
            "UPDATE store_shards SET filter_checksum = ? WHERE number = ? AND seal = ? AND version = ?",
            [checksum(bits), shard.number, shard.seal, shard.version],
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
    return bits if checksum(bits) == shard.filter_checksum else None


def build_missing(catalog: Catalog) -> None:
    """Give each sealed shard its filter, unless another process is at it."""
    primary = catalog.primary
    # On SQLite the lock would stop all writers. Two that build at once only make the same bytes twice.
    with (
        primary.exclusive("filters", wait=False) if primary.dialect == "mysql" else nullcontext(True) as ours
    ):
        if ours:
            catalog.refresh()
            for shard in catalog.shards:
                if shard.state == SEALED and not shard.filter_checksum:
                    publish(catalog, shard, build(catalog, shard))
            catalog.refresh()


class FilterCache:
    """The filters in memory, with a folder of files behind them that may be deleted at any time."""

    def __init__(self, catalog: Catalog, folder: Path) -> None:
        self._catalog = catalog
        self._root = folder.absolute()
        self._blooms: dict[str, Bloom | None] = {}  # By checksum. None is a damaged one.
        self._token = ""
        self._sealed: list[tuple[Shard, Bloom | None]] = []
        self._warned = False

    def sealed(self) -> list[tuple[Shard, Bloom | None]]:
        """Each sealed shard and its filter, if sound. Newest first: repeats are often recent."""
        if self._token != self._catalog.head.token:
            shards = [shard for shard in reversed(self._catalog.shards) if shard.state == SEALED]
            wanted = {shard.filter_checksum: shard for shard in shards if shard.filter_checksum}
            self._blooms = {name: bloom for name, bloom in self._blooms.items() if name in wanted}
            for name, shard in wanted.items():
                if self._blooms.get(name) is None:
                    self._blooms[name] = self._load(shard, name)
            if not self._token:
                self._remove_files_but(set(wanted))
            self._sealed = [(shard, self._blooms.get(shard.filter_checksum or "")) for shard in shards]
            self._token = self._catalog.head.token
        return self._sealed

    def _folder(self) -> Path:
        return self._root / hashlib.sha256(self._catalog.identity.encode()).hexdigest()[:16]

    def _load(self, shard: Shard, name: str) -> Bloom | None:
        path = self._folder() / f"{name}.bloom"
        with suppress(OSError):
            if checksum(cached := path.read_bytes()) == name:
                return Bloom.load_bytes(cached, int)
        bits = fetch(self._catalog, shard)
        if bits is None:
            if name not in self._blooms:
                logger.warning(
                    "The filter of %s is damaged. Run `shardcrawl verify --rebuild-filters`.",
                    shard.name,
                )
            return None
        self._save(path, bits)
        return Bloom.load_bytes(bits, int)

    def _save(self, path: Path, bits: bytes) -> None:
        partial = path.with_suffix(f".{secrets.token_hex(4)}.tmp")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(bits)
            os.replace(partial, path)
        except FileNotFoundError:
            pass  # Another process tidied the folder.
        except OSError as error:
            with suppress(OSError):
                partial.unlink()
            if not self._warned:
                logger.warning("Cannot cache filters in %s (%s). Check DATA_DIR.", self._root, error.strerror)
                self._warned = True

    def _remove_files_but(self, names: set[str]) -> None:
        with suppress(OSError):
            for path in self._folder().iterdir():
                if path.stem not in names:
                    path.unlink(missing_ok=True)
