"""Streams the store's rows to a file or a pipe."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import IO, Any

from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.outage import wait_out
from shardcrawl.pipelines.store import Store
from shardcrawl.pipelines.transfer.columns import EXPORT_FIELDS
from shardcrawl.pipelines.transfer.writers import WRITERS

_PAGE = 2000
_cells = attrgetter(*EXPORT_FIELDS)


@dataclass(frozen=True, slots=True)
class Filters:
    """`from_id <= id <= to_id` and `since <= crawled_at < until`. The others are as in `Store.rows`."""

    from_id: int | None = None
    to_id: int | None = None
    since: datetime | None = None
    until: datetime | None = None
    host: str | None = None
    author: str | None = None
    is_valid: bool | None = None


def export(
    store: Store, output: IO[bytes], format: str, filters: Filters | None = None, outage_seconds: float = 0
) -> int:
    """Write the rows that are stored by now and pass `filters`, in id order. Returns how many."""
    filters = filters or Filters()
    last_id = store.last_id()
    select = partial(
        store.rows,
        limit=_PAGE,
        before_id=(last_id if filters.to_id is None else min(filters.to_id, last_id)) + 1,
        since=filters.since,
        until=filters.until,
        host=filters.host,
        author=filters.author,
        is_valid=filters.is_valid,
    )
    count = 0

    def pages(after_id: int) -> Iterator[list[Any]]:
        nonlocal count
        while rows := wait_out(partial(select, after_id), outage_seconds):
            count += len(rows)
            yield list(map(_cells, rows))
            if len(rows) < _PAGE:
                return
            after_id = rows[-1].id

    WRITERS[format](pages(max(0, (filters.from_id or 0) - 1)), output)
    return count


@contextmanager
def open_output(path: Path | None) -> Iterator[IO[bytes]]:
    """Standard output, or a file that takes its name only when it is whole."""
    try:
        if path is None:
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        elif path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
            with path.open("wb") as stream:
                yield stream
        else:
            with _replacing(path.resolve()) as file:
                yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        raise ConfigError(
            f"Cannot write {path or 'the output'}: {error.strerror or error}. Check the folder and disk."
        ) from error


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    with tempfile.TemporaryDirectory(prefix=".export-", dir=path.parent) as folder:
        draft = Path(folder) / "partial"
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
