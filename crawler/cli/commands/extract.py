"""`extract`: what would be stored for one page, and why."""

import argparse
import json
import re
from datetime import UTC, datetime
from pathlib import Path

from scrapy.exceptions import UsageError

from shardcrawl.crawler.cli.command import LibraryCommand
from shardcrawl.pipelines.config import Config, user_path
from shardcrawl.pipelines.errors import ConfigError

FILE_URL = "http://saved.invalid/page"  # Stands in for a file's address. It speaks for no kind of page.


class Command(LibraryCommand):
    summary = "Show what would be stored for one page, and why"
    example = "shardcrawl extract https://example.org/blog/hello"
    arguments = "URL|FILE"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("--url", help="the address that FILE was saved from")
        parser.add_argument("--sites", metavar="FILE", help="apply the site rule that covers the page")
        parser.add_argument("--keep", choices=("posts", "all"), default="posts", help="as in a crawl")
        parser.add_argument("--json", action="store_true", help="print all of it as JSON, with the links")

    def execute(self, config: Config, args: list[str], opts: argparse.Namespace) -> None:
        from shardcrawl.crawler.download.single import Fetched, fetch_page
        from shardcrawl.crawler.extract import Headers, Limits, NextRequest, explain, read
        from shardcrawl.crawler.extract.rules import load_rules
        from shardcrawl.crawler.extract.urls import start_url

        if len(args) != 1:
            raise UsageError("give one URL or one file", print_help=False)
        is_file = _names_file(args[0])
        rules = load_rules(opts.sites) if opts.sites else []
        if is_file and not opts.url:
            url = rules[0].start[0] if len(rules) == 1 else FILE_URL
        else:
            url = start_url(opts.url if is_file else args[0])
        covering = [rule for rule in rules if url in rule.start] or [
            rule for rule in rules if rule.on_site(url)
        ]
        if rules and not covering:
            raise ConfigError(f"No site in {opts.sites} covers {url}. Check its `start`, or give --url.")
        rule = covering[0] if covering else None
        if is_file:
            path = user_path(args[0])
            headers = Headers("text/html" if path.suffix.lower() in (".html", ".htm") else "")
            fetched = Fetched(
                _read_file(path, config.integer("DOWNLOAD_MAXSIZE") or 2**31), headers, NextRequest(url)
            )
        else:
            fetched = fetch_page(config, url, rule, trusted=True)
        body, headers, request, _ = fetched
        page = read(
            body,
            request.url,
            headers,
            rule,
            opts.keep == "all",
            method=request.method,
            request_body=request.body,
            limits=Limits(config.integer("MAX_LINKS_PER_PAGE", 1), config.integer("SITEMAP_MAXSIZE", 1)),
            fetched_at=None if is_file else datetime.now(UTC),
        )
        if opts.json:
            print(json.dumps(explain.as_json(page, request.url), ensure_ascii=False, indent=2))
        else:
            print(*explain.as_lines(page, request.url), sep="\n")


def _read_file(path: Path, most_bytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            body = file.read(most_bytes + 1)
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}. Give a saved page or a URL.") from None
    if len(body) > most_bytes:
        raise ConfigError(f"{path} is larger than {most_bytes:,} bytes. Raise DOWNLOAD_MAXSIZE.")
    return body


def _names_file(text: str) -> bool:
    """A missing `page.html` is a file that is not there, not a host to look up."""
    if "://" in text:
        return False
    first = text.partition("/")[0]
    is_host = re.fullmatch(r"localhost|.*:\d+|\[.*\]|[^.]+(?:\.[^.]+)+", first)
    is_saved = re.search(r"\.(?:[sx]?html?|xml|json|rss|atom|txt|gz)$", first, re.IGNORECASE)
    return (len(text) < 250 and Path(text).exists()) or not is_host or is_saved is not None
