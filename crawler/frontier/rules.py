"""Constants and decisions that both backends share. The Lua scripts are given the same constants."""

from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto
from typing import TypeVar

from shardcrawl.crawler.frontier.base import URGENT, HostStatus, Kind, Policy

T = TypeVar("T")

Clock = Callable[[], float]
"""Unix time in milliseconds. Given to a backend, it replaces the backend's own clock."""

DAY_MS = 24 * 3600 * 1000
GONE_MS = 90 * DAY_MS  # What is known of a site is forgotten once it has had no task for this long.
QUIET_MS = 600_000  # A host that is idle, or a node that is silent, for this long is forgotten.
TURN_MS = 500  # How long a due host waits for the spider whose turn it is. Longer than an idle poll.
DRAIN_MS = 30_000  # The least time for which a busy node is given nothing, so that it can take a suspect.
SUSPECT_RANK = -(2**32)  # A task's rank is minus its priority, so this comes before all.
URGENT_RANK = -URGENT
TURN_WAITER = ""  # Stands in a host's line, where spiders' names do, while a node waits for a turn.
MOST_STEPS = 1000  # Hosts found not due, or retries found ready, that one exchange deals with.
STAMP_MS = 500  # The steady time that the frontier stores is renewed when it is this old.
SWEEPS_PER_TTL = 16  # Passes over the marks are at least a 16th of their lifetime apart.
TOO_OLD = "!"  # Stands in a task's blame for a lease that reached the greatest age. Never forgiven.
UNSEEN_ANSWER = "an answer was lost, and may have asked for a pause"  # Why a host waits.
EXPIRED_CAUSE = "its lease expired {} times: it may crash or hang the node"


class Standing(Enum):
    """What a link's mark means to a run."""

    SEEN = auto()
    SEEN_EARLIER = auto()  # By a mark from before the run's start.
    NEW = auto()
    KNOWN_LISTING = auto()
    UNMARKED = auto()  # It is to be queued whatever its mark says.


def keep_s(policy: Policy) -> int:
    """How long a node with this policy has use for a mark."""
    return max(policy.seen_ttl_s, policy.listing_ttl_s)


def standing(kind: int, age_s: int, policy: Policy) -> Standing:
    """Judge a mark that was written `age_s` before the run's start."""
    if age_s <= 0:
        return Standing.SEEN
    if kind == Kind.POST and age_s <= policy.seen_ttl_s:
        return Standing.SEEN_EARLIER
    if kind == Kind.LISTING and age_s <= policy.listing_ttl_s:
        return Standing.SEEN_EARLIER
    if kind == Kind.LISTING and age_s <= policy.seen_ttl_s:
        return Standing.KNOWN_LISTING
    return Standing.NEW


def covers_start(kind: int, age_s: int, policy: Policy) -> bool:
    """Whether a mark keeps a start task out of the queue."""
    return policy.listing_ttl_s > 0 and kind != Kind.FAILED and age_s <= policy.listing_ttl_s


def draining(suspect_ms: int, policy: Policy) -> bool:
    """Whether a task that has been a suspect for `suspect_ms` holds work back from busy nodes now.

    It does so in every other period, because a node may need more work to settle what it holds.
    """
    return suspect_ms // max(policy.lease_ms, DRAIN_MS) % 2 == 0


def wait_reason(due_in_ms: int, reason: str, downloading: int, slots: int) -> str:
    """Why a host cannot be leased now, or nothing if it can."""
    if due_in_ms > 0:
        return reason
    return "downloading" if downloading >= slots else ""


def pick_hosts(hosts: list[HostStatus], limit: int) -> list[HostStatus]:
    """The busiest hosts, with up to half of the places kept for those that wait the longest."""
    hosts = sorted(hosts, key=lambda host: (-host.queued, -host.downloading, host.host))
    paused = sorted((host for host in hosts if host.due_in_ms), key=lambda host: -host.due_in_ms)
    chosen = list(dict.fromkeys(paused[: limit // 2] + hosts))[:limit]
    return [host for host in hosts if host in chosen]


def slices(values: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (values[first : first + size] for first in range(0, len(values), size))


def to_bytes(text: str) -> bytes:
    """Crawled text may hold lone surrogates, which strict UTF-8 refuses."""
    return text.encode("utf-8", "surrogatepass")


def to_text(data: bytes) -> str:
    try:
        return data.decode("utf-8", "surrogatepass")
    except UnicodeDecodeError:  # A pushed entry can be any bytes, such as GBK. Its spider gets them back.
        return data.decode("utf-8", "surrogateescape")
