"""A lease's life: given, renewed, and then settled or expired."""

import secrets

from shardcrawl.crawler.frontier.base import Ack, Bury, Kind, Lease, Outcome, Release, Settled, Settlement
from shardcrawl.crawler.frontier.rules import (
    EXPIRED_CAUSE,
    MOST_STEPS,
    SUSPECT_RANK,
    TOO_OLD,
    draining,
    to_bytes,
    to_text,
)
from shardcrawl.crawler.frontier.sqlite import tasks
from shardcrawl.crawler.frontier.sqlite.database import Transaction
from shardcrawl.crawler.frontier.sqlite.hosts import Host, free_slot
from shardcrawl.crawler.frontier.sqlite.runs import Run, announce
from shardcrawl.crawler.frontier.sqlite.tasks import StoredTask


def expire(tx: Transaction) -> None:
    """Return expired leases of every spider: a dead node of one may hold a slot that another needs."""
    expired = tx.rows(
        "SELECT token, task, host, has_slot, leased_at, last_at, expires_at FROM leases"
        " WHERE expires_at <= ? ORDER BY expires_at",
        tx.now,
    )
    for token, task_id, host, has_slot, leased_at, last_at, expires_at in expired:
        tx.run("DELETE FROM leases WHERE token = ?", token)
        if has_slot:
            free_slot(tx, host, expires_at)
        if not (task := tasks.find(tx, "tasks", task_id)):
            continue
        blame = task.blame.split()
        if leased_at >= (tx.meta("outage_at") or 0):
            blame.append(TOO_OLD if expires_at >= last_at else token)
        task = tasks.with_blame(tx, task, blame)
        if len(blame) < tx.policy.max_expiries:
            tasks.put_back(tx, task)
        else:
            with Run.enter(tx, task.spider, task.site) as run:
                tasks.bury(run, task, EXPIRED_CAUSE.format(len(blame)))


def forgive(tx: Transaction, token: str) -> None:
    """The holder of an expired lease has spoken, so the task did not crash it."""
    task_id = token.partition(":")[2]
    alive = tasks.find(tx, "tasks", task_id)
    task = alive or tasks.find(tx, "dead", task_id)
    if not task or token not in (blame := task.blame.split()):
        return
    task = tasks.with_blame(tx, task, [other for other in blame if other != token])
    if alive:
        tx.run(
            "UPDATE tasks SET blame = ?, suspect_at = ?, rank = ? WHERE id = ?",
            *(task.blame, task.suspect_at, task.rank, task.id),
        )
    else:
        tasks.revive(tx, task)


def renew(tx: Transaction, token: str) -> bool:
    held = tx.run(
        "UPDATE leases SET expires_at = min(?, last_at) WHERE token = ? AND task IS NOT NULL",
        *(tx.now + tx.policy.lease_ms, token),
    )
    if not held:
        forgive(tx, token)
    return bool(held)


def settle(tx: Transaction, settlement: Settlement) -> Settled:
    lease = tx.row("SELECT task, host, has_slot FROM leases WHERE token = ?", settlement.token)
    if not lease:
        forgive(tx, settlement.token)
        return Settled(Outcome.LOST)
    task_id, host, has_slot = lease
    tx.run("DELETE FROM leases WHERE token = ?", settlement.token)
    if has_slot:
        free_slot(tx, host, tx.now_up)
    if not (task := tasks.find(tx, "tasks", task_id)):
        return Settled(Outcome.LOST)
    fresh, redirect = (
        (settlement.fresh, settlement.redirect) if isinstance(settlement, Ack) else (False, False)
    )
    with Run.enter(tx, task.spider, task.site) as run:
        added = []
        if settlement.links:
            added = run.add(settlement.links, task.staleness, fresh=fresh, redirect=redirect)
        kind = _end_task(run, task, settlement)
        if kind is not None and not task.forced:
            run.mark([(task.fingerprint, kind)])
    return Settled(Outcome.DONE, added)


def _end_task(run: Run, task: StoredTask, settlement: Settlement) -> Kind | None:
    """Returns the kind that the task's mark takes."""
    if isinstance(settlement, Release | Bury) and settlement.payload is not None:
        task = task._replace(payload=to_bytes(settlement.payload))
    match settlement:
        case Ack():
            tasks.finish(run, task)
            run.tx.run("DELETE FROM dead WHERE spider = ? AND fingerprint = ?", task.spider, task.fingerprint)
            run.count_page(settlement.items)
            return settlement.kind
        case Bury():
            tasks.bury(run, task._replace(blame=""), settlement.cause)
            return Kind.FAILED
        case Release():
            tasks.put_back(run.tx, task, settlement.wait_ms)
            return None
    raise TypeError(f"{type(settlement).__name__} is not a way to settle a lease")


def wake_retries(tx: Transaction, spider: str) -> None:
    ready = tx.rows(
        "SELECT id, host FROM tasks WHERE spider = ? AND ready_at > 0 AND ready_at <= ?"
        " ORDER BY ready_at LIMIT ?",
        *(spider, tx.now, MOST_STEPS),
    )
    for task_id, host in ready:
        tx.run("UPDATE tasks SET ready_at = 0 WHERE id = ?", task_id)
        announce(tx, spider, host)


class Dealer:
    """Gives one node its leases: a task from each due host, longest due first, round after round."""

    def __init__(self, tx: Transaction, spider: str, want: int, holding: int) -> None:
        self.leases: list[Lease] = []
        self.held_back = False  # A suspect is due, and this node is too busy for it.
        self._tx = tx
        self._spider = spider
        self._want = want
        self._holding = holding
        self._served: set[str] = set()
        self._passed_over = 0  # Hosts that stay due, and so stay at the head of the order.
        self._steps = MOST_STEPS

    def deal(self) -> None:
        while self._steps > 0 and len(self.leases) < self._want:
            due = self._tx.rows(
                "SELECT host FROM queues WHERE spider = ? AND due_at <= ? ORDER BY due_at, host"
                " LIMIT ? OFFSET ?",
                *(self._spider, self._tx.now, self._want - len(self.leases), self._passed_over),
            )
            if not due:
                return
            for (name,) in due:
                if not self._visit(Host.load(self._tx, name)):
                    return

    def _visit(self, host: Host) -> bool:
        """False when the node is to get nothing more."""
        if not host.admits(self._spider, has_turn=host.name in self._served):
            self._steps -= 1
            return True
        task = self._first(host, SUSPECT_RANK)
        if task and task.suspect_at is not None and (self._holding or self.leases):
            self.held_back = True
            if draining(self._tx.now - task.suspect_at, self._tx.policy):
                return False
            task = self._first(host, SUSPECT_RANK + 1)
        if not task:
            self._passed_over += 1
            self._steps -= 1
            return True
        self._give(host, task)
        return task.suspect_at is None

    def _first(self, host: Host, least_rank: int) -> StoredTask | None:
        row = self._tx.row(
            f"SELECT {tasks.COLUMNS} FROM tasks WHERE spider = ? AND host = ? AND ready_at = 0 AND rank >= ?"
            " ORDER BY rank, id LIMIT 1",
            *(self._spider, host.name, least_rank),
        )
        return StoredTask(*row) if row else None

    def _give(self, host: Host, task: StoredTask) -> None:
        tx, token = self._tx, f"{secrets.token_hex(6)}:{task.id}"
        tx.run("UPDATE tasks SET ready_at = NULL WHERE id = ?", task.id)
        tx.run(
            "INSERT INTO leases VALUES (?, ?, ?, 1, 0, ?, ?, ?)",
            *(token, task.id, host.name, tx.now, tx.now + tx.policy.max_lease_ms),
            tx.now + tx.policy.lease_ms,
        )
        more = "SELECT 1 FROM tasks WHERE spider = ? AND host = ? AND ready_at = 0 LIMIT 1"
        host.take_slot(self._spider, has_more=bool(tx.row(more, self._spider, host.name)))
        self._served.add(host.name)
        self.leases.append(
            Lease(
                token=token,
                site=task.site,
                host=host.name,
                fingerprint=task.fingerprint,
                payload=to_text(task.payload),
                priority=task.priority,
                host_slots=host.limit,
                host_failures=host.failures,
                alone=task.suspect_at is not None,
            )
        )
