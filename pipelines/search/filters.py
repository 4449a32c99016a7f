"""Turns the filters of a query into tantivy's queries. A row must match them all."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime, time, tzinfo

import tantivy
from tantivy import Occur
from tantivy import Query as Match

from shardcrawl.pipelines.clean import clean_text, split_authors
from shardcrawl.pipelines.hosts import bare_host
from shardcrawl.pipelines.search.query import Query
from shardcrawl.pipelines.search.schema import (
    ID_BITS,
    MAX_KEY,
    SCHEMA,
    Flag,
    between,
    flagged,
    name_terms,
    title_hash,
)
from shardcrawl.pipelines.trends.values import Kind, as_counted

_DAY_SECONDS = 86_400


def filters_of(query: Query, searcher: tantivy.Searcher) -> list[Match]:
    filters = []
    if query.author:
        names = split_authors(clean_text(query.author))
        filters += [_by(name, searcher) for name in names] or [Match.empty_query()]
    if query.term:
        filters.append(_term("terms", as_counted(Kind.TERM, query.term)))
    if query.title:
        wanted = title_hash(as_counted(Kind.TITLE, query.title))
        filters.append(between("whole_title", wanted, wanted))
    if query.host:
        filters.append(_on([query.host], query.sighted))
    if query.sites is not None:
        filters.append(_on(query.sites, query.sighted))
    if query.since or query.until:
        filters.append(_during("time", _seconds(query.since), _seconds(query.until)))
    if query.posted_since or query.posted_until:
        # A row with no post time stands at second 0.
        first = max(_seconds(query.posted_since) or 1, 1)
        filters.append(_during("posted", first, _seconds(query.posted_until)))
    if query.published_since or query.published_until:
        filters.append(_published(query.published_since, query.published_until, query.zone))
    if query.valid_only:
        filters.append(flagged(Flag.VALID))
    return filters


def all_of(parts: Sequence[Match]) -> Match:
    return _join(Occur.Must, parts) if parts else flagged(Flag.POST)


def any_of(parts: Sequence[Match]) -> Match:
    return _join(Occur.Should, parts)


def literal(text: str) -> str:
    """`text` as a regular expression of tantivy's."""
    return "".join(f"\\x{{{ord(character):x}}}" for character in text)


def _join(occur: Occur, parts: Sequence[Match]) -> Match:
    return parts[0] if len(parts) == 1 else Match.boolean_query([(occur, part) for part in parts])


def _term(field: str, text: str) -> Match:
    return Match.term_query(SCHEMA, field, text, "basic")


def _by(name: str, searcher: tantivy.Searcher) -> Match:
    """`Admin` and `admin` are two authors. Only a spelling that no post has stands for the others."""
    exact, in_any_case = (_term(field, text) for field, text in name_terms(name).items())
    return exact if searcher.search(exact, 1, count=False).hits else in_any_case


def _on(hosts: Sequence[str], sighted: bool) -> Match:
    exact = [bare_host(host) for host in hosts if not host.startswith("*.")]
    domains = [bare_host(host.removeprefix("*.")) for host in hosts if host.startswith("*.")]
    parts = []
    for field in ("host", "sighted") if sighted else ("host",):
        if len(exact) == 1:  # A single term is much cheaper than a set of one.
            parts.append(_term(field, exact[0]))
        else:
            parts.append(Match.term_set_query(SCHEMA, field, exact))
        parts += [Match.regex_query(SCHEMA, field, rf"([ -~]*\.)?{literal(domain)}") for domain in domains]
    return any_of(parts)


def _published(since: datetime | None, until: datetime | None, zone: tzinfo) -> Match:
    """A post that has only a day counts as published at that day's midnight in `zone`, as in an export."""
    timed = _during("posted", _seconds(since), _seconds(until))
    by_day = _during("posted", _next_day(since, zone), _next_day(until, zone))
    return any_of(
        [all_of([flagged(Flag.PUBLISHED_TIME), timed]), all_of([flagged(Flag.PUBLISHED_DAY), by_day])]
    )


def _next_day(moment: datetime | None, zone: tzinfo) -> int | None:
    """The first day in `zone` that begins at or after `moment`, as the second at which UTC begins it."""
    if moment is None or moment.year in (1, 9999):  # These mean "no limit", and may overflow in a zone.
        return _seconds(moment)
    local = moment.astimezone(zone)
    same_day = int(datetime.combine(local.date(), time(), UTC).timestamp())
    return same_day if local.time() == time() else same_day + _DAY_SECONDS


def _seconds(moment: datetime | None) -> int | None:
    return math.ceil(moment.timestamp()) if moment else None


def _during(column: str, first: int | None, end: int | None) -> Match:
    high = MAX_KEY if end is None else (end << ID_BITS) - 1
    return between(column, (first or 0) << ID_BITS, high)
