"""What the frontier tells people about itself."""

from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class NodeStatus:
    node: str
    machine: str
    spider: str
    pages_per_s: float = 0.0
    counts: dict[str, int] = field(default_factory=dict)  # Since the node started: pages, new, duplicate...
    heartbeat_age_s: float = 0.0  # Filled in by the backend.


@dataclass(frozen=True, slots=True)
class SpiderStatus:
    spider: str
    queued: int  # With those that wait for a retry.
    leased: int
    dead: int


@dataclass(frozen=True, slots=True)
class HostStatus:
    host: str
    queued: int
    downloading: int
    due_in_ms: int
    delay_ms: int
    failures: int
    reason: str


@dataclass(frozen=True, slots=True)
class SiteStatus:
    spider: str
    site: str
    pending: int
    run_started_at: float  # Unix time, as are the other `_at` fields.
    pages: int  # Acked in this run.
    items: int  # Yielded in this run.
    last_item_at: float | None  # In any run.
    pages_since_item: int  # Over all runs.


@dataclass(frozen=True, slots=True)
class DeadLetter:
    spider: str
    site: str
    host: str
    payload: str
    cause: str
    died_at: float


@dataclass(frozen=True, slots=True)
class Status:
    spiders: Sequence[SpiderStatus]
    nodes: Sequence[NodeStatus]  # Those heard from in the last ten minutes that did not leave.
    hosts: Sequence[HostStatus]  # The busiest, and those paused the longest.
    sites: Sequence[SiteStatus]  # Those that have gone the most pages without an item first.
    dead_letters: Sequence[DeadLetter]  # The newest first.
    host_count: int  # Hosts with queued tasks.
