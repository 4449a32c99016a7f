"""What a person asks for, checked. The page, the API and the terminal all go through here."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cached_property
from typing import Literal, get_args

from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.moments import WHOLE_DAY, parse_moment, parse_zone
from shardcrawl.pipelines.search.text import Clause, parse

Sort = Literal["relevance", "newest", "oldest", "published", "published-oldest"]
SORTS: tuple[Sort, ...] = get_args(Sort)

MAX_TEXT = 1024  # A whole title fits, with quotes around it.
MAX_CLAUSES = 32
PAGE_SIZE = 20
MAX_PAGE_SIZE = 200


class QueryError(ConfigError):
    """A query cannot be run."""


@dataclass(frozen=True)
class Query:
    words: str = ""
    author: str = ""
    host: str = ""  # `*.example.org` covers example.org and all below it.
    since: datetime | None = None
    until: datetime | None = None  # Exclusive.
    valid_only: bool = False
    sort: Sort = "relevance"
    published_since: datetime | None = None  # These two leave out posts with no published time.
    published_until: datetime | None = None
    zone: tzinfo = UTC  # Places a post that has only a day.
    sighted: bool = False  # `host` and `sites` also match the hosts where a post was sighted.
    sites: tuple[str, ...] | None = None  # Any one of these hosts.
    # The rest select as the trends count: by `post_time`, and by one whole term or title.
    posted_since: datetime | None = None
    posted_until: datetime | None = None
    term: str = ""
    title: str = ""

    @classmethod
    def from_text(
        cls,
        q: str = "",
        author: str = "",
        host: str = "",
        since: str = "",
        until: str = "",
        valid: bool = False,
        sort: str = "",
        *,
        published_since: str = "",
        published_until: str = "",
        timezone: str = "",
        sighted: bool = False,
        sites: Iterable[str] | None = None,
        posted_since: str = "",
        posted_until: str = "",
        term: str = "",
        title: str = "",
    ) -> "Query":
        """Raises `QueryError`. Days are those of `timezone`, and a day as an `until` is included."""
        zone = _zone(timezone)
        order = sort or "relevance"
        if order not in SORTS:
            raise QueryError(f"sort must be one of: {', '.join(SORTS)}.")
        query = cls(
            words=_tidy("q", q),
            author=_tidy("author", author),
            host=_tidy("host", host),
            since=_moment("since", since, zone),
            until=_moment("until", until, zone),
            valid_only=valid,
            sort=order,
            published_since=_moment("published_since", published_since, zone),
            published_until=_moment("published_until", published_until, zone),
            zone=zone,
            sighted=sighted,
            sites=None if sites is None else tuple(sites),
            posted_since=_moment("posted_since", posted_since, zone),
            posted_until=_moment("posted_until", posted_until, zone),
            term=_tidy("term", term),
            title=_tidy("title", title),
        )
        if len(query.clauses) > MAX_CLAUSES:
            raise QueryError(f"The query has {len(query.clauses)} words. The limit is {MAX_CLAUSES}.")
        return query

    @cached_property
    def clauses(self) -> list[Clause]:
        return parse(self.words)

    @property
    def is_listing(self) -> bool:
        """All posts, the last stored first. The store answers that with no index."""
        return self == Query(zone=self.zone, sighted=self.sighted)


def _tidy(field: str, text: str) -> str:
    if len(text) > MAX_TEXT:
        raise QueryError(f"{field} has {len(text)} characters. The limit is {MAX_TEXT}.")
    # Bytes that are not UTF-8 reach us from a command line as lone surrogates.
    return " ".join(text.encode(errors="replace").decode().split())


def _zone(name: str) -> tzinfo:
    try:
        return parse_zone(_tidy("timezone", name) or "UTC")
    except ConfigError as error:
        raise QueryError(str(error)) from None


def _moment(field: str, text: str, zone: tzinfo) -> datetime | None:
    text = _tidy(field, text)
    into_day = WHOLE_DAY if field.endswith("until") else timedelta()
    try:
        return parse_moment(text, into_day=into_day, zone=zone) if text else None
    except ValueError:
        raise QueryError(
            f"{field} must be a date or an ISO time, such as 2025-01-31, 2025-01-31T08:00Z or yesterday."
        ) from None
