"""What rows are found by: the split MD5 of title and author, with a third part that settles ties, and the
hash of a URL. All of this is part of the store's format.
"""

import hashlib
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from shardcrawl.pipelines.hosts import site_and_rest, site_of


class Key(NamedTuple):
    splitmd5: int  # The first 4 hex digits of the MD5, as a number.
    md5: str  # Hex digits 9 to 24.
    sha1: int  # The first 15 hex digits of the SHA-1, as a number.


def make_key(title: str, author: str, url: str, variant: str = "") -> Key:
    """The key of cleaned values.

    The SHA-1 covers `title \\n author`, which keeps `ab` by `c` apart from `a` by `bc`. With no author it
    covers `title \\n \\n site`, so that two sites' "About us" are two items. A `variant` is added after one
    more line feed. It tells apart rows with one title and author, such as the weeks of a column.
    """
    digest = hashlib.md5((title + author).encode(), usedforsecurity=False).hexdigest()
    apart = f"{title}\n{author}" if author else f"{title}\n\n{site_of(url)}"
    if variant:
        apart += f"\n{variant}"
    third = hashlib.sha1(apart.encode(), usedforsecurity=False).hexdigest()
    return Key(int(digest[:4], 16), digest[8:24], int(third[:15], 16))


def text_hash(text: str) -> int:
    """A number that fits a BIGINT, and stands for `text` where the text itself is not kept."""
    return int.from_bytes(hashlib.blake2s(text.encode(), digest_size=8).digest()) >> 1


@lru_cache(maxsize=4096)  # A batch asks several times for each of its URLs.
def url_hash(url: str) -> int:
    """The same for spellings that differ in scheme, `www.`, escapes or a last slash. A fragment counts."""
    site, rest = site_and_rest(url)
    if "%" in rest:
        rest = unquote(rest, errors="backslashreplace")
    return text_hash(site + rest.removesuffix("/"))
