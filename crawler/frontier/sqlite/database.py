"""The SQLite file: opening, migrations, transactions, and errors that a user can act on."""

import contextlib
import errno
import fcntl
import logging
import math
import os
import sqlite3
import time
from collections.abc import Iterator
from importlib import resources
from pathlib import Path

from shardcrawl.crawler.frontier.base import FrontierFullError, Policy
from shardcrawl.crawler.frontier.rules import STAMP_MS, Clock
from shardcrawl.crawler.frontier.sqlite import hosts
from shardcrawl.crawler.frontier.sqlite.transaction import Transaction
from shardcrawl.crawler.frontier.steady import TimeWitness
from shardcrawl.pipelines.errors import ConfigError, FormatError, ShardcrawlError, UnavailableError
from shardcrawl.pipelines.store.sqlite import require_sqlite

logger = logging.getLogger(__name__)

# The format's version is how many have run. Add one; never edit one.
MIGRATIONS = ("001_frontier.sql", "002_watching.sql")
LOCK_WAIT_S = 10.0

_STORED_TIME = """SELECT coalesce((SELECT value FROM meta WHERE name = 'skew'), 0),
                         coalesce((SELECT value FROM meta WHERE name = 'stamp'), 0)"""


class Database:
    def __init__(
        self, path: Path, policy: Policy, read_only: bool, clock: Clock | None, stopwatch: Clock | None = None
    ) -> None:
        require_sqlite()
        self.path = path.absolute()
        self.had_outage = False
        self._files = (str(self.path), f"{self.path}-wal")
        self._policy = policy
        self._read_only = read_only
        self._clock = clock or (lambda: time.time() * 1000)
        self._witness = TimeWitness("This machine's clock", clock, stopwatch)
        with self._explained():
            self.connection, self._opened = self._open()
            self._first_reading(self.connection)

    @contextlib.contextmanager
    def transaction(self, *, write: bool) -> Iterator[Transaction]:
        with self._explained():
            if self._opened != self._inodes():
                self._reopen()
            with self._begun(self.connection, write) as tx:
                yield tx

    @contextlib.contextmanager
    def _begun(self, connection: sqlite3.Connection, write: bool) -> Iterator[Transaction]:
        with connection:  # Commits, or rolls back.
            yield self._begin(connection, write)

    def _begin(self, connection: sqlite3.Connection, write: bool) -> Transaction:
        connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
        stored_skew_ms, stamp = connection.execute(_STORED_TIME).fetchone()
        # The clock is read under the lock, so that writers see time in the order they commit.
        asked_at, clock_ms = self._witness.stopwatch(), self._clock()
        skew_ms = stored_skew_ms
        if clock_ms - skew_ms > self._witness.latest():
            skew_ms = math.ceil(clock_ms - self._witness.earliest(asked_at))
        skew_ms = min(skew_ms, math.floor(clock_ms - stamp))
        tx = Transaction(connection, self._policy, clock_ms - skew_ms, skew_ms)
        if self._read_only:
            return tx
        has_jumped = skew_ms != stored_skew_ms
        if has_jumped and not write:
            connection.rollback()
            return self._begin(connection, write=True)
        if has_jumped or (write and tx.now >= stamp + STAMP_MS):
            tx.set_meta("skew", skew_ms)
            tx.set_meta("stamp", tx.now)
        self._witness.record(clock_ms - skew_ms, skew_ms, asked_at)
        return tx

    def _first_reading(self, connection: sqlite3.Connection) -> None:
        """Each file has a steady time of its own, so the witness starts afresh."""
        skew_ms, stamp = connection.execute(_STORED_TIME).fetchone()
        asked_at = self._witness.stopwatch()
        self._witness.forget()
        self._witness.record(max(self._clock() - skew_ms, stamp), skew_ms, asked_at)

    def _inodes(self) -> list[int]:
        """What tells the file and its log from others of the same names. Empty if one is missing."""
        try:
            return [os.stat(name).st_ino for name in self._files]
        except (FileNotFoundError, NotADirectoryError):
            return []

    def _reopen(self) -> None:
        """Move to the file that has the name now, and bring the host clocks along.

        A node that stayed with a deleted file would crawl beside the nodes on the new one, at twice the rate.
        """
        if self._read_only:
            old, (self.connection, self._opened) = self.connection, self._open()
            old.close()
            return
        with self._begun(self.connection, write=False) as tx:
            kept = hosts.pack_up(tx)
        connection, opened = self._open()
        try:
            self._first_reading(connection)
            with self._begun(connection, write=True) as tx:
                # Every node of the old file comes here. The later ones would bring back slots that are free.
                if tx.meta("replaced") != str(self._opened):
                    tx.set_meta("replaced", str(self._opened))
                    hosts.unpack(tx, kept)
        except BaseException:
            connection.close()
            raise
        self.connection.close()
        self.connection, self._opened = connection, opened
        logger.warning("%s was deleted or replaced while in use. The hosts' clocks were kept.", self.path)

    def _open(self) -> tuple[sqlite3.Connection, list[int] | None]:
        """A connection, and the inodes of its files. A stand-in has None, so each use looks for the file."""
        if not self._read_only:
            self._create()
        elif not self.path.exists():
            return self._stand_in(), None
        connection = _connect(f"{self.path.as_uri()}?mode={'ro' if self._read_only else 'rwc'}")
        try:
            version = self._version(connection)
            if not self._read_only:
                _use_wal(connection)
                if version < len(MIGRATIONS):
                    self._migrate(connection)
                self._version(connection)  # The first read in WAL mode makes the log.
            elif version == 0:  # Its first writer is still at it.
                connection.close()
                return self._stand_in(), None
        except BaseException:
            connection.close()
            raise
        return connection, self._inodes()

    def _create(self) -> None:
        """Make an empty file if there is none. The log of a deleted one must not be taken for its own."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        folder = os.open(self.path.parent, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            if not self.path.exists():
                for suffix in ("-wal", "-shm"):
                    Path(f"{self.path}{suffix}").unlink(missing_ok=True)
                self.path.touch(0o644)
        finally:
            os.close(folder)

    def _stand_in(self) -> sqlite3.Connection:
        """An empty frontier, for a reader to use until the file is there."""
        connection = _connect(":memory:")
        self._migrate(connection)
        connection.execute("PRAGMA query_only = ON")
        return connection

    def _version(self, connection: sqlite3.Connection) -> int:
        version: int = connection.execute("PRAGMA user_version").fetchone()[0]
        if version > len(MIGRATIONS):
            raise FormatError(
                f"The frontier in {self.path} has format {version}, and this release reads up to "
                f"{len(MIGRATIONS)}. Upgrade shardcrawl."
            )
        return version

    def _migrate(self, connection: sqlite3.Connection) -> None:
        connection.execute("BEGIN IMMEDIATE")
        for name in MIGRATIONS[self._version(connection) :]:  # Another process may have got here first.
            statement = ""
            for line in resources.files(__package__).joinpath(name).read_text("utf-8").splitlines(True):
                statement += line
                if sqlite3.complete_statement(statement):  # `executescript` would commit, and unlock.
                    connection.execute(statement)
                    statement = ""
        connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
        connection.commit()

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, OSError) as error:
            explained = self._explain(error)
            if explained is None:
                raise
            self.had_outage |= isinstance(explained, UnavailableError)
            raise explained from error

    def _explain(self, error: Exception) -> ShardcrawlError | None:
        code = _code(error)
        name = f"The frontier in {self.path}"
        if code == sqlite3.SQLITE_FULL or getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            return FrontierFullError(f"{name} has no room: the disk is full. Free some space.")
        if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL):
            return UnavailableError(f"{name} is locked by another process. Resume or end that process.")
        if code == sqlite3.SQLITE_IOERR:
            return UnavailableError(f"{name} cannot be read or written: {error}. Check the disk's space.")
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return FormatError(f"{name} is damaged: {error}. Delete it and crawl again; items are kept.")
        if isinstance(error, OSError) or code in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY):
            cause = getattr(error, "strerror", None) or error
            return ConfigError(f"{name} cannot be used: {cause}. Set DATA_DIR to a writable folder.")
        return None


def _code(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _connect(uri: str) -> sqlite3.Connection:
    return sqlite3.connect(uri, LOCK_WAIT_S, isolation_level=None, check_same_thread=False, uri=True)


def _use_wal(connection: sqlite3.Connection) -> None:
    # SQLite does not wait for the lock when two processes switch a new file to WAL at the same moment.
    deadline = time.monotonic() + LOCK_WAIT_S
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
    # A power cut may undo the last commits, whole. That repeats pages and loses none.
    connection.execute("PRAGMA synchronous = NORMAL")
    connection.execute("PRAGMA cache_size = -16384")
    connection.execute(f"PRAGMA journal_size_limit = {16 << 20}")
