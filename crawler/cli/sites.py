"""The actions of the `sites` command."""

import argparse
import json
import sys
import time
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from scrapy.exceptions import UsageError

from shardcrawl.crawler.cli.tables import table
from shardcrawl.crawler.sites import FORMATS, Mode, Site, SiteList, Sites, State, read_list, write_list
from shardcrawl.crawler.sites.files import MAX_BYTES, checked_url
from shardcrawl.crawler.sites.site import NewSite, group_name
from shardcrawl.pipelines.config import Config, user_path
from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.moments import iso
from shardcrawl.pipelines.store import open_store
from shardcrawl.pipelines.words import duration, plural, printable

_CHANGES = {
    "remove": (Sites.remove, "Removed {}. Stored posts stay."),
    "pause": (Sites.pause, "Paused {}."),
    "resume": (Sites.resume, "Resumed {}."),
    "poll": (Sites.poll, "{} due now. A running `shardcrawl crawl watch` polls within seconds."),
}
_BARS = " ▁▂▃▄▅▆▇█"


def run(action: str, config: Config, targets: list[str], opts: argparse.Namespace) -> None:
    if action == "add":
        _add(config, _typed(targets, opts.name), opts)
    elif action == "import":
        _add(config, _imported(targets), opts)
    else:
        if len(opts.group or ()) > 1:
            raise _usage(f"`sites {action}` takes one --group")
        group = group_name(opts.group[0]) if opts.group else None
        if action in _CHANGES:
            _change(action, config, targets, group)
            return
        with open_store(config, read_only=True) as store:
            sites = Sites(store)
            sites.keys(group=group)  # A mistyped group is an error, and no empty list.
            {"export": _export, "list": _list, "show": _show}[action](sites, targets, group, opts)


def _usage(text: str) -> UsageError:
    return UsageError(text, print_help=False)


def _typed(urls: list[str], name: str | None) -> SiteList:
    if not urls:
        raise _usage("give the URL of each site, as in `sites add blog.example.org`")
    if name and len(urls) > 1:
        raise _usage("--name goes with one URL")
    found = SiteList()
    for url in urls:
        try:
            if url.endswith(tuple(f".{form}" for form in FORMATS)) and Path(url).is_file():
                raise ConfigError(f"{url} is a file. Use `shardcrawl sites import {url}`.")
            found.sites.append(NewSite.at(checked_url(url), name or ""))
        except ConfigError as error:
            found.problems.append(str(error))
    return found


def _imported(names: list[str]) -> SiteList:
    if not names:
        raise _usage("give the file to import, or - for the standard input")
    found = SiteList()
    for name in names:
        try:
            with sys.stdin.buffer if name == "-" else user_path(name).open("rb") as file:
                part = read_list(file.read(MAX_BYTES + 1), "the input" if name == "-" else name)
        except OSError as error:
            raise ConfigError(f"Cannot read {name}: {error.strerror}. Check the name.") from error
        found.sites += part.sites
        found.problems += part.problems
    return found


def _add(config: Config, found: SiteList, opts: argparse.Namespace) -> None:
    groups = tuple(map(group_name, opts.group or ()))
    new_sites = [replace(site, groups=site.groups + groups) for site in found.sites]
    if opts.archive is not None:
        new_sites = [replace(site, archive=opts.archive) for site in new_sites]
    for problem in found.problems:
        print(printable(problem), file=sys.stderr)
    if new_sites:
        with open_store(config) as store:
            new, known = Sites(store).add(new_sites)
        already = f", and {known:,} in the list already" if known else ""
        print(f"Added {plural(new, 'site')}{already}. `shardcrawl crawl watch` follows the list.")
    if found.problems:
        raise ConfigError(f"Left out {plural(len(found.problems), 'site')}. Correct what is named above.")


def _change(action: str, config: Config, urls: list[str], group: str | None) -> None:
    if not (urls or group):
        raise _usage(f"give the URL of each site to {action}, or --group NAME")
    change, report = _CHANGES[action]
    with open_store(config, read_only=True) as store:  # A mistake does not make a store.
        keys = Sites(store).keys(urls, group)
    with open_store(config) as store:
        count = change(Sites(store), keys)
    if action == "poll" and not count:
        raise ConfigError("No such site is watched. Use `shardcrawl sites resume` or `sites add` first.")
    rest = f" {len(keys) - count:,} stayed as before." if count < len(keys) else ""
    print(report.format(plural(count, "site")) + rest)


def _export(sites: Sites, targets: list[str], group: str | None, opts: argparse.Namespace) -> None:
    if len(targets) + bool(opts.output) > 1:
        raise _usage("`sites export` writes one file")
    name = opts.output or (targets[0] if targets else "-")
    suffix = Path(name).suffix.lower().removeprefix(".")
    form = (opts.format or (suffix if suffix in FORMATS else "opml")).lower()
    listed = list(sites.scan(group=group))
    text = write_list(listed, form)
    if name == "-":
        sys.stdout.buffer.write(text.encode())
    else:
        try:
            # Excel takes a CSV file for UTF-8 only if it has a byte order mark.
            user_path(name).write_text(text, "utf-8-sig" if form == "csv" else "utf-8")
        except OSError as error:
            raise ConfigError(f"Cannot write {name}: {error.strerror}. Choose another place.") from error
    if form != "toml" and (ruled := sum(site.has_rule for site in listed)):
        print(
            f"The rules of {plural(ruled, 'site')} are left out. --format toml keeps them.", file=sys.stderr
        )


def _list(sites: Sites, words: list[str], group: str | None, opts: argparse.Namespace) -> None:
    filters: dict[str, Any] = {
        "search": " ".join(words),
        "group": group,
        "state": opts.state and _state(opts.state),
    }
    if opts.json:
        print(json.dumps([site.as_json() for site in sites.scan(**filters)], ensure_ascii=False))
        return
    found = sites.page(limit=sites.count(**filters), **filters)
    if not found and any(filters.values()):
        print("No site matches. `shardcrawl sites list` shows them all.", file=sys.stderr)
    elif not found:
        print("No site to list. Add one with `shardcrawl sites add URL`.", file=sys.stderr)
    head = ("Site", "Name", "Groups", "State", "For", "Posts", "Last post", "Delay", "Cause and next step")
    for line in table(head, map(_row, found)):
        print(printable(line))


def _state(text: str) -> State:
    wanted = text.lower().replace("_", " ").replace("-", " ")
    matching = [state for state in State if state.startswith(wanted)]
    if len(matching) != 1:
        raise _usage(f"--state must be one of: {', '.join(State)}")
    return matching[0]


def _row(site: Site) -> tuple[object, ...]:
    health = site.health
    state = health.state if site.mode is Mode.WATCHED else f"{health.state} ({site.mode})"
    advice = "" if health.state is State.NEW else f"{health.why} {health.next_step}"
    delay = "" if site.delay_s is None else duration(site.delay_s)
    since = duration(max(0, time.time() - health.since.timestamp()))
    return (
        site.url,
        site.name,
        ", ".join(site.groups),
        state,
        since,
        site.posts,
        _when(site.posted_at),
        delay,
        advice,
    )


def _when(moment: datetime | None) -> str:
    if moment is None:
        return ""
    ago_s = time.time() - moment.timestamp()
    return f"{duration(ago_s)} ago" if ago_s >= 0 else f"in {duration(-ago_s)}"


def _show(sites: Sites, urls: list[str], group: str | None, opts: argparse.Namespace) -> None:
    if len(urls) != 1:
        raise _usage("give the URL of one site")
    (site,) = sites.by_keys(sites.keys(urls)).values()
    history = sites.history(site.key)
    if opts.json:
        polls = [poll._asdict() | {"at": iso(poll.at)} for poll in history.polls]
        print(json.dumps(site.as_json() | history._asdict() | {"polls": polls}, ensure_ascii=False))
        return
    busiest = max(history.weekday + history.weekend)
    facts = {
        "Site": site.url,
        "Name": site.name,
        "Groups": ", ".join(site.groups),
        "Mode": site.mode if site.archive else f"{site.mode}, without its archive",
        "Rule": "its own: see `shardcrawl sites export --format toml`" if site.has_rule else "",
        "State": f"{site.health.state}, since {_when(site.health.since)}",
        "Cause": site.health.why,
        "Next step": site.health.next_step,
        "Source": history.source and f"{history.source} ({history.source_kind})",
        "Next poll": _when(site.due_at),
        "Posts": f"{site.posts:,} read, {history.posts_a_day:,.1f} a day",
        "Last post": _when(site.posted_at),
        "Delay": "" if site.delay_s is None else f"{duration(site.delay_s)} from publication to storage",
        "Weekdays": _day_chart(history.weekday, busiest),
        "Weekends": _day_chart(history.weekend, busiest),
    }
    lines = [f"{name:<10} {value}" for name, value in facts.items() if value]
    polls_table = [(_when(poll.at), poll.result, poll.new, poll.url) for poll in history.polls]
    if polls_table:
        lines += ["", *table(("Polled", "Result", "New links", "URL"), polls_table)]
    print(printable("\n".join(lines)))


def _day_chart(hourly: list[float], busiest: float) -> str:
    if not busiest:
        return ""
    return f"0 |{''.join(_BARS[round(posts / busiest * (len(_BARS) - 1))] for posts in hourly)}| 24 UTC"
