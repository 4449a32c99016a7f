"""Politeness: each host's clock and slots, and the spiders' turns at it."""

import json
from dataclasses import dataclass, field
from typing import NamedTuple

from shardcrawl.crawler.frontier.base import DownloadEnd
from shardcrawl.crawler.frontier.rules import QUIET_MS, TURN_MS, TURN_WAITER, UNSEEN_ANSWER
from shardcrawl.crawler.frontier.sqlite.transaction import Transaction

_LINE_COLUMN = 9


@dataclass(slots=True)
class Host:
    tx: Transaction
    name: str
    clock: int = 0
    leased_at: int = 0
    downloading: int = 0
    slots: int = 1
    delay_ms: int = 0
    base_delay_ms: int = 0
    failures: int = 0
    reason: str = "delay"
    line: list[str] = field(default_factory=list)
    delay_spider: str = ""  # For whom `delay_ms` was reported, and when.
    delay_site: str = ""
    delay_origin: str = ""
    delay_at: int = 0
    throttle_ms: int | None = None
    pause_ms: int = 0  # The last pause that it asked for, or earned by failing.
    pause_ends_at: int = 0

    @classmethod
    def load(cls, tx: Transaction, name: str) -> "Host":
        row = tx.row("SELECT * FROM hosts WHERE host = ?", name)
        if not row:
            return cls(tx, name)
        host = cls(tx, *row)
        host.line = json.loads(row[_LINE_COLUMN])
        if not host.downloading and tx.now > host.clock + QUIET_MS:
            host.failures, host.slots, host.throttle_ms = 0, 1, None
        return host

    def save(self) -> None:
        """Write the host, and tell the spiders in line when it is due."""
        self.tx.run(
            "REPLACE INTO hosts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            *(self.name, self.clock, self.leased_at, self.downloading, self.slots, self.delay_ms),
            *(self.base_delay_ms, self.failures, self.reason, json.dumps(self.line)),
            *(self.delay_spider, self.delay_site, self.delay_origin, self.delay_at, self.throttle_ms),
            *(self.pause_ms, self.pause_ends_at),
        )
        due_at = self.opens_at if self.downloading < self.limit else None
        for spider in self.line:
            self._schedule(spider, due_at)

    @property
    def limit(self) -> int:
        """A report made under a shorter DOWNLOAD_DELAY must not let a stricter node begin with a burst."""
        policy = self.tx.policy
        return 1 if policy.delay_ms > self.base_delay_ms else min(self.slots, policy.slots)

    @property
    def opens_at(self) -> int:
        """Downloads that overlap also begin a delay apart."""
        if self.downloading and self.delay_ms:
            return max(self.clock, self.leased_at + self.delay_ms)
        return self.clock

    @property
    def is_open(self) -> bool:
        return self.downloading < self.limit and self.opens_at <= self.tx.now

    def admits(self, spider: str, *, has_turn: bool) -> bool:
        """Whether the spider may lease from the host now. If not, it gets in line."""
        turn_ends_at = max(self.opens_at, self.leased_at) + TURN_MS
        if self.is_open and (has_turn or self.tx.now >= turn_ends_at or self._is_next(spider)):
            return True
        if spider not in self.line:
            self.line.append(spider)
        self.save()
        if self.is_open:
            self._schedule(spider, turn_ends_at)
        return False

    def move_to_back(self, spider: str, *, has_more: bool) -> None:
        """The spider has had its turn. Those ahead of it missed theirs, and leave the line."""
        self.line = self.line[self.line.index(spider) + 1 :] if spider in self.line else []
        if has_more:
            self.line.append(spider)

    def take_slot(self) -> None:
        self.downloading += 1
        self.leased_at = self.tx.now_up
        self.clock = max(self.clock, self.tx.now)
        self.save()

    def take_turn(self) -> bool:
        """Take a slot for a download that has no task, or else stand at the head of the line for one."""
        if TURN_WAITER in self.line:
            self.line.remove(TURN_WAITER)
        if self.is_open:
            self.take_slot()
            return True
        self.line.insert(0, TURN_WAITER)
        self.save()
        return False

    def set_delay(self, spider: str, site: str, origin: str, delay_ms: int) -> None:
        self.delay_spider, self.delay_site, self.delay_origin = spider, site, origin
        self.delay_ms, self.delay_at = delay_ms, self.tx.now

    def delay_binds(self, spider: str, site: str, origin: str) -> bool:
        """Whether the host's delay was reported for someone else, and still holds for this one."""
        tx, of_site = self.tx, "FROM sites WHERE spider = ? AND site = ?"
        if (spider, site) == (self.delay_spider, self.delay_site):
            if self.delay_origin in (origin, ""):
                return False
        elif tx.value(f"SELECT pending {of_site}", self.delay_spider, self.delay_site):
            return True
        started_at = tx.value(f"SELECT started_at {of_site}", spider, site) or 0
        return started_at <= self.delay_at and tx.now < self.delay_at + self.delay_ms + QUIET_MS

    def wait(self, since: int, gap_ms: int, reason: str) -> None:
        until = since + gap_ms if gap_ms > 0 else 0
        if until > self.clock:
            self.reason = reason
        self.clock = max(self.clock, until, self.tx.now)

    def _is_next(self, spider: str) -> bool:
        for other in self.line:
            if other == spider:
                break
            has_queue = "SELECT 1 FROM queues WHERE host = ? AND spider = ?"
            if other == TURN_WAITER or self.tx.row(has_queue, self.name, other):
                return False
        return True

    def _schedule(self, spider: str, due_at: int | None) -> None:
        self.tx.run("UPDATE queues SET due_at = ? WHERE host = ? AND spider = ?", due_at, self.name, spider)


def raise_delay(tx: Transaction, name: str, spider: str, site: str, delay_ms: int) -> None:
    """A site starts. If its delay is the host's longest, the gap that is running grows to match."""
    host = Host.load(tx, name)
    if delay_ms > host.delay_ms:
        host.clock += delay_ms - host.delay_ms
        host.slots = 1
        host.set_delay(spider, site, "", delay_ms)
        host.save()


def end_download(tx: Transaction, spider: str, end: DownloadEnd) -> None:
    host = Host.load(tx, end.host)
    lease = tx.row(
        "SELECT has_slot, failed, coalesce(site, '') FROM leases LEFT JOIN tasks ON id = task"
        " WHERE token = ? AND leases.host = ?",
        *(end.token, end.host),
    )
    has_slot, counted, site = lease or (0, 0, "")
    tx.run(
        "UPDATE leases SET has_slot = 0, failed = ? WHERE token = ? AND host = ?",
        *(bool(counted or end.failed), end.token, end.host),
    )
    host.downloading -= has_slot
    # A turn or a lost lease has no site, so its delay could not be kept for the length of a run.
    takes_over = end.delay_ms > host.delay_ms or (site and end.delay_ms == host.delay_ms)
    if takes_over or not host.delay_binds(spider, site, end.origin):
        host.set_delay(spider, site, end.origin, end.delay_ms)
    slots = max(end.slots, 1)
    host.slots = min(host.slots, slots) if host.delay_ms > end.delay_ms else slots
    host.base_delay_ms = tx.policy.delay_ms
    if end.throttle_ms is not None:
        host.throttle_ms = end.throttle_ms
    if end.failed and end.pause_ms:
        host.pause_ms, host.pause_ends_at = end.pause_ms, tx.now + end.pause_ms
    if end.failed is False:
        host.failures = 0
    elif end.failed and not counted:
        host.failures += 1
    host.wait(tx.now_up - end.ago_ms, max(host.delay_ms if end.sent else 0, end.pause_ms), end.reason)
    host.save()


def free_slot(tx: Transaction, name: str, ended_at: int, *, is_expired: bool = False) -> None:
    """For a download whose end was never reported.

    A node that died may have been told to pause, so a host that has lately asked for a pause gets it again.
    """
    host = Host.load(tx, name)
    host.downloading -= 1
    host.wait(ended_at, max(host.delay_ms, tx.policy.delay_ms), "delay")
    if is_expired and ended_at < host.pause_ends_at + QUIET_MS:
        host.wait(ended_at, host.pause_ms, UNSEEN_ANSWER)
    host.save()


class Kept(NamedTuple):
    """What outlives a deleted file. Times count from now, as the new file has a steady time of its own."""

    waits: list[tuple[str, int, int, str]]  # Host, wait, delay and reason.
    slots: list[tuple[str, str, int]]  # Token, host, and the time that the lease has left.


def pack_up(tx: Transaction) -> Kept:
    return Kept(
        tx.rows("SELECT host, clock - ?, delay_ms, reason FROM hosts", tx.now),
        tx.rows("SELECT token, host, expires_at - ? FROM leases WHERE has_slot", tx.now),
    )


def unpack(tx: Transaction, kept: Kept) -> None:
    """As after a reset, a download in flight keeps its slot until it ends or its lease expires."""
    for name, wait_ms, delay_ms, reason in kept.waits:
        host = Host.load(tx, name)
        host.delay_ms = max(host.delay_ms, delay_ms)
        host.wait(tx.now_up, wait_ms, reason)
        host.save()
    for token, name, left_ms in kept.slots:
        lease = "INSERT OR IGNORE INTO leases VALUES (?1, NULL, ?2, 1, 0, ?3, ?4, ?4, 0)"
        if tx.run(lease, token, name, tx.now, tx.now_up + left_ms):
            Host.load(tx, name).take_slot()
