"""`alerts`: send a search's new posts, or sites that break, to a webhook or a service."""

import argparse
import json
import sys

from scrapy.exceptions import UsageError

from shardcrawl.crawler.cli.command import LibraryCommand
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.words import plural, printable


class Command(LibraryCommand):
    summary = "Be told of a search's new posts, or of sites that break and recover"
    example = "shardcrawl alerts add databases 数据库 --to https://example.org/hook"
    arguments = "add NAME [WORDS] | list | remove NAME | test NAME"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        add = parser.add_argument
        add("--to", metavar="URL", help="add: a JSON webhook, or an apprise URL such as tgram://TOKEN/CHAT")
        add("--author", default="", metavar="NAME", help="add: only this author, by the whole name")
        add("--host", default="", help="add: only this host; *.example.org covers its subdomains too")
        add("--all", action="store_true", help="add: every new post, instead of a search")
        add("--sites", action="store_true", help="add: sites that break or recover, instead of a search")
        add("--json", action="store_true", help="list: print a list with one object an alert")

    def execute(self, config: Config, args: list[str], opts: argparse.Namespace) -> None:
        from shardcrawl.pipelines import alerts
        from shardcrawl.pipelines.store import open_store

        match args:
            case ["add", name, *words]:
                search = _search(words, opts)
                with open_store(config) as store:
                    alert = alerts.add(store, config, name, opts.to, search, trusted=True)
                print(
                    f"Added {alert.name!r}. `crawl watch` and `serve` deliver it. Try it with `alerts test`."
                )
            case ["list"]:
                _list(config, as_json=opts.json)
            case ["remove", name]:
                with open_store(config) as store:
                    alerts.remove(store, name)
                print(f"Removed {name!r}.")
            case ["test", name]:
                with open_store(config, read_only=True) as store:
                    alerts.send_test(store, config, name)
                print("The test was delivered.")
            case _:
                raise UsageError(f"say: alerts {self.arguments}", print_help=False)


def _search(words: list[str], opts: argparse.Namespace) -> dict[str, str] | None:
    if not opts.to:
        raise UsageError("say where it goes, such as: --to https://example.org/hook", print_help=False)
    search = {"q": " ".join(words), "author": opts.author, "host": opts.host}
    has_search = any(text.strip() for text in search.values())
    if has_search + opts.all + opts.sites != 1:
        raise UsageError(
            "after the name, give either a search (words, --author, --host), or --all, or --sites",
            print_help=False,
        )
    return None if opts.sites else search


def _list(config: Config, *, as_json: bool) -> None:
    from shardcrawl.crawler.cli.tables import table
    from shardcrawl.pipelines import alerts
    from shardcrawl.pipelines.store import open_store

    with open_store(config, read_only=True) as store:
        found = alerts.saved(store)
    if as_json:
        print(json.dumps([alert.as_json() for alert in found], ensure_ascii=False))
        return
    if not found:
        print(f"There are no alerts. Add one like this: {Command.example}", file=sys.stderr)
    rows = []
    for alert in found:
        state = f"{plural(alert.failures, 'failure')}: {alert.error}" if alert.failures else "fine"
        rows.append([alert.name, _watched(alert.search), alert.shown_target, state])
    for line in table(["Name", "Watches", "Goes to", "State"], rows):
        print(printable(line))


def _watched(search: dict[str, str] | None) -> str:
    if search is None:
        return "the health of sites"
    return ", ".join(f"{name}: {text}" for name, text in search.items()) or "every new post"
