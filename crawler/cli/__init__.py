"""The `shardcrawl` script: the project's Scrapy commands, from any folder."""

import gc
import os
import sys
from importlib import import_module
from pkgutil import iter_modules

_EXIT_CLOSED_PIPE = 141  # What a shell reports of any program that writes to one.


def main() -> None:
    gc.set_threshold(20_000)  # Imports make many objects and no garbage.
    try:
        try:
            if all(argument.startswith("-") for argument in sys.argv[1:]):
                _list_commands()
            else:
                _run_command()
        finally:
            if sys.stdout:
                sys.stdout.flush()
    except BrokenPipeError:
        # The reader has enough, as with `| head`. Keep Python from flushing into the closed pipe.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(_EXIT_CLOSED_PIPE)


def _list_commands() -> None:
    """Scrapy's own list would call the script `scrapy`, and mix a dozen commands of its own in."""
    commands = import_module(f"{__name__}.commands")
    print("Usage: shardcrawl COMMAND [options]\n")
    for _, name, _ in iter_modules(commands.__path__):
        print(f"  {name:9}{import_module(f'{commands.__name__}.{name}').Command().short_desc()}")
    print("\n`shardcrawl COMMAND -h` gives the options. Scrapy's commands, such as `shell`, work too.")


def _run_command() -> None:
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
