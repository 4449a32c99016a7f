"""The terminal's side of `load`: progress, the report, and the link to the frontier."""

import json
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial

from shardcrawl.crawler.cli.bar import progress_bar
from shardcrawl.crawler.extract.urls import canonical
from shardcrawl.crawler.frontier import open_frontier
from shardcrawl.crawler.frontier.base import Frontier
from shardcrawl.crawler.frontier.naming import clock_of, fingerprint
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.moments import iso
from shardcrawl.pipelines.record import Record
from shardcrawl.pipelines.transfer.load import LoadOptions, LoadReport, load, preview
from shardcrawl.pipelines.transfer.writers import to_json

_ROWS_SHOWN = 5


def run_load(
    config: Config, location: str, options: LoadOptions, *, mark_seen: bool, dry_run: bool, as_json: bool
) -> None:
    if dry_run:
        _dry_run(config, location, options, as_json)
        return
    with ExitStack() as stack:
        if mark_seen:
            frontier = stack.enter_context(closing(open_frontier(config)))
            options = replace(options, mark_seen=partial(_mark_seen, frontier))
        try:
            report = load(config, location, options, stack.enter_context(_progress()))
        except KeyboardInterrupt:
            print("shardcrawl: Stopped. The same command goes on from here.", file=sys.stderr)
            raise
    print(_as_json(report) if as_json else _summary(report))
    if report.rejected and not (report.new or report.duplicate or report.skipped):
        raise ConfigError("Every row was rejected. Check the causes above, and the columns with --dry-run.")


def _mark_seen(frontier: Frontier, urls: Sequence[str]) -> None:
    kept = [url for url in map(canonical, urls) if url]
    frontier.mark_seen("site", [fingerprint(url) for url in kept], [clock_of(url) for url in kept])


def _counts(report: LoadReport) -> str:
    return f"{report.new:,} new, {report.duplicate:,} duplicate, {report.rejected:,} rejected"


def _summary(report: LoadReport) -> str:
    lines = [f"{_counts(report)}. The rows are in {report.location}."]
    if report.skipped:
        lines.append(
            f"Skipped {report.skipped:,} rows that an earlier load read. --restart reads them again."
        )
    if report.rejected_file:
        lines.append(f"The rejected rows, with line and cause, are in {report.rejected_file}.")
    return "\n".join(lines)


def _as_json(report: LoadReport) -> str:
    names = ("new", "duplicate", "rejected", "skipped", "rejected_file")
    return json.dumps({name: getattr(report, name) for name in names}, default=str)


@contextmanager
def _progress() -> Iterator[Callable[[LoadReport], None]]:
    began = time.monotonic()
    with progress_bar() as bar:

        def show(report: LoadReport) -> None:
            rate = (report.new + report.duplicate + report.rejected) / max(time.monotonic() - began, 0.001)
            bar(
                f"{_counts(report)}, {rate:,.0f} rows/s", report.done or 0, None if report.done is None else 1
            )

        bar("Reading", 0, None)
        yield show


def _dry_run(config: Config, location: str, options: LoadOptions, as_json: bool) -> None:
    readable = rejected = 0
    shown = []
    for records, faults in preview(config, location, options):
        for record in records[: max(0, _ROWS_SHOWN - readable)]:
            shown.append(_fields(record))
            if not as_json:
                print(to_json(shown[-1]), flush=True)
        for fault in faults:
            print(f"shardcrawl: Would reject {fault}", file=sys.stderr)
        readable, rejected = readable + len(records), rejected + len(faults)
    if as_json:
        print(json.dumps({"readable": readable, "rejected": rejected, "first": shown}, default=iso))
    else:
        print(f"{readable:,} readable, {rejected:,} rejected. Nothing was stored.")


def _fields(record: Record) -> dict[str, object]:
    return {
        "title": record.title,
        "author": record.author,
        "url": record.url,
        "crawled_at": record.crawled_at and record.crawled_at.isoformat(),
        "is_valid": record.is_valid,
        "checked_at": record.checked_at and record.checked_at.isoformat(),
        "extra": record.extra,
        "published_at": record.published_at,
    }
