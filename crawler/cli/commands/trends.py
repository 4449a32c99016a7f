import argparse
import json
import sys
from datetime import datetime, timedelta, tzinfo
from functools import partial

from scrapy.exceptions import UsageError

from shardcrawl.crawler.cli.bar import Show, progress_bar
from shardcrawl.crawler.cli.command import LibraryCommand
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.moments import parse_moment, parse_zone
from shardcrawl.pipelines.words import printable

_RISING_WINDOW = "24h"
_MOST_VALUES = 10**9


class Command(LibraryCommand):
    summary = "List the most frequent, or the rising, authors, hosts, titles or terms"
    example = "shardcrawl trends --by term --window 24h --rising"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        add = parser.add_argument
        add("--by", default="term", metavar="KIND", help="author, host, title or term (default: %(default)s)")
        add("--window", help=f"such as 6h, 7d or 2w (default: all, or {_RISING_WINDOW} with --rising)")
        add("--until", metavar="TIME", help="end the window with this day or hour, such as yesterday")
        add("--timezone", default="UTC", metavar="ZONE", help="where days begin (default: %(default)s)")
        add("-n", "--top", type=int, default=20, metavar="N", help="values to list (default: %(default)s)")
        add("--rising", action="store_true", help="rank by the gain over the window before")
        add("--json", action="store_true", help='print a list of {"value", "count"}')
        add("--rebuild", action="store_true", help="count everything again first")

    def execute(self, config: Config, args: list[str], opts: argparse.Namespace) -> None:
        from shardcrawl.pipelines import trends
        from shardcrawl.pipelines.store import open_store
        from shardcrawl.pipelines.trends.values import Kind

        Kind.named(opts.by)
        zone = parse_zone(opts.timezone)
        until = _time(opts.until, zone) if opts.until else None
        window = trends.Window.parse(opts.window or (_RISING_WINDOW if opts.rising else "all"), until, zone)
        if window is None and (opts.rising or opts.until):
            raise UsageError("--rising and --until need a --window, such as 24h or 7d", print_help=False)
        if opts.top < 1:
            raise UsageError("--top must be at least 1", print_help=False)
        limit = min(opts.top, _MOST_VALUES)
        with open_store(config, read_only=True) as store:
            if store.identity:  # A look at an absent store does not make one.
                with open_store(config) as writable, progress_bar() as show:
                    if opts.rebuild:
                        trends.rebuild(writable)
                    trends.update(writable, config, progress=partial(_report_progress, show))
            if window and opts.rising:
                found = trends.rising(store, opts.by, window, limit)
            else:
                found = trends.top(store, opts.by, window, limit)
            lag = trends.lag(store, config)
        if opts.json:
            print(json.dumps([trend.as_json() for trend in found], ensure_ascii=False))
        else:
            width = max((len(f"{trend.count:,}") for trend in found), default=0)
            for trend in found:
                gain = "" if trend.before is None else f"{trend.gain:>+{width + 1},}  "
                print(f"{trend.count:>{width},}  {gain}{printable(trend.value)}")
            if not found:
                print(
                    f"Nothing to list among the {lag.counted:,} items in {store.location}.", file=sys.stderr
                )
        if lag.counter == "spark" and lag.behind:
            print(f"Spark is counting, and is {lag.behind:,} items behind the store.", file=sys.stderr)


def _time(text: str, zone: tzinfo) -> datetime:
    """A date alone stands for its last hour."""
    try:
        return parse_moment(text, into_day=timedelta(hours=23), zone=zone)
    except ValueError:
        raise UsageError(
            "--until takes a date, yesterday, or an ISO time such as 2026-01-31T08:00", print_help=False
        ) from None


def _report_progress(show: Show, counted: int, stored: int) -> None:
    if counted < stored:  # A single batch needs no bar.
        show("counting", counted, stored)
