"""The SQLite backend: one file in WAL mode."""

import os
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from shardcrawl.pipelines.errors import ConfigError, FormatError, ShardcrawlError, UnavailableError
from shardcrawl.pipelines.store.database import Database, DatabaseError, MissingTableError, Rows, Values

_CACHE_KIB = 64 * 1024  # About the key index of a full shard of the default size.
_WAL_BYTES = 64 * 2**20  # What the log shrinks back to after a large transaction.
LEAST_VERSION = (3, 35, 0)  # The first with RETURNING.


def require_sqlite() -> None:
    """Refuse a SQLite library that is too old for the store or the frontier."""
    if sqlite3.sqlite_version_info < LEAST_VERSION:
        found, least = (".".join(map(str, parts)) for parts in (sqlite3.sqlite_version_info, LEAST_VERSION))
        raise ConfigError(
            f"This Python has SQLite {found}, and shardcrawl needs {least} or later. "
            "Use a newer Python build, or set STORE_URL and REDIS_URL."
        )


class SqliteDatabase(Database):
    dialect = "sqlite"
    table_options = ""
    for_update = ""

    def __init__(self, path: Path, *, lock_seconds: float, read_only: bool = False) -> None:
        require_sqlite()
        self.path = path.absolute()
        self.location = str(self.path)
        self.read_only = read_only
        self._lock_seconds = lock_seconds
        self._connection: sqlite3.Connection | None = None
        self._inode: int | None = None
        self._in_transaction = False

    def query(self, sql: str, values: Values = ()) -> Rows:
        try:
            return self._connected().execute(sql, values).fetchall()
        except sqlite3.DatabaseError as error:
            raise self._explain(error) from error

    def execute(self, sql: str, values: Values = ()) -> int:
        try:
            return max(self._connected().execute(sql, values).rowcount, 0)
        except sqlite3.DatabaseError as error:
            raise self._explain(error) from error

    def executemany(self, sql: str, rows: Iterable[Values]) -> None:
        if not self._in_transaction:
            with self.transaction():
                return self.executemany(sql, rows)
        try:
            self._connected().executemany(sql, rows)
        except sqlite3.DatabaseError as error:
            raise self._explain(error) from error
        return None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        if self._in_transaction:
            yield
            return
        self.execute("BEGIN" if self.read_only else "BEGIN IMMEDIATE")
        self._in_transaction = True
        try:
            yield
            self.execute("COMMIT")
        except BaseException:
            with suppress(sqlite3.Error):
                if self._connection:
                    self._connection.rollback()
            raise
        finally:
            self._in_transaction = False

    @contextmanager
    def exclusive(self, name: str, wait: bool = True) -> Iterator[bool]:
        with self.transaction():
            yield True

    def tables(self) -> set[str]:
        try:
            rows = self.query("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")
        except MissingTableError:
            return set()
        return {name for (name,) in rows}

    def max_row_bytes(self) -> int:
        return 900_000_000  # SQLite's own limit is 1e9.

    def drop_old_copies(self) -> None:
        # Old text stays in free pages, in the unused parts of pages, and in the log.
        self.execute("VACUUM")
        if self.query("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
            raise UnavailableError(
                f"Another process keeps reading {self.location}. Let it finish, or end it."
            )

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _connected(self) -> sqlite3.Connection:
        # A file that was deleted or replaced stays readable and writable through the old connection.
        if self._connection and (self._in_transaction or self._inode == self._current_inode()):
            return self._connection
        self.close()
        self._prepare_path()
        connection = sqlite3.connect(
            f"{self.path.as_uri()}?mode={'ro' if self.read_only else 'rwc'}",
            uri=True,
            timeout=self._lock_seconds,
            isolation_level=None,
            check_same_thread=False,
        )
        try:
            if not self.read_only:
                self._use_wal(connection)
                # A page is acked once its items commit, so a commit must outlive a power cut.
                connection.execute("PRAGMA synchronous = FULL")
                connection.execute(f"PRAGMA journal_size_limit = {_WAL_BYTES}")
                connection.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
        except BaseException:
            connection.close()
            raise
        self._connection, self._inode = connection, self._current_inode()
        self.connections += 1
        return connection

    def _current_inode(self) -> int | None:
        try:
            return os.stat(self.location).st_ino
        except OSError:
            return None

    def _prepare_path(self) -> None:
        try:
            if self.read_only:
                self.path.stat()
            else:
                self.path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            if self.read_only and isinstance(error, FileNotFoundError):
                raise MissingTableError(f"There is no store at {self.location}. Check DATA_DIR.") from None
            raise ConfigError(
                f"Cannot use {self.path.parent} as DATA_DIR ({error.strerror}). "
                "Set DATA_DIR to a folder that you can write to."
            ) from error

    def _use_wal(self, connection: sqlite3.Connection) -> None:
        # When several processes switch a new file at once, SQLite fails some of them without waiting.
        deadline = time.monotonic() + self._lock_seconds
        while True:
            try:
                connection.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.02)

    def _explain(self, error: sqlite3.DatabaseError) -> ShardcrawlError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        where = self.location
        if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL):
            return UnavailableError(f"Another process keeps {where} locked. Let it finish, or end it.")
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            return UnavailableError(f"Cannot use {where} ({error}). Make room on its disk, or check it.")
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return FormatError(f"{where} is damaged ({error}). Restore it from a backup, or move it away.")
        if code in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_PERM):
            return ConfigError(
                f"Cannot use {where} ({error}). Set DATA_DIR to a folder that you can write to."
            )
        if str(error).startswith("no such table"):
            return MissingTableError(f"A table is missing from {where} ({error}). Restore it from a backup.")
        return DatabaseError(f"SQLite refused a statement on {where}: {str(error).rstrip('.')}.")
