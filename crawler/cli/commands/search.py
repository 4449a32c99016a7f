import argparse
import os
import sys
from functools import partial

from shardcrawl.crawler.cli.bar import progress_bar
from shardcrawl.crawler.cli.command import LibraryCommand
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.search import require_extra
from shardcrawl.pipelines.search.query import MAX_PAGE_SIZE, PAGE_SIZE, SORTS, Query, QueryError
from shardcrawl.pipelines.store import open_store


class Command(LibraryCommand):
    summary = "Find items by the words of their title and author"
    example = "shardcrawl search 数据库 redis --host example.org --sort newest"
    arguments = "[WORDS]"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        add = parser.add_argument
        add("--author", default="", metavar="NAME", help="only this author, by the whole name")
        add("--host", default="", help="only this host; *.example.org covers its subdomains too")
        add("--sighted", action="store_true", help="with --host: also posts that were sighted there")
        add("--since", default="", metavar="DATE", help="crawled on or after this day or ISO time")
        add("--until", default="", metavar="DATE", help="crawled by the end of this day, or before this time")
        add("--published-since", default="", metavar="DATE", help="like --since; yesterday is a day too")
        add("--published-until", default="", metavar="DATE", help="like --until, by published time")
        add("--timezone", default="UTC", metavar="ZONE", help="where days begin (default: %(default)s)")
        add("--valid", action="store_true", help="leave out dead links")
        add("--sort", choices=SORTS, default=SORTS[0], help="default: %(default)s")
        add("-n", "--limit", type=int, default=PAGE_SIZE, help=f"results to show, at most {MAX_PAGE_SIZE}")
        add("--cursor", default="", help="go on from an earlier page")
        add("--json", action="store_true", help="print what /api/items returns")
        add("--rebuild", action="store_true", help="make the index again from the store first")

    def execute(self, config: Config, args: list[str], opts: argparse.Namespace) -> None:
        require_extra()
        from shardcrawl.pipelines.search import terminal
        from shardcrawl.pipelines.search.indexer import Indexer
        from shardcrawl.pipelines.search.results import Finder

        query = Query.from_text(
            " ".join(args),
            opts.author,
            opts.host,
            opts.since,
            opts.until,
            opts.valid,
            opts.sort,
            published_since=opts.published_since,
            published_until=opts.published_until,
            timezone=opts.timezone,
            sighted=opts.sighted,
        )
        if opts.sighted and not opts.host:
            raise QueryError("--sighted needs --host, such as: --host example.org --sighted")
        if not 1 <= opts.limit <= MAX_PAGE_SIZE:
            raise QueryError(f"--limit must be from 1 to {MAX_PAGE_SIZE}. Use --cursor for further pages.")
        with open_store(config, read_only=True) as store, Indexer(config, store.location) as indexer:
            if opts.rebuild:
                indexer.folder.ask_for_rebuild()
            if opts.rebuild or not query.is_listing:
                with progress_bar() as show:
                    indexer.catch_up(store, partial(show, "indexing"))
            page = Finder(store, indexer.snapshot).page(query, opts.cursor, opts.limit)
            if opts.json:
                print(terminal.as_json(page), flush=True)
                return
            colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
            for item in page.items:
                print(terminal.as_text(item, query.clauses, colour, query.zone), flush=True)
            print(terminal.summary(page, store.location), file=sys.stderr)
