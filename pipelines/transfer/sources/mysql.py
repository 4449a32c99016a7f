"""An existing MySQL table. It is only read, and never locked."""

import hashlib
import re
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from typing import Any, NamedTuple

import pymysql
import pymysql.cursors

from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.outage import wait_out
from shardcrawl.pipelines.store.database import Rows, Values
from shardcrawl.pipelines.store.mysql import WHOLE_ANSWERS, MysqlDatabase
from shardcrawl.pipelines.store.mysql_errors import explain
from shardcrawl.pipelines.store.mysql_url import MysqlUrl
from shardcrawl.pipelines.transfer.columns import list_names
from shardcrawl.pipelines.transfer.sources.base import (
    Batch,
    Cursor,
    ReadOptions,
    Rejected,
    Source,
    StaleCursor,
    named_encoding,
)

# A live table commits ids out of order, so a later load looks this far behind its cursor.
REREAD_IDS = 10_000
_SETTING = "the source URL"
_PATIENCE_SECONDS = 3600  # A streamed result waits this long for a slow store.
# MySQL's latin1 is cp1252, with that code page's five gaps filled.
_LATIN1 = {code: bytes([code]).decode("cp1252", "ignore") or chr(code) for code in range(0x80, 0xA0)}


class _Column(NamedTuple):
    name: str
    sql: str
    convert: Callable[[Any], Any] | None = None


class _Key(NamedTuple):
    position: int
    sql: str
    unique: bool


class _Reader(MysqlDatabase):
    def stream(self, sql: str, size: int) -> Generator[Rows, None, None]:
        """The rows of one SELECT as they arrive, on a connection of its own."""
        try:
            connection = self._open(self.url.database)
            cursor = connection.cursor(pymysql.cursors.SSCursor)
            try:
                cursor.execute(
                    f"SET time_zone = '+00:00', net_write_timeout = {_PATIENCE_SECONDS}, {WHOLE_ANSWERS}"
                )
                cursor.execute(sql)
                while rows := cursor.fetchmany(size):
                    yield rows
            finally:
                # The driver would first read the rest of the table.
                if connection._result is not None:
                    connection._result.unbuffered_active = False
                with suppress(pymysql.Error):
                    connection.close()
        except pymysql.Error as error:
            raise explain(error, self.url, _SETTING) from error


class MysqlSource(Source):
    def __init__(self, url: str, options: ReadOptions, outage_seconds: float) -> None:
        self._url = MysqlUrl.parse(url, "The source")
        self._options, self._outage_seconds = options, outage_seconds
        self._table = options.table or ""
        self._encoding = options.encoding and named_encoding(options.encoding)
        self.name = f"mysql://{self._url.server}, table {self._table}"
        options.allow_only("a MySQL table", "table", "encoding")

    def batches(self, cursor: Cursor | None = None) -> Generator[Batch, None, None]:
        reader = _Reader(self._url, lock_seconds=_PATIENCE_SECONDS, read_only=True, setting=_SETTING)
        with closing(reader):
            columns, key = self._describe(reader)
            select = f"SELECT {', '.join(column.sql for column in columns)} FROM {_quoted(self._table)}"
            if key:
                yield from self._by_key(reader, select, columns, key, cursor)
                return
            if cursor:
                raise StaleCursor
            count = 0
            with closing(reader.stream(select, self._options.batch_rows)) as pages:
                for rows in pages:
                    yield self._batch("row", columns, range(count + 1, count + 1 + len(rows)), rows)
                    count += len(rows)

    def _describe(self, reader: _Reader) -> tuple[list[_Column], _Key | None]:
        tables = {name for (name,) in reader.query("SHOW TABLES")}
        if self._table not in tables:
            problem = f"has no table {self._table!r}" if self._table else "needs --table"
            raise ConfigError(f"{reader.location} {problem}. Its tables are: {list_names(sorted(tables))}.")
        described = reader.query(f"SHOW FULL COLUMNS FROM {_quoted(self._table)}")
        indexes: dict[str, list[Any]] = {}
        for index in reader.query(f"SHOW INDEX FROM {_quoted(self._table)}"):
            indexes.setdefault(index[2], []).append(index)
        leading = {parts[0][4] for parts in indexes.values()}
        unique = {parts[0][4] for parts in indexes.values() if len(parts) == 1 and not int(parts[0][1])}
        columns, keys = [], []
        for position, (name, kind, collation, nullable, _, _, extra, *_) in enumerate(described):
            kind = kind.decode() if isinstance(kind, bytes) else kind
            columns.append(self._column(name, kind, collation or ""))
            counts_up = "auto_increment" in extra
            # Only a key that grows with new rows can mark a place: a hash or a post's own number cannot.
            grows = counts_up or (name in unique and name.lower() == "id")
            if grows and name in leading and nullable == "NO" and re.match(r"\w*int\b", kind):
                keys.append((not counts_up, _Key(position, _quoted(name), name in unique)))
        return columns, min(keys)[1] if keys else None

    def _column(self, name: str, kind: str, collation: str) -> _Column:
        sql = _quoted(name)
        if collation.startswith("latin1"):
            return _Column(name, f"CAST({sql} AS BINARY)", self._from_latin1)
        if kind.startswith("timestamp"):  # Unlike a DATETIME, it knows its zone.
            return _Column(name, sql, lambda text: None if text.startswith("0000") else f"{text}Z")
        if kind.startswith("bit"):
            return _Column(name, f"{sql} + 0")
        if kind.startswith(("decimal", "time")):
            return _Column(name, f"CAST({sql} AS CHAR)")
        if self._encoding and re.match(r"\w*(?:blob|binary)", kind):
            return _Column(name, sql, self._from_latin1)
        return _Column(name, sql)

    def _from_latin1(self, value: bytes) -> str:
        """Old tables often hold UTF-8 or GBK bytes in columns that are declared latin1."""
        if self._encoding:
            return value.decode(self._encoding)
        try:
            return value.decode()
        except UnicodeDecodeError:
            if re.search(rb"[\x81-\xff]{4}", value):
                raise
            return value.decode("latin-1").translate(_LATIN1)

    def _by_key(
        self, reader: _Reader, select: str, columns: list[_Column], key: _Key, cursor: Cursor | None
    ) -> Iterator[Batch]:
        def query(sql: str, values: Values = ()) -> Rows:
            return wait_out(partial(reader.query, sql, values), self._outage_seconds)

        fields = self._options.naming.layout([column.name for column in columns]).fields

        def digest(row: Sequence[Any]) -> str:
            """Tells the row from one that got its id after the table was emptied."""
            return hashlib.sha256(
                repr([row[fields[f]] for f in ("title", "url") if f in fields]).encode()
            ).hexdigest()

        ((low, high),) = query(f"SELECT MIN({key.sql}), MAX({key.sql}) FROM {_quoted(self._table)}")
        same_id = f"{select} WHERE {key.sql} = ?"
        if cursor and cursor["digest"] not in map(digest, query(same_id, [cursor["id"]])):
            raise StaleCursor
        if low is None:
            return
        spans = (
            [(cursor["id"] - REREAD_IDS, cursor["id"]), (cursor["id"], high)] if cursor else [(low - 1, high)]
        )
        page = f"{select} WHERE {key.sql} > ? AND {key.sql} <= ? ORDER BY {key.sql} LIMIT ?"
        for span in spans:
            last, end = span
            while rows := query(page, [last, end, self._options.batch_rows]):
                last = rows[-1][key.position]
                if not key.unique:
                    rows = [*(row for row in rows if row[key.position] != last), *query(same_id, [last])]
                batch = self._batch(
                    columns[key.position].name, columns, [row[key.position] for row in rows], rows
                )
                batch.reread, batch.done = span is not spans[-1], (last - low + 1) / (high - low + 1)
                if rows and not batch.reread:
                    batch.cursor = {"id": last, "digest": digest(rows[-1])}
                yield batch

    def _batch(self, unit: str, columns: list[_Column], numbers: Sequence[int], rows: Rows) -> Batch:
        batch = Batch(unit)
        names = tuple(column.name for column in columns)
        converters = [(at, column.convert) for at, column in enumerate(columns) if column.convert]
        for number, row in zip(numbers, rows, strict=True):
            cells = list(row)
            try:
                for at, convert in converters:
                    if cells[at] is not None:
                        cells[at] = convert(cells[at])
            except UnicodeDecodeError:
                cause = f"the bytes of {names[at]!r} are not {self._encoding or 'UTF-8'}; try --encoding gbk"
                batch.rejected.append(Rejected(number, cause, dict(zip(names, row, strict=True))))
            else:
                batch.rows.append((number, names, cells))
        return batch


def _quoted(name: str) -> str:
    if "?" in name:  # The SQL layer would take it for a placeholder.
        raise ConfigError(f"The name {name!r} holds a question mark. Load from a view that renames it.")
    return f"`{name.replace('`', '``')}`"
