"""The frontier in one SQLite file, which the processes of one machine can share."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from shardcrawl.crawler.frontier.base import (
    Added,
    Frontier,
    NodeStatus,
    Policy,
    Reply,
    Report,
    Started,
    Status,
    StoreMark,
    Task,
)
from shardcrawl.crawler.frontier.rules import Clock
from shardcrawl.crawler.frontier.sqlite import hosts, leases, notes, status, upkeep
from shardcrawl.crawler.frontier.sqlite.database import Database, Transaction
from shardcrawl.crawler.frontier.sqlite.runs import Run, mark_seen


class _Outlook(NamedTuple):
    pending: int
    next_due_ms: int | None
    generation: str
    has_expired: bool


def _outlook(tx: Transaction, spider: str) -> _Outlook:
    pending, generation, due_at, ready_at, expires_at = tx.row(
        """SELECT (SELECT pending FROM spiders WHERE spider = ?1),
                  (SELECT generation FROM spiders WHERE spider = ?1),
                  (SELECT min(due_at) FROM queues WHERE spider = ?1 AND due_at IS NOT NULL),
                  (SELECT min(ready_at) FROM tasks WHERE spider = ?1 AND ready_at > 0),
                  (SELECT min(expires_at) FROM leases)""",
        spider,
    )
    next_due_ms = min((max(0, at - tx.now) for at in (due_at, ready_at) if at is not None), default=None)
    return _Outlook(
        pending or 0, next_due_ms, generation or "", expires_at is not None and expires_at <= tx.now
    )


class SqliteFrontier(Frontier):
    def __init__(
        self, path: Path, policy: Policy, *, read_only: bool = False, clock: Clock | None = None
    ) -> None:
        self._database = Database(path, policy, read_only, clock)
        self._transaction = self._database.transaction
        self._read_only = read_only
        self.location = str(path)

    def start(self, spider: str, site: str, tasks: Sequence[Task]) -> Started:
        with self._transaction(write=True) as tx, Run.enter(tx, spider, site) as run:
            return run.start(tasks)

    def add(self, spider: str, site: str, tasks: Sequence[Task]) -> list[Added]:
        if not tasks:
            return []
        with self._transaction(write=True) as tx, Run.enter(tx, spider, site) as run:
            return run.add(tasks, fresh=True)

    def mark_seen(self, spider: str, fingerprints: Sequence[int]) -> None:
        with self._transaction(write=True) as tx:
            mark_seen(tx, spider, fingerprints)

    def exchange(self, spider: str, report: Report) -> Reply:
        if not (report.ended or report.store_mark or report.settled or report.renew):
            with self._transaction(write=False) as tx:  # An idle poll takes no write lock.
                outlook = _outlook(tx, spider)
            has_work = report.want > 0 and outlook.next_due_ms == 0
            if not (has_work or outlook.has_expired or self._database.had_outage):
                return Reply([], [], [], outlook.pending, outlook.next_due_ms, outlook.generation)
        with self._transaction(write=True) as tx:
            if self._database.had_outage:
                tx.set_meta("outage_at", tx.now)
            leases.expire(tx)
            for end in report.ended:
                hosts.end_download(tx, end)
            if (mark := report.store_mark) and mark.last_id >= (tx.meta("store_id") or 0):
                tx.set_meta("store_id", mark.last_id)
                tx.set_meta("store_position", mark.position)
            settled = [leases.settle(tx, settlement) for settlement in report.settled]
            lost = [token for token in report.renew if not leases.renew(tx, token)]
            leases.wake_retries(tx, spider)
            dealer = leases.Dealer(tx, spider, report.want, report.holding)
            dealer.deal()
            outlook = _outlook(tx, spider)
        self._database.had_outage = False
        next_due_ms = None if dealer.held_back else outlook.next_due_ms
        return Reply(settled, lost, dealer.leases, outlook.pending, next_due_ms, outlook.generation)

    def notes(self, names: Sequence[str], renew_ms: int = 0) -> list[str | None]:
        with self._transaction(write=False) as tx:
            texts = [notes.read(tx, name) for name in names]
            ageing = notes.ageing(tx, names, renew_ms) if renew_ms and not self._read_only else []
        if ageing:
            with self._transaction(write=True) as tx:
                notes.renew(tx, ageing, renew_ms)
        return texts

    def put_notes(self, texts: Mapping[str, str | None], ttl_ms: int = 0) -> None:
        with self._transaction(write=True) as tx:
            for name, text in texts.items():
                notes.write(tx, name, text, ttl_ms)

    def swap_note(self, name: str, old: str | None, new: str | None, ttl_ms: int = 0) -> bool:
        with self._transaction(write=True) as tx:
            if notes.read(tx, name) != old:
                return False
            notes.write(tx, name, new, ttl_ms)
            return True

    def store_mark(self) -> StoreMark | None:
        with self._transaction(write=False) as tx:
            last_id = tx.meta("store_id")
            return None if last_id is None else StoreMark(last_id, tx.meta("store_position"))

    def heartbeat(self, node: NodeStatus) -> None:
        with self._transaction(write=True) as tx:
            tx.run("REPLACE INTO nodes VALUES (?, ?, ?)", node.node, json.dumps(asdict(node)), tx.now)

    def leave(self, node: str) -> None:
        with self._transaction(write=True) as tx:
            tx.run("DELETE FROM nodes WHERE node = ?", node)

    def nodes(self) -> list[NodeStatus]:
        with self._transaction(write=False) as tx:
            return status.nodes(tx)

    def sweep(self) -> bool:
        with self._transaction(write=True) as tx:
            return upkeep.sweep(tx)

    def status(self, limit: int = 20) -> Status:
        with self._transaction(write=False) as tx:
            return status.snapshot(tx, max(limit, 0))

    def requeue(self, spider: str | None = None, host: str | None = None) -> int:
        with self._transaction(write=True) as tx:
            return upkeep.requeue(tx, spider, host)

    def forget_marks(self) -> None:
        with self._transaction(write=True) as tx:
            upkeep.forget_marks(tx, None)

    def reset(self, spider: str | None = None) -> None:
        with self._transaction(write=True) as tx:
            upkeep.reset(tx, spider)

    def warnings(self) -> list[str]:
        return []

    def close(self) -> None:
        self._database.connection.close()
