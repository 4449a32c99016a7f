"""Reads the index. Any number of processes may, while one writes."""

import os
from typing import NamedTuple

import tantivy

from shardcrawl.pipelines.errors import UnavailableError
from shardcrawl.pipelines.search.folder import Folder
from shardcrawl.pipelines.search.schema import SCHEMA, START, Checkpoint, read_checkpoint
from shardcrawl.pipelines.store import Position


class IndexBehindError(UnavailableError):
    """A whole answer needs rows that the index does not have yet."""

    def __init__(self, missing: int) -> None:
        super().__init__(f"The search index is catching up, with {missing:,} items to go. Try again soon.")
        self.missing = missing


class Snapshot(NamedTuple):
    """The index as of one commit. It stays usable when the files are merged away or deleted."""

    searcher: tantivy.Searcher
    checkpoint: Checkpoint

    def lacks(self, head: Position) -> int:
        """How many rows and changes up to `head` are not in it."""
        return max(head.id - self.checkpoint.last_id, 0) + max(head.change - self.checkpoint.last_change, 0)


EMPTY = Snapshot(tantivy.Index(SCHEMA).searcher(), START)


def is_tantivy_error(error: BaseException) -> bool:
    """It raises `ValueError`, or on some damaged files panics, with a class that cannot be imported."""
    return type(error) is ValueError or type(error).__name__ == "PanicException"


class Index:
    """One thread at a time."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.latest = EMPTY
        self.files: tantivy.Index | None = None
        self._name = ""
        self._loaded: tuple[int, int] | None = None

    def refresh(self) -> bool:
        """Move `latest` to the last commit. False, and an empty `latest`, if there is no usable index."""
        name = self.folder.read()
        try:
            if name:
                searcher = self._load(name)
                self.latest = Snapshot(searcher, read_checkpoint(searcher))
                return True
        except BaseException as error:
            # Files are missing or damaged. The writer starts over.
            if not (isinstance(error, OSError | ValueError) or is_tantivy_error(error)):
                raise
        self.latest, self.files, self._name = EMPTY, None, ""
        return False

    def _load(self, name: str) -> tantivy.Searcher:
        path = self.folder.path / name
        meta = os.stat(path / "meta.json")
        if self.files is None or name != self._name:
            self.files, self._name = tantivy.Index.open(str(path)), name
            self.files.config_reader("manual")
        elif self._loaded != (meta.st_ino, meta.st_mtime_ns):
            self.files.reload()
        self._loaded = (meta.st_ino, meta.st_mtime_ns)
        return self.files.searcher()
