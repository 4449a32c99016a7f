"""The index's files.

    DATA_DIR/search/<store>/     one for each STORE_URL, so that switching stores rebuilds nothing
        state.json               the version, the name of the tantivy folder, and the checkpoints
        index-<random>/          tantivy's files; a rebuild takes a new name, so readers never see half of it
        lock                     held by the one process that writes; the system frees it at a kill
        rebuild                  asks that process to start over

tantivy cannot commit a position with its documents. So a checkpoint, a count of documents with the position
that they reach, is written *before* each commit, and the index's own count tells which checkpoint is true.
"""

import fcntl
import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import ConfigError, FormatError

VERSION = 1  # An index is derived data: an older one is rebuilt, not migrated.


class Checkpoint(NamedTuple):
    documents: int
    last_id: int
    position: str


START = Checkpoint(0, 0, "")


class State(NamedTuple):
    name: str
    checkpoints: list[Checkpoint]  # The oldest first.

    def reached(self, documents: int) -> list[Checkpoint]:
        return [checkpoint for checkpoint in self.checkpoints if checkpoint.documents <= documents]


class Folder:
    def __init__(self, config: Config, store_location: str) -> None:
        digest = hashlib.sha256(store_location.encode()).hexdigest()[:12]
        self.path = config.path("DATA_DIR") / "search" / (digest if config.text("STORE_URL") else "local")

    def read(self) -> State | None:
        """None if there is no usable index. Raises `FormatError` for one from a newer release."""
        try:
            saved = json.loads((self.path / "state.json").read_bytes())
            if saved["version"] > VERSION:
                raise FormatError(
                    f"The search index in {self.path} comes from a newer release. "
                    "Upgrade shardcrawl, or run: shardcrawl search --rebuild"
                )
            points = [Checkpoint(int(count), int(last), str(at)) for count, last, at in saved["checkpoints"]]
            return State(Path(saved["name"]).name, points) if saved["version"] == VERSION else None
        except (OSError, ValueError, LookupError, TypeError):
            return None

    def write(self, state: State) -> None:
        draft = self.path / "state.json.new"
        with self._writing(), draft.open("w") as file:
            json.dump({"version": VERSION, **state._asdict()}, file)
            file.flush()
            os.fsync(file.fileno())
            draft.replace(self.path / "state.json")

    def clear(self) -> Path:
        """Delete the index, and make an empty folder for the next. Only the lock's holder may."""
        fresh = self.path / f"index-{uuid.uuid4().hex[:12]}"
        with self._writing():
            (self.path / "state.json").unlink(missing_ok=True)
            for old in self.path.glob("index-*"):
                shutil.rmtree(old, ignore_errors=True)
            (self.path / "rebuild").unlink(missing_ok=True)
            fresh.mkdir()
        return fresh

    def try_lock(self) -> BinaryIO | None:
        """The open lock file, which holds the lock until it is closed. None if another process has it."""
        with self._writing():
            file = (self.path / "lock").open("ab")
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                file.close()
                return None
        return file

    def is_locked_by(self, lock: BinaryIO) -> bool:
        """False once someone has deleted the folder, since another process can then take a new lock."""
        try:
            return os.path.samestat(os.fstat(lock.fileno()), (self.path / "lock").stat())
        except OSError:
            return False

    def ask_for_rebuild(self) -> None:
        with self._writing():
            (self.path / "rebuild").touch()

    def rebuild_wanted(self) -> bool:
        return os.path.exists(self.path / "rebuild")

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            yield
        except OSError as error:
            raise ConfigError(
                f"Cannot write the search index in {self.path}: {error.strerror}. Check DATA_DIR."
            ) from error
