"""Brings existing rows into the store, through the same dedup as a crawl."""

import logging
import queue
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from datetime import tzinfo
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.outage import wait_out
from shardcrawl.pipelines.record import Record
from shardcrawl.pipelines.store import Position, Store, open_store
from shardcrawl.pipelines.transfer.columns import Naming, list_names
from shardcrawl.pipelines.transfer.journal import Checkpoint, Journal
from shardcrawl.pipelines.transfer.records import RecordReader
from shardcrawl.pipelines.transfer.sources import open_source, read_errors
from shardcrawl.pipelines.transfer.sources.base import (
    Batch,
    Cursor,
    ReadOptions,
    Rejected,
    Source,
    StaleCursor,
)
from shardcrawl.pipelines.transfer.times import TimeReader

logger = logging.getLogger(__name__)
T = TypeVar("T")

RESUME_FROM_ROWS = 10_000  # Fewer are simply read again: that takes a moment, and gives a whole report.
_REJECTS_LOGGED = 20


@dataclass(frozen=True, slots=True)
class LoadOptions:
    read: ReadOptions = field(default_factory=ReadOptions)
    zone: tzinfo | None = None  # Of times that name none. None means UTC, with a warning.
    date_order: str | None = None
    restart: bool = False
    mark_seen: Callable[[Sequence[str]], object] | None = None  # Gets the URLs of each committed batch.


@dataclass(slots=True)
class LoadReport:
    new: int = 0
    duplicate: int = 0
    rejected: int = 0
    skipped: int = 0  # Rows that an earlier run read.
    rejected_file: Path | None = None  # With the rejected rows of earlier runs.
    done: float | None = None
    location: str = ""


class _Prepared(NamedTuple):
    batch: Batch
    records: list[Record]
    rejected: list[Rejected]


def load(
    config: Config,
    location: str,
    options: LoadOptions | None = None,
    on_progress: Callable[[LoadReport], object] = lambda report: None,
) -> LoadReport:
    """Load a file, `-` or a `mysql://` URL. After any failure or kill, the same call goes on from there."""
    options = options or LoadOptions()
    with open_source(location, options.read, config) as (source, identity), open_store(config) as store:
        key = [
            identity,
            store.identity,
            options.read.key(),
            options.zone,
            options.date_order,
            bool(options.mark_seen),
        ]
        run = _Run(
            store, Journal(config.path("DATA_DIR") / "loads", key), options, config.number("OUTAGE_SECONDS")
        )
        try:
            return run.from_checkpoint(source, run.last_checkpoint(), on_progress)
        except StaleCursor:
            logger.warning("%s has changed since it was last loaded. Reading it from the start.", source.name)
            return run.from_checkpoint(source, Checkpoint(), on_progress)


def preview(config: Config, location: str, options: LoadOptions) -> Iterator[tuple[list[Record], list[str]]]:
    """The records and the faults of each batch, as `load` would read them. Opens no store."""
    with open_source(location, options.read, config) as (source, _):
        for batch, records, rejected in _prepare(source, None, options):
            yield records, [_fault(batch, row) for row in rejected]


class _Run:
    def __init__(self, store: Store, journal: Journal, options: LoadOptions, outage_seconds: float) -> None:
        self._store, self._journal, self._options = store, journal, options
        self._outage_seconds = outage_seconds

    def last_checkpoint(self) -> Checkpoint:
        checkpoint = Checkpoint() if self._options.restart else self._journal.read()
        if not checkpoint.cursor or checkpoint.rows < RESUME_FROM_ROWS:
            return Checkpoint()
        if not self._store.holds(Position.parse(checkpoint.position)):
            logger.warning("The store has lost rows since the last load, as after a restore. Starting over.")
            return Checkpoint()
        return checkpoint

    def from_checkpoint(
        self, source: Source, checkpoint: Checkpoint, on_progress: Callable[[LoadReport], object]
    ) -> LoadReport:
        report = LoadReport(skipped=checkpoint.rows, location=self._store.location)
        self._journal.begin(checkpoint)
        with closing(_ahead(_prepare(source, checkpoint.cursor, self._options))) as batches:
            for prepared in batches:
                self._commit(prepared, checkpoint, report)
                on_progress(report)
        if not checkpoint.rows:
            logger.warning("%s has no rows.", source.name)
        report.rejected_file = self._journal.rejected_path if checkpoint.rejected else None
        return report

    def _commit(self, prepared: _Prepared, checkpoint: Checkpoint, report: LoadReport) -> None:
        batch, records, rejected = prepared
        duplicates = self._patiently(partial(self._store.add, records)).count(None) if records else 0
        if self._options.mark_seen and records:
            self._patiently(partial(self._options.mark_seen, [record.url for record in records]))
        report.new += len(records) - duplicates
        report.done = batch.done
        if not batch.reread:
            for row in rejected[: max(0, _REJECTS_LOGGED - report.rejected)]:
                logger.warning("Rejected %s", _fault(batch, row))
            report.duplicate += duplicates
            report.rejected += len(rejected)
            checkpoint.rows += len(records) + len(rejected)
            checkpoint.cursor = batch.cursor
            if rejected:
                checkpoint.rejected += len(rejected)
                checkpoint.rejected_bytes = self._journal.reject(batch.unit, rejected)
        # Saved after the commit, so a kill repeats a batch and never skips one.
        checkpoint.position = str(self._patiently(self._store.position))
        self._journal.save(checkpoint)

    def _patiently(self, call: Callable[[], T]) -> T:
        return wait_out(call, self._outage_seconds)


def _fault(batch: Batch, row: Rejected) -> str:
    return f"{batch.unit} {row.number}: {row.cause}"


def _prepare(source: Source, cursor: Cursor | None, options: LoadOptions) -> Generator[_Prepared, None, None]:
    naming = options.read.naming
    times = TimeReader(options.zone, options.date_order)
    reader = RecordReader(source, naming, times)
    checked_unit = None  # Each sheet of a workbook has its own.
    zone_said = options.zone is not None
    with read_errors(source.name), closing(source.batches(cursor)) as batches:
        for batch in batches:
            if batch.rows and batch.unit != checked_unit:
                headers = list(dict.fromkeys(names for _, names, _ in batch.rows))
                # JSON rows name their own columns, and the few that were appended need not show them all.
                if source.untyped or not cursor:
                    naming.check(headers)
                _log_columns(naming, max(headers, key=len))
                checked_unit = batch.unit
            prepared = _Prepared(batch, *reader.read(batch))
            if times.met_zoneless and not zone_said:
                logger.warning("Times with no zone are read as UTC. For local times, pass --timezone.")
                zone_said = True
            yield prepared
    if reader.undated:
        logger.warning(
            "%d rows have no published time: theirs is unreadable, in the future or before 1990.",
            reader.undated,
        )


def _log_columns(naming: Naming, names: Sequence[str]) -> None:
    layout = naming.layout(names)
    if not layout.exported:
        fields = ", ".join(f"{field}={names[at]!r}" for field, at in layout.fields.items())
        others = [name for name, at in layout.others if names[at]]
        logger.info("Columns: %s.%s", fields, f" Kept in extra: {list_names(others)}." if others else "")


def _ahead(items: Generator[T, None, None]) -> Generator[T, None, None]:
    """`items`, made on another thread, so that the next batch is read while the store commits this one."""
    ready: queue.Queue[tuple[T] | BaseException | None] = queue.Queue(1)
    stopped = threading.Event()

    def produce() -> None:
        try:
            with closing(items):
                for item in items:
                    ready.put((item,))
                    if stopped.is_set():
                        return
            ready.put(None)
        except BaseException as error:
            ready.put(error)

    threading.Thread(target=produce, name="load", daemon=True).start()
    try:
        while (entry := ready.get()) is not None:
            if isinstance(entry, BaseException):
                raise entry
            yield entry[0]
    finally:
        stopped.set()
        if ready.full():
            ready.get()
