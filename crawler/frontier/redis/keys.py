"""Every Redis key of the frontier. None has a Redis expiry.

Each begins with REDIS_PREFIX and a colon, and on a cluster goes on with `{TAG}:` for its partition.
Records are MessagePack. In a key, `%` and `:` in a spider's name are percent-encoded.

Shared by all spiders:
    meta           hash  format, a migration's place, skew and stamp of the steady time, the store mark,
                         the last outage, the server's run id and when it changed, the first expiry of a
                         lease, and in the first partition the tags of those that hold start URLs. Kept.
    spiders        hash  spider -> counters, generation, epoch, its marks' table and their sweep. Kept.
    hosts          hash  host -> clock, slots, delay, failures, backlog, spiders in line. Swept when idle.
    clocks         zset  host by its clock, for the sweep and for status. A past clock may lag a minute.
    backlog        zset  host by its number of queued and waiting tasks, to an eighth, for status.
    leases         hash  token -> lease. Written by `exchange`; gone when settled or expired.
    notes          hash  name -> text. Written by `put_notes`; swept when expired.
    note_expiries  zset  name by when it expires.
    nodes          hash  node -> its last heartbeat. Gone when it leaves; swept when silent.
    probe          -     Never exists. Writing to it tells whether Redis has room. And since a declared key is
                         missing, a cluster refuses every script while the slot is half moved.

For each spider, written by `start`, `add`, `exchange` and `requeue`, and deleted by `reset`:
    tasks:S        hash  id -> task, from queueing until the ack or the burial.
    queue:S:HOST   zset  the host's queued tasks, by rank and then age.
    due:S          zset  host with queued tasks, by the earliest it can be due; `inf` without a free slot.
    urgent:S       zset  the same, for the hosts that have an urgent task.
    waiting:S      zset  task id by the end of its retry gap.
    pushed:S       zset  claimed start-URL entries whose lease ended without an ack.
    seen:S:N       hash  bucket N: fingerprint -> time and kind. Swept when outdated.
    sites:S        hash  site -> its run and counters. Swept when long idle.
    runs:S         zset  site with a run in progress, by the run's start.
    idle:S         zset  site without one, by the end of its last, for the sweep.
    starts:S:SITE  hash  fingerprint -> when it was last started. Gone when the run ends.
    barren:S       zset  site by minus its pages since the last item, for status.
    dead:S         hash  fingerprint -> dead letter, until it is requeued, acked or swept.
    deaths:S       zset  fingerprint by when it died.
"""

import re
from functools import cache

from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import ConfigError

# Scripts in lua/migrations, the first of which makes format 2. Add one; never edit one.
MIGRATIONS = ("002_watching.lua",)
FORMAT = 1 + len(MIGRATIONS)

SHARED = (
    "meta",
    "probe",
    "spiders",
    "hosts",
    "clocks",
    "backlog",
    "leases",
    "notes",
    "note_expiries",
    "nodes",
)


def read_prefix(config: Config) -> str:
    prefix = config.text("REDIS_PREFIX")
    if not re.fullmatch(r"[\w.:-]+", prefix, re.ASCII):
        raise ConfigError(f"REDIS_PREFIX is {prefix!r}. Set it to a name of letters, digits and _ . : -")
    return prefix


@cache
def declared_keys(prefix: str, tag: str) -> tuple[bytes, ...]:
    """A partition's shared keys, which every script takes as KEYS."""
    start = f"{prefix}:{{{tag}}}" if tag else prefix
    return tuple(f"{start}:{name}".encode() for name in SHARED)
