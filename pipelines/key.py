"""An item's identity: the split MD5 of its title and author, and a third part that settles ties."""

import hashlib
from typing import NamedTuple

from shardcrawl.pipelines.hosts import site_of


class Key(NamedTuple):
    splitmd5: int  # The first 4 hex digits of the MD5, as a number.
    md5: str  # Hex digits 9 to 24.
    sha1: int  # The first 15 hex digits of the SHA-1, as a number.


def make_key(title: str, author: str, url: str) -> Key:
    """The key of cleaned values.

    The SHA-1 covers `title \\n author`, which keeps `ab` by `c` apart from `a` by `bc`. With no author it
    covers `title \\n \\n site`, so that two sites' "About us" are two items.
    """
    digest = hashlib.md5((title + author).encode(), usedforsecurity=False).hexdigest()
    apart = f"{title}\n{author}" if author else f"{title}\n\n{site_of(url)}"
    third = hashlib.sha1(apart.encode(), usedforsecurity=False).hexdigest()
    return Key(int(digest[:4], 16), digest[8:24], int(third[:15], 16))
