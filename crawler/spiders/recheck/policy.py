"""What a verdict does to a row, and when a failing host is left alone."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from shardcrawl.crawler.spiders.recheck.verdict import Finding, Verdict
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.store import Check, Row

LONGEST_DAYS = 36_500


@dataclass(frozen=True, slots=True)
class Policy:
    confirmations: int
    gap: timedelta

    @classmethod
    def from_config(cls, config: Config) -> "Policy":
        gap = timedelta(days=min(config.number("RECHECK_GAP_DAYS"), LONGEST_DAYS))
        return cls(config.integer("RECHECK_CONFIRMATIONS", 1), gap)

    def apply(self, row: Row, verdict: Verdict, now: datetime) -> Check:
        if verdict.finding is Finding.ALIVE:
            return Check(row.id, now, True)
        if verdict.finding is Finding.UNKNOWN:
            # It neither adds to a row of failures nor ends it, and their cause is the one worth keeping.
            cause = row.cause if row.failures else f"not proven: {verdict.cause}"
            return Check(row.id, now, row.is_valid, row.failures, row.failed_at, cause)
        failures, failed_at = row.failures, row.failed_at
        if failed_at is None or now - failed_at >= self.gap:
            failures, failed_at = failures + 1, now
        is_valid = row.is_valid and failures < self.confirmations
        return Check(row.id, now, is_valid, failures, failed_at, verdict.cause)


class HostBreaker:
    """Keeps a host that is down or blocking from filling the queue for days.

    After `most` such answers in a row, only the 1st, 2nd, 4th, 8th... of its further links is asked for. One
    real answer ends that. The links passed over stay due.
    """

    def __init__(self, most: int) -> None:
        self._most = most
        self._refusals: dict[str, int] = {}
        self._turns: dict[str, int] = {}

    def allows(self, host: str) -> bool:
        if self._refusals.get(host, 0) < self._most:
            return True
        turn = self._turns[host] = self._turns.get(host, 0) + 1
        return turn.bit_count() == 1

    def record(self, host: str, *, refused: bool) -> None:
        if refused:
            self._refusals[host] = self._refusals.get(host, 0) + 1
        else:
            self._refusals.pop(host, None)
            self._turns.pop(host, None)
