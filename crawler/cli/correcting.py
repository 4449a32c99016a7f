"""What `hide`, `unhide` and `erase` share: choosing posts, and showing them until `--yes` is given."""

import argparse
from abc import abstractmethod
from typing import ClassVar, Literal

from shardcrawl.crawler.cli.command import LibraryCommand
from shardcrawl.crawler.cli.upkeep import open_existing_store
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.corrections import Choice, Found, find
from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.store import Store
from shardcrawl.pipelines.words import plural, printable


class CorrectingCommand(LibraryCommand):
    verb: ClassVar[str]
    applies_to: ClassVar[Literal["versions", "current", "hidden"]]

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        many = "; give several, or repeat it"
        parser.add_argument("--id", type=int, nargs="+", action="extend", help=f"a row's or post's id{many}")
        parser.add_argument("--url", nargs="+", action="extend", help=f"any URL of a post{many}")
        parser.add_argument("--host", action="append", help="the posts of this host, with or without www.")
        parser.add_argument("--author", action="append", help="the posts that have this name as an author")
        parser.add_argument("--yes", action="store_true", help="do it; without this, only show the posts")

    def execute(self, config: Config, args: list[str], opts: argparse.Namespace) -> None:
        if not (opts.id or opts.url or opts.host or opts.author):
            raise ConfigError(f"Name the posts to {self.verb} with --id, --url, --host or --author.")
        choice = Choice(opts.id or (), opts.url or (), _once(opts, "host"), _once(opts, "author"))
        with open_existing_store(config, read_only=not opts.yes) as store:
            if opts.yes and (done := self.apply(store, config, choice)):
                print(done)
                return
            found = find(store, choice, self.applies_to)
            if found.post_ids:
                self.preview(choice, found)
            elif others := find(store, choice).post_ids:
                state = "hidden already" if self.applies_to == "current" else "not hidden"
                print(f"Nothing to {self.verb}: {plural(len(others), 'post')} found, {state}.")
            else:
                raise ConfigError("No post matches, so nothing was changed. Try `shardcrawl search`.")

    @abstractmethod
    def apply(self, store: Store, config: Config, choice: Choice) -> str:
        """Do it, and say what was done. '' if there was nothing to do."""

    def preview(self, choice: Choice, found: Found) -> None:
        from shardcrawl.crawler.cli.tables import table

        rows = ([row.post_id, row.title, row.author, row.url] for row in found.sample)
        print(printable("\n".join(table(["post", "title", "author", "url"], rows))))
        if more := len(found.post_ids) - len(found.sample):
            print(f"and {more:,} more")
        print(f"Nothing was changed. Add --yes to {self.verb} {plural(len(found.post_ids), 'post')}.")


def _once(opts: argparse.Namespace, name: str) -> str | None:
    values: list[str] = getattr(opts, name) or []
    if len(values) > 1:
        raise ConfigError(f"--{name} was given {len(values)} times. Run the command once for each.")
    return values[0] if values else None
