"""The MySQL and MariaDB backend.

A transaction's BEGIN and its `executemany` calls wait in a queue and travel with the next query or the
COMMIT, which saves round trips while a lock is held.
"""

import hashlib
import math
import ssl
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import pymysql
from pymysql.constants import CLIENT, FIELD_TYPE
from pymysql.converters import conversions

from shardcrawl.pipelines.errors import ConfigError, ShardcrawlError, UnavailableError
from shardcrawl.pipelines.store.database import Database, MissingTableError, Rows, Values
from shardcrawl.pipelines.store.mysql_errors import CONNECTION_LOST, UNKNOWN_DATABASE, error_number, explain
from shardcrawl.pipelines.store.mysql_statements import bind, bind_many, runs
from shardcrawl.pipelines.store.mysql_url import MysqlUrl

# A server's own limit would cut answers short with no error, and a key that is left out looks new.
WHOLE_ANSWERS = f"sql_select_limit = {2**64 - 1}, sql_big_selects = 1"

_CONNECT_SECONDS = 10
_REPLY_SECONDS = 300  # After this long a silent server counts as gone. A scan of one shard takes far less.
_DDL_WAIT_SECONDS = 10
_PACKET_BYTES = 2**20  # Larger packets are no faster.
_PACKET_STATEMENTS = 500
_PACKET_SLACK = 1024  # For the words of a statement around its values.
_BEGIN = b"BEGIN"
_FATAL = CONNECTION_LOST | {1213}  # A deadlock rolls the whole transaction back.


def _number(text: str) -> int | float:
    return float(text) if "." in text else int(text)


# Results look as they do from SQLite: times are text, and a SUM is a plain number.
_CONVERSIONS: dict[Any, Any] = {
    kind: convert
    for kind, convert in conversions.items()
    if kind not in (FIELD_TYPE.DATETIME, FIELD_TYPE.TIMESTAMP, FIELD_TYPE.DATE)
} | {FIELD_TYPE.NEWDECIMAL: _number}


class _Connection(pymysql.Connection):
    def _create_ssl_ctx(self, options: Any) -> Any:
        if options:
            return super()._create_ssl_ctx(options)  # type: ignore[misc]
        # With no TLS option the driver checks no certificate, yet spends 30 ms loading the system's.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return context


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

        The server may have closed an idle connection. A read is simply sent again. A write might run twice
        that way, so the connection is tried first.
        """
        statements, self._queue = [*self._queue, statement], []
        # A new connection would go on without the locks of the old one.
        pinned = self._begun or self._named_locks > 0
        try:
            if self._cursor is not None and not pinned:
                try:
                    if repeatable:
                        return self._run(statements)
                    self._cursor.connection.ping(reconnect=False)
                except pymysql.Error as error:
                    if error_number(error) not in CONNECTION_LOST:
                        raise
                    self.close()
            if self._cursor is None:
                if pinned:
                    raise pymysql.InterfaceError(0, "connection lost")
                self._connect()
            return self._run(statements)
        except pymysql.Error as error:
            # If writes were lost, a caller that catches the error must not be able to commit the rest.
            if error_number(error) in _FATAL or statements[:-1] not in ([], [_BEGIN]):
                self.close()
                self._begun = self._in_transaction
            elif self._in_transaction and not self._begun:
                self._queue = [_BEGIN]
            raise explain(error, self.url, self._setting) from error
        except BaseException:
            self.close()  # Interrupted, perhaps with half a reply unread.
            raise

    def _run(self, statements: list[bytes]) -> None:
        cursor = self._cursor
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
        self._create = False  # If it goes missing later, someone may be restoring it.
        seconds = self._lock_seconds
        try:
            # The timeouts end a frozen client's session, and so free its locks, wherever it stopped.
            self._cursor.execute(
                f"SET wait_timeout = {seconds}, net_read_timeout = {seconds}, net_write_timeout = {seconds}, "
                f"innodb_lock_wait_timeout = {self._wait_seconds()}, "
                f"lock_wait_timeout = {_DDL_WAIT_SECONDS}, "
                "sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', time_zone = '+00:00', "
                f"autocommit = 1, sql_safe_updates = 0, completion_type = 0, {WHOLE_ANSWERS};"
                "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED"
                f"{', READ ONLY' if self.read_only else ''};"
                "SELECT @@max_allowed_packet, VERSION()"
            )
            self._cursor.nextset()
            self._cursor.nextset()
            self._max_packet, version = self._cursor.fetchone()
            if "MariaDB" in version:  # It would turn a long IN list into a join, and lose the index.
                self._cursor.execute("SET in_predicate_conversion_threshold = 0")
        except BaseException:
            self.close()
            raise

    def _open(self, database: str | None) -> Any:
        options: dict[str, Any] = dict(self.url.options)
        for flag in ("ssl_verify_identity", "ssl_disabled"):
            options[flag] = options.get(flag, "0").lower() not in ("0", "false", "no", "off")
        if options["ssl_verify_identity"] and not options.get("ssl_ca"):  # The driver would check no name.
            raise ConfigError(f"ssl_verify_identity needs ssl_ca=FILE too. Add it to {self._setting}.")
        try:
            connection: Any = _Connection(
                host=self.url.host,
                port=self.url.port,
                user=self.url.user,
                password=self.url.password.encode(),
                database=database,
                charset="utf8mb4",
                autocommit=True,
                conv=_CONVERSIONS,
                client_flag=CLIENT.MULTI_STATEMENTS | CLIENT.FOUND_ROWS,
                connect_timeout=_CONNECT_SECONDS,
                read_timeout=_CONNECT_SECONDS,  # The driver waits this long for the greeting and the login.
                write_timeout=_REPLY_SECONDS,
                ssl_verify_cert="ssl_ca" in options,
                **options,
            )
        except OSError as error:  # The driver wraps the network's errors, so this is about a file.
            raise ConfigError(f"Cannot read a TLS file ({error}). Check {self._setting}.") from error
        connection._read_timeout = _REPLY_SECONDS
        return connection
