"""`status`: queue, leases, hosts, nodes, dead letters and shards."""

import argparse
import json

from scrapy.exceptions import UsageError

from shardcrawl.crawler.cli.command import LibraryCommand
from shardcrawl.pipelines.config import Config


class Command(LibraryCommand):
    summary = "Show the queue, nodes, hosts, dead letters and shards"
    example = "shardcrawl status --json"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("--json", action="store_true", help="print one JSON object")
        parser.add_argument(
            "--limit", type=int, default=20, metavar="N", help="the most lines in a list (20)"
        )

    def execute(self, config: Config, args: list[str], opts: argparse.Namespace) -> None:
        from shardcrawl.crawler.cli import status

        if opts.limit < 1:
            raise UsageError("--limit must be at least 1", print_help=False)
        state = status.gather(config, opts.limit)
        print(json.dumps(state, indent=2) if opts.json else status.render(state, opts.limit))
