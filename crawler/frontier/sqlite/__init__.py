"""The frontier in one SQLite file, which the processes of one machine can share."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from shardcrawl.crawler.frontier.base import (
    Added,
    DeadLetter,
    Frontier,
    NodeStatus,
    Policy,
    Reply,
    Report,
    Start,
    Started,
    Status,
    StoreMark,
    Task,
)
from shardcrawl.crawler.frontier.rules import Clock, slices
from shardcrawl.crawler.frontier.sqlite import hosts, leases, notes, runs, status, upkeep
from shardcrawl.crawler.frontier.sqlite.database import Database
from shardcrawl.crawler.frontier.sqlite.dealer import Dealer
from shardcrawl.crawler.frontier.sqlite.runs import Run
from shardcrawl.crawler.frontier.sqlite.transaction import Transaction

_STARTS_PER_TRANSACTION = 1000  # Other nodes wait for the lock meanwhile.


def _outlook(tx: Transaction, spider: str, *also_due_at: int) -> Reply:
    """The reply to a report that says and asks nothing."""
    pending, generation, epoch, *due_at = tx.row(
        """SELECT coalesce(pending, 0), coalesce(generation, ''), coalesce(epoch, ''),
                  (SELECT min(due_at) FROM queues WHERE spider = ?1 AND due_at IS NOT NULL),
                  (SELECT min(ready_at) FROM tasks WHERE spider = ?1 AND ready_at > 0)
           FROM (SELECT 1) LEFT JOIN spiders ON spider = ?1""",
        spider,
    )
    waits_ms = [max(0, at - tx.now) for at in (*due_at, *also_due_at) if at is not None]
    return Reply([], [], [], pending, min(waits_ms, default=None), generation, epoch, [])


class SqliteFrontier(Frontier):
    def __init__(
        self,
        path: Path,
        policy: Policy,
        *,
        read_only: bool = False,
        clock: Clock | None = None,
        stopwatch: Clock | None = None,
    ) -> None:
        self._database = Database(path, policy, read_only, clock, stopwatch)
        self._transaction = self._database.transaction
        self._read_only = read_only
        self.location = str(path)

    def start_many(self, spider: str, starts: Sequence[Start], *, since_s: int = 0) -> list[Started]:
        started = []
        for part in slices(starts, _STARTS_PER_TRANSACTION):
            with self._transaction(write=True) as tx:
                for site, tasks, delay_ms in part:
                    with Run.enter(tx, spider, site, since_s) as run:
                        started.append(run.start(tasks))
                    if delay_ms:
                        for host in {task.host for task in tasks}:
                            hosts.raise_delay(tx, host, spider, site, delay_ms)
        return started

    def fresh_start_s(self, spider: str) -> int:
        with self._transaction(write=False) as tx:
            return runs.fresh_start_s(tx, spider)

    def add(self, spider: str, site: str, tasks: Sequence[Task], *, since_s: int = 0) -> list[Added]:
        if not tasks:
            return []
        with self._transaction(write=True) as tx, Run.enter(tx, spider, site, since_s) as run:
            return run.add(tasks, fresh=True)

    def mark_seen(self, spider: str, fingerprints: Sequence[int], hosts: Sequence[str] = ()) -> None:
        with self._transaction(write=True) as tx:
            runs.mark_seen(tx, spider, fingerprints)

    def exchange(self, spider: str, report: Report) -> Reply:
        if not (report.ended or report.store_mark or report.settled or report.renew or report.turns):
            with self._transaction(write=False) as tx:  # An idle poll takes no write lock.
                outlook = _outlook(tx, spider)
                has_expired = tx.row("SELECT 1 FROM leases WHERE expires_at <= ?", tx.now)
            has_work = report.want > 0 and outlook.next_due_ms == 0
            if not (has_work or has_expired or self._database.had_outage):
                return outlook
        with self._transaction(write=True) as tx:
            if self._database.had_outage:
                tx.set_meta("outage_at", tx.now)
            leases.expire(tx)
            for end in report.ended:
                hosts.end_download(tx, spider, end)
            if (mark := report.store_mark) and mark.last_id >= (tx.meta("store_id") or 0):
                tx.set_meta("store_id", mark.last_id)
                tx.set_meta("store_position", mark.position)
            results = [leases.settle(tx, settlement) for settlement in report.settled]
            lost = [token for token in report.renew if not leases.renew(tx, token)]
            leases.wake_retries(tx, spider)
            dealer = Dealer(tx, spider, report.want, report.holding)
            dealer.deal_turns(report.turns)
            dealer.deal()
            outlook = _outlook(tx, spider, *dealer.turns_due_at)
        self._database.had_outage = False
        return replace(
            outlook,
            settled=[settled for settled, _ in results],
            earlier=[earlier for _, earlier in results],
            lost=lost,
            leases=dealer.turns + dealer.leases,
            next_due_ms=None if dealer.held_back else outlook.next_due_ms,
        )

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

    def dead_letters(self, host: str, limit: int = 20) -> list[DeadLetter]:
        with self._transaction(write=False) as tx:
            return status.dead_letters(tx, max(limit, 0), host)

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
