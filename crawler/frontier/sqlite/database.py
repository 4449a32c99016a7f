"""The SQLite file: opening, migrations, transactions, and errors that a user can act on."""

import contextlib
import errno
import math
import sqlite3
import time
from collections.abc import Iterator
from importlib import resources
from pathlib import Path
from typing import Any

from shardcrawl.crawler.frontier.base import FrontierFullError, Policy
from shardcrawl.crawler.frontier.rules import Clock
from shardcrawl.pipelines.errors import ConfigError, FormatError, ShardcrawlError, UnavailableError

MIGRATIONS = ("001_frontier.sql",)  # The format's version is how many have run. Add one; never edit one.
LOCK_WAIT_S = 10.0


class Transaction:
    """One transaction, and the one moment at which all of it happens."""

    def __init__(self, connection: sqlite3.Connection, policy: Policy, now: float) -> None:
        self.connection = connection
        self.policy = policy
        # Waits begin at `now_up` and are checked against `now`, so rounding never shortens one.
        self.now = math.floor(now)
        self.now_up = math.ceil(now)
        self.now_s = self.now // 1000

    def run(self, sql: str, *values: object) -> int:
        """Returns how many rows changed."""
        return self.connection.execute(sql, values).rowcount

    def rows(self, sql: str, *values: object) -> list[Any]:
        return self.connection.execute(sql, values).fetchall()

    def row(self, sql: str, *values: object) -> Any:
        return self.connection.execute(sql, values).fetchone()

    def value(self, sql: str, *values: object) -> Any:
        row = self.row(sql, *values)
        return row[0] if row else None

    def meta(self, name: str) -> Any:
        return self.value("SELECT value FROM meta WHERE name = ?", name)

    def set_meta(self, name: str, value: object) -> None:
        self.run("REPLACE INTO meta VALUES (?, ?)", name, value)


class Database:
    def __init__(self, path: Path, policy: Policy, read_only: bool, clock: Clock | None) -> None:
        self.path = path.absolute()
        self.had_outage = False
        self._policy = policy
        self._read_only = read_only
        self._clock = clock or (lambda: time.time() * 1000)
        with self._explained():
            self.connection = self._open()

    @contextlib.contextmanager
    def transaction(self, *, write: bool) -> Iterator[Transaction]:
        with self._explained():
            if self._absent and self.path.exists():
                stand_in, self.connection = self.connection, self._open()
                stand_in.close()
            self.connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            try:
                # The clock is read under the lock, so that writers see time in the order they commit.
                yield Transaction(self.connection, self._policy, self._clock())
                self.connection.commit()
            except BaseException:
                self.connection.rollback()
                raise

    def _open(self) -> sqlite3.Connection:
        self._absent = False
        if not self._read_only:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        elif not self.path.exists():
            return self._stand_in()
        uri = f"{self.path.as_uri()}?mode={'ro' if self._read_only else 'rwc'}"
        connection = _connect(uri)
        try:
            version = self._version(connection)
            if not self._read_only:
                _use_wal(connection)
                if version < len(MIGRATIONS):
                    self._migrate(connection)
            elif version == 0:  # Its first writer is still at it.
                connection.close()
                return self._stand_in()
        except BaseException:
            connection.close()
            raise
        return connection

    def _stand_in(self) -> sqlite3.Connection:
        """An empty frontier, for a reader to use until the file is there."""
        self._absent = True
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
