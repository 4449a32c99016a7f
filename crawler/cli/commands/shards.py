import argparse
import json
import re
import sys

from scrapy.exceptions import UsageError

from shardcrawl.crawler.cli.bar import progress_bar
from shardcrawl.crawler.cli.command import LibraryCommand
from shardcrawl.crawler.cli.upkeep import open_existing_store
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.store import Shard, open_store, upgrade
from shardcrawl.pipelines.store.move import move_shard


class Command(LibraryCommand):
    summary = "List the shards, migrate old ones, or move a sealed one to another MySQL server"
    example = "shardcrawl shards move items_0001 db2:3306/archive (or back, with the destination `primary`)"
    arguments = "[migrate | move SHARD DESTINATION]"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("--json", action="store_true", help="print the shards as JSON")

    def execute(self, config: Config, args: list[str], opts: argparse.Namespace) -> None:
        if args == ["migrate"]:
            with open_existing_store(config, read_only=False) as store, progress_bar() as progress:
                upgrade.migrate(store.catalog, progress)
                shards = store.shards()
        elif args:
            shards = [_move(config, args)]
        else:
            with open_store(config, read_only=True) as store:
                shards = store.shards()
            if not shards and not opts.json:
                print(f"No shards yet in {store.location}.")
                return
        listing = [_describe(shard) for shard in shards]
        print(json.dumps(listing, indent=2) if opts.json else _table(listing))


def _move(config: Config, args: list[str]) -> Shard:
    match = len(args) == 3 and args[0] == "move" and re.fullmatch(r"(?:items_)?([0-9]{1,9})", args[1])
    if not match:
        raise UsageError("write it as: shardcrawl shards move items_0001 db2:3306/archive", print_help=False)
    with open_existing_store(config, read_only=False) as store, progress_bar() as progress:
        shard = move_shard(store, int(match[1]), args[2], progress)
    if shard.server:
        print(
            f"shardcrawl: the view `items` no longer covers {shard.name}; commands and crawls still do. "
            f"Back up {shard.server} too.",
            file=sys.stderr,
        )
    return shard


def _describe(shard: Shard) -> dict[str, int | str]:
    return {
        "name": shard.name,
        "first_id": shard.first_id,
        "last_id": shard.last_id,
        "rows": shard.rows,
        "state": shard.state,
        "server": shard.server or "primary",
    }


def _table(listing: list[dict[str, int | str]]) -> str:
    from shardcrawl.crawler.cli.tables import table

    return "\n".join(table(list(listing[0]), (list(entry.values()) for entry in listing)))
