"""The frontier's contract. Both backends keep it; nothing here knows Scrapy.

A *task* is a queued request. A *host* has one politeness clock, shared by all spiders. A *site* is what a
start URL opens: its tasks form a *run*, which ends when none is queued or leased. A *mark* says that a
fingerprint was queued, when, and what kind of page it turned out to be.

Every method blocks, runs on the backend's clock, and raises `UnavailableError` while the backend is away.
Each is safe to repeat after such an error. One thread at a time may use a `Frontier`.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from shardcrawl.crawler.frontier.snapshot import DeadLetter as DeadLetter
from shardcrawl.crawler.frontier.snapshot import HostStatus as HostStatus
from shardcrawl.crawler.frontier.snapshot import NodeStatus as NodeStatus
from shardcrawl.crawler.frontier.snapshot import SiteStatus as SiteStatus
from shardcrawl.crawler.frontier.snapshot import SpiderStatus as SpiderStatus
from shardcrawl.crawler.frontier.snapshot import Status as Status
from shardcrawl.pipelines.errors import UnavailableError

URGENT = 2**30
"""From this priority up, a task also takes its host ahead of the hosts that have only backlog.

An urgent link whose page still waits in the queue, with a lower priority, takes that task's place.
"""


class FrontierFullError(UnavailableError):
    """The backend has no room for new tasks. Nothing was marked without being queued."""


@dataclass(frozen=True, slots=True)
class Policy:
    """A node's settings, as the backend needs them."""

    lease_ms: int = 60_000
    max_lease_ms: int = 900_000  # The greatest age of a lease: it is not renewed past this.
    delay_ms: int = 1000  # The gap after an expired lease, unless the host's own is known and longer.
    slots: int = 1  # The most downloads at once from a host, over all nodes.
    seen_ttl_s: int = 30 * 24 * 3600
    listing_ttl_s: int = 0
    restart_s: int = 60  # A start URL that comes again this much later is queued again in a running run.
    max_stale: int = 2  # Known listings are followed this far past the last page that showed anything new.
    alone_after: int = 2  # A task whose lease expired this often is leased alone.
    max_expiries: int = 4  # A task whose lease expired this often becomes a dead letter.


class Task(NamedTuple):
    fingerprint: int  # Signed, 64 bits.
    host: str
    payload: str  # JSON. The backend never reads it.
    priority: int = 0  # Within a host, higher goes first, then oldest first. Fits 32 signed bits.
    force: bool = False  # Queue it whatever its mark says, and write no mark.
    again: bool = False  # Like `force`, but not while it is queued or leased, and its ack may write a mark.


class Start(NamedTuple):
    site: str
    tasks: Sequence[Task]
    delay_ms: int = 0  # The site's delay. It holds on the tasks' hosts from before the first request.


class Kind(IntEnum):
    """What a mark says of its page. A mark counts as seen while `marked_at + ttl >= the run's start`."""

    POST = 0  # Lasts `seen_ttl_s`. A task has this kind until it is acked, unless it was a known listing.
    LISTING = 1  # Lasts `listing_ttl_s`. It is remembered for `seen_ttl_s`, to tell a revisit from news.
    FAILED = 2  # Lasts for this run. In a later run the link counts as new.


class Added(IntEnum):
    SEEN = 0  # Its mark holds. A node may cache that until the generation changes.
    QUEUED = 1  # Now it is seen too, unless it was forced.
    SKIPPED = 2  # A known listing, too far past the last new link. Not marked: another page may queue it.


@dataclass(frozen=True, slots=True)
class Lease:
    token: str  # Fresh for each lease.
    site: str
    host: str
    fingerprint: int
    payload: str
    priority: int
    host_slots: int  # The limit of downloads at once under which this lease was given.
    host_failures: int  # Downloads from the host that failed in a row. Ten quiet minutes clear it.
    alone: bool = False  # A repeat suspect. Ask for nothing else until it is settled.
    pushed: bool = False  # `payload` is a raw entry claimed from the start-URL key. It holds no host slot.
    turn: bool = False  # It has no task, and holds only the host's slot. See `Report.turns`.
    run: int = 0  # Changes when the site's run begins, or its start moves.
    throttle_ms: int | None = None  # As last reported for the host. Ten quiet minutes clear it.


@dataclass(frozen=True, slots=True)
class DownloadEnd:
    """Frees the lease's host slot and sets the host's clock. The lease itself stays held.

    The host is next due at `now - ago_ms + max(delay_ms, pause_ms)`, or later if it already was. That also
    holds when the lease is lost: a late report never lets the host be hit sooner.

    The longest delay holds. One that was reported for another spider, site or origin replaces a shorter
    `delay_ms` while its run is in progress, and for ten more minutes in the runs that it overlapped.
    """

    token: str
    host: str
    delay_ms: int  # The host's delay as the node knows it. The backend remembers it.
    slots: int  # The host's limit likewise. A host that has had no report has one slot.
    ago_ms: int = 0
    pause_ms: int = 0
    reason: str = "delay"  # Why the host waits, for `status`.
    failed: bool | None = False  # True counts a failure, False clears the count, None leaves it.
    sent: bool = True  # False: nothing reached the host, so only `pause_ms` moves its clock.
    origin: str = ""  # Tells apart the delays of one host's ports within one site.
    throttle_ms: int | None = None  # Kept for the host's next leases. None leaves it.


@dataclass(frozen=True, slots=True)
class Settlement:
    """Ends a lease. `links` are queued for the lease's site in the same step, or before it.

    If the lease still holds a host slot, it is freed as if a download ended now.
    """

    token: str
    links: Sequence[Task] = ()


@dataclass(frozen=True, slots=True)
class Ack(Settlement):
    """The page is done, and its items are committed. Clears a dead letter of the same fingerprint.

    Staleness: a link is new if it has no mark, or an outdated POST or FAILED mark. If any link is new, or
    `fresh` is set, links are queued with staleness 0; if not, with the lease's staleness plus one. A link
    with an outdated LISTING mark is skipped when that passes `max_stale`. With `redirect`, the links take
    the lease's place, and keep its staleness.
    """

    kind: Kind | None = Kind.POST  # None leaves the mark as it is. A forced task writes none.
    items: int = 0  # Items that the page yielded, for `SiteStatus`.
    fresh: bool = False
    redirect: bool = False
    page: bool = True  # False: `SiteStatus` does not count it, as with robots.txt or a redirect.


@dataclass(frozen=True, slots=True)
class Release(Settlement):
    """Back to the queue, in its old place. With `wait_ms` it waits first, and holds no one up."""

    wait_ms: int = 0
    payload: str | None = None  # A retry replaces the payload.


@dataclass(frozen=True, slots=True)
class Bury(Settlement):
    """Set aside as a dead letter, and mark FAILED. (One set aside for expiries keeps its mark.)"""

    cause: str = ""
    payload: str | None = None  # Replaces the payload, which is what `requeue` queues.


class Outcome(IntEnum):
    DONE = 0
    LOST = 1  # The lease had expired, or was reset. Its expiry is forgiven: the holder did not crash.
    FULL = 2  # No room for the links. The lease is still held: send the settlement again later.


class Settled(NamedTuple):
    outcome: Outcome
    added: Sequence[Added] = ()  # One for each link, when the outcome is DONE.


@dataclass(frozen=True, slots=True)
class PushedKey:
    """Where scrapy-redis users push start URLs. Only the Redis backend reads it."""

    name: str
    type: str = "list"  # Or "set", "zset".


class StoreMark(NamedTuple):
    """The newest row that the frontier's acks rely on."""

    last_id: int
    position: str  # Opaque here.


@dataclass(frozen=True, slots=True)
class Report:
    """All that a node has to say, applied in this order in one round trip."""

    ended: Sequence[DownloadEnd] = ()
    store_mark: StoreMark | None = None  # Kept if its `last_id` is not below the one held.
    settled: Sequence[Settlement] = ()
    renew: Sequence[str] = ()
    pushed: PushedKey | None = None  # Entries move from there into the frontier atomically.
    want: int = 0  # The most leases to give.
    holding: int = 0  # Leases that the node still holds. A suspect goes only to a node that holds none.
    # Hosts, one for each download that has no task. A turn goes before its host's tasks, and is not counted
    # in `want`. Ask in each report until it is given, and end it with a `DownloadEnd` and an `Ack`.
    turns: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class Reply:
    settled: Sequence[Settled]  # One for each settlement.
    lost: Sequence[str]  # The tokens in `renew` that are no longer held. Forgiven, unless too old.
    leases: Sequence[Lease]
    pending: int  # The spider's tasks, queued, waiting or leased, on all nodes. 0 means finished.
    next_due_ms: int | None  # Until a task of this spider may next be leased, if that is known.
    generation: str  # Changes when marks may have been forgotten: a reconnect, a reset, a new run.
    epoch: str = ""  # Changes when the spider's tasks were wiped. Empty until it has had any.
    # For each settlement, the places of those links that a mark from before their run's start made SEEN.
    earlier: Sequence[Sequence[int]] = ()


class Started(NamedTuple):
    new_run: bool  # False: the site had a run, and the caller joined it.
    queued: int  # How many of the start tasks were queued.
    run_age_s: float


class Frontier(ABC):
    """The queue, the seen marks and the politeness clocks, shared by every node."""

    location: str  # For messages. Holds no password.

    @abstractmethod
    def start_many(self, spider: str, starts: Sequence[Start], *, since_s: int = 0) -> list[Started]:
        """Queue start tasks, marked LISTING. Begins a run for each drained site, and joins the others.

        A new run queues a start task unless `listing_ttl_s` still covers it. A joiner queues those that
        were not started in the last `restart_s`; if one was started earlier in this run, the run's start
        moves to now, so that listings are visited again. A task with `again` set takes no part in that.

        `since_s`, from `fresh_start_s`, makes one run of a whole crawl, even if a site drains on the way.
        Runs then start at that time, and a start task that was marked since is not queued.
        """

    def start(self, spider: str, site: str, tasks: Sequence[Task], *, since_s: int = 0) -> Started:
        return self.start_many(spider, [Start(site, tasks)], since_s=since_s)[0]

    @abstractmethod
    def fresh_start_s(self, spider: str) -> int:
        """A time for `since_s` that lies after all of the spider's marks."""

    @abstractmethod
    def add(self, spider: str, site: str, tasks: Sequence[Task], *, since_s: int = 0) -> list[Added]:
        """Queue tasks that no leased page led to. Marking and queueing are one atomic step."""

    @abstractmethod
    def mark_seen(self, spider: str, fingerprints: Sequence[int], hosts: Sequence[str] = ()) -> None:
        """Write a POST mark for each fingerprint that has no mark, and queue nothing.

        Give each one's host if it is known. Without them, a Redis cluster keeps each mark twelve times.
        """

    @abstractmethod
    def exchange(self, spider: str, report: Report) -> Reply:
        """Apply a node's report, return expired leases to the queue, and lease due tasks.

        A host is due when its clock has passed and it has a free slot. An expired lease frees its slot, and
        the host's delay runs from then. An expired lease can neither be renewed nor settled.
        """

    @abstractmethod
    def notes(self, names: Sequence[str], renew_ms: int = 0) -> list[str | None]:
        """The texts of these notes. notes.py says which there are, and gives them types.

        A note that has less than half of `renew_ms` left gets all of it, unless the frontier is read-only.
        """

    @abstractmethod
    def put_notes(self, texts: Mapping[str, str | None], ttl_ms: int = 0) -> None:
        """Write notes, and delete those whose text is None. A `ttl_ms` of 0 keeps them."""

    @abstractmethod
    def swap_note(self, name: str, old: str | None, new: str | None, ttl_ms: int = 0) -> bool:
        """Write a note only if it still has the text `old`, where None is no note. True if it did."""

    def note(self, name: str) -> str | None:
        return self.notes([name])[0]

    def put_note(self, name: str, text: str | None, ttl_ms: int = 0, *, if_absent: bool = False) -> bool:
        """Write or delete one note. False if `if_absent` stopped it."""
        if if_absent:
            return self.swap_note(name, None, text, ttl_ms)
        self.put_notes({name: text}, ttl_ms)
        return True

    @abstractmethod
    def store_mark(self) -> StoreMark | None:
        """The highest mark reported since the last `forget_marks` or `reset`."""

    @abstractmethod
    def heartbeat(self, node: NodeStatus) -> None: ...

    @abstractmethod
    def leave(self, node: str) -> None: ...

    @abstractmethod
    def nodes(self) -> list[NodeStatus]: ...

    @abstractmethod
    def sweep(self) -> bool:
        """Free a bounded slice of outdated marks, notes, hosts and sites. True if more of the pass is left.

        Nodes share one pass, and a new pass begins only when something can have expired since the last.
        No mark is freed that a run in progress, or the node that wrote it, still counts as seen.
        """

    @abstractmethod
    def status(self, limit: int = 20) -> Status:
        """A read-only snapshot. Each list of hosts, sites and dead letters has at most `limit` entries."""

    @abstractmethod
    def dead_letters(self, host: str, limit: int = 20) -> list[DeadLetter]:
        """The newest dead letters of one host, named as `naming.clock_of` does."""

    @abstractmethod
    def requeue(self, spider: str | None = None, host: str | None = None) -> int:
        """Queue dead letters again with a clean record, and clear their hosts' failures. Returns how many."""

    @abstractmethod
    def forget_marks(self) -> None:
        """Forget every mark and the store mark, so that pages are fetched again. Tasks stay."""

    @abstractmethod
    def reset(self, spider: str | None = None) -> None:
        """Forget tasks, marks, runs and dead letters; for all spiders, notes and the store mark too.

        Host clocks stay: a reset must not let a site be hit sooner.
        """

    @abstractmethod
    def warnings(self) -> list[str]:
        """What in the backend's set-up puts the promise at risk, a line each."""

    @abstractmethod
    def close(self) -> None: ...
