"""Puts each Lua script together: constants, the libraries it uses, then its own file."""

import hashlib
import json
from functools import cache
from importlib import resources
from typing import NamedTuple

from shardcrawl.crawler.frontier import rules
from shardcrawl.crawler.frontier.base import Added, Kind, Outcome
from shardcrawl.crawler.frontier.redis.keys import FORMAT, SHARED
from shardcrawl.crawler.frontier.redis.wire import SEEN_EARLIER

_FOLDER = resources.files("shardcrawl.crawler.frontier") / "lua"
_QUEUEING = ("marks", "hosts", "tasks", "runs")
_LIBRARIES = {
    "add": (*_QUEUEING, "notes"),
    "dead_letters": (*_QUEUEING, "dead"),
    "exchange": (*_QUEUEING, "dead", "leases", "dealer"),
    "forget_marks": ("marks",),
    "lease_runs": (*_QUEUEING, "dead", "leases"),
    "mark_seen": ("marks",),
    "notes": ("notes",),
    "put_notes": ("notes",),
    "requeue": (*_QUEUEING, "dead"),
    "reset": (*_QUEUEING, "dead", "leases"),
    "start": _QUEUEING,
    "status": (*_QUEUEING, "dead", "leases"),
    "swap_note": ("notes",),
    "sweep": ("marks", "hosts"),
}
_CONSTANTS = (
    {"FORMAT": FORMAT}
    | {name: value for name, value in vars(rules).items() if name.isupper() and isinstance(value, int | str)}
    | {member.name: int(member) for member in (*Kind, *Outcome)}
    | {member.name: str(int(member)) for member in Added}  # Text, as they are joined into one reply.
    | {"SEEN_EARLIER": SEEN_EARLIER}
)


class Script(NamedTuple):
    source: bytes
    sha: str


@cache
def script(name: str) -> Script:
    keys = ", ".join(f"{role} = KEYS[{place}]" for place, role in enumerate(SHARED, 1))
    parts = [
        f"local key, pushed_key = {{{keys}}}, KEYS[{len(SHARED) + 1}]",
        *(f"local {constant} = {json.dumps(value)}" for constant, value in _CONSTANTS.items()),
        *(
            (_FOLDER / "lib" / f"{lib}.lua").read_text("utf-8")
            for lib in ("state", *_LIBRARIES.get(name, ()))
        ),
        (_FOLDER / f"{name}.lua").read_text("utf-8"),
    ]
    source = "\n".join(parts).encode()
    return Script(source, hashlib.sha1(source, usedforsecurity=False).hexdigest())


def migration(name: str) -> bytes:
    return (_FOLDER / "migrations" / name).read_bytes()
