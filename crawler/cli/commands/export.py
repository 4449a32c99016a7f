"""`shardcrawl export`."""

import argparse
import sys
from datetime import datetime, timedelta, tzinfo
from pathlib import Path

from shardcrawl.crawler.cli.command import LibraryCommand
from shardcrawl.pipelines.config import Config, user_path
from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.moments import WHOLE_DAY, parse_moment

_SUFFIXES = {".csv": "csv", ".parquet": "parquet"}
_NOT_WRITTEN = (".xlsx", ".xls", ".tsv", ".gz", ".zip")


class Command(LibraryCommand):
    summary = "Write stored rows as JSON Lines, CSV or Parquet"
    example = "shardcrawl export --since 2024-01-01 --host example.org -o posts.csv"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        add = parser.add_argument
        add("--format", choices=("jsonl", "csv", "parquet"), help="default: by the name of FILE, else jsonl")
        add("-o", "--output", metavar="FILE", help="default: standard output")
        add("--bom", action="store_true", help="begin a CSV file with the mark by which Excel knows UTF-8")
        add("--from-id", type=int, metavar="ID", help="the first id")
        add("--to-id", type=int, metavar="ID", help="the last id")
        add("--since", metavar="TIME", help="crawled on or after this date or ISO time")
        add("--until", metavar="TIME", help="crawled up to the end of this date, or before this time")
        add("--timezone", metavar="ZONE", default="UTC", help="of --since and --until (default: UTC)")
        add("--host", help="with or without www.")
        add("--author", metavar="NAME", help="one whole name")
        validity = parser.add_mutually_exclusive_group()
        validity.add_argument("--valid", action="store_const", const=True, help="only valid links")
        validity.add_argument(
            "--invalid", dest="valid", action="store_const", const=False, help="only dead ones"
        )

    def execute(self, config: Config, args: list[str], opts: argparse.Namespace) -> None:
        from shardcrawl.pipelines.moments import parse_zone
        from shardcrawl.pipelines.store import open_store
        from shardcrawl.pipelines.transfer.export import Filters, export, open_output

        path = None if opts.output in (None, "-") else user_path(opts.output)
        format = _format(opts, path)
        zone = parse_zone(opts.timezone)
        since = _time("--since", opts.since, zone, timedelta())
        until = _time("--until", opts.until, zone, WHOLE_DAY)
        if since and until and since >= until:
            raise ConfigError("--until is not after --since, so no row could match. Swap them.")
        if opts.to_id is not None and (opts.from_id or 1) > opts.to_id:
            raise ConfigError("--to-id is below the first id. Ids start at 1, or at --from-id.")
        filters = Filters(opts.from_id, opts.to_id, since, until, opts.host, opts.author, opts.valid)
        with open_store(config, read_only=True) as store, open_output(path) as output:
            count = export(store, output, format, filters, config.number("OUTAGE_SECONDS"))
        if sys.stderr.isatty() and (path or not count):
            print(f"Exported {count:,} rows from {store.location}.", file=sys.stderr)


def _format(opts: argparse.Namespace, path: Path | None) -> str:
    suffix = path.suffix.lower() if path else ""
    if suffix in _NOT_WRITTEN and not opts.format:
        raise ConfigError(f"export writes no {suffix} files. End the name in .jsonl, .csv or .parquet.")
    format: str = opts.format or _SUFFIXES.get(suffix, "jsonl")
    if format == "parquet" and not path and sys.stdout.isatty():
        raise ConfigError("Parquet is not text. Name a file with -o.")
    if opts.bom and format != "csv":
        raise ConfigError("--bom is for CSV. Add --format csv.")
    return "csv-bom" if opts.bom else format


def _time(flag: str, text: str | None, zone: tzinfo, into_day: timedelta) -> datetime | None:
    try:
        return None if text is None else parse_moment(text, into_day=into_day, zone=zone)
    except ValueError:
        raise ConfigError(
            f"{flag} is {text!r}. Write it like 2024-01-31 or 2024-01-31T08:30+08:00."
        ) from None
