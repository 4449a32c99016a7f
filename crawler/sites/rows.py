"""A `Site` as a row of the table `sites`."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from shardcrawl.crawler.sites.health import Cause, Health
from shardcrawl.crawler.sites.site import Mode, Site, key_of
from shardcrawl.pipelines.hosts import bare_host
from shardcrawl.pipelines.store import Database

_GIVEN = ("url", "host", "name", "mode", "archive", "trusted", "feed", "rule", "added_at")
_FIRST = ("site", *_GIVEN, "cause", "detail", "since", "due_at")
COLUMNS = ", ".join([*_FIRST, "found_feed", "polled_at", "posted_at", "posts", "delay_s"])


def places(values: Sequence[object]) -> str:
    return ",".join("?" * len(values))


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def first_sight(url: str, mode: Mode, now: float) -> Site:
    """A site of which only the URL is known."""
    health = Health(Cause.NOT_POLLED, "", moment(now), url)
    return Site(key_of(url), url, bare_host(url), "", (), mode, True, False, "", "", moment(now), health)


def insert(database: Database, sites: Sequence[Site]) -> None:
    """Each is due from the moment that it was added."""
    values = []
    for site in sites:
        now = site.added_at.timestamp()
        values.append([site.key, *_given(site), site.health.cause.name, "", now, now])
    database.executemany(f"INSERT INTO sites ({', '.join(_FIRST)}) VALUES ({places(_FIRST)})", values)


def update(database: Database, sites: Sequence[Site]) -> None:
    """Write what the user gave, and leave what was learned."""
    changes = ", ".join(f"{column} = ?" for column in _GIVEN)
    database.executemany(
        f"UPDATE sites SET {changes} WHERE site = ?", [[*_given(site), site.key] for site in sites]
    )


def _given(site: Site) -> list[Any]:
    flags = int(site.archive), int(site.trusted)
    added_at = site.added_at.timestamp()
    return [site.url, site.host, site.name, site.mode.value, *flags, site.feed, site.rule_json, added_at]


def from_sql(row: tuple[Any, ...], groups: tuple[str, ...]) -> Site:
    key, url, host, name, mode, archive, trusted, feed, rule, added_at, cause, detail, since = row[:13]
    due_at, found_feed, polled_at, posted_at, posts, delay_s = row[13:]
    given = (key, url, host, name, groups, Mode(mode), bool(archive), bool(trusted), feed, rule)
    return Site(
        *given,
        added_at=moment(added_at),
        health=Health(Cause[cause], detail, moment(since), url),
        found_feed=found_feed or "",
        polled_at=polled_at and moment(polled_at),
        # A site that was asked for now has a due time of 0.
        due_at=moment(max(due_at, polled_at or added_at)) if mode == Mode.WATCHED else None,
        posted_at=posted_at and moment(posted_at),
        posts=posts,
        delay_s=delay_s,
    )
