"""How counts are packed, since a row for each would cost several times the bytes of its value.

A sheet is the counts of one kind in one hour, in one day, or in all time. Its counts fall into tiers by their
size, so that a list of the largest reads little. Each tier is spread over blocks by linear hashing, which
adds one block at a time as the tier grows. Everything here is part of the stored format.
"""

import hashlib
import struct
import zlib
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shardcrawl.pipelines.trends.windows import DAWN, DAY

Counts = dict[bytes, int]  # By value in UTF-8 in the sheet of all time, and by `name_of` it in the others.

ALL_TIME = DAWN - 2 * DAY  # In place of an hour.
HASHED = b"\xfe"  # UTF-8 has neither this byte nor the separator.
_SEPARATOR = b"\xff"
_LONG_BYTES = 24


class Tier(NamedTuple):
    """A row of the table trend_tiers."""

    blocks: int
    weight: int  # The bytes of its keys, and some more for each.


def tier_of(count: int) -> int:
    """0 for a count of 1, then 1 for 2 and 3, 2 for 4 to 15, 3 for 16 to 63, and so on."""
    return (count.bit_length() + 1) // 2 if count > 1 else 0


def most_in(tier: int) -> int:
    return max((1 << 2 * tier) - 1, 1)


def name_of(value: bytes) -> bytes:
    """A short value itself, and a 96-bit hash of a long one. A name is its own name."""
    if len(value) < _LONG_BYTES:
        return value
    return hashed_name(hashlib.blake2b(value, digest_size=12).digest())


def hashed_name(digest: bytes) -> bytes:
    return HASHED + digest.replace(_SEPARATOR, HASHED)


def code_of(key: bytes) -> int:
    """Picks the block. It is the same for a value and its name, so a name finds its value."""
    return zlib.crc32(name_of(key))


def place_of(code: int, blocks: int) -> int:
    """Which of a tier's blocks holds `code`. A new block takes its keys from just one of the others."""
    span = 1 << (blocks - 1).bit_length()
    place = code % span
    return place if place < blocks else place - span // 2


def first_id(kind: int, tier: int, hour: int) -> int:
    """The id of a tier's first block. The others follow it."""
    return kind << 60 | tier << 55 | (hour - ALL_TIME) << 28


def pack(counts: Counts) -> bytes:
    """zlib of: the number of keys, each one's count, and the keys in order."""
    keys = sorted(counts)
    numbers = struct.pack(f"<I{len(keys)}I", len(keys), *map(counts.__getitem__, keys))
    packer = zlib.compressobj(level=1, wbits=13, memLevel=6)  # Smaller tables halve the time for one block.
    return packer.compress(numbers + _SEPARATOR.join(keys)) + packer.flush()


def columns(block: bytes) -> tuple[list[bytes], NDArray[np.uint32]]:
    """The keys of a block, and their counts."""
    data = zlib.decompress(block)
    size = int.from_bytes(data[:4], "little")
    keys = data[4 + 4 * size :].split(_SEPARATOR)
    if len(keys) != size:
        raise ValueError("The keys do not match the counts.")
    return keys, np.frombuffer(data, "<u4", size, 4)


def unpack(block: bytes) -> Counts:
    keys, counts = columns(block)
    return dict(zip(keys, counts.tolist(), strict=True))
