"""Streams the store's rows to a file or a pipe."""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from functools import partial
from itertools import product
from pathlib import Path
from typing import IO, Any

from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.outage import wait_out
from shardcrawl.pipelines.store import Row, Store
from shardcrawl.pipelines.transfer.columns import EXPORT_FIELDS
from shardcrawl.pipelines.transfer.fields import CHECK_FIELDS, cells_of
from shardcrawl.pipelines.transfer.sorting import Order, in_order
from shardcrawl.pipelines.transfer.writers import WRITERS

_PAGE = 2000


@dataclass(frozen=True, slots=True)
class Filters:
    """Which rows to export. Both ids are included. The others are as in `Store.rows`."""

    from_id: int | None = None
    to_id: int | None = None
    since: datetime | None = None
    until: datetime | None = None
    host: str | None = None
    author: str | None = None
    is_valid: bool | None = None
    published_since: datetime | None = None
    published_until: datetime | None = None
    zone: tzinfo = UTC
    sighted: bool = False
    versions: bool = False  # Superseded and hidden rows too.
    failing: bool = False  # Only links whose last check failed.


def export(
    store: Store,
    output: IO[bytes],
    format: str,
    filters: Filters | None = None,
    outage_seconds: float = 0,
    *,
    columns: Sequence[str] = (),
    orders: Sequence[Order] = (),
    zone: tzinfo = UTC,
    found: Iterable[list[Row]] | None = None,
    id_text: Callable[[int], str] | None = None,
) -> int:
    """Write the rows that pass `filters` as they stand now, with their times in `zone`. Returns how many.

    The web app gives the rows that its search has `found`, and shows each id as its opaque `id_text`.
    """
    filters = filters or Filters()
    columns = columns or _usual_columns(store, filters)
    pages = _pages(store, filters, outage_seconds) if found is None else found
    if orders:
        pages = in_order(pages, orders, filters.zone)
    id_places = [place for place, name in enumerate(columns) if name in ("id", "post_id")]
    count = 0

    def batches() -> Iterator[list[list[Any]]]:
        nonlocal count
        for rows in filter(None, pages):
            count += len(rows)
            table = wait_out(partial(cells_of, store, rows, columns, zone), outage_seconds)
            if id_text:
                for cells, place in product(table, id_places):
                    cells[place] = id_text(cells[place])
            yield table

    WRITERS[format](batches(), output, columns)
    return count


def _usual_columns(store: Store, filters: Filters) -> list[str]:
    """They hold all that `load` needs to make the same posts again."""
    columns = list(EXPORT_FIELDS)
    if filters.versions:
        columns.append("state")
    if store.has_variants():
        columns.append("variant")
    if filters.failing:
        columns += CHECK_FIELDS
    return columns


def _pages(store: Store, filters: Filters, outage_seconds: float) -> Iterator[list[Row]]:
    # Reading as of one moment puts a post that is edited meanwhile into the file exactly once.
    head = store.head()
    select = partial(
        store.rows,
        limit=_PAGE,
        before_id=(head.id if filters.to_id is None else min(filters.to_id, head.id)) + 1,
        as_of=head.change,
        show="versions" if filters.versions else "current",
        since=filters.since,
        until=filters.until,
        published_since=filters.published_since,
        published_until=filters.published_until,
        zone=filters.zone,
        host=filters.host,
        sighted=filters.sighted,
        author=filters.author,
        is_valid=filters.is_valid,
    )
    after_id = max(0, (filters.from_id or 0) - 1)
    while rows := wait_out(partial(select, after_id), outage_seconds):
        yield [row for row in rows if row.failures or not filters.failing]
        if len(rows) < _PAGE:
            return
        after_id = rows[-1].id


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
