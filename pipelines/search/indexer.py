"""Feeds the index from the store's new rows and its change log."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import BinaryIO, NamedTuple, Self

import tantivy

from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import FormatError, UnavailableError
from shardcrawl.pipelines.following import read_with_head
from shardcrawl.pipelines.search import schema
from shardcrawl.pipelines.search.folder import STALL_SECONDS, Folder
from shardcrawl.pipelines.search.index import EMPTY, Index, IndexBehindError, Snapshot, is_tantivy_error
from shardcrawl.pipelines.search.schema import START, Checkpoint
from shardcrawl.pipelines.store import Change, Position, Row, Store

logger = logging.getLogger(__name__)

_BATCH = 5000
_COMMIT_SECONDS = 10.0  # While catching up. At the store's head, a commit follows at once.
_POLL_SECONDS = 0.05


class _Page(NamedTuple):
    """One read from the store."""

    rows: list[Row]  # To add.
    urls: dict[int, list[str]]
    changed: list[int]  # The ids to delete first.
    has_erased: bool
    last_id: int
    last_change: int


class Indexer:
    """Keeps an index level with a store. One thread at a time.

    The first process to find work takes the lock, and keeps it until `close`. The others follow its commits,
    and one of them takes over when it ends.
    """

    def __init__(self, config: Config, store_location: str) -> None:
        self.folder = Folder(config, store_location)
        self.snapshot = EMPTY  # The fullest commit that agrees with the store. Any thread may read it.
        self._latest = EMPTY  # The last such commit. During a rebuild it is behind `snapshot`.
        self._index = Index(self.folder)
        self._memory = config.integer("SEARCH_MEMORY_MB", minimum=16) * 1_000_000
        self._lock: BinaryIO | None = None
        self._writer: tantivy.IndexWriter | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        self.close(merge=error is None)

    def close(self, *, merge: bool = False) -> None:
        """Give up the lock. With `merge`, let running merges end first; without, they are redone later."""
        writer, self._writer = self._writer, None
        if writer and merge:
            with suppress(ValueError):  # A failed merge loses nothing.
                writer.wait_merging_threads()
        del writer  # tantivy frees its own lock, and drops what was not committed, with the last reference.
        if self._lock:
            self._lock.close()
            self._lock = None

    def step(self, store: Store, stop: Callable[[], bool] = lambda: False) -> int:
        """Make one commit if one is due and this process may. Returns the last id that is indexed."""
        if self._lock and not self.folder.is_locked_by(self._lock):
            self.close()
        if not self._publish(store) or self._latest.lacks(store.head()):
            self._lock = self._lock or self.folder.try_lock()
            if self._lock:
                self._write(store, stop)
                self._publish(store)
        return self._latest.checkpoint.last_id

    def catch_up(self, store: Store, progress: Callable[[int, int], None] = lambda done, total: None) -> None:
        """Return once all that is stored now is searchable, whichever process does the writing."""
        goal, seen, moved_at = store.head(), None, time.monotonic()
        while True:
            done = self.step(store)
            # A restore may have taken the goal away.
            if not self._latest.lacks(goal) or not self._latest.lacks(store.head()):
                return
            if self._latest.checkpoint != seen:
                seen, moved_at = self._latest.checkpoint, time.monotonic()
                if goal.id - done > _BATCH:
                    progress(done, goal.id)
            elif time.monotonic() - moved_at > STALL_SECONDS:
                raise self.folder.stalled()
            else:
                time.sleep(_POLL_SECONDS)

    def level_snapshot(self, store: Store, seconds: float) -> Snapshot:
        """A snapshot with all that is stored now, for any thread while another calls `step`.

        Raises `IndexBehindError` if there is none within `seconds`.
        """
        goal, deadline = store.head(), time.monotonic() + seconds
        while (snapshot := self.snapshot).lacks(goal):
            if time.monotonic() >= deadline:
                raise IndexBehindError(snapshot.lacks(goal))
            time.sleep(_POLL_SECONDS)
        return snapshot

    def _publish(self, store: Store) -> bool:
        """Offer the last commit to searches. If the store disagrees, offer none: its ids mean other rows."""
        sound = not self.folder.rebuild_wanted()
        if sound:
            self._index.refresh()
            sound = _holds(store, self._index.latest.checkpoint)
        self._latest = self._index.latest if sound else EMPTY
        # While the files are made again, as after an erase, searches go on in the snapshot that is open.
        offered = self.snapshot.checkpoint
        if self._latest.checkpoint.last_id >= offered.last_id or not _holds(store, offered):
            self.snapshot = self._latest
        return sound

    def _write(self, store: Store, stop: Callable[[], bool]) -> None:
        try:
            if self.folder.rebuild_wanted() or not self._index.refresh():
                self._start_over()
            elif not _holds(store, self._index.latest.checkpoint):
                logger.warning("The store was restored or replaced. Making the search index again.")
                self._start_over()
            self._append(store, stop)
        except BaseException as error:
            self.close()
            if is_tantivy_error(error):
                raise UnavailableError(
                    f"Cannot update the search index in {self.folder.path}: {error}. "
                    "Check that the disk has room, or run: shardcrawl search --rebuild"
                ) from error
            raise

    def _start_over(self) -> None:
        self._writer = None
        path = self.folder.clear()
        tantivy.Index(schema.SCHEMA, str(path))
        self.folder.write(path.name)
        self._index.refresh()

    def _append(self, store: Store, stop: Callable[[], bool]) -> None:
        reached = start = self._index.latest.checkpoint
        goal = store.head()
        if not start.last_id:  # An empty index has no use for old changes: it reads each row as it is now.
            reached = Checkpoint(0, goal.change, str(goal))
        deadline = time.monotonic() + _COMMIT_SECONDS
        while reached.last_change < goal.change or reached.last_id < goal.id:
            page, head = read_with_head(store, partial(_read_page, store, reached, goal))
            if not (_holds(store, reached) and store.holds(goal)):  # A failover or a restore came between.
                self._open().rollback()
                return
            if page.has_erased:
                # A deleted document stays in tantivy's files, and no merge can be forced to drop it.
                self._start_over()
                return
            if page.changed:
                schema.delete_rows(self._open(), page.changed)
            schema.add_rows(self._open(), page.rows, page.urls)
            reached = Checkpoint(page.last_id, page.last_change, str(head))
            if stop() or time.monotonic() > deadline:
                break
        if reached[:2] != start[:2]:
            schema.write_checkpoint(self._open(), reached)
            self._open().commit()

    def _open(self) -> tantivy.IndexWriter:
        if self._writer is None:
            if self._index.files is None:
                raise ValueError("its files are gone")
            self._writer = self._index.files.writer(self._memory, num_threads=1)
        return self._writer


def _read_page(store: Store, reached: Checkpoint, goal: Position) -> _Page:
    """The next changes to indexed rows, or if there are none, the next rows."""
    last_id, last_change, _ = reached
    indexed: list[Change] = []
    if last_change < goal.change:
        changes = store.changes(last_change, min(_BATCH, goal.change - last_change))
        indexed = [change for change in changes if change.row_id <= last_id]
        rows = store.get(sorted({change.row_id for change in indexed}))
        last_change = changes[-1].number if changes else goal.change
    else:
        rows = store.rows(last_id, _BATCH, before_id=goal.id + 1)
        # With no rows, someone has deleted the last ones in SQL. Do not wait for them.
        last_id = rows[-1].id if rows else goal.id
    current = [row for row in rows if row.is_current]
    return _Page(
        current,
        store.urls([row.post_id for row in current], current),
        [change.row_id for change in indexed],
        any(change.kind == "erase" for change in indexed),
        last_id,
        last_change,
    )


def _holds(store: Store, checkpoint: Checkpoint) -> bool:
    if checkpoint == START:
        return True
    try:
        position = Position.parse(checkpoint.position)
    except FormatError:
        return False
    return store.holds(position)
