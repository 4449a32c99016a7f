"""The `shardcrawl` script: the project's Scrapy commands, from any folder."""

import gc
import os
import sys


def main() -> None:
    gc.set_threshold(20_000)  # Imports make many objects and no garbage.
    from scrapy.cmdline import execute

    os.environ["SCRAPY_SETTINGS_MODULE"] = "shardcrawl.settings"
    execute(sys.argv)
