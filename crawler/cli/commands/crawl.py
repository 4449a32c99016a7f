"""`crawl`: Scrapy's command, with progress, a summary, honest exit codes and several processes."""

import argparse

from scrapy.commands import crawl
from scrapy.exceptions import UsageError

from shardcrawl.crawler.cli.command import print_error
from shardcrawl.pipelines.errors import ShardcrawlError


class Command(crawl.Command):
    requires_crawler_process = False  # Each forked process makes its own.

    def short_desc(self) -> str:
        return "Run a spider: site, watch or recheck"

    def long_desc(self) -> str:
        return f"{self.short_desc()}. Example: shardcrawl crawl site -a start=https://blog.example.org/"

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        from shardcrawl.crawler.cli.run import run_crawl

        if len(args) != 1:
            raise UsageError(
                'name one spider, and give URLs as an argument: crawl site -a start="URL URL"',
                print_help=False,
            )
        assert self.settings
        try:
            run_crawl(self.settings, args[0], opts.spargs)
        except ShardcrawlError as error:
            print_error(error)
            self.exitcode = 1
