"""A lease once it is given: renewed, and then settled or expired."""

from collections.abc import Sequence

from shardcrawl.crawler.frontier.base import Ack, Bury, Kind, Outcome, Release, Settled, Settlement
from shardcrawl.crawler.frontier.rules import EXPIRED_CAUSE, MOST_STEPS, TOO_OLD, to_bytes
from shardcrawl.crawler.frontier.sqlite import tasks
from shardcrawl.crawler.frontier.sqlite.hosts import free_slot
from shardcrawl.crawler.frontier.sqlite.runs import Run, announce
from shardcrawl.crawler.frontier.sqlite.tasks import StoredTask
from shardcrawl.crawler.frontier.sqlite.transaction import Transaction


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
            free_slot(tx, host, expires_at, is_expired=True)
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
        "UPDATE leases SET expires_at = min(?, last_at) WHERE token = ? AND (task IS NOT NULL OR turn)",
        *(tx.now + tx.policy.lease_ms, token),
    )
    if not held:
        forgive(tx, token)
    return bool(held)


def settle(tx: Transaction, settlement: Settlement) -> tuple[Settled, Sequence[int]]:
    """Also gives the places of the links that were seen before their run's start."""
    lease = tx.row("SELECT task, host, has_slot, turn FROM leases WHERE token = ?", settlement.token)
    if not lease:
        forgive(tx, settlement.token)
        return Settled(Outcome.LOST), []
    task_id, host, has_slot, is_turn = lease
    tx.run("DELETE FROM leases WHERE token = ?", settlement.token)
    if has_slot:
        free_slot(tx, host, tx.now_up)
    if not (task := tasks.find(tx, "tasks", task_id)):
        return Settled(Outcome.DONE if is_turn else Outcome.LOST), []
    ack = settlement if isinstance(settlement, Ack) else Ack(settlement.token)
    with Run.enter(tx, task.spider, task.site) as run:
        added = []
        if settlement.links:
            added = run.add(settlement.links, task.staleness, fresh=ack.fresh, redirect=ack.redirect)
        kind = _end_task(run, task, settlement)
        if kind is not None and not task.forced:
            run.mark([(task.fingerprint, kind)])
    return Settled(Outcome.DONE, added), list(run.earlier)


def _end_task(run: Run, task: StoredTask, settlement: Settlement) -> Kind | None:
    """Returns the kind that the task's mark takes."""
    if isinstance(settlement, Release | Bury) and settlement.payload is not None:
        task = task._replace(payload=to_bytes(settlement.payload))
    match settlement:
        case Ack():
            tasks.finish(run, task)
            run.tx.run("DELETE FROM dead WHERE spider = ? AND fingerprint = ?", task.spider, task.fingerprint)
            if settlement.page:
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
        "SELECT id, host, rank FROM tasks WHERE spider = ? AND ready_at > 0 AND ready_at <= ?"
        " ORDER BY ready_at LIMIT ?",
        *(spider, tx.now, MOST_STEPS),
    )
    for task_id, host, rank in ready:
        tx.run("UPDATE tasks SET ready_at = 0 WHERE id = ?", task_id)
        announce(tx, spider, host, rank)
