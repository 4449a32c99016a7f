"""Gets the page that `extract` was given, from a file or from the web, and explains it."""

import json
import re
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from shardcrawl.crawler.cli.command import print_error
from shardcrawl.crawler.download.pages import Reader, ReadSettings
from shardcrawl.crawler.download.single import Fetched, fetch_page
from shardcrawl.crawler.extract import Headers, NextRequest, explain
from shardcrawl.crawler.extract.rules import SiteRule, load_rules
from shardcrawl.crawler.extract.urls import start_url
from shardcrawl.crawler.sites import Sites
from shardcrawl.pipelines.config import Config, user_path
from shardcrawl.pipelines.errors import ConfigError, ShardcrawlError
from shardcrawl.pipelines.store import open_store
from shardcrawl.pipelines.words import printable

FILE_URL = "http://saved.invalid/page"  # Stands in for a file's address. It speaks for no kind of page.


class GivenPage(NamedTuple):
    fetched: Fetched
    rule: SiteRule | None
    fetched_at: datetime | None  # None for a file, whose age is not known.


def locate(
    config: Config, source: str, saved_from: str | None, rules_path: str | None
) -> tuple[str, SiteRule | None]:
    """The page's address, and the rule that covers it: from the file of rules, or else from the store."""
    rules = load_rules(rules_path) if rules_path else []
    if not names_file(source):
        url = start_url(source)
    elif saved_from:
        url = start_url(saved_from)
    else:
        url = rules[0].start[0] if len(rules) == 1 else FILE_URL
    covering = [rule for rule in rules if url in rule.start] or [rule for rule in rules if rule.on_site(url)]
    if rules and not covering:
        raise ConfigError(f"No site in {rules_path} covers {url}. Check its `start`, or give --url.")
    return url, covering[0] if covering else _listed_rule(config, url)


def load(config: Config, source: str, url: str, rule: SiteRule | None) -> GivenPage:
    """`url` stands for the address of a file."""
    if names_file(source):
        most_bytes = config.integer("DOWNLOAD_MAXSIZE") or 2**31
        return GivenPage(_from_file(user_path(source), url, most_bytes), rule, None)
    return GivenPage(fetch_page(config, source, rule, trusted=True), rule, datetime.now(UTC))


def explain_page(config: Config, given: GivenPage, *, keep_all: bool, as_json: bool) -> None:
    body, headers, request, rendered, drawing = given.fetched

    reader = Reader(
        ReadSettings.from_config(config), request, headers, given.rule, given.fetched_at, keep_all
    )
    page = (drawing and reader.drawn(drawing)) or reader.plain(body)
    if as_json:
        shown = explain.as_json(page, request.url) | {"rendered": rendered}
        print(json.dumps(shown, ensure_ascii=False, indent=2))
    else:
        first, *others = explain.as_lines(page, request.url)
        print(first + (", as a browser draws it" if rendered else ""), *others, sep="\n")
    if drawing and (trouble := drawing.trouble or drawing.missing):
        print(printable(f"shardcrawl: The page was not fully drawn: {trouble}."), file=sys.stderr)


def _listed_rule(config: Config, url: str) -> SiteRule | None:
    """The rule that the list of sites has for a page. A store that is down does not stop the reading."""
    try:
        with open_store(config, read_only=True) as store:
            return Sites(store).rule_for(url)
    except ShardcrawlError as error:
        print_error(f"The page is read without any saved rule. {error}")
        return None


def _from_file(path: Path, url: str, most_bytes: int) -> Fetched:
    try:
        with path.open("rb") as file:
            body = file.read(most_bytes + 1)
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}. Give a saved page or a URL.") from None
    if len(body) > most_bytes:
        raise ConfigError(f"{path} is larger than {most_bytes:,} bytes. Raise DOWNLOAD_MAXSIZE.")
    is_html = path.suffix.lower() in (".html", ".htm")
    return Fetched(body, Headers("text/html" if is_html else ""), NextRequest(url))


def names_file(text: str) -> bool:
    """A missing `page.html` is a file that is not there, not a host to look up."""
    if "://" in text:
        return False
    first = text.partition("/")[0]
    is_host = re.fullmatch(r"localhost|.*:\d+|\[.*\]|[^.]+(?:\.[^.]+)+", first)
    is_saved = re.search(r"\.(?:[sx]?html?|xml|json|rss|atom|txt|gz)$", first, re.IGNORECASE)
    return (len(text) < 250 and Path(text).exists()) or not is_host or is_saved is not None
