"""What a seed stands for. The seed fixes the sites, the settings and the faults, but not the timing."""

from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from tests.chaos.blog import TIMEOUT_S
from tests.chaos.faults import FAULTS

# The servers of each backend, by their names in the rig.
BACKENDS = {
    "sqlite": set(),
    "servers": {"redis", "mysql"},
    "redis": {"redis"},
    "mysql": {"mysql"},
    "sentinel": {"sentinel", "pair"},
    "cluster": {"cluster", "pair"},
}
_IN_TURN = (
    "sqlite",
    "servers",
    "sentinel",
    "redis",
    "cluster",
    "servers",
    "sqlite",
    "mysql",
    "cluster",
    "servers",
)
# After four expiries a page is rightly a dead letter, and each of these faults can cost it one.
_MOST_KILLS = 3
_WATCH_EVERY = 3  # It shares no factor with the number of turns above, so `watch` meets every backend.
_WATCH = {"WATCH_INTERVAL": 0.5, "WATCH_MIN_INTERVAL": 0.3, "WATCH_MAX_INTERVAL": 0.7, "WATCH_REVISITS": 1}


class Strike(NamedTuple):
    fault: str
    at: float  # The share of the posts that are sent by then.
    seed: float


@dataclass(frozen=True)
class Plan:
    seed: int
    backend: str
    nodes: int
    hosts: int
    posts_a_host: int
    settings: dict
    strikes: list[Strike]
    has_past: bool  # The store has rows of an earlier crawl. If not, the nodes race to make it.
    watches: bool  # The nodes run `watch` on the sites of `live.py`, in place of `site`.
    streams: bool = False  # Kafka and Spark run too: see `stream.py`.

    @property
    def servers(self):
        return BACKENDS[self.backend]


def backend_of(seed, backend):
    return _IN_TURN[seed % len(_IN_TURN)] if backend == "all" else backend


def fitting_faults(backend, mounts, spider):
    has = BACKENDS[backend] | {spider} | ({"mounts"} if mounts else set())
    has |= {"sqlite"} if len(BACKENDS[backend]) < 2 else set()
    return [name for name, fault in FAULTS.items() if fault.needs <= has]


def make_plan(seed, backend, mounts, only=(), spider="both"):
    """With `only`, each of those faults that fits the backend strikes once, in that order."""
    random, backend = Random(seed), backend_of(seed, backend)
    if spider == "both":
        spider = "site" if seed % _WATCH_EVERY else "watch"
    watches = spider == "watch"
    settings = {
        "DOWNLOAD_DELAY": random.choice((0, 0.04, 0.08)),
        "CONCURRENT_REQUESTS_PER_DOMAIN": random.choice((1, 2)),
        "CONCURRENT_REQUESTS": random.choice((4, 16)),
        "SHARD_SIZE": random.randint(12, 40),
        # With a long one, a restarted node cannot make up for a lost link by visiting listings again.
        "LISTING_TTL": random.choice((0, 3600)),
        "LEASE_SECONDS": 3,
        "STORE_LOCK_SECONDS": 2,
        "DOWNLOAD_TIMEOUT": TIMEOUT_S,
        "RETRY_TIMES": 10,
        "RETRY_DELAY": 0.05,
        "MAX_NODES_PER_MACHINE": 0,
    }
    settings |= _WATCH if watches else {}
    nodes, hosts, posts = random.randint(1, 3), random.randint(3, 4), random.randint(35, 50)
    fitting = fitting_faults(backend, mounts, spider)
    if only:
        names = [name for name in only if name in fitting]
    else:
        names = []
        for name in random.choices(fitting, k=random.randint(4, 8)):
            if not FAULTS[name].kills or sum(FAULTS[each].kills for each in names) < _MOST_KILLS:
                names.append(name)
    times = sorted(random.uniform(0.05, 0.8) for _ in names)
    strikes = [
        Strike(name, 0 if FAULTS[name].at_start else at, random.random())
        for name, at in zip(names, times, strict=True)
    ]
    strikes.sort(key=lambda strike: strike.at)
    has_past = "kill-starting-node" not in names
    return Plan(seed, backend, nodes, hosts, posts, settings, strikes, has_past, watches)
