"""`shardcrawl load`."""

import argparse
import logging

from scrapy.exceptions import UsageError

from shardcrawl.crawler.cli.command import LibraryCommand
from shardcrawl.pipelines.config import Config


class Command(LibraryCommand):
    summary = "Bring in rows from a file or a MySQL table"
    example = "shardcrawl load mysql://me:secret@db/old --table posts --timezone Asia/Shanghai --mark-seen"
    arguments = "FILE|mysql://..."

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        add = parser.add_argument
        add("--table", help="the MySQL table")
        add(
            "--map",
            action="append",
            default=[],
            metavar="FIELD=COLUMN",
            help="as in title=Headline; repeatable",
        )
        add("--timezone", metavar="ZONE", help="of times that name none, as in Asia/Shanghai (default: UTC)")
        add("--date-order", choices=("dmy", "mdy", "ymd"), help="of dates such as 01/02/2024")
        add("--mark-seen", action="store_true", help="keep crawls from fetching these URLs for SEEN_TTL")
        add("--dry-run", action="store_true", help="show the first rows and every fault, and store nothing")
        add("--restart", action="store_true", help="read from the start, whatever was loaded before")
        add("--format", choices=("csv", "tsv", "jsonl", "xlsx", "parquet"), help="default: by the content")
        add("--encoding", help="as in gbk (default: by the content)")
        add("--delimiter", metavar="CHARACTER", help="default: by the header")
        add("--columns", metavar="NAME,...", help="the columns of a file with no header")
        add("--sheet", metavar="NAME", help="default: every sheet with a title column")
        add("--json", action="store_true", help="print the report as JSON")

    def execute(self, config: Config, args: list[str], opts: argparse.Namespace) -> None:
        from shardcrawl.crawler.cli.loading import run_load
        from shardcrawl.pipelines.moments import parse_zone
        from shardcrawl.pipelines.transfer.columns import Naming
        from shardcrawl.pipelines.transfer.load import LoadOptions
        from shardcrawl.pipelines.transfer.sources.base import ReadOptions

        if len(args) != 1:
            raise UsageError("give one file, or one mysql:// URL with --table", print_help=False)
        if not opts.loglevel:
            logging.getLogger("shardcrawl.pipelines.transfer").setLevel(logging.INFO)
        read = ReadOptions(
            naming=Naming.parse(opts.map),
            format=opts.format,
            encoding=opts.encoding,
            delimiter="\t" if opts.delimiter in ("\\t", "tab") else opts.delimiter,
            columns=opts.columns and tuple(name.strip() for name in opts.columns.split(",")),
            sheet=opts.sheet,
            table=opts.table,
        )
        zone = None if opts.timezone is None else parse_zone(opts.timezone)
        options = LoadOptions(read, zone, opts.date_order, opts.restart)
        run_load(config, args[0], options, mark_seen=opts.mark_seen, dry_run=opts.dry_run, as_json=opts.json)
