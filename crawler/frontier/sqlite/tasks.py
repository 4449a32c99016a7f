"""A stored task, and its moves between the queue and the dead letters."""

from typing import NamedTuple

from shardcrawl.crawler.frontier.rules import SUSPECT_RANK, to_bytes
from shardcrawl.crawler.frontier.sqlite.runs import Run, announce
from shardcrawl.crawler.frontier.sqlite.transaction import Transaction


class StoredTask(NamedTuple):
    id: int
    spider: str
    site: str
    host: str
    fingerprint: int
    priority: int
    forced: int
    sole: int
    staleness: int
    blame: str
    suspect_at: int | None
    payload: bytes

    @property
    def rank(self) -> int:
        return -self.priority if self.suspect_at is None else SUSPECT_RANK


COLUMNS = ", ".join(StoredTask._fields)
_PLACES = ", ".join("?" * len(StoredTask._fields))


def find(tx: Transaction, table: str, task_id: object) -> StoredTask | None:
    row = tx.row(f"SELECT {COLUMNS} FROM {table} WHERE id = ?", task_id)
    return StoredTask(*row) if row else None


def with_blame(tx: Transaction, task: StoredTask, blame: list[str]) -> StoredTask:
    suspect_at = (task.suspect_at or tx.now) if len(blame) >= tx.policy.alone_after else None
    return task._replace(blame=" ".join(blame), suspect_at=suspect_at)


def put_back(tx: Transaction, task: StoredTask, wait_ms: int = 0) -> None:
    ready_at = tx.now_up + wait_ms if wait_ms > 0 else 0
    tx.run(
        f"REPLACE INTO tasks ({COLUMNS}, rank, ready_at) VALUES ({_PLACES}, ?, ?)", *task, task.rank, ready_at
    )
    if not ready_at:
        announce(tx, task.spider, task.host, task.rank)


def finish(run: Run, task: StoredTask) -> None:
    run.tx.run("DELETE FROM tasks WHERE id = ?", task.id)
    run.pending -= 1


def bury(run: Run, task: StoredTask, cause: str) -> None:
    finish(run, task)
    run.tx.run(f"REPLACE INTO dead VALUES ({_PLACES}, ?, ?)", *task, to_bytes(cause), run.tx.now)


def revive(tx: Transaction, task: StoredTask) -> None:
    """Queue a dead letter, unless a later run has queued its fingerprint already."""
    tx.run("DELETE FROM dead WHERE id = ?", task.id)
    twin = "SELECT 1 FROM tasks WHERE spider = ? AND fingerprint = ? AND sole = 1"
    if not (task.sole and tx.row(twin, task.spider, task.fingerprint)):
        with Run.enter(tx, task.spider, task.site) as run:
            put_back(tx, task)
            run.pending += 1
