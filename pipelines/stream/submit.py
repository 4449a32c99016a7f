"""`stream count` as a script for spark-submit. Settings come from the environment, or as NAME=VALUE."""

import argparse
import logging
import sys

from shardcrawl.pipelines.config import Config, hide_passwords
from shardcrawl.pipelines.errors import ShardcrawlError
from shardcrawl.pipelines.store import open_store
from shardcrawl.pipelines.stream.job import Job


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("settings", nargs="*", metavar="NAME=VALUE")
    parser.add_argument("--once", action="store_true", help="count what is published by now, and end")
    options = parser.parse_intermixed_args()
    if not all("=" in setting for setting in options.settings):
        parser.error("give each setting as NAME=VALUE")
    logging.basicConfig(format="shardcrawl: %(message)s")
    config = Config(dict(setting.split("=", 1) for setting in options.settings))
    try:
        with open_store(config) as store:
            print(f"Counted {Job(store, config).run(once=options.once):,} items.")
    except ShardcrawlError as error:
        sys.exit(f"shardcrawl: {hide_passwords(str(error))}")


if __name__ == "__main__":
    main()
