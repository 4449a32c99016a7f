"""`extract`: what would be stored for one page, and why. It also teaches a site's rule by example."""

import argparse

from scrapy.exceptions import UsageError

from shardcrawl.crawler.cli.command import LibraryCommand
from shardcrawl.pipelines.config import Config


class Command(LibraryCommand):
    summary = "Show what would be stored for one page, and why"
    example = "shardcrawl extract https://example.org/blog/hello"
    arguments = "URL|FILE"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("--url", help="the address that FILE was saved from")
        parser.add_argument("--sites", metavar="FILE", help="apply the site rule that covers the page")
        parser.add_argument("--keep", choices=("posts", "all"), default="posts", help="as in a crawl")
        parser.add_argument("--json", action="store_true", help="print all of it as JSON, with the links")

    def execute(self, config: Config, args: list[str], opts: argparse.Namespace) -> None:
        from shardcrawl.crawler.cli import one_page

        if len(args) != 1:
            raise UsageError("give one URL or one file", print_help=False)
        page = one_page.load(config, args[0], opts.url, opts.sites)
        one_page.explain_page(config, page, keep_all=opts.keep == "all", as_json=opts.json)
