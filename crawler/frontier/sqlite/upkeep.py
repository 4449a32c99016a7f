"""Sweeping, requeueing and forgetting."""

from shardcrawl.crawler.frontier.rules import GONE_MS, QUIET_MS, SWEEPS_PER_TTL
from shardcrawl.crawler.frontier.sqlite import tasks
from shardcrawl.crawler.frontier.sqlite.runs import new_generation
from shardcrawl.crawler.frontier.sqlite.transaction import Transaction

SLICE = 5000
_FIRST, _LAST = -(2**63), 2**63 - 1


def sweep(tx: Transaction) -> bool:
    tx.run("DELETE FROM nodes WHERE heard_at < ?", tx.now - QUIET_MS)
    notes = tx.run(
        "DELETE FROM notes WHERE rowid IN (SELECT rowid FROM notes WHERE expires_at <= ? LIMIT ?)",
        tx.now,
        SLICE,
    )
    hosts = tx.run(
        "DELETE FROM hosts WHERE host IN (SELECT host FROM hosts WHERE clock < ? AND downloading = 0"
        " AND NOT EXISTS (SELECT 1 FROM queues WHERE queues.host = hosts.host) LIMIT ?)",
        *(tx.now - QUIET_MS, SLICE),
    )
    dead = tx.run(
        "DELETE FROM dead WHERE id IN (SELECT id FROM dead WHERE died_at <= ? LIMIT ?)",
        tx.now - GONE_MS,
        SLICE,
    )
    sites = tx.run(
        "DELETE FROM sites WHERE (spider, site) IN"
        " (SELECT spider, site FROM sites WHERE pending = 0 AND max(start_s, marked_s) <= ? LIMIT ?)",
        *(tx.now_s - GONE_MS // 1000, SLICE),
    )
    return any(_sweep_marks(tx, spider) for spider in _spiders(tx)) or SLICE in (notes, hosts, dead, sites)


def _sweep_marks(tx: Transaction, spider: str) -> bool:
    """One slice of the spider's pass. True if more is left."""
    oldest_s, swept_s, first, survivor_s = tx.row(
        "SELECT oldest_s, swept_s, sweep_from, sweep_oldest_s FROM spiders WHERE spider = ?", spider
    )
    if oldest_s is None:
        return False
    oldest_run_s = tx.value("SELECT min(start_s) FROM sites WHERE spider = ? AND pending > 0", spider)
    horizon_s = min(tx.now_s, oldest_run_s or tx.now_s)
    tx.run("DELETE FROM lifetimes WHERE spider = ? AND until_s < ?", spider, horizon_s)
    keep_s = tx.value("SELECT max(keep_s) FROM lifetimes WHERE spider = ?", spider) or 0
    if first is None:
        if oldest_s >= horizon_s - keep_s or tx.now_s < swept_s + keep_s // SWEEPS_PER_TTL:
            return False
        first, swept_s, survivor_s = _FIRST, tx.now_s, tx.now_s
    following = tx.value(
        "SELECT fingerprint FROM marks WHERE spider = ? AND fingerprint >= ? ORDER BY fingerprint"
        " LIMIT 1 OFFSET ?",
        *(spider, first, SLICE),
    )
    in_slice = "FROM marks WHERE spider = ? AND fingerprint BETWEEN ? AND ?"
    bounds = (spider, first, _LAST if following is None else following - 1)
    tx.run(f"DELETE {in_slice} AND marked_s < ?", *bounds, horizon_s - keep_s)
    survivor_s = min(survivor_s, tx.value(f"SELECT min(marked_s) {in_slice}", *bounds) or survivor_s)
    if following is None:
        oldest_s = survivor_s if tx.row("SELECT 1 FROM marks WHERE spider = ? LIMIT 1", spider) else None
    tx.run(
        "UPDATE spiders SET oldest_s = ?, swept_s = ?, sweep_from = ?, sweep_oldest_s = ? WHERE spider = ?",
        *(oldest_s, swept_s, following, survivor_s, spider),
    )
    return following is not None


def requeue(tx: Transaction, spider: str | None, host: str | None) -> int:
    letters = tx.rows(
        "SELECT id FROM dead WHERE spider = coalesce(?, spider) AND host = coalesce(?, host)", spider, host
    )
    for (task_id,) in letters:
        if task := tasks.find(tx, "dead", task_id):
            tasks.revive(tx, task._replace(blame="", suspect_at=None, staleness=0))
            tx.run("UPDATE hosts SET failures = 0 WHERE host = ?", task.host)
    return len(letters)


def forget_marks(tx: Transaction, spider: str | None) -> None:
    for name in _spiders(tx, spider):
        tx.run("DELETE FROM marks WHERE spider = ?", name)
        tx.run("DELETE FROM lifetimes WHERE spider = ?", name)
        tx.run("UPDATE spiders SET oldest_s = NULL, swept_s = 0, sweep_from = NULL WHERE spider = ?", name)
        new_generation(tx, name)
    if spider is None:
        tx.run("DELETE FROM meta WHERE name IN ('store_id', 'store_position')")


def reset(tx: Transaction, spider: str | None) -> None:
    forget_marks(tx, spider)
    for name in _spiders(tx, spider):
        for table in ("tasks", "queues", "dead", "sites", "starts"):
            tx.run(f"DELETE FROM {table} WHERE spider = ?", name)
        tx.run("UPDATE spiders SET pending = 0, epoch = generation WHERE spider = ?", name)
    # A download in flight keeps its slot until it ends or its lease expires.
    tx.run("UPDATE leases SET task = NULL WHERE NOT EXISTS (SELECT 1 FROM tasks WHERE id = task)")
    if spider is None:
        tx.run("DELETE FROM notes")


def _spiders(tx: Transaction, only: str | None = None) -> list[str]:
    return [
        name for (name,) in tx.rows("SELECT spider FROM spiders WHERE spider = coalesce(?, spider)", only)
    ]
