"""Feeds the index from the store's change feed."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import BinaryIO, Self

import tantivy

from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import FormatError, UnavailableError
from shardcrawl.pipelines.search import schema
from shardcrawl.pipelines.search.folder import START, Checkpoint, Folder, State
from shardcrawl.pipelines.search.index import EMPTY, Index, is_tantivy_error
from shardcrawl.pipelines.store import Position, Store

logger = logging.getLogger(__name__)

_BATCH = 5000
_COMMIT_SECONDS = 10.0  # While catching up. At the feed's end, a commit follows at once.
_CHECKPOINT_GAP = 50_000  # Rows between the old checkpoints that are kept for a restore.
_STALL_SECONDS = 120.0


class Indexer:
    """Keeps an index level with a store. One thread at a time.

    The first process to find work takes the lock, and keeps it until `close`. The others follow its commits,
    and one of them takes over when it ends.
    """

    def __init__(self, config: Config, store_location: str) -> None:
        self.folder = Folder(config, store_location)
        self.snapshot = EMPTY  # The last commit that agrees with the store. Any thread may read it.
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
        """Make one commit if one is due and this process may. Returns the last id that is searchable."""
        if self._lock and not self.folder.is_locked_by(self._lock):
            self.close()
        if not self._publish(store) or self.snapshot.checkpoint.last_id < store.last_id():
            self._lock = self._lock or self.folder.try_lock()
            if self._lock:
                self._write(store, stop)
                self._publish(store)
        return self.snapshot.checkpoint.last_id

    def catch_up(self, store: Store, progress: Callable[[int, int], None] = lambda done, total: None) -> None:
        """Return once every row that is stored now is searchable, whichever process does the writing."""
        target, done, moved_at = store.last_id(), -1, time.monotonic()
        while (reached := self.step(store)) < (target := min(target, store.last_id())):
            if reached != done:
                done, moved_at = reached, time.monotonic()
                if target - done > _BATCH:
                    progress(done, target)
            elif time.monotonic() - moved_at > _STALL_SECONDS:
                raise UnavailableError(
                    f"Another process holds the search index in {self.folder.path} and does not update it. "
                    "Resume or end that `serve` or `search`."
                )
            else:
                time.sleep(0.05)

    def _publish(self, store: Store) -> bool:
        """Offer the last commit to searches. If the store disagrees, offer none: its ids mean other rows."""
        sound = not self.folder.rebuild_wanted()
        if sound:
            self._index.refresh()
            searcher, checkpoint = self._index.latest
            sound = checkpoint.documents == searcher.num_docs and _holds(store, checkpoint)
        self.snapshot = self._index.latest if sound else EMPTY
        return sound

    def _write(self, store: Store, stop: Callable[[], bool]) -> None:
        try:
            self._append(store, self._repair(store), stop)
        except BaseException as error:
            self.close()
            if is_tantivy_error(error):
                raise UnavailableError(
                    f"Cannot update the search index in {self.folder.path}: {error}. "
                    "Check that the disk has room, or run: shardcrawl search --rebuild"
                ) from error
            raise

    def _repair(self, store: Store) -> State:
        """Cut the index back to the last checkpoint that the store holds, or start over."""
        state = None if self.folder.rebuild_wanted() else self._index.refresh()
        if state:
            documents = self._index.latest.searcher.num_docs
            kept = state.reached(documents)
            while kept and not _holds(store, kept[-1]):
                kept.pop()
            if documents != [START, *kept][-1].documents:
                logger.warning("The store was restored or replaced. Repairing the search index.")
                if kept:
                    self._open().delete_documents_by_query(
                        schema.between("id", kept[-1].last_id + 1, schema.MAX_KEY)
                    )
                    self._open().commit()
                    self._index.refresh()
            if self._index.latest.searcher.num_docs == [START, *kept][-1].documents:
                return State(state.name, kept)
        self._writer = None
        path = self.folder.clear()
        tantivy.Index(schema.SCHEMA, str(path))
        state = State(path.name, [])
        self.folder.write(state)
        self._index.refresh()
        return state

    def _append(self, store: Store, state: State, stop: Callable[[], bool]) -> None:
        start = reached = [START, *state.checkpoints][-1]
        # Taken before the rows are read and checked after, so that a restore in between cannot go unseen.
        end = store.position()
        deadline = time.monotonic() + _COMMIT_SECONDS
        while rows := store.rows(reached.last_id, _BATCH, before_id=end.id + 1):
            schema.add_rows(self._open(), rows)
            reached = Checkpoint(reached.documents + len(rows), rows[-1].id, str(store.position_of(rows[-1])))
            if stop() or time.monotonic() > deadline:
                break
        else:
            if reached.last_id < end.id:  # Someone deleted the last rows in SQL. Do not wait for them.
                reached = Checkpoint(reached.documents, end.id, str(end))
        if reached == start:
            return
        if not (store.holds(end) and _holds(store, start)):
            self._open().rollback()
            return
        self.folder.write(State(state.name, [*_thinned(state.checkpoints), reached]))
        self._open().commit()

    def _open(self) -> tantivy.IndexWriter:
        if self._writer is None:
            if self._index.files is None:
                raise ValueError("its files are gone")
            self._writer = self._index.files.writer(self._memory, num_threads=1)
        return self._writer


def _holds(store: Store, checkpoint: Checkpoint) -> bool:
    if checkpoint == START:
        return True
    try:
        position = Position.parse(checkpoint.position)
    except FormatError:
        return False
    return store.holds(position)


def _thinned(checkpoints: list[Checkpoint]) -> list[Checkpoint]:
    """The last one, and older ones that are well apart."""
    kept: list[Checkpoint] = []
    for checkpoint in checkpoints[:-1]:
        if not kept or checkpoint.documents - kept[-1].documents >= _CHECKPOINT_GAP:
            kept.append(checkpoint)
    return kept + checkpoints[-1:]
