"""What every source of rows offers."""

import codecs
import hashlib
from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.transfer.columns import Naming

Cursor = dict[str, Any]  # JSON. Says how far a source was read, and how to tell that it is still the same.

_SUPERSETS = {"ascii": "utf-8", "utf-8-sig": "utf-8", "gbk": "gb18030", "gb2312": "gb18030", "big5": "cp950"}


def named_encoding(name: str) -> str:
    """The codec for an encoding's name. Files called GBK or Big5 often hold characters of their superset."""
    try:
        b"a".decode(name, "replace")
        codec = codecs.lookup(name).name
    except (LookupError, ValueError):
        raise ConfigError(f"Unknown encoding {name!r}. Give one such as utf-8, gbk or utf-16.") from None
    return _SUPERSETS.get(codec, codec)


@dataclass(frozen=True, slots=True)
class ReadOptions:
    naming: Naming = field(default_factory=Naming)
    format: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    columns: tuple[str, ...] | None = None  # The names of the columns, for a file with no header.
    sheet: str | None = None
    table: str | None = None
    batch_rows: int = 2000

    def key(self) -> list[Any]:
        """The options that change what is read."""
        return [self.naming.mapping, self.format, self.encoding, self.delimiter, self.columns, self.sheet]

    def allow_only(self, source: str, *allowed: str) -> None:
        for name in ("format", "encoding", "delimiter", "columns", "sheet", "table"):
            if getattr(self, name) and name not in allowed:
                raise ConfigError(f"--{name} does not apply to {source}. Leave it out.")


class Rejected(NamedTuple):
    number: int
    cause: str
    content: Any


@dataclass(slots=True)
class Batch:
    unit: str  # What the numbers of its rows count, such as "line".
    rows: list[tuple[int, tuple[str, ...], Sequence[Any]]] = field(
        default_factory=list
    )  # Number, names, cells.
    rejected: list[Rejected] = field(default_factory=list)
    cursor: Cursor | None = None  # Reading from here gives the rows after this batch.
    done: float | None = None  # The part of the source that is read, from 0 to 1.
    reread: bool = False  # An earlier load read these rows, unless they were committed late.

    def __len__(self) -> int:
        return len(self.rows) + len(self.rejected)


class StaleCursor(Exception):
    """The source changed before the cursor. Raised before any batch is given."""


class Source(ABC):
    name: str  # For messages. Holds no password.
    flags: ClassVar[tuple[str, ...]] = ()  # The `ReadOptions` that apply to a file of this kind.
    untyped = False  # Every cell is text, so a database's NULL is spelled out.

    @abstractmethod
    def batches(self, cursor: Cursor | None = None) -> Generator[Batch, None, None]:
        """The rows after `cursor`, in order. Each call reads on its own. Raises `ConfigError`."""


def file_digest(path: Path, cursor: Cursor | None) -> str:
    """The digest for the cursor of a file that is only ever rewritten whole."""
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    if cursor and cursor["digest"] != digest:
        raise StaleCursor
    return digest
