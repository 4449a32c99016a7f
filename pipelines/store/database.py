"""What the store, and readers that keep tables beside it, need from a SQL database.

Placeholders are `?` on both backends, and `?` appears nowhere else in a statement. Values are None, int,
float, str and bytes. Times go in and come out as UTC text: see `to_sql_time`. A connection is made when
needed and made again when lost. Driver errors come out as `ShardcrawlError`s.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from itertools import islice
from typing import Any, ClassVar, Literal, TypeVar

from shardcrawl.pipelines.errors import FormatError, ShardcrawlError, UnavailableError

T = TypeVar("T")
Values = Sequence[Any]
Rows = Sequence[tuple[Any, ...]]
Migration = Callable[["Database"], object]

FORMATS_TABLE = "store_formats"

_VALUES_A_QUERY = 1000
_COLUMN_TYPES = {
    "sqlite": {"id": "INTEGER", "time": "TEXT", "text": "TEXT", "json": "TEXT", "blob": "BLOB"},
    "mysql": {
        "id": "BIGINT",
        "time": "DATETIME(6)",
        "text": "MEDIUMTEXT",
        # The JSON type would reorder fields, round long numbers, and fail a batch over one deep value.
        "json": "LONGTEXT",
        "blob": "MEDIUMBLOB",
    },
}


class DatabaseError(ShardcrawlError):
    """The database refused a statement."""


class CrowdedError(UnavailableError):
    """The server allows no further connection."""


class MissingTableError(FormatError):
    """A statement named a table that is not there, or the whole database is absent."""


def to_sql_time(moment: datetime) -> str:
    """Text that sorts by time and suits a DATETIME column. A time with no zone is taken as UTC."""
    if moment.tzinfo is not None:
        moment = moment.astimezone(UTC).replace(tzinfo=None)
    return moment.isoformat(" ")


def from_sql_time(text: str) -> datetime:
    return datetime.fromisoformat(text + "Z")


def placeholders(count: int) -> str:
    """`count` placeholders, for `IN (...)` or `VALUES (...)`."""
    return ",".join("?" * count)


def chunks(values: Iterable[T], size: int) -> Iterator[list[T]]:
    iterator = iter(values)
    while chunk := list(islice(iterator, size)):
        yield chunk


class Database(ABC):
    """One connection, for one thread at a time. Outside `transaction()`, each call commits by itself."""

    dialect: ClassVar[Literal["sqlite", "mysql"]]
    table_options: ClassVar[str]  # Ends a CREATE TABLE: transactional, all of Unicode, compared exactly.
    for_update: ClassVar[str]  # Ends a SELECT that locks its rows until the transaction ends.

    location: str  # For people: a path, or a URL with no password.
    read_only: bool
    connections = 0  # How many were made. Each may lead to another server, or to a restored file.

    @abstractmethod
    def query(self, sql: str, values: Values = ()) -> Rows:
        """All the rows of a SELECT."""

    @abstractmethod
    def execute(self, sql: str, values: Values = ()) -> int:
        """Run one statement, and return how many rows it matched."""

    @abstractmethod
    def executemany(self, sql: str, rows: Iterable[Values]) -> None:
        """Run a statement for each row, all or none, in as few packets as the server allows.

        In a transaction, MySQL gets them with the next query or the commit, so an error may come out there.
        """

    @abstractmethod
    def transaction(self) -> AbstractContextManager[None]:
        """Commit at the end, or roll back on an exception. An inner one joins the outer one.

        SQLite takes the file's write lock at once. MySQL runs at READ COMMITTED, locks only what is written
        or selected `for_update`, and ends a transaction that sits idle for STORE_LOCK_SECONDS.
        """

    @abstractmethod
    def exclusive(self, name: str, wait: bool = True) -> AbstractContextManager[bool]:
        """Hold a named lock against other processes, also over DDL. Gives False if `wait` is off and it
        is taken. On SQLite this is a transaction, which always waits.
        """

    @abstractmethod
    def tables(self) -> set[str]:
        """The names of all tables and views. Empty if the database is absent."""

    @abstractmethod
    def max_row_bytes(self) -> int:
        """The most that the values of one statement may weigh."""

    @abstractmethod
    def close(self) -> None:
        """Drop the connection. The next call makes a new one."""

    @abstractmethod
    def drop_old_copies(self) -> None:
        """Clear from the files what was overwritten or deleted, as far as a client can."""

    def create_table(
        self, table: str, columns: str, *, indexes: Mapping[str, str] | None = None, clustered: bool = False
    ) -> None:
        """Make a table, unless it is there. `columns` may use {id}, {time}, {text}, {json} and {blob}.

        `indexes` gives each index's columns by its name. `clustered` keeps the rows in the order of a primary
        key that is not one integer, as MySQL always does. Shipped migrations rely on all of this.
        """
        body, options = columns.format(**_COLUMN_TYPES[self.dialect]), self.table_options
        if self.dialect == "mysql":  # In one statement, which needs no INDEX right.
            body += "".join(f", KEY {name} ({indexed})" for name, indexed in (indexes or {}).items())
        elif clustered:
            options = "WITHOUT ROWID"
        self.execute(f"CREATE TABLE IF NOT EXISTS {table} ({body}) {options}")
        if self.dialect == "sqlite":
            for name, indexed in (indexes or {}).items():
                self.execute(f"CREATE INDEX IF NOT EXISTS {name} ON {table} ({indexed})")

    def query_in(self, sql: str, wanted: Iterable[Any], before: Values = ()) -> list[tuple[Any, ...]]:
        """The rows of a SELECT that ends in `IN ({})`, for any number of short values."""
        found: list[tuple[Any, ...]] = []
        for chunk in chunks(wanted, _VALUES_A_QUERY):
            found += self.query(sql.format(placeholders(len(chunk))), [*before, *chunk])
        return found

    def upsert_sql(
        self, table: str, key: Sequence[str], *, add: Sequence[str] = (), replace: Sequence[str] = ()
    ) -> str:
        """An INSERT of the columns `key`, `add` and `replace`, in that order. Where the key exists, it adds
        to the `add` columns and overwrites the `replace` columns.
        """
        if self.dialect == "mysql":
            clause, new = "ON DUPLICATE KEY UPDATE", "VALUES({})"
        else:
            clause, new = f"ON CONFLICT ({', '.join(key)}) DO UPDATE SET", "excluded.{}"
        changes = [f"{name} = {name} + {new.format(name)}" for name in add]
        changes += [f"{name} = {new.format(name)}" for name in replace]
        columns = [*key, *add, *replace]
        return (
            f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({placeholders(len(columns))}) "
            f"{clause} {', '.join(changes) or f'{key[0]} = {key[0]}'}"
        )

    def format_version(self, component: str, newest: int) -> int:
        """How many migrations `component` has had: 0 if its tables are absent. Refuses one over `newest`."""
        try:
            rows = self.query(f"SELECT version FROM {FORMATS_TABLE} WHERE component = ?", [component])
        except MissingTableError:
            return 0
        version: int = rows[0][0] if rows else 0
        if version > newest:
            raise FormatError(
                f"The {component} tables in {self.location} have format {version}, from a newer release; "
                f"this one reads up to {newest}. Upgrade shardcrawl."
            )
        return version

    def migrate(self, component: str, migrations: Sequence[Migration]) -> None:
        """Bring `component` to format `len(migrations)`. Many processes may call this at once.

        Add a step rather than edit a shipped one. MySQL commits on DDL, so a step must be safe to repeat.
        """
        if self.format_version(component, len(migrations)) == len(migrations):
            return
        with self.exclusive("schema"):
            self.execute(
                f"CREATE TABLE IF NOT EXISTS {FORMATS_TABLE} "
                f"(component VARCHAR(64) NOT NULL PRIMARY KEY, version INT NOT NULL) {self.table_options}"
            )
            record = self.upsert_sql(FORMATS_TABLE, ["component"], replace=["version"])
            for version in range(self.format_version(component, len(migrations)), len(migrations)):
                migrations[version](self)
                self.execute(record, [component, version + 1])
