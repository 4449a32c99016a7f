"""The Bloom filters of shards in format 1. They hold only keys, and serve until their shards are migrated."""

import hashlib
from collections.abc import Iterable
from functools import cache

from rbloom import Bloom

from shardcrawl.pipelines.key import Key


class ReleasedFilter:
    def __init__(self, content: bytes | memoryview) -> None:
        self._bloom = Bloom.load_bytes(bytes(content), int)

    def passed(self, keys: Iterable[Key]) -> list[Key]:
        return [key for key in keys if _fingerprint(key.md5, key.sha1) in self._bloom]


def _fingerprint(md5: str, sha1: int) -> int:
    return sha1 << 64 | int(md5, 16)


@cache
def _scheme() -> bytes:
    """A small fixed filter. If a release of rbloom ever sets other bits, no old checksum matches."""
    sample = Bloom(16, 0.0001, int)
    sample.update(_fingerprint(hashlib.sha256(bytes([n])).hexdigest()[:16], 3**n) for n in range(22, 38))
    return b"shardcrawl filter 1\n" + sample.save_bytes()


def checksum(content: bytes | memoryview) -> str:
    digest = hashlib.sha256(_scheme())
    digest.update(content)
    return digest.hexdigest()
