"""Turns a query into ordered row ids.

An order is a list of groups, each sorted by a column whose values are unique and end in the row's id. By
relevance the groups are: the words side by side in the title; all of them in the title; the rest. Within
each, shorter titles come first, then newer rows. For short texts that must hold every word, this is close
to BM25, but a row's place depends on no other row. So a cursor is exact, whatever arrives or is merged
between two pages, and a deep page costs what the first does.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import tantivy
from tantivy import Order

from shardcrawl.pipelines.errors import FormatError
from shardcrawl.pipelines.search import schema
from shardcrawl.pipelines.search.filters import all_of, any_of, filters_of, literal
from shardcrawl.pipelines.search.ids import Cursor
from shardcrawl.pipelines.search.index import is_tantivy_error
from shardcrawl.pipelines.search.query import Query, QueryError
from shardcrawl.pipelines.search.schema import SCHEMA
from shardcrawl.pipelines.search.text import Clause, phrase

# Cursors hold these numbers.
STORED, NEWEST, OLDEST, SIDE_BY_SIDE, IN_TITLE, ANYWHERE, LAST_POSTED, FIRST_POSTED = range(8)

_Match = tantivy.Query


class _Group(NamedTuple):
    number: int
    match: _Match
    column: str
    descending: bool = True


class Hit(NamedTuple):
    id: int
    place: Cursor


class Ranking:
    """One query on one state of the index."""

    def __init__(self, searcher: tantivy.Searcher, query: Query) -> None:
        self._searcher = searcher
        self._query = query
        with _damage_named():
            self._filters = filters_of(query, searcher)
        anywhere = [_in_either(clause) for clause in query.clauses]
        # Words that hold no token, such as "???", match nothing rather than everything.
        self._match = (
            all_of([*anywhere, *self._filters]) if anywhere or not query.words else _Match.empty_query()
        )

    def count(self) -> int:
        if not (self._query.words or self._filters):
            return max(self._searcher.num_docs - 1, 0)  # One document is the checkpoint.
        # tantivy counts only beside a search. The cheapest computes no score, and settles on its first hit.
        return int(self._search(self._match, 1, True, "id", Order.Asc).count)

    def hits(self, cursor: Cursor | None, limit: int) -> list[Hit]:
        """Up to `limit` hits past `cursor`, the nearest first."""
        groups = self._groups()
        backward = bool(cursor and cursor.backward)
        if cursor:
            numbers = [group.number for group in groups]
            if cursor.group not in numbers:
                raise foreign_cursor()
            at = numbers.index(cursor.group)
            groups = groups[at::-1] if backward else groups[at:]
        found: list[Hit] = []
        for number, match, column, descending in groups:
            falling = descending != backward
            if cursor and cursor.group == number:
                low, high = (0, cursor.key - 1) if falling else (cursor.key + 1, schema.MAX_KEY)
                match = all_of([match, schema.between(column, low, high)])
            order = Order.Desc if falling else Order.Asc
            result = self._search(match, limit - len(found), False, column, order)
            found += [Hit(key & schema.ID_MASK, Cursor(number, key, backward)) for key, _ in result.hits]
            if len(found) == limit:
                break
        return found

    def _search(self, match: _Match, limit: int, count: bool, column: str, order: Order) -> Any:
        with _damage_named():
            return self._searcher.search(match, limit, count, column, order=order)

    def _groups(self) -> list[_Group]:
        query = self._query
        if query.sort == "newest":
            return [_Group(NEWEST, self._match, "time")]
        if query.sort == "oldest":
            return [_Group(OLDEST, self._match, "time", descending=False)]
        if query.sort == "published":
            return [_Group(LAST_POSTED, self._match, "posted")]
        if query.sort == "published-oldest":
            return [_Group(FIRST_POSTED, self._match, "posted", descending=False)]
        if not query.clauses:
            return [_Group(STORED, self._match, "id")]
        in_title = all_of([_in("title", clause) for clause in query.clauses])
        titled = all_of([in_title, *self._filters])
        # Every row of the last group has a word in its author. Saying so lets tantivy skip the others.
        by_author = any_of([_in("author", clause) for clause in query.clauses])
        rest = _Group(ANYWHERE, all_of([by_author, self._match]).and_must_not_match(in_title), "brevity")
        whole = phrase(query.words)
        if whole is None or len(query.clauses) == 1 or whole.open_end:
            return [_Group(IN_TITLE, titled, "brevity"), rest]
        together = _in("title", whole)
        return [
            _Group(SIDE_BY_SIDE, all_of([together, titled]), "brevity"),
            _Group(IN_TITLE, titled.and_must_not_match(together), "brevity"),
            rest,
        ]


@contextmanager
def _damage_named() -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        if not is_tantivy_error(error):
            raise
        raise FormatError(
            f"The search index cannot be read ({error}). Run: shardcrawl search --rebuild"
        ) from error


def foreign_cursor() -> QueryError:
    return QueryError("The cursor belongs to another search or store. Start at the first page.")


def _in(field: str, clause: Clause) -> _Match:
    *head, last = clause.tokens
    if clause.open_end:
        start = f"{literal(last)}.?"
        if head:
            return _Match.regex_phrase_query(SCHEMA, field, [*map(literal, head), start])
        return _Match.regex_query(SCHEMA, field, start)
    if head:
        return _Match.phrase_query(SCHEMA, field, list(clause.tokens))
    return _Match.term_query(SCHEMA, field, last, "basic")


def _in_either(clause: Clause) -> _Match:
    return any_of([_in("title", clause), _in("author", clause)])
