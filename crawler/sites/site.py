"""A site of the list: what a person gives to add one, and what is known of it afterwards."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from functools import cached_property
from typing import Any

from shardcrawl.crawler.extract.rules import SiteRule
from shardcrawl.crawler.extract.urls import path_and_query, start_url
from shardcrawl.crawler.sites.health import Health
from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.hosts import site_of
from shardcrawl.pipelines.moments import iso

KEY_LENGTH = 700  # MySQL can index no longer text.
NAME_LENGTH = 200
GROUP_LENGTH = 60


class Mode(StrEnum):
    WATCHED = "watched"
    PAUSED = "paused"
    CRAWLED = "crawled"  # Known only from a plain `crawl site`. It has health, and is never polled.


def key_of(url: str) -> str:
    """The name of the site at a canonical URL. The scheme, `www.` and a closing slash make no difference."""
    path, query = path_and_query(url)
    return site_of(url) + path.rstrip("/") + (f"?{query}" if query else "")


def one_line(text: str) -> str:
    """Text that any database and file format can hold."""
    # Joiners are not printable, but Persian words and emoji are spelt with them.
    return "".join(char for char in " ".join(text.split()) if char.isprintable() or char in "\u200c\u200d")


def group_name(text: str) -> str:
    # A semicolon separates a site's groups in a CSV cell.
    name = one_line(text).replace(";", ",")
    if not 0 < len(name) <= GROUP_LENGTH:
        raise ConfigError(f"{name[:80]!r} cannot name a group. Use 1 to {GROUP_LENGTH} characters.")
    return name


@dataclass(frozen=True, slots=True)
class NewSite:
    """Make it with `at`, which checks it."""

    url: str
    name: str = ""
    groups: tuple[str, ...] = ()
    feed: str = ""  # A feed that is known beforehand, as from OPML.
    archive: bool | None = None  # None takes the archive of a new site, and leaves a known one as it is.
    rule: SiteRule | None = None
    paused: bool = False

    @classmethod
    def at(
        cls,
        url: str,
        name: str = "",
        groups: Iterable[str] = (),
        feed: str = "",
        archive: bool | None = None,
        rule: SiteRule | None = None,
        paused: bool = False,
    ) -> "NewSite":
        """From what a person typed. Raises `ConfigError`."""
        url = start_url(url)
        if len(key_of(url)) > KEY_LENGTH:
            raise ConfigError(f"{url[:80]}… is over {KEY_LENGTH} characters long. Give the site's home page.")
        names = tuple(dict.fromkeys(map(group_name, groups)))
        return cls(url, one_line(name)[:NAME_LENGTH], names, feed and start_url(feed), archive, rule, paused)


@dataclass(frozen=True)
class Site:
    key: str
    url: str
    host: str  # Without `www.` or a port.
    name: str
    groups: tuple[str, ...]
    mode: Mode
    archive: bool
    trusted: bool  # It may have a private address.
    feed: str  # As it was given.
    rule_json: str  # Empty for a site with no rule of its own.
    added_at: datetime
    health: Health
    found_feed: str = ""
    polled_at: datetime | None = None
    due_at: datetime | None = None
    posted_at: datetime | None = None  # Of the newest post that was seen.
    posts: int = 0  # How many were read, with those of the archive.
    delay_s: float | None = None  # The mean time from publication to storage of its latest fresh posts.

    @property
    def has_rule(self) -> bool:
        return bool(self.rule_json)

    @cached_property
    def rule(self) -> SiteRule:
        return SiteRule.from_json(self.rule_json) if self.rule_json else SiteRule([self.url])

    def as_json(self) -> dict[str, Any]:
        """The rule is left out: it may hold secrets."""
        times = {
            "since": self.health.since,
            "added_at": self.added_at,
            "polled_at": self.polled_at,
            "due_at": self.due_at,
            "posted_at": self.posted_at,
        }
        return {
            "url": self.url,
            "key": self.key,
            "name": self.name,
            "groups": list(self.groups),
            "mode": self.mode.value,
            "paused": self.mode is Mode.PAUSED,
            "archive": self.archive,
            "has_rule": self.has_rule,
            "feed": self.feed or self.found_feed or None,
            "state": self.health.state.value,
            "cause": self.health.why,
            "next_step": self.health.next_step,
            **{name: moment and iso(moment.replace(microsecond=0)) for name, moment in times.items()},
            "posts": self.posts,
            "delay_seconds": self.delay_s and round(self.delay_s, 1),
        }
