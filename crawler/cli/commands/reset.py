"""`reset`: forget the queue and the seen marks."""

import argparse
from contextlib import closing

from shardcrawl.crawler.cli.command import LibraryCommand
from shardcrawl.pipelines.config import Config


class Command(LibraryCommand):
    summary = "Forget the queue, the seen marks and the dead letters. Items stay"
    example = "shardcrawl reset --spider recheck"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("--spider", metavar="NAME", help="only this spider's (default: every spider's)")

    def execute(self, config: Config, args: list[str], opts: argparse.Namespace) -> None:
        from shardcrawl.crawler.frontier import open_frontier

        with closing(open_frontier(config)) as frontier:
            frontier.reset(opts.spider)
            print(f"Forgot the queue and the seen marks in {frontier.location}. No item was touched.")
