"""`shardcrawl export`."""

import argparse
import sys
from datetime import UTC
from pathlib import Path

from shardcrawl.crawler.cli.command import LibraryCommand
from shardcrawl.pipelines.config import Config, user_path
from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.moments import parse_span, parse_zone

_SUFFIXES = {".csv": "csv", ".parquet": "parquet", ".xlsx": "xlsx"}
_NOT_WRITTEN = (".xls", ".ods", ".tsv", ".gz", ".zip")


class Command(LibraryCommand):
    summary = "Write stored posts as JSON Lines, CSV, XLSX or Parquet"
    example = "shardcrawl export --published-since yesterday --timezone Asia/Shanghai -o posts.xlsx"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        add = parser.add_argument
        add("--format", choices=("jsonl", *_SUFFIXES.values()), help="default: by FILE's name, else jsonl")
        add("-o", "--output", metavar="FILE", help="default: standard output")
        add("--bom", action="store_true", help="begin a CSV file with the bytes by which Excel knows UTF-8")
        add("--from-id", type=int, metavar="ID", help="the first id")
        add("--to-id", type=int, metavar="ID", help="the last id")
        add("--since", metavar="TIME", help="crawled on or after this date or ISO time, today or yesterday")
        add("--until", metavar="TIME", help="crawled up to the end of this date, or before this time")
        add("--published-since", metavar="TIME", help="like --since, by the published time")
        add("--published-until", metavar="TIME", help="like --until, by the published time")
        add("--timezone", metavar="ZONE", default="UTC", help="of those four, and of XLSX (default: UTC)")
        add("--local-times", action="store_true", help="write times in --timezone, with their offset")
        add("--columns", metavar="NAME,...", help="as in published_at,title,author,url")
        add("--sort", metavar="NAME,...", help="as in host,published_at:desc (default: id)")
        add("--versions", action="store_true", help="superseded and hidden rows too")
        add("--failing", action="store_true", help="only links whose last check failed, with the cause")
        add("--host", help="with or without www.")
        add("--sighted", action="store_true", help="with --host: also posts that were seen again there")
        add("--author", metavar="NAME", help="one whole name")
        validity = parser.add_mutually_exclusive_group()
        validity.add_argument("--valid", action="store_const", const=True, help="only valid links")
        validity.add_argument(
            "--invalid", dest="valid", action="store_const", const=False, help="only dead ones"
        )

    def execute(self, config: Config, args: list[str], opts: argparse.Namespace) -> None:
        from shardcrawl.pipelines.store import open_store
        from shardcrawl.pipelines.transfer.export import Filters, export, open_output
        from shardcrawl.pipelines.transfer.fields import known_field
        from shardcrawl.pipelines.transfer.sorting import Order

        path = None if opts.output in (None, "-") else user_path(opts.output)
        format = _format(opts, path)
        zone = parse_zone(opts.timezone)
        if opts.to_id is not None and (opts.from_id or 1) > opts.to_id:
            raise ConfigError("--to-id is below the first id. Ids start at 1, or at --from-id.")
        if opts.sighted and not opts.host:
            raise ConfigError("--sighted widens a filter by site. Add --host.")
        filters = Filters(
            opts.from_id,
            opts.to_id,
            *parse_span(opts.since, opts.until, zone),
            opts.host,
            opts.author,
            opts.valid,
            *parse_span(opts.published_since, opts.published_until, zone, "--published-"),
            zone=zone,
            sighted=opts.sighted,
            versions=opts.versions,
            failing=opts.failing,
        )
        columns = list(dict.fromkeys(known_field(name, "--columns") for name in _names(opts.columns)))
        orders = [Order.parse(name) for name in _names(opts.sort)]
        with open_store(config, read_only=True) as store, open_output(path) as output:
            count = export(
                store,
                output,
                format,
                filters,
                config.number("OUTAGE_SECONDS"),
                columns=columns,
                orders=orders,
                zone=zone if opts.local_times or format == "xlsx" else UTC,
            )
        if sys.stderr.isatty() and (path or not count):
            print(f"Exported {count:,} rows from {store.location}.", file=sys.stderr)


def _format(opts: argparse.Namespace, path: Path | None) -> str:
    suffix = path.suffix.lower() if path else ""
    if suffix in _NOT_WRITTEN and not opts.format:
        raise ConfigError(
            f"export writes no {suffix} files. End the name in .jsonl, .csv, .xlsx or .parquet."
        )
    format: str = opts.format or _SUFFIXES.get(suffix, "jsonl")
    if format in ("parquet", "xlsx") and not path and sys.stdout.isatty():
        raise ConfigError(f"A file of the format {format} is not text. Name a file with -o.")
    if opts.bom and format != "csv":
        raise ConfigError("--bom is for CSV. Add --format csv.")
    return "csv-bom" if opts.bom else format


def _names(text: str | None) -> list[str]:
    return (text or "").replace(",", " ").replace("，", " ").split()
