"""The index's files.

DATA_DIR/search/<store>/     one for each STORE_URL, so that switching stores rebuilds nothing
    state.json               the version, and the name of the tantivy folder
    index-<random>/          tantivy's files; a rebuild takes a new name, so readers never see half of it
    lock                     held by the one process that writes; the system frees it at a kill
    rebuild                  asks that process to start over
"""

import fcntl
import hashlib
import json
import os
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import ConfigError, FormatError, UnavailableError

VERSION = 2  # An index is derived data: an older one is rebuilt, not migrated.
STALL_SECONDS = 120.0  # How long a writer in another process may stand still.


def wipe_index(config: Config, store_location: str) -> None:
    """Delete the index's files, with any erased text in them. The next search, or `serve`, makes new ones."""
    folder = Folder(config, store_location)
    if not folder.path.exists():
        return
    folder.ask_for_rebuild()
    deadline = time.monotonic() + STALL_SECONDS
    while folder.rebuild_wanted():
        if lock := folder.try_lock():
            with lock:
                folder.clear()
        elif time.monotonic() > deadline:
            raise folder.stalled()
        else:
            time.sleep(0.05)


class Folder:
    def __init__(self, config: Config, store_location: str) -> None:
        digest = hashlib.sha256(store_location.encode()).hexdigest()[:12]
        self.path = config.path("DATA_DIR") / "search" / (digest if config.text("STORE_URL") else "local")

    def read(self) -> str | None:
        """The tantivy folder's name, or None if there is no usable index. Refuses one of a newer release."""
        try:
            saved = json.loads((self.path / "state.json").read_bytes())
            if saved["version"] > VERSION:
                raise FormatError(
                    f"The search index in {self.path} comes from a newer release. "
                    "Upgrade shardcrawl, or run: shardcrawl search --rebuild"
                )
            return Path(saved["name"]).name if saved["version"] == VERSION else None
        except (OSError, ValueError, LookupError, TypeError):
            return None

    def write(self, name: str) -> None:
        draft = self.path / "state.json.new"
        with self._writing(), draft.open("w") as file:
            json.dump({"version": VERSION, "name": name}, file)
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

    def stalled(self) -> UnavailableError:
        return UnavailableError(
            f"Another process holds the search index in {self.path} and does not update it. "
            "Resume or end that `serve` or `search`."
        )

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            yield
        except OSError as error:
            raise ConfigError(
                f"Cannot write the search index in {self.path}: {error.strerror}. Check DATA_DIR."
            ) from error
