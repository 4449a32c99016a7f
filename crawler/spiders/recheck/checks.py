"""Writing what a recheck found: each row's check, and the new versions of edited posts."""

from datetime import UTC, datetime
from typing import NamedTuple

from shardcrawl.crawler.extract.urls import canonical
from shardcrawl.crawler.spiders.recheck.policy import Policy
from shardcrawl.crawler.spiders.recheck.reading import Reading, after_recheck
from shardcrawl.crawler.spiders.recheck.verdict import Verdict
from shardcrawl.pipelines.store import Check, Row, Store


class Result(NamedTuple):
    id: int
    url: str  # The row's own.
    began: datetime  # When its pass did.
    verdict: Verdict
    reading: Reading | None = None  # Of a page that is alive.


class Checked(NamedTuple):
    row: Row  # As it was before.
    check: Check
    is_edited: bool = False


def write(store: Store, results: list[Result], policy: Policy) -> list[Checked | None]:
    """For each result, what became of its row, or None if the result no longer applies."""
    rows = {row.id: row for row in store.get({result.id for result in results})}
    now = datetime.now(UTC)
    checked, records = {}, {}
    for place, result in enumerate(results):
        row = rows.pop(result.id, None)
        if not (row and _applies(result, row)):
            continue
        # A clock that lags must not make the row due again in the same pass.
        checked[place] = Checked(row, policy.apply(row, result.verdict, max(now, result.began)))
        if result.reading and (record := after_recheck(row, result.reading)):
            records[place] = record
    # Versions go first: after a kill, a row that has its check is not looked at again.
    checks = [each.check for each in checked.values()]
    for place, outcome in zip(records, store.save(list(records.values())), strict=True):
        checked[place] = checked[place]._replace(is_edited=outcome.kind in ("version", "revived"))
        if outcome.id:
            checks.append(Check(outcome.id, checked[place].check.checked_at, True))
    store.record_checks(checks)
    return [checked.get(place) for place in range(len(results))]


def _applies(result: Result, row: Row) -> bool:
    # After a restore the id may be another row's. After a kill the row may have had this check already.
    is_same_row = row.is_current and canonical(row.url) == canonical(result.url)
    return is_same_row and not (row.checked_at and row.checked_at >= result.began)
