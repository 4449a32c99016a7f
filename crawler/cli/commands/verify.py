import argparse
import json
from dataclasses import asdict

from shardcrawl.crawler.cli.bar import progress_bar
from shardcrawl.crawler.cli.command import LibraryCommand
from shardcrawl.crawler.cli.upkeep import open_existing_store
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import FormatError
from shardcrawl.pipelines.store.verify import rebuild_filters, verify


class Command(LibraryCommand):
    summary = "Check ids, ranges, keys, filters and posts across all shards"
    example = "shardcrawl verify --rebuild-filters"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("--rebuild-filters", action="store_true", help="first build every filter anew")
        parser.add_argument("--json", action="store_true", help="print the report as JSON")

    def execute(self, config: Config, args: list[str], opts: argparse.Namespace) -> None:
        with (
            open_existing_store(config, read_only=not opts.rebuild_filters) as store,
            progress_bar() as progress,
        ):
            rebuilt = rebuild_filters(store, progress) if opts.rebuild_filters else 0
            report = verify(store, progress)
        if opts.json:
            print(json.dumps(asdict(report) | {"rebuilt_filters": rebuilt}, indent=2))
        else:
            if opts.rebuild_filters:
                print(f"Filters rebuilt: {rebuilt:,}")
            for line in (*report.problems, *report.notes):
                print(line)
            print(
                f"Rows checked: {report.rows:,}. Shards: {report.shards:,}. Problems: {len(report.problems)}."
            )
        if report.problems:
            raise FormatError(f"The store in {store.location} is damaged. The report names each fix.")
