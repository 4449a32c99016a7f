"""Whether one row matches a query's words, author, host, term and title. It needs no index, and no extra."""

from shardcrawl.pipelines.clean import clean_text, split_authors
from shardcrawl.pipelines.hosts import bare_host
from shardcrawl.pipelines.search.query import Query
from shardcrawl.pipelines.search.text import any_case, holds
from shardcrawl.pipelines.store import Row
from shardcrawl.pipelines.trends.values import Kind, as_counted, values_of


def matches(query: Query, row: Row) -> bool:
    """As the index would answer, except that an author always matches in any case."""
    if query.host and not _is_on(row.host.removeprefix("www."), query.host):
        return False
    if query.author and not _names(query.author) <= _names(row.author):
        return False
    for kind, typed in ((Kind.TITLE, query.title), (Kind.TERM, query.term)):
        if typed and as_counted(kind, typed) not in values_of(kind, row):
            return False
    return all(holds(row.title, clause) or holds(row.author, clause) for clause in query.clauses)


def _is_on(host: str, typed: str) -> bool:
    wanted = bare_host(typed.removeprefix("*."))
    return host == wanted or (typed.startswith("*.") and host.endswith(f".{wanted}"))


def _names(author: str) -> set[str]:
    return set(map(any_case, split_authors(clean_text(author))))
