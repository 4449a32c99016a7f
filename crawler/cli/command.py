"""What the commands share: settings, one-line errors and exit codes."""

import argparse
import io
import logging
import os
import sys
from abc import abstractmethod
from typing import ClassVar

from scrapy.commands import ScrapyCommand
from scrapy.exceptions import UsageError

from shardcrawl.pipelines.config import Config, hide_passwords, unknown_variables
from shardcrawl.pipelines.errors import ShardcrawlError

EXIT_INTERRUPTED = 130


def print_error(error: object) -> None:
    print(f"shardcrawl: {hide_passwords(str(error))}", file=sys.stderr)


class LibraryCommand(ScrapyCommand):
    """A command that calls the library and starts no crawl."""

    requires_project = True
    requires_crawler_process = False

    summary: ClassVar[str]
    example: ClassVar[str]
    arguments: ClassVar[str] = ""  # The positional arguments, as the usage line shows them.

    def syntax(self) -> str:
        return f"[options] {self.arguments}".strip()

    def short_desc(self) -> str:
        return self.summary

    def long_desc(self) -> str:
        return f"{self.summary}. Example: {self.example}"

    @abstractmethod
    def execute(self, config: Config, args: list[str], opts: argparse.Namespace) -> None:
        """Do the work. Raise `ShardcrawlError` to fail with one line, `UsageError` for bad arguments."""

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        # Scrapy hands options that it does not know to the command as arguments.
        unknown = [arg for arg in args if arg.startswith("--") or not self.arguments]
        if unknown:
            raise UsageError(f"unknown argument {hide_passwords(unknown[0])}", print_help=False)
        logging.basicConfig(level=(opts.loglevel or "WARNING").upper(), format="shardcrawl: %(message)s")
        for warning in unknown_variables():
            print_error(warning)
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # A terminal's encoding may lack Chinese.
        try:
            self.execute(Config.from_settings(self.settings), args, opts)
            sys.stdout.flush()
        except ShardcrawlError as error:
            print_error(error)
            self.exitcode = 1
        except KeyboardInterrupt:
            self.exitcode = EXIT_INTERRUPTED
        except BrokenPipeError:
            # The reader has enough, as with `| head`. Keep Python from flushing into the closed pipe.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
