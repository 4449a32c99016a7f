"""A site's run: which tasks it queues, and the marks that it writes."""

import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from shardcrawl.crawler.frontier.base import Added, Kind, Started, Task
from shardcrawl.crawler.frontier.rules import Standing, covers_start, keep_s, standing, to_bytes
from shardcrawl.crawler.frontier.sqlite.database import Transaction


def new_generation(tx: Transaction, spider: str) -> None:
    tx.run(
        "INSERT INTO spiders (spider, generation) VALUES (?, ?)"
        " ON CONFLICT (spider) DO UPDATE SET generation = excluded.generation",
        *(spider, secrets.token_hex(6)),
    )


def _keep_marks(tx: Transaction, spider: str, marked_s: int) -> None:
    """Tell the sweep that this node writes marks, or relies on them, as of `marked_s`."""
    tx.run(
        "UPDATE spiders SET oldest_s = ?1 WHERE spider = ?2 AND coalesce(oldest_s > ?1, 1)", tx.now_s, spider
    )
    tx.run(
        "INSERT INTO lifetimes VALUES (?1, ?2, ?2 + ?3)"
        " ON CONFLICT (spider, keep_s) DO UPDATE SET until_s = ?2 + ?3 WHERE until_s < ?2 + ?3",
        *(spider, keep_s(tx.policy), marked_s),
    )


def mark_seen(tx: Transaction, spider: str, fingerprints: Sequence[int]) -> None:
    tx.run("INSERT OR IGNORE INTO spiders (spider, generation) VALUES (?, '')", spider)
    _keep_marks(tx, spider, tx.now_s)
    tx.connection.executemany(
        "INSERT OR IGNORE INTO marks VALUES (?, ?, ?, ?)",
        [(spider, fingerprint, tx.now_s, int(Kind.POST)) for fingerprint in sorted(fingerprints)],
    )


def announce(tx: Transaction, spider: str, host: str) -> None:
    """The host has a queued task. Whether it is really due is found out when a node comes for it."""
    tx.run("INSERT OR IGNORE INTO queues VALUES (?, ?, ?)", host, spider, tx.now)


@dataclass(slots=True)
class Run:
    """Loaded by `enter`, and written back at the end of a `with` block."""

    tx: Transaction
    spider: str
    site: str
    pending: int = 0
    started_at: int = 0
    start_s: int = 0
    marked_s: int = 0
    pages: int = 0
    items: int = 0
    last_item_at: int | None = None
    pages_since_item: int = 0
    _pending_before: int = 0

    @classmethod
    def enter(cls, tx: Transaction, spider: str, site: str) -> "Run":
        """The site's run. A drained site begins a new one."""
        row = tx.row("SELECT * FROM sites WHERE spider = ? AND site = ?", spider, site)
        run = cls(tx, *row) if row else cls(tx, spider, site)
        run._pending_before = run.pending
        if not run.pending:
            run.pages = run.items = 0
            run._move_start()
        return run

    def __enter__(self) -> "Run":
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if error_type:
            return
        tx = self.tx
        tx.run(
            "REPLACE INTO sites VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            *(self.spider, self.site, self.pending, self.started_at, self.start_s, self.marked_s),
            *(self.pages, self.items, self.last_item_at, self.pages_since_item),
        )
        change = self.pending - self._pending_before
        tx.run("UPDATE spiders SET pending = pending + ? WHERE spider = ?", change, self.spider)
        _keep_marks(tx, self.spider, max(tx.now_s, self.start_s))
        if not self.pending:
            tx.run("DELETE FROM starts WHERE spider = ? AND site = ?", self.spider, self.site)

    def start(self, tasks: Sequence[Task]) -> Started:
        tx, new_run = self.tx, not self.pending
        last_start = "SELECT started_at FROM starts WHERE spider = ? AND site = ? AND fingerprint = ?"
        history = [(task, tx.value(last_start, self.spider, self.site, task.fingerprint)) for task in tasks]
        due = [(task, at) for task, at in history if at is None or tx.now - at >= tx.policy.restart_s * 1000]
        if any(at is not None for _, at in due):
            self._move_start()
        queued = 0
        taken: set[int] = set()
        for task, _ in due:
            tx.run("REPLACE INTO starts VALUES (?, ?, ?, ?)", self.spider, self.site, task[0], tx.now)
            holder = None
            if not task.force:
                mark, holder = self._mark_of(task), self._holder_of(task)
                if task[0] in taken or holder == self.site or (mark and covers_start(*mark, tx.policy)):
                    continue
                taken.add(task.fingerprint)
                self.mark([(task.fingerprint, Kind.LISTING)])
            self._queue([task], 0, sole=holder is None)
            queued += 1
        return Started(new_run, queued, (tx.now - self.started_at) / 1000)

    def add(
        self, links: Sequence[Task], staleness: int = 0, *, fresh: bool = False, redirect: bool = False
    ) -> list[Added]:
        """Queue the links of a page that has this staleness."""
        standings = [self._standing(link) for link in links]
        if not redirect:
            staleness = 0 if fresh or Standing.NEW in standings else staleness + 1
        skip = not redirect and staleness > self.tx.policy.max_stale
        added = []
        marks: dict[int, Kind] = {}
        for link, known in zip(links, standings, strict=True):
            if link.force:
                added.append(Added.QUEUED)
            elif known is Standing.SEEN or link.fingerprint in marks:
                added.append(Added.SEEN)
            elif known is Standing.KNOWN_LISTING and skip:
                added.append(Added.SKIPPED)
            else:
                marks[link.fingerprint] = Kind.POST if known is Standing.NEW else Kind.LISTING
                added.append(Added.QUEUED)
        if marks:
            self.mark(marks.items())
        self._queue([link for link, how in zip(links, added, strict=True) if how is Added.QUEUED], staleness)
        return added

    def mark(self, marks: Iterable[tuple[int, Kind]]) -> None:
        self.marked_s = max(self.tx.now_s, self.start_s, self.marked_s)
        self.tx.connection.executemany(
            "REPLACE INTO marks VALUES (?, ?, ?, ?)",
            [(self.spider, fingerprint, self.marked_s, int(kind)) for fingerprint, kind in marks],
        )

    def count_page(self, items: int) -> None:
        self.pages += 1
        self.items += items
        self.pages_since_item = 0 if items else self.pages_since_item + 1
        if items:
            self.last_item_at = self.tx.now

    def _move_start(self) -> None:
        # Marks are in whole seconds. Starting after the site's newest one outdates them all.
        self.start_s = max(self.tx.now_s, self.marked_s + 1)
        self.started_at = self.tx.now
        new_generation(self.tx, self.spider)

    def _mark_of(self, task: Task) -> tuple[int, int] | None:
        """The mark's kind, and its age at the run's start."""
        mark: tuple[int, int] | None = self.tx.row(
            "SELECT kind, ? - marked_s FROM marks WHERE spider = ? AND fingerprint = ?",
            *(self.start_s, self.spider, task.fingerprint),
        )
        return mark

    def _holder_of(self, task: Task) -> str | None:
        """The site for which this fingerprint is queued or leased already."""
        site: str | None = self.tx.value(
            "SELECT site FROM tasks WHERE spider = ? AND fingerprint = ? AND sole = 1", self.spider, task[0]
        )
        return site

    def _standing(self, link: Task) -> Standing:
        mark = self._mark_of(link)
        known = standing(*mark, self.tx.policy) if mark else Standing.NEW
        return known if known is Standing.SEEN or self._holder_of(link) is None else Standing.SEEN

    def _queue(self, tasks: Sequence[Task], staleness: int, *, sole: bool = True) -> None:
        spider, site = self.spider, self.site
        self.tx.connection.executemany(
            "INSERT INTO tasks (spider, site, staleness, host, fingerprint, priority, rank, forced, sole,"
            " payload) VALUES (?1, ?2, ?3, ?4, ?5, ?6, -?6, ?7, ?8 AND NOT ?7, ?9)",
            (
                (spider, site, staleness, host, fingerprint, priority, force, sole, to_bytes(payload))
                for fingerprint, host, payload, priority, force in tasks
            ),
        )
        for host in {task.host for task in tasks}:
            announce(self.tx, spider, host)
        self.pending += len(tasks)
