"""What a person asks for, checked. The page, the API and the terminal all go through here."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Literal, get_args

from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.moments import WHOLE_DAY, parse_moment
from shardcrawl.pipelines.search.text import Clause, parse

Sort = Literal["relevance", "newest", "oldest"]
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
    ) -> "Query":
        """Raises `QueryError`. A date as `until` includes that day."""
        for field, text in {"q": q, "author": author, "host": host, "since": since, "until": until}.items():
            if len(text) > MAX_TEXT:
                raise QueryError(f"{field} has {len(text)} characters. The limit is {MAX_TEXT}.")
        order = sort or "relevance"
        if order not in SORTS:
            raise QueryError(f"sort must be one of: {', '.join(SORTS)}.")
        query = cls(
            _tidy(q),
            _tidy(author),
            _tidy(host),
            _moment("since", since, timedelta()),
            _moment("until", until, WHOLE_DAY),
            valid,
            order,
        )
        if len(query.clauses) > MAX_CLAUSES:
            raise QueryError(f"The query has {len(query.clauses)} words. The limit is {MAX_CLAUSES}.")
        return query

    @cached_property
    def clauses(self) -> list[Clause]:
        return parse(self.words)

    @property
    def is_listing(self) -> bool:
        """All rows, the last stored first. The store answers that with no index."""
        narrowed = self.words or self.author or self.host or self.since or self.until
        return not narrowed and self.sort == "relevance"


def _tidy(text: str) -> str:
    # Bytes that are not UTF-8 reach us from a command line as lone surrogates.
    return " ".join(text.encode(errors="replace").decode().split())


def _moment(field: str, text: str, into_day: timedelta) -> datetime | None:
    try:
        return parse_moment(text, into_day=into_day) if text.strip() else None
    except ValueError:
        raise QueryError(
            f"{field} must be a date or an ISO time, such as 2025-01-31 or 2025-01-31T08:00Z."
        ) from None
