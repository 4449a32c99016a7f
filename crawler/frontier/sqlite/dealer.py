"""Gives one node its leases."""

import secrets
from collections.abc import Sequence

from shardcrawl.crawler.frontier.base import Lease
from shardcrawl.crawler.frontier.rules import MOST_STEPS, SUSPECT_RANK, URGENT_RANK, draining, to_text
from shardcrawl.crawler.frontier.sqlite import tasks
from shardcrawl.crawler.frontier.sqlite.hosts import Host
from shardcrawl.crawler.frontier.sqlite.tasks import StoredTask
from shardcrawl.crawler.frontier.sqlite.transaction import Transaction


class Dealer:
    def __init__(self, tx: Transaction, spider: str, want: int, holding: int) -> None:
        self.leases: list[Lease] = []
        self.turns: list[Lease] = []
        self.turns_due_at: list[int] = []  # When the hosts open at which a turn was refused.
        self.held_back = False  # A suspect is due, and this node is too busy for it.
        self._tx = tx
        self._spider = spider
        self._want = want
        self._holding = holding
        self._served: set[str] = set()
        self._is_closed = False  # The node is to get nothing more.

    def deal_turns(self, names: Sequence[str]) -> None:
        refused = set()
        for name in names:
            if name in refused:
                continue
            host = Host.load(self._tx, name)
            if host.take_turn():
                self.turns.append(self._lease(host, None))
                continue
            refused.add(name)
            if host.downloading < host.limit:
                self.turns_due_at.append(host.opens_at)

    def deal(self) -> None:
        self._deal_among("urgent AND due_at <= ?")
        self._deal_among("due_at <= ?")

    def _deal_among(self, is_due: str) -> None:
        """A task from each due host, longest due first, round after round."""
        steps = MOST_STEPS
        passed_over = 0  # Hosts that stay due, and so stay at the head of the order.
        while steps > 0 and len(self.leases) < self._want and not self._is_closed:
            due = self._tx.rows(
                f"SELECT host FROM queues WHERE spider = ? AND {is_due}"
                " ORDER BY due_at, host LIMIT ? OFFSET ?",
                *(self._spider, self._tx.now, self._want - len(self.leases), passed_over),
            )
            if not due:
                return
            for (name,) in due:
                host = Host.load(self._tx, name)
                is_admitted = host.admits(self._spider, has_turn=name in self._served)
                if is_admitted and (task := self._choose(host)):
                    self._give(host, task)
                else:
                    steps -= 1
                    passed_over += is_admitted
                if self._is_closed:
                    return

    def _choose(self, host: Host) -> StoredTask | None:
        """The first task of the host that this node may have."""
        task = self._first(host, SUSPECT_RANK)
        if not (task and task.suspect_at is not None and (self._holding or self.leases)):
            return task
        self.held_back = True
        self._is_closed = draining(self._tx.now - task.suspect_at, self._tx.policy)
        return None if self._is_closed else self._first(host, SUSPECT_RANK + 1)

    def _first(self, host: Host, least_rank: int) -> StoredTask | None:
        row = self._tx.row(
            f"SELECT {tasks.COLUMNS} FROM tasks WHERE spider = ? AND host = ? AND ready_at = 0 AND rank >= ?"
            " ORDER BY rank, id LIMIT 1",
            *(self._spider, host.name, least_rank),
        )
        return StoredTask(*row) if row else None

    def _give(self, host: Host, task: StoredTask) -> None:
        tx, queue = self._tx, (self._spider, host.name)
        tx.run("UPDATE tasks SET ready_at = NULL WHERE id = ?", task.id)
        next_rank = tx.value(
            "SELECT min(rank) FROM tasks WHERE spider = ? AND host = ? AND ready_at = 0", *queue
        )
        if next_rank is None:
            tx.run("DELETE FROM queues WHERE spider = ? AND host = ?", *queue)
        elif next_rank > URGENT_RANK:
            tx.run("UPDATE queues SET urgent = 0 WHERE spider = ? AND host = ? AND urgent", *queue)
        host.move_to_back(self._spider, has_more=next_rank is not None)
        host.take_slot()
        self._served.add(host.name)
        self._is_closed = task.suspect_at is not None
        self.leases.append(self._lease(host, task))

    def _lease(self, host: Host, task: StoredTask | None) -> Lease:
        """Without a task, it is a turn."""
        tx, token = self._tx, f"{secrets.token_hex(6)}:{task.id if task else ''}"
        tx.run(
            "INSERT INTO leases VALUES (?, ?, ?, 1, 0, ?, ?, ?, ?)",
            *(token, task.id if task else None, host.name, tx.now, tx.now + tx.policy.max_lease_ms),
            *(tx.now + tx.policy.lease_ms, task is None),
        )
        if not task:
            return Lease(
                token,
                "",
                host.name,
                0,
                "",
                0,
                host.limit,
                host.failures,
                turn=True,
                throttle_ms=host.throttle_ms,
            )
        return Lease(
            token=token,
            site=task.site,
            host=host.name,
            fingerprint=task.fingerprint,
            payload=to_text(task.payload),
            priority=task.priority,
            host_slots=host.limit,
            host_failures=host.failures,
            alone=task.suspect_at is not None,
            run=tx.value("SELECT start_s FROM sites WHERE spider = ? AND site = ?", task.spider, task.site),
            throttle_ms=host.throttle_ms,
        )
