"""The MySQL and MariaDB backend.

A transaction's BEGIN and its `executemany` calls wait in a queue and travel with the next query or the
COMMIT, which saves round trips while a lock is held.
"""

import hashlib
import math
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import pymysql

from shardcrawl.pipelines.errors import ShardcrawlError, UnavailableError
from shardcrawl.pipelines.store.database import Database, MissingTableError, Rows, Values
from shardcrawl.pipelines.store.mysql_connection import IS_READ_ONLY, connect
from shardcrawl.pipelines.store.mysql_errors import (
    CONNECTION_LOST,
    READ_ONLY,
    UNKNOWN_DATABASE,
    error_number,
    explain,
)
from shardcrawl.pipelines.store.mysql_statements import bind, bind_many, runs
from shardcrawl.pipelines.store.mysql_url import MysqlUrl

# A server's own limit would cut answers short with no error, and a key that is left out looks new.
WHOLE_ANSWERS = f"sql_select_limit = {2**64 - 1}, sql_big_selects = 1"

_ROLE_SECONDS = 1  # How long reads may stay with a server that is no longer the primary.
_DDL_WAIT_SECONDS = 10
_PACKET_BYTES = 2**20  # Larger packets are no faster.
_PACKET_STATEMENTS = 500
_PACKET_SLACK = 1024  # For the words of a statement around its values.
_BEGIN = b"BEGIN"
_MOVED = CONNECTION_LOST | READ_ONLY  # A new connection may find the primary.
_FATAL = _MOVED | {1213}  # A deadlock rolls the whole transaction back.


class MysqlDatabase(Database):
    dialect = "mysql"
    table_options = "ENGINE=InnoDB ROW_FORMAT=DYNAMIC DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin"
    for_update = "FOR UPDATE"

    def __init__(
        self,
        url: MysqlUrl,
        *,
        lock_seconds: float,
        read_only: bool = False,
        create: bool = False,
        setting: str = "STORE_URL",
    ) -> None:
        """`create` makes the database if it is absent. `setting` is what errors tell the user to check."""
        self.url = url
        self.location = f"mysql://{url.server}"
        self.read_only = read_only
        self._lock_seconds = math.ceil(lock_seconds)
        self._create = create
        self._setting = setting
        self._cursor: Any = None
        self._max_packet = 0
        self._role_due = 0.0
        self._heed_read_only = b""
        self._queue: list[bytes] = []
        self._in_transaction = False
        self._begun = False  # The server has had the BEGIN.
        self._named_locks = 0

    def query(self, sql: str, values: Values = ()) -> Rows:
        self._send(bind(sql, values), repeatable=not self._queue or self._queue == [_BEGIN])
        rows: Rows = self._cursor.fetchall()
        return list(rows)

    def execute(self, sql: str, values: Values = ()) -> int:
        self._send(bind(sql, values))
        count: int = self._cursor.rowcount
        return count

    def executemany(self, sql: str, rows: Iterable[Values]) -> None:
        if self._in_transaction:
            self._queue += bind_many(sql, rows, self._packet_bytes())
        else:
            with self.transaction():
                self.executemany(sql, rows)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        if self._in_transaction:
            yield
            return
        self._in_transaction, self._queue = True, [_BEGIN]
        try:
            yield
            self._send(b"COMMIT")
        except BaseException:
            if self._cursor is not None and self._begun:
                self._queue = []
                with suppress(ShardcrawlError):
                    self._send(b"ROLLBACK")
            raise
        finally:
            self._in_transaction, self._begun, self._queue = False, False, []

    @contextmanager
    def exclusive(self, name: str, wait: bool = True) -> Iterator[bool]:
        # Such a lock is known to the whole server, and its name has at most 64 characters.
        lock = "shardcrawl:" + hashlib.sha256(f"{self.url.database}/{name}".encode()).hexdigest()[:40]
        if not self.query("SELECT GET_LOCK(?, ?)", [lock, self._wait_seconds() if wait else 0])[0][0]:
            if wait:
                raise UnavailableError(
                    f"Another process holds the {name} lock of {self.location}. Let it end."
                )
            yield False
            return
        self._named_locks += 1
        try:
            yield True
        finally:
            try:
                with suppress(UnavailableError):  # The lock went with the connection.
                    self.query("SELECT RELEASE_LOCK(?)", [lock])
            finally:
                self._named_locks -= 1

    def tables(self) -> set[str]:
        try:
            return {name for (name,) in self.query("SHOW TABLES")}
        except MissingTableError:
            return set()

    def max_row_bytes(self) -> int:
        if not self._max_packet:
            self.query("SELECT 1")
        return self._max_packet - _PACKET_SLACK

    def drop_old_copies(self) -> None:
        """Nothing: the server's logs and free pages are its administrator's."""

    def close(self) -> None:
        cursor, self._cursor = self._cursor, None
        if cursor is not None:
            with suppress(pymysql.Error):
                cursor.connection.close()

    def _packet_bytes(self) -> int:
        return min(self.max_row_bytes(), _PACKET_BYTES)

    def _wait_seconds(self) -> int:
        """Long enough to outlast a frozen holder of a lock."""
        return self._lock_seconds + 15

    def _send(self, statement: bytes, repeatable: bool = False) -> None:
        """Run the queue and `statement`, whose result stays on the cursor.

        The server may have closed an idle connection, or stopped being the primary. A read is simply sent
        again. A write might run twice that way, so the connection is tried first.
        """
        statements, self._queue = [*self._queue, statement], []
        # A new connection would go on without the locks of the old one.
        pinned = self._begun or self._named_locks > 0
        try:
            if self._cursor is not None and not pinned:
                try:
                    if self._is_replaced():
                        self.close()
                    elif repeatable:
                        return self._run(statements, repeatable)
                    else:
                        self._cursor.connection.ping(reconnect=False)
                except pymysql.Error as error:
                    if error_number(error) not in _MOVED:
                        raise
                    self.close()
            if self._cursor is None:
                if pinned:
                    raise pymysql.InterfaceError(0, "connection lost")
                self._connect()
            return self._run(statements, repeatable)
        except pymysql.Error as error:
            # If writes were lost, a caller that catches the error must not be able to commit the rest.
            if error_number(error) in _FATAL or statements[:-1] not in ([], [_BEGIN]):
                self.close()
                self._begun = self._in_transaction
            elif self._in_transaction and not self._begun:
                self._queue = [_BEGIN]
            raise explain(error, self.url, self._setting) from error
        except BaseException:
            self.close()  # The server fell silent, or we were interrupted, perhaps with half a reply unread.
            self._begun = self._in_transaction
            raise

    def _is_replaced(self) -> bool:
        """True if another of the addresses should be the primary by now. A read gets no error to say so."""
        if not self.url.others or time.monotonic() < self._role_due:
            return False
        self._role_due = time.monotonic() + _ROLE_SECONDS
        self._cursor.execute(f"SELECT {IS_READ_ONLY}")
        return bool(self._cursor.fetchone()[0])

    def _run(self, statements: list[bytes], repeatable: bool) -> None:
        cursor = self._cursor
        if not self.read_only and (statements[0] == _BEGIN or not (repeatable or self._in_transaction)):
            statements = [self._heed_read_only, *statements]
        self._begun = self._in_transaction
        if max(map(len, statements)) >= self._max_packet:  # The server would hang up, as in an outage.
            raise pymysql.OperationalError(1153, "packet too large")
        for run in runs(statements, self._packet_bytes(), _PACKET_STATEMENTS):
            cursor.execute(b";".join(run))
            for _ in run[1:]:
                cursor.nextset()

    def _connect(self) -> None:
        try:
            connection = self._open(self.url.database)
        except pymysql.Error as error:
            if error_number(error) != UNKNOWN_DATABASE or not self._create:
                raise
            name = self.url.database.replace("`", "``")
            with self._open(None) as bare, bare.cursor() as cursor:
                cursor.execute(f"CREATE DATABASE IF NOT EXISTS `{name}` CHARACTER SET utf8mb4")
            connection = self._open(self.url.database)
        self._cursor = connection.cursor()
        self.connections += 1
        self._create = False  # If it goes missing later, someone may be restoring it.
        seconds = self._lock_seconds
        try:
            # The timeouts end a frozen client's session, and so free its locks, wherever it stopped.
            self._cursor.execute(
                f"SET wait_timeout = {seconds}, net_read_timeout = {seconds}, net_write_timeout = {seconds}, "
                f"innodb_lock_wait_timeout = {self._wait_seconds()}, "
                f"lock_wait_timeout = {_DDL_WAIT_SECONDS}, "
                "sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', time_zone = '+00:00', "
                f"autocommit = 1, sql_safe_updates = 0, completion_type = 0, {WHOLE_ANSWERS}, "
                "group_concat_max_len = @@max_allowed_packet DIV 2;"
                "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED"
                f"{', READ ONLY' if self.read_only else ''};"
                "SELECT @@max_allowed_packet, VERSION()"
            )
            self._cursor.nextset()
            self._cursor.nextset()
            self._max_packet, version = self._cursor.fetchone()
            # A user with all rights can write on a demoted primary, where the rows would be lost.
            variable = "tx_read_only" if "MariaDB" in version else "transaction_read_only"
            self._heed_read_only = f"SET SESSION {variable} = ({IS_READ_ONLY})".encode()
            if "MariaDB" in version:  # It would turn a long IN list into a join, and lose the index.
                self._cursor.execute("SET in_predicate_conversion_threshold = 0")
        except BaseException:
            self.close()
            raise

    def _open(self, database: str | None) -> Any:
        return connect(self.url, database, self._setting)
