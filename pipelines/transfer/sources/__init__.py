"""Readers of files and tables. Each gives batches of named cells, and can go on from a cursor."""

import os
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from shardcrawl.pipelines.config import Config, user_path
from shardcrawl.pipelines.decoding import decode
from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.transfer.sources.base import ReadOptions, Source
from shardcrawl.pipelines.transfer.sources.delimited import DelimitedSource
from shardcrawl.pipelines.transfer.sources.jsontext import JsonSource
from shardcrawl.pipelines.transfer.sources.mysql import MysqlSource
from shardcrawl.pipelines.transfer.sources.parquet import ParquetSource
from shardcrawl.pipelines.transfer.sources.text import open_bytes
from shardcrawl.pipelines.transfer.sources.workbook import WorkbookSource

FORMATS: dict[str, Callable[[Path, str, ReadOptions], Source]] = {
    "csv": DelimitedSource,
    "tsv": DelimitedSource,
    "jsonl": JsonSource,
    "xlsx": WorkbookSource,
    "parquet": ParquetSource,
}
_MAGIC = {b"PAR1": "parquet", b"PK\x03\x04": "xlsx", b"\xd0\xcf\x11\xe0": "xlsx"}
_JSON_SUFFIXES = (".jsonl", ".ndjson", ".jl", ".json")
_SQL_DUMP = ("-- MySQL dump", "-- MariaDB dump", "/*M!", "/*!", "CREATE TABLE", "INSERT INTO")


@contextmanager
def read_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise ConfigError(f"Cannot read {name}: {cause}. Check the name and the file.") from error


@contextmanager
def open_source(location: str, options: ReadOptions, config: Config) -> Iterator[tuple[Source, str]]:
    """The reader for a file, `-` or a MySQL URL, and a name by which a later run knows the same source."""
    path = user_path(location)
    if location.lower().startswith(("mysql:", "mysql+", "mariadb:", "mariadb+")):
        source = MysqlSource(location, options, config.number("OUTAGE_SECONDS"))
        yield source, source.name
    elif "://" in location:
        raise ConfigError(f"Cannot load from {location}. Give a file or a mysql:// URL.")
    elif location == "-" or (os.path.exists(path) and not path.is_file() and not path.is_dir()):
        with _spooled(location, config.path("DATA_DIR")) as copy:
            yield open_file(copy, "the input", options), "-"
    else:
        yield open_file(path, location, options), str(path.resolve())


@contextmanager
def _spooled(location: str, folder: Path) -> Iterator[Path]:
    """A pipe's content as a file: encoding and date order are settled by reading ahead."""
    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            copy = stack.enter_context(tempfile.NamedTemporaryFile(prefix="load-", suffix=".tmp", dir=folder))
            pipe = sys.stdin.buffer if location == "-" else stack.enter_context(open(location, "rb"))
            shutil.copyfileobj(pipe, copy)
            copy.flush()
        except OSError as error:
            raise ConfigError(
                f"Cannot copy the input to {folder}: {error.strerror}. Check DATA_DIR."
            ) from error
        yield Path(copy.name)


def open_file(path: Path, name: str, options: ReadOptions) -> Source:
    """The reader for a file, chosen by its content: names often lie."""
    with read_errors(name):
        source = FORMATS[options.format or _format(path, name)](path, name, options)
    options.allow_only(name, "format", *source.flags)
    return source


def _format(path: Path, name: str) -> str:
    with open_bytes(path) as (content, file):
        head, packed = content.read(4096), content is not file
    if binary := _MAGIC.get(head[:4]):
        if packed or (name.lower().endswith(".zip") and zipfile.is_zipfile(path)):
            raise ConfigError(f"{name} is an archive. Unpack it, and load what is in it.")
        return binary
    if head.startswith(b"SQLite format 3"):
        raise ConfigError(f"{name} is a SQLite database. Export its rows to a file, and load that.")
    text = decode(head).lstrip("\ufeff \t\r\n\x1e")
    if text.startswith(_SQL_DUMP):
        raise ConfigError(f"{name} is an SQL dump. Restore it to MySQL, then load mysql://... --table NAME.")
    if text.startswith("{") or name.lower().removesuffix(".gz").endswith(_JSON_SUFFIXES):
        return "jsonl"
    return "jsonl" if text[:1] == "[" and text[1:].lstrip()[:1] in ("{", "]") else "csv"
