"""Reads the index. Any number of processes may, while one writes."""

import os
from typing import NamedTuple

import tantivy

from shardcrawl.pipelines.search.folder import START, Checkpoint, Folder, State
from shardcrawl.pipelines.search.schema import SCHEMA


class Snapshot(NamedTuple):
    """The index as of one commit. It stays usable when the files are merged away or deleted."""

    searcher: tantivy.Searcher
    checkpoint: Checkpoint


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

    def refresh(self) -> State | None:
        """Move `latest` to the last commit. None, and an empty `latest`, if there is no usable index."""
        state = self.folder.read()
        try:
            if state:
                searcher = self._load(state.name)
                # Read again: a checkpoint is written before its commit, so this copy covers the searcher.
                state = self.folder.read()
                if state and state.name == self._name:
                    self.latest = Snapshot(searcher, [START, *state.reached(searcher.num_docs)][-1])
                    return state
        except BaseException as error:
            # Files are missing or damaged. The writer starts over.
            if not (isinstance(error, OSError | ValueError) or is_tantivy_error(error)):
                raise
        self.latest, self.files, self._name = EMPTY, None, ""
        return None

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
