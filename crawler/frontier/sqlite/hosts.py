"""Politeness: each host's clock and slots, and the spiders' turns at it."""

import json
from dataclasses import dataclass, field

from shardcrawl.crawler.frontier.base import DownloadEnd
from shardcrawl.crawler.frontier.rules import QUIET_MS, TURN_MS
from shardcrawl.crawler.frontier.sqlite.database import Transaction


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

    @classmethod
    def load(cls, tx: Transaction, name: str) -> "Host":
        row = tx.row("SELECT * FROM hosts WHERE host = ?", name)
        if not row:
            return cls(tx, name)
        host = cls(tx, *row[:-1])
        host.line = json.loads(row[-1])
        if not host.downloading and tx.now > host.clock + QUIET_MS:
            host.failures, host.slots = 0, 1
        return host

    def save(self) -> None:
        """Write the host, and tell the spiders in line when it is due."""
        self.tx.run(
            "REPLACE INTO hosts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            *(self.name, self.clock, self.leased_at, self.downloading, self.slots, self.delay_ms),
            *(self.base_delay_ms, self.failures, self.reason, json.dumps(self.line)),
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

    def admits(self, spider: str, *, has_turn: bool) -> bool:
        """Whether the spider may lease from the host now. If not, it gets in line."""
        is_open = self.downloading < self.limit and self.opens_at <= self.tx.now
        turn_ends_at = max(self.opens_at, self.leased_at) + TURN_MS
        if is_open and (has_turn or self.tx.now >= turn_ends_at or self._is_next(spider)):
            return True
        if spider not in self.line:
            self.line.append(spider)
        self.save()
        if is_open:
            self._schedule(spider, turn_ends_at)
        return False

    def take_slot(self, spider: str, *, has_more: bool) -> None:
        """The spider goes to the back of the line. Those ahead of it missed their turn, and leave it."""
        self.line = self.line[self.line.index(spider) + 1 :] if spider in self.line else []
        if has_more:
            self.line.append(spider)
        else:
            self.tx.run("DELETE FROM queues WHERE host = ? AND spider = ?", self.name, spider)
        self.downloading += 1
        self.leased_at = self.tx.now_up
        self.clock = max(self.clock, self.tx.now)
        self.save()

    def wait(self, since: int, gap_ms: int, reason: str) -> None:
        until = since + gap_ms if gap_ms > 0 else 0
        if until > self.clock:
            self.reason = reason
        self.clock = max(self.clock, until, self.tx.now)

    def _is_next(self, spider: str) -> bool:
        for other in self.line:
            if other == spider:
                break
            if self.tx.row("SELECT 1 FROM queues WHERE host = ? AND spider = ?", self.name, other):
                return False
        return True

    def _schedule(self, spider: str, due_at: int | None) -> None:
        self.tx.run("UPDATE queues SET due_at = ? WHERE host = ? AND spider = ?", due_at, self.name, spider)


def end_download(tx: Transaction, end: DownloadEnd) -> None:
    host = Host.load(tx, end.host)
    lease = tx.row("SELECT has_slot, failed FROM leases WHERE token = ? AND host = ?", end.token, end.host)
    has_slot, counted = lease or (0, 0)
    tx.run(
        "UPDATE leases SET has_slot = 0, failed = ? WHERE token = ? AND host = ?",
        *(bool(counted or end.failed), end.token, end.host),
    )
    host.downloading -= has_slot
    host.delay_ms, host.base_delay_ms, host.slots = end.delay_ms, tx.policy.delay_ms, max(end.slots, 1)
    if end.failed is False:
        host.failures = 0
    elif end.failed and not counted:
        host.failures += 1
    host.wait(tx.now_up - end.ago_ms, max(end.delay_ms if end.sent else 0, end.pause_ms), end.reason)
    host.save()


def free_slot(tx: Transaction, name: str, ended_at: int) -> None:
    """For a download whose end was never reported."""
    host = Host.load(tx, name)
    host.downloading -= 1
    host.wait(ended_at, max(host.delay_ms, tx.policy.delay_ms), "delay")
    host.save()
