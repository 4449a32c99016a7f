"""A frontier is one or more partitions, each a whole frontier for its share of the hosts and notes.

One server has one. A cluster has twelve, each in one slot, so that a script finds all of its keys together.
A partition is named by its hash tag, which is empty on one server.
"""

import itertools
from collections.abc import Iterable, Sequence
from functools import cache

from redis.crc import key_slot

from shardcrawl.crawler.frontier.naming import fingerprint
from shardcrawl.crawler.frontier.rules import to_bytes

ONE_SERVER = ("",)
# Their slots are evenly spaced, so 2, 3, 4, 6 or 12 servers with equal ranges get equal shares.
CLUSTER = ("117", "126", "58", "116", "200", "145", "115", "177", "146", "260", "176", "147")

_TOKEN_SEPARATOR = "."


def slot_of(tag: str) -> int:
    return key_slot(tag.encode())


def tag_of(name: str, tags: Sequence[str]) -> str:
    """The partition of a host or a note."""
    return tags[fingerprint(name) % len(tags)]


def scatter(names: Iterable[str], tags: Sequence[str]) -> dict[str, list[int]]:
    """For each partition, the places of its hosts or notes among `names`."""
    places: dict[str, list[int]] = {}
    for place, name in enumerate(names):
        places.setdefault(tag_of(name, tags), []).append(place)
    return places


@cache
def tag_beside(key: str) -> str:
    """A tag in the slot of a user's key. A script of that partition can pop from the key."""
    slot = key_slot(to_bytes(key))
    return next(tag for tag in map(str, itertools.count()) if slot_of(tag) == slot)


def token_start(tag: str, random_text: str) -> str:
    return f"{tag}{_TOKEN_SEPARATOR}{random_text}"


def tag_in(token: str, tags: Sequence[str]) -> str:
    """The partition that gave a lease. One that no partition gave is lost in any of them."""
    tag = token.partition(_TOKEN_SEPARATOR)[0]
    return tag if tag in tags else tags[0]
