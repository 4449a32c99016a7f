"""`reread`: fetch stored posts again, under today's rules."""

import argparse

from shardcrawl.crawler.cli.command import LibraryCommand
from shardcrawl.pipelines.config import Config


class Command(LibraryCommand):
    summary = "Fetch stored posts again, and mend or hide their rows under today's rules"
    example = "shardcrawl reread --host blog.example.org --sites sites.toml"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        posts = parser.add_mutually_exclusive_group(required=True)
        posts.add_argument("--host", help="every post of this host")
        posts.add_argument("--url", help="the post at this URL")
        parser.add_argument(
            "--sites",
            metavar="FILE",
            default="",
            help="site rules (default: those of the list or the last crawl)",
        )

    def execute(self, config: Config, args: list[str], opts: argparse.Namespace) -> None:
        import logging

        from shardcrawl.crawler.cli.run import run_crawl
        from shardcrawl.crawler.extract.rules import load_rules
        from shardcrawl.crawler.spiders.recheck.reread import SPIDER, queue_rereads

        if opts.sites:
            load_rules(opts.sites)  # A bad file is refused before anything is queued.
        queue_rereads(config, host=opts.host, url=opts.url, trusted=True)
        logging.getLogger().handlers.clear()  # The crawl brings its own.
        assert self.settings
        run_crawl(self.settings, SPIDER, {"sites": opts.sites})
