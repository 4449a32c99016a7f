"""The filters of one machine: files that all its processes map into memory, and that may be deleted.

All but the newest few shards share one merged file, so a lookup costs the same however many there are. A file
is used only if the catalog gives the checksums of the filters in it, so no restore can make it stale.
"""

import fcntl
import hashlib
import json
import logging
import mmap
import os
import secrets
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from shardcrawl.pipelines.key import Key
from shardcrawl.pipelines.store import filter_format, filters
from shardcrawl.pipelines.store.catalog import SEALED, Catalog, Shard
from shardcrawl.pipelines.store.filter_format import Filter
from shardcrawl.pipelines.store.released_filters import ReleasedFilter
from shardcrawl.pipelines.store.schema import POSTS_VERSION

logger = logging.getLogger(__name__)

_MERGED = "merged.filter"
# Each unmerged filter costs every item a search, but a merge writes the whole file anew. So it waits for some
# new shards, or until they hold a sixteenth of all the filters' bytes and enough to matter.
_SHARDS_TO_MERGE = 4
_SHARE_TO_MERGE = 1 / 16
_BYTES_TO_MERGE = 2**20
_MOST_OPEN = 200  # Each mapped file takes a descriptor.
_RETRY_SECONDS = 5
_DIGEST_BYTES = 16


@dataclass
class Sealed:
    """The sealed shards as of one catalog, and which of them may hold a key or an alias."""

    token: str = ""
    shards: dict[int, Shard] = field(default_factory=dict)
    filters: list[Filter] = field(default_factory=list)
    unfiltered: list[int] = field(default_factory=list)
    released: dict[int, ReleasedFilter] = field(default_factory=dict)  # For some of `unfiltered`.

    def with_aliases(self, aliases: Collection[int]) -> dict[int, list[int]]:
        """By shard number, the aliases to ask that shard for."""
        return self._hits(aliases) | {number: list(aliases) for number in self.unfiltered}

    def with_keys(self, keys: Collection[Key]) -> dict[int, list[Key]]:
        """By shard number, the keys to ask that shard for."""
        wanted: dict[int, list[Key]] = {}
        if hits := self._hits({key.sha1 for key in keys}):
            by_hash = defaultdict(list)
            for key in keys:
                by_hash[key.sha1].append(key)
            for number, hashes in hits.items():
                wanted[number] = [key for value in hashes for key in by_hash[value]]
        for number in self.unfiltered:
            wanted[number] = self.released[number].passed(keys) if number in self.released else list(keys)
        return wanted

    def _hits(self, hashes: Collection[int]) -> dict[int, list[int]]:
        hits = defaultdict(list)
        for each in self.filters:
            for number, value in each.find(hashes):
                hits[number].append(value)
        return hits


class _Merged(NamedTuple):
    """The file holds the filter, a line feed, `checksums` as JSON, and a digest of all that."""

    filter: Filter
    checksums: dict[int, str | None]  # Of the filters that went into it, by shard number.
    inode: int


class FilterCache:
    def __init__(self, catalog: Catalog, folder: Path) -> None:
        self._catalog = catalog
        self._root = folder.absolute()
        self._sealed = Sealed()
        self._merged: _Merged | None = None
        self._singles: dict[str, memoryview] = {}  # The filters that are not merged yet, by file name.
        self._retry_at = float("inf")
        self._warnings: set[str] = set()

    def sealed(self) -> Sealed:
        if self._sealed.token != self._catalog.head.token or time.monotonic() > self._retry_at:
            self._catalog.refresh()  # With an old catalog, we would take other processes' files for stale.
            with ExitStack() as stack:
                self._load(has_lock=self._lock(stack))
        return self._sealed

    def _load(self, has_lock: bool) -> None:
        shards = {shard.number: shard for shard in self._catalog.shards if shard.state == SEALED}
        parts = self._parts(shards)
        while has_lock and self._is_merge_due(parts):
            before = self._merged
            self._write(_MERGED, _merged_file(parts, shards))
            parts = self._parts(shards)
            if self._merged is before:  # The disk is full, perhaps.
                break
        covered = {number for part in parts for number in part.shards}
        unfiltered = [number for number in shards if number not in covered]
        old = [shard for shard in shards.values() if shard.filter_checksum and shard.version < POSTS_VERSION]
        released = {shard.number: found for shard in old if (found := self._released(shard))}
        self._sealed = Sealed(self._catalog.head.token, shards, parts, unfiltered, released)
        self._retry_at = float("inf")
        if has_lock:
            self._remove_files_but({_MERGED, *self._singles, *map(_file_name, old)})
        elif self._is_merge_due(parts):  # Another process is merging them.
            self._retry_at = time.monotonic() + _RETRY_SECONDS

    def _is_merge_due(self, parts: list[Filter]) -> bool:
        waiting = sum(map(len, self._singles.values()))
        enough = max(_BYTES_TO_MERGE, _SHARE_TO_MERGE * sum(part.size for part in parts))
        return len(self._singles) >= _SHARDS_TO_MERGE or (len(parts) > 1 and waiting >= enough)

    def _parts(self, shards: dict[int, Shard]) -> list[Filter]:
        """The merged filter, if there is one, and the filters of the shards that it lacks."""
        merged = self._merged = self._fitting_merged(shards)
        parts = [merged.filter] if merged else []
        apart = [shard for number, shard in shards.items() if not merged or number not in merged.checksums]
        usable = [shard for shard in apart if shard.filter_checksum and shard.version >= POSTS_VERSION]
        before, self._singles = self._singles, {}
        for shard in usable[:_MOST_OPEN]:
            if content := before.get(_file_name(shard)) or self._content(shard):
                self._singles[_file_name(shard)] = content
                parts.append(Filter(content, [shard.number]))
        return parts

    def _folder(self) -> Path:
        return self._root / hashlib.sha256(self._catalog.identity.encode()).hexdigest()[:16]

    def _lock(self, stack: ExitStack) -> bool:
        """Take the folder's lock, if it is free. A process that froze with it must hold up no other."""
        try:
            self._folder().mkdir(parents=True, exist_ok=True)
            folder = os.open(self._folder(), os.O_RDONLY)
            stack.callback(os.close, folder)
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return False
        return True

    def _fitting_merged(self, shards: dict[int, Shard]) -> _Merged | None:
        """The newest merged file that holds only filters which the catalog names."""
        named = {(number, shard.filter_checksum) for number, shard in shards.items()}
        for merged in (self._read_merged(), self._merged):
            if merged and merged.checksums.items() <= named:
                return merged
        return None

    def _read_merged(self) -> _Merged | None:
        with suppress(OSError, ValueError), (self._folder() / _MERGED).open("rb") as file:
            inode = os.fstat(file.fileno()).st_ino
            if self._merged and self._merged.inode == inode:
                return self._merged
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            content, digest = memoryview(mapped)[:-_DIGEST_BYTES], mapped[-_DIGEST_BYTES:]
            if filter_format.checksum(content) == digest.hex():
                end = mapped.rfind(b"\n", 0, len(content))
                checksums = dict(json.loads(bytes(content[end:])))
                return _Merged(Filter(content[:end], list(checksums)), checksums, inode)
        return None

    def _released(self, shard: Shard) -> ReleasedFilter | None:
        known = self._sealed.shards.get(shard.number)
        if known and known.filter_checksum == shard.filter_checksum:
            return self._sealed.released.get(shard.number)
        content = self._content(shard)
        return ReleasedFilter(content) if content else None

    def _content(self, shard: Shard) -> memoryview | None:
        """A shard's own filter, from its file or else from the primary."""
        if content := self._mapped(shard):
            return content
        fetched = filters.fetch(self._catalog, shard)
        if fetched is None:
            self._warn(f"The filter of {shard.name} is damaged. Run `shardcrawl verify --rebuild-filters`.")
            return None
        self._write(_file_name(shard), [fetched])
        return self._mapped(shard) or memoryview(fetched)

    def _mapped(self, shard: Shard) -> memoryview | None:
        with suppress(OSError, ValueError), (self._folder() / _file_name(shard)).open("rb") as file:
            content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
            if filters.is_sound(shard, content):
                return content
        return None

    def _write(self, name: str, pieces: Iterable[bytes]) -> None:
        """A file is only ever replaced whole, for other processes have the old one mapped."""
        path = self._folder() / name
        partial = path.with_name(f"{secrets.token_hex(8)}.tmp")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with partial.open("wb") as file:
                file.writelines(pieces)
            os.replace(partial, path)
        except FileNotFoundError:
            pass  # Another process tidied the folder.
        except OSError as error:
            with suppress(OSError):
                partial.unlink()
            self._warn(f"Cannot cache filters in {self._root} ({error.strerror}). Check DATA_DIR.")

    def _remove_files_but(self, names: set[str]) -> None:
        with suppress(OSError):
            for path in self._folder().iterdir():
                if path.name not in names:
                    path.unlink(missing_ok=True)

    def _warn(self, warning: str) -> None:
        if warning not in self._warnings:
            self._warnings.add(warning)
            logger.warning("%s", warning)


def _file_name(shard: Shard) -> str:
    return f"{shard.filter_checksum}.{'filter' if shard.version >= POSTS_VERSION else 'bloom'}"


def _merged_file(parts: list[Filter], shards: dict[int, Shard]) -> Iterator[bytes]:
    checksums = [(number, shards[number].filter_checksum) for part in parts for number in part.shards]
    digest = filter_format.new_digest()
    for piece in chain(filter_format.merged(parts), [f"\n{json.dumps(checksums)}".encode()]):
        digest.update(piece)
        yield piece
    yield digest.digest()
