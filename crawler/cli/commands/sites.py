"""`sites`: the list of sites that `crawl watch` follows."""

import argparse

from scrapy.exceptions import UsageError

from shardcrawl.crawler.cli.command import LibraryCommand
from shardcrawl.pipelines.config import Config

# Each action, with the options that it takes.
_ACTIONS = {
    "add": ("group", "name", "archive"),
    "import": ("group", "archive"),
    "export": ("group", "format", "output"),
    "list": ("group", "state", "json"),
    "show": ("json",),
    "remove": ("group",),
    "pause": ("group",),
    "resume": ("group",),
    "poll": ("group",),
}


class Command(LibraryCommand):
    summary = "Add, list, pause or remove the sites that `crawl watch` follows"
    example = "shardcrawl sites add blog.example.org --group tech"
    arguments = f"{'|'.join(_ACTIONS)} [URL... | FILE]"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        add = parser.add_argument
        add("--group", action="append", help="the sites of this group; with add or import, put them in it")
        add("--name", help="with add: what to call the site")
        add("--archive", action=argparse.BooleanOptionalAction, help="with add or import: take old posts too")
        add("--state", help="with list: only sites in this state, such as down")
        add("--json", action="store_true", default=None, help="with list or show: print JSON")
        add("--format", help="with export: opml, toml, csv or txt (default: by the file's name, or opml)")
        add("-o", "--output", metavar="FILE", help="with export: write to this file")

    def execute(self, config: Config, args: list[str], opts: argparse.Namespace) -> None:
        from shardcrawl.crawler.cli import sites

        if not args or args[0] not in _ACTIONS:
            raise UsageError(f"say what to do: {', '.join(_ACTIONS)}", print_help=False)
        action, *targets = args
        for option in {option for options in _ACTIONS.values() for option in options} - {*_ACTIONS[action]}:
            if getattr(opts, option) is not None:
                raise UsageError(f"`sites {action}` takes no --{option}", print_help=False)
        sites.run(action, config, targets, opts)
