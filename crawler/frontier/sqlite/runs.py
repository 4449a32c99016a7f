"""A site's run: which tasks it queues, and the marks that it writes."""

import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from shardcrawl.crawler.frontier.base import URGENT, Added, Kind, Started, Task
from shardcrawl.crawler.frontier.rules import URGENT_RANK, Standing, covers_start, keep_s, standing, to_bytes
from shardcrawl.crawler.frontier.sqlite.transaction import Transaction

_KINDS = {Standing.NEW: Kind.POST, Standing.KNOWN_LISTING: Kind.LISTING}  # Of the mark of a queued link.


def new_generation(tx: Transaction, spider: str) -> None:
    tx.run(
        "INSERT INTO spiders (spider, generation, epoch) VALUES (?1, ?2, ?2)"
        " ON CONFLICT (spider) DO UPDATE SET generation = ?2, epoch = coalesce(nullif(epoch, ''), ?2)",
        *(spider, secrets.token_hex(6)),
    )


def fresh_start_s(tx: Transaction, spider: str) -> int:
    newest_s: int = tx.value("SELECT max(until_s - keep_s) FROM lifetimes WHERE spider = ?", spider) or 0
    return max(tx.now_s, newest_s + 1)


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


def announce(tx: Transaction, spider: str, host: str, rank: int) -> None:
    """The host has a queued task of this rank. Whether it is really due is found out when a node comes."""
    tx.run(
        "INSERT INTO queues VALUES (?1, ?2, ?3, ?4)"
        " ON CONFLICT (host, spider) DO UPDATE SET urgent = 1 WHERE ?4 AND NOT urgent",
        *(host, spider, tx.now, rank <= URGENT_RANK),
    )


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
    is_new: bool = False
    earlier: Sequence[int] = ()  # Which links of the last `add` were seen before the run's start.
    _since_s: int = 0
    _pending_before: int = 0

    @classmethod
    def enter(cls, tx: Transaction, spider: str, site: str, since_s: int = 0) -> "Run":
        """The site's run. A drained site begins a new one, unless it goes on under the same `since_s`."""
        row = tx.row("SELECT * FROM sites WHERE spider = ? AND site = ?", spider, site)
        run = cls(tx, *row) if row else cls(tx, spider, site)
        run._pending_before, run._since_s = run.pending, since_s
        run.is_new = not run.pending and (not since_s or since_s != run.start_s)
        if run.is_new:
            run.pages = run.items = 0
        if run.is_new or since_s > run.start_s:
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
        queued = 0
        taken: set[int] = set()
        for task in self._not_started_lately(tasks):
            holder = None
            if not task.force:
                holder = self._holder_of(task)
                if holder == self.site or (task.again and holder is not None):
                    self._promote(task)
                    continue
                if task.fingerprint in taken or (not task.again and self._is_covered(task)):
                    continue
                taken.add(task.fingerprint)
                if not task.again:
                    self.mark([(task.fingerprint, Kind.LISTING)])
            self._queue([task], 0, sole=holder is None)
            queued += 1
        return Started(self.is_new, queued, (self.tx.now - self.started_at) / 1000)

    def add(
        self, links: Sequence[Task], staleness: int = 0, *, fresh: bool = False, redirect: bool = False
    ) -> list[Added]:
        """Queue the links of a page that has this staleness. Known listings go behind the others."""
        standings = [self._standing(link) for link in links]
        if not redirect:
            staleness = 0 if fresh or Standing.NEW in standings else staleness + 1
        skip = not redirect and staleness > self.tx.policy.max_stale
        added = []
        first: list[Task] = []
        last: list[Task] = []
        taken: dict[int, Standing] = {}
        for link, known in zip(links, standings, strict=True):
            if link.force:
                first.append(link)
                added.append(Added.QUEUED)
            elif known in (Standing.SEEN, Standing.SEEN_EARLIER) or link.fingerprint in taken:
                if link.again or link.priority >= URGENT:
                    self._promote(link)
                added.append(Added.SEEN)
            elif known is Standing.KNOWN_LISTING and skip:
                added.append(Added.SKIPPED)
            else:
                taken[link.fingerprint] = known
                (last if known is Standing.KNOWN_LISTING else first).append(link)
                added.append(Added.QUEUED)
        if marks := [(number, _KINDS[known]) for number, known in taken.items() if known in _KINDS]:
            self.mark(marks)
        self._queue(first + last, staleness)
        self.earlier = [
            place
            for place, known in enumerate(standings)
            if known is Standing.SEEN_EARLIER and added[place] is Added.SEEN
        ]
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
        self.start_s = self._since_s or max(self.tx.now_s, self.marked_s + 1)
        self.started_at = self.tx.now
        new_generation(self.tx, self.spider)

    def _not_started_lately(self, tasks: Sequence[Task]) -> list[Task]:
        """Records their start. If one was started earlier in the run, the run's start moves."""
        tx, due, is_restart = self.tx, [], False
        last_start = "SELECT started_at FROM starts WHERE spider = ? AND site = ? AND fingerprint = ?"
        for task in tasks:
            at = None if task.again else tx.value(last_start, self.spider, self.site, task.fingerprint)
            if at is None or tx.now - at >= tx.policy.restart_s * 1000:
                due.append(task)
                is_restart = is_restart or at is not None
        tx.connection.executemany(
            "REPLACE INTO starts VALUES (?, ?, ?, ?)",
            [(self.spider, self.site, task.fingerprint, tx.now) for task in due if not task.again],
        )
        if is_restart and not self._since_s:
            self._move_start()
        return due

    def _is_covered(self, task: Task) -> bool:
        """Whether its mark keeps a start task out of the queue."""
        if not (mark := self._mark_of(task)):
            return False
        kind, age_s = mark
        return covers_start(kind, age_s, self.tx.policy) or 0 < self._since_s <= self.start_s - age_s

    def _promote(self, link: Task) -> None:
        """If its page waits in the queue with a lower priority, the link takes that task's place."""
        promoted = self.tx.row(
            "UPDATE tasks SET priority = ?1, rank = min(rank, -?1), payload = ?2"
            " WHERE spider = ?3 AND fingerprint = ?4 AND sole = 1 AND ready_at = 0 AND priority < ?1"
            " RETURNING host, rank",
            *(link.priority, to_bytes(link.payload), self.spider, link.fingerprint),
        )
        if promoted:
            announce(self.tx, self.spider, *promoted)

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
        if link.again:
            known = Standing.UNMARKED
        elif mark := self._mark_of(link):
            known = standing(*mark, self.tx.policy)
        else:
            known = Standing.NEW
        if known in (Standing.SEEN, Standing.SEEN_EARLIER) or self._holder_of(link) is None:
            return known
        return Standing.SEEN

    def _queue(self, tasks: Sequence[Task], staleness: int, *, sole: bool = True) -> None:
        spider, site = self.spider, self.site
        self.tx.connection.executemany(
            "INSERT INTO tasks (spider, site, staleness, host, fingerprint, priority, rank, forced, sole,"
            " payload) VALUES (?1, ?2, ?3, ?4, ?5, ?6, -?6, ?7, ?8 AND NOT ?7, ?9)",
            (
                (spider, site, staleness, host, fingerprint, priority, force, sole, to_bytes(payload))
                for fingerprint, host, payload, priority, force, _ in tasks
            ),
        )
        for host, priority in {(task.host, task.priority) for task in tasks}:
            announce(self.tx, spider, host, -priority)
        self.pending += len(tasks)
