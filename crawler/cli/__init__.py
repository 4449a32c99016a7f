"""The `shardcrawl` script: the project's Scrapy commands, from any folder."""

import gc
import sys


def main() -> None:
    gc.set_threshold(20_000)  # Imports make many objects and no garbage.
    from scrapy.cmdline import execute

    from shardcrawl.crawler.cli.command import print_error
    from shardcrawl.crawler.cli.project import command_settings
    from shardcrawl.pipelines.errors import ShardcrawlError

    try:
        settings = command_settings()
    except ShardcrawlError as error:
        print_error(error)
        sys.exit(1)
    execute(sys.argv, settings)
