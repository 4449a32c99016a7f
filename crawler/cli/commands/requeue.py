"""`requeue`: try dead letters again."""

import argparse
from contextlib import closing

from shardcrawl.crawler.cli.command import LibraryCommand
from shardcrawl.pipelines.config import Config


class Command(LibraryCommand):
    summary = "Put dead letters back into the queue"
    example = "shardcrawl requeue --host blog.example.org"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("--spider", metavar="NAME", help="only this spider's")
        parser.add_argument("--host", help="only this host's")

    def execute(self, config: Config, args: list[str], opts: argparse.Namespace) -> None:
        from shardcrawl.crawler.extract.urls import start_url
        from shardcrawl.crawler.frontier import open_frontier
        from shardcrawl.crawler.frontier.naming import clock_of
        from shardcrawl.pipelines.words import plural

        host = clock_of(start_url(opts.host)) if opts.host else None
        with closing(open_frontier(config)) as frontier:
            count = frontier.requeue(opts.spider, host)
        print(
            f"Requeued {plural(count, 'dead letter')}." + (" The next crawl fetches them." if count else "")
        )
