"""Connecting to MySQL: finding the primary among several addresses, and noticing a server that has frozen."""

import io
import socket
import ssl
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import pymysql
from pymysql.constants import CLIENT, FIELD_TYPE
from pymysql.converters import conversions

from shardcrawl.pipelines.errors import ConfigError, UnavailableError
from shardcrawl.pipelines.store.mysql_errors import error_number, explain
from shardcrawl.pipelines.store.mysql_url import MysqlUrl

# The variable is a number, except in MariaDB 12, where it is a word.
IS_READ_ONLY = "CAST(@@GLOBAL.read_only AS CHAR) NOT IN ('0', 'OFF')"

# A frozen server is given up after one quiet spell and one failed login. With the one more login that a
# writer tries, that stays under 30 seconds.
_QUIET_SECONDS = 5
_CONNECT_SECONDS = 10
_SEND_SECONDS = 15
_LOOK_SECONDS = 3  # For each of several addresses, so that a dead one holds up little.
_REPLY_SECONDS = 300  # Even a server that answers logins is given up then. A scan of a shard takes far less.


def _number(text: str) -> int | float:
    return float(text) if "." in text else int(text)


# Results look as they do from SQLite: times are text, and a SUM is a plain number.
_CONVERSIONS: dict[Any, Any] = {
    kind: convert
    for kind, convert in conversions.items()
    if kind not in (FIELD_TYPE.DATETIME, FIELD_TYPE.TIMESTAMP, FIELD_TYPE.DATE)
} | {FIELD_TYPE.NEWDECIMAL: _number}


class _Role(NamedTuple):
    server: str  # The same at every address that leads to one server.
    is_read_only: bool


class _Connection(pymysql.Connection):
    def _create_ssl_ctx(self, options: Any) -> Any:
        if options:
            return super()._create_ssl_ctx(options)  # type: ignore[misc]
        # With no TLS option the driver checks no certificate, yet spends 30 ms loading the system's.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return context


class _Replies(io.RawIOBase):
    """A server's replies. They may be slow to come, for as long as the server shows that it is alive."""

    def __init__(self, sock: socket.socket, url: MysqlUrl, is_alive: Callable[[], bool]) -> None:
        self._socket = sock
        self._url = url
        self._is_alive = is_alive

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        began = time.monotonic()
        while True:
            try:
                return self._socket.recv_into(buffer)
            except TimeoutError:
                if time.monotonic() - began > _REPLY_SECONDS or not self._is_alive():
                    raise UnavailableError(
                        f"MySQL at {self._url.address} has stopped answering. Restart it, or fail over."
                    ) from None


def connect(url: MysqlUrl, database: str | None, setting: str) -> Any:
    """A driver's connection to the URL's one address, or to the one of several that takes writes."""
    if url.others:
        url = _find_primary(url, setting)
    connection = _log_in(url, database, setting, _CONNECT_SECONDS)
    server = _role(connection).server

    def is_alive() -> bool:
        try:
            # After a failover, the address may lead to another server than the one that we wait for.
            return _look(url, setting, _CONNECT_SECONDS).server == server
        except pymysql.Error as error:
            return 0 < error_number(error) < 2000  # These are the server's own, as when it is at a limit.

    connection._rfile.close()
    connection._rfile = io.BufferedReader(_Replies(connection._sock, url, is_alive), 2**16)
    connection._read_timeout = _QUIET_SECONDS
    return connection


def _find_primary(url: MysqlUrl, setting: str) -> MysqlUrl:
    """Ask every address, for an old primary that came back writable must not get some of the writes."""
    writable: dict[str, MysqlUrl] = {}
    errors, states = [], []
    for each in url.each():
        try:
            role = _look(each, setting, _LOOK_SECONDS)
        except pymysql.Error as error:
            errors.append(explain(error, each, setting))
            states.append(f"{each.address} does not answer")
            continue
        if role.is_read_only:
            states.append(f"{each.address} is read-only")
        else:
            writable.setdefault(role.server, each)
    if len(writable) == 1:
        return writable.popitem()[1]
    if writable:
        addresses = " and ".join(each.address for each in writable.values())
        raise UnavailableError(
            f"MySQL at {addresses} each take writes. Set read_only on all but the primary, "
            f"or take them out of {setting}."
        )
    if len(errors) == len(states):
        for refusal in errors:
            if not isinstance(refusal, UnavailableError):  # Such as a wrong password, which no wait mends.
                raise refusal
    raise UnavailableError(
        f"No MySQL server takes writes: {', '.join(states)}. Start the primary, promote a replica, "
        f"or check {setting}."
    )


def _look(url: MysqlUrl, setting: str, seconds: float) -> _Role:
    with _log_in(url, None, setting, seconds) as connection:
        return _role(connection)


def _role(connection: Any) -> _Role:
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT CONCAT_WS(' ', @@hostname, @@port, @@server_id), {IS_READ_ONLY} LIMIT 1")
        server, is_read_only = cursor.fetchone()
    return _Role(server, bool(is_read_only))


def _log_in(url: MysqlUrl, database: str | None, setting: str, seconds: float) -> Any:
    options: dict[str, Any] = dict(url.options)
    for flag in ("ssl_verify_identity", "ssl_disabled"):
        options[flag] = options.get(flag, "0").lower() not in ("0", "false", "no", "off")
    if options["ssl_verify_identity"] and not options.get("ssl_ca"):  # The driver would check no name.
        raise ConfigError(f"ssl_verify_identity needs ssl_ca=FILE too. Add it to {setting}.")
    try:
        return _Connection(
            host=url.host,
            port=url.port,
            user=url.user,
            password=url.password.encode(),
            database=database,
            charset="utf8mb4",
            autocommit=True,
            conv=_CONVERSIONS,
            client_flag=CLIENT.MULTI_STATEMENTS | CLIENT.FOUND_ROWS,
            connect_timeout=seconds,
            read_timeout=seconds,  # The driver waits this long for the greeting and the login.
            write_timeout=_SEND_SECONDS,
            ssl_verify_cert="ssl_ca" in options,
            **options,
        )
    except OSError as error:  # The driver wraps the network's errors, so this is about a file.
        raise ConfigError(f"Cannot read a TLS file ({error}). Check {setting}.") from error
