"""`extract --title` and its kin: finds a rule from one corrected page, shows what it gives, and saves it."""

import argparse
import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

import tomlkit

from shardcrawl.crawler import teach
from shardcrawl.crawler.cli import one_page
from shardcrawl.crawler.extract import Item
from shardcrawl.crawler.extract.rules import SiteRule, load_rules
from shardcrawl.pipelines.config import Config, user_path
from shardcrawl.pipelines.decoding import decode
from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.hosts import bare_host, origin_of
from shardcrawl.pipelines.store import open_store
from shardcrawl.pipelines.words import printable


def run(config: Config, source: str, field: str, opts: argparse.Namespace) -> None:
    url, rule = one_page.locate(config, source, opts.url, opts.sites)
    needs_address = field == "not_a_post" or (opts.save and not opts.sites)
    if needs_address and one_page.names_file(source) and not opts.url:
        raise ConfigError(f"This needs the address that {source} was saved from. Give it with --url.")
    examples = _examples(config, source, url, rule, opts.others)
    lesson = examples.learn(field, getattr(opts, field))
    saved_in = _save(config, lesson, examples.rule, opts.sites) if opts.save else None
    if opts.json:
        print(json.dumps(lesson.as_json() | {"saved": bool(saved_in)}, ensure_ascii=False, indent=2))
        return
    print(*map(printable, _lines(lesson, field)), sep="\n")
    if saved_in:
        sites = f" --sites {opts.sites}" if opts.sites else ""
        print(
            f"\nSaved in {saved_in}.\nTo mend stored rows: shardcrawl reread --host {bare_host(url)}{sites}"
        )
    else:
        print("\nNothing was saved. If this is right, run it again with --save.")


def _examples(
    config: Config, source: str, url: str, rule: SiteRule | None, others: list[str]
) -> teach.Examples:
    are_files = set(map(one_page.names_file, (source, *others)))
    if len(are_files) > 1:
        raise ConfigError("Give the page and those to --try either all as URLs or all as files.")
    if not any(are_files):
        with open_store(config, read_only=True) as store:
            return teach.gather(config, store, url, others, trusted=True, rule=rule)
    # The other files' addresses are not known, so their names stand in.
    addresses = {source: url}
    for other in others:
        addresses.setdefault(other, f"{origin_of(url)}/{quote(Path(other).name)}")
    given = [one_page.load(config, each, address, rule) for each, address in addresses.items()]
    pages = tuple(teach.Example(page.fetched, page.fetched_at) for page in given)
    return teach.Examples(pages, rule or teach.plain_rule(url), trusted=True)


def _save(config: Config, lesson: teach.Lesson, rule: SiteRule, rules_path: str | None) -> str:
    """Returns where."""
    if not rules_path:
        with open_store(config) as store:
            site = teach.save(store, lesson)
        return f"the list of sites, under {site.key} ({site.mode})"
    # The file keeps its comments and its layout.
    path = user_path(rules_path).resolve()
    document: Any = tomlkit.parse(decode(path.read_bytes()))
    tables = document["site"] if isinstance(document["site"], list) else [document["site"]]
    table, taught = tables[load_rules(path).index(rule)], lesson.applied_to(rule)
    for key in ("author", "byline", lesson.key):
        if value := getattr(taught, key):
            table[key] = value
        else:
            table.pop(key, None)
    try:
        draft = Path(shutil.copy(path, path.with_name(f".{path.name}.partial")))  # It keeps the file's mode.
        draft.write_text(tomlkit.dumps(document), encoding="utf-8")
        draft.replace(path)
    except OSError as error:
        raise ConfigError(f"Cannot write {path}: {error.strerror}. The rule was not saved.") from None
    return str(path)


def _lines(lesson: teach.Lesson, field: str) -> Iterator[str]:
    yield f"Rule  {tomlkit.dumps({lesson.key: lesson.value}).strip()}"
    for url, before, after in lesson.previews:
        old, new = _shown(before, field), _shown(after, field)
        yield ""
        yield url
        if old == new:
            yield f"  still   {new}"
        else:
            yield f"  before  {old}"
            yield f"  after   {new}"
    if len(lesson.previews) == 1:
        yield ""
        yield "No other page of the site was at hand. Name some with --try."


def _shown(item: Item | None, field: str) -> str:
    if item is None:
        return "(not a post)"
    if field == "author":
        return "; ".join(item.authors) or "(none)"
    if field == "published":
        return item.published_at.isoformat() if item.published_at else "(unknown)"
    return item.title
