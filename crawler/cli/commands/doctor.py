"""`doctor`: check a project's settings and servers, and list what will differ."""

import argparse
import json

from shardcrawl.crawler.cli.command import LibraryCommand
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import ShardcrawlError
from shardcrawl.pipelines.words import plural


class Command(LibraryCommand):
    summary = "Check the settings and servers of the project here, and list what will differ"
    example = "shardcrawl doctor"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("--json", action="store_true", help="print a list of JSON objects")

    def execute(self, config: Config, args: list[str], opts: argparse.Namespace) -> None:
        from shardcrawl.crawler.cli.doctor import examine

        assert self.settings
        findings = examine(self.settings)
        if opts.json:
            print(json.dumps([finding._asdict() for finding in findings], indent=2))
        else:
            print("\n".join(f"{level:8} {text}" for level, text in findings))
        if errors := sum(finding.level == "error" for finding in findings):
            raise ShardcrawlError(f"Found {plural(errors, 'error')}. A crawl would fail.")
