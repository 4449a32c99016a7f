"""A filter's bytes: a sorted list of hashes, which says for a key or alias which shards may hold it.

An entry is 40 bits of a hash, followed by a shard's number in as many bits as the largest needs. A filter of
one shard needs none. The entries are sorted, and only the last 32 bits of each are written. After them comes
a directory, with the place where each value of the leading bits begins. The directory grows with the number
of shards, so the stretch that a lookup searches does not.

Unlike Bloom filters, such lists can be merged without the keys, and searched where they lie in a file.
"""

import sys
from array import array
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import mmh3

HASH_MASK = 2**40 - 1  # A new key is taken for a stored one once in 2**40 / entries.
_LOW_MASK = 2**32 - 1
_SLICES = 256  # The values of a hash's first 8 bits.


class Filter:
    def __init__(self, content: bytes | memoryview, shards: Sequence[int]) -> None:
        self.shards = shards
        self.size = len(content)
        self._bits = _number_bits(shards)
        view = memoryview(content)
        directory_bytes = 8 * ((_SLICES << self._bits) + 1)
        self._entries = view[:-directory_bytes].cast("I")
        self._starts = view[-directory_bytes:].cast("Q")

    def find(self, hashes: Iterable[int]) -> Iterator[tuple[int, int]]:
        """Each hash that a shard may hold, after that shard's number."""
        bits, entries, starts = self._bits, self._entries, self._starts
        numbers = 1 << bits
        for value in hashes:
            entry = (value & HASH_MASK) << bits
            lead, low = entry >> 32, entry & _LOW_MASK
            end = starts[lead + 1]
            at = bisect_left(entries, low, starts[lead], end)
            while at < end and (number := entries[at] - low) < numbers:
                yield number or self.shards[0], value
                at += 1

    def slice(self, lead: int, bits: int) -> Any:
        """The entries whose hashes begin with the byte `lead`, without it, and with `bits` for the number."""
        import numpy as np

        own = self._bits
        starts = np.array(self._starts[lead << own : (lead + 1 << own) + 1], np.int64)
        entries = np.array(self._entries[starts[0] : starts[-1]], np.int64)
        if not own:
            return entries << bits | self.shards[0]
        entries |= np.repeat(np.arange(1 << own, dtype=np.int64) << 32, np.diff(starts))
        return entries >> own << bits | entries & (1 << own) - 1


def _number_bits(shards: Sequence[int]) -> int:
    return max(shards).bit_length() if len(shards) > 1 else 0


def packed(hashes: "array[int]") -> bytes:
    """The filter of one shard. The hashes are cut by `HASH_MASK` already."""
    import numpy as np  # It is slow to load, and most processes never build a filter.

    entries = np.sort(np.asarray(hashes, np.int64))
    entries = entries[np.diff(entries, prepend=-1) > 0]
    starts = np.searchsorted(entries, np.arange(_SLICES + 1, dtype=np.int64) << 32)
    return entries.astype(np.uint32).tobytes() + starts.astype(np.uint64).tobytes()


def merged(parts: Sequence[Filter]) -> Iterator[bytes]:
    """The filter of all the parts' shards, in pieces, so that it is never in memory whole."""
    import numpy as np

    bits = _number_bits([number for part in parts for number in part.shards])
    leads = np.arange(1 << bits, dtype=np.int64) << 32
    starts, count = [], 0
    for lead in range(_SLICES):
        entries = np.sort(np.concatenate([part.slice(lead, bits) for part in parts]))
        starts.append(np.searchsorted(entries, leads) + count)
        count += len(entries)
        yield entries.astype(np.uint32).tobytes()
    yield np.concatenate([*starts, [count]]).astype(np.uint64).tobytes()


def new_digest() -> mmh3.mmh3_x64_128:
    """It names the format, so a filter from a machine with another byte order fails its checksum."""
    return mmh3.mmh3_x64_128(f"shardcrawl filter 2 {sys.byteorder}\n".encode())


def checksum(content: bytes | memoryview) -> str:
    digest = new_digest()
    digest.update(content)
    return digest.digest().hex()
