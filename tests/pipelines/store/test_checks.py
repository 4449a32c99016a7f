import random
from datetime import UTC, datetime, timedelta

import pytest

from shardcrawl.pipelines.store import Check
from tests.support.store import post, posts

DAY = datetime(2026, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize("limit", [1, 7, 1000])
def test_due_rows_come_never_checked_first_then_oldest_check(store, limit):
    choices = [None, *(DAY + timedelta(seconds=n / 2) for n in range(6))]
    times = dict(enumerate(random.Random(limit).choices(choices, k=45), 1))
    store.add([post(n, checked_at=moment) for n, moment in times.items()])
    before, seen, after = DAY + timedelta(seconds=2), [], None
    while page := store.due_for_check(before, after, limit):
        assert len(page) <= limit
        seen += [row.id for row in page]
        after = page[-1].check_order
    checked = sorted((moment, n) for n, moment in times.items() if moment and moment < before)
    assert seen == [n for n, moment in times.items() if moment is None] + [n for _, n in checked]


def test_results_are_recorded_on_any_shard(store):
    store.add(posts(1, 25))
    later = DAY + timedelta(microseconds=1)
    results = [
        Check(3, later, False, 3, DAY, "404 \0" + "x" * 300),
        Check(25, DAY, True),
        Check(99, DAY, True),
    ]
    store.record_checks(results)
    store.record_checks([*results, Check(3, DAY, True)])
    store.record_checks([Check(3, DAY, True)])  # An older result that arrives late.
    dead, alive = store.get([3, 25])
    assert (dead.checked_at, dead.is_valid, dead.failures, dead.failed_at) == (later, False, 3, DAY)
    assert dead.cause == "404 " + "x" * 251
    assert (alive.checked_at, alive.is_valid, alive.failures, alive.cause) == (DAY, True, 0, "")
    assert {3, 25}.isdisjoint(row.id for row in store.due_for_check(DAY))


@pytest.mark.parametrize("checked_at", [None, DAY])
def test_a_page_reads_little_more_than_its_own_rows(open_at, mysql_url, checked_at):
    store = open_at(mysql_url, SHARD_SIZE=10_000)
    store.add([post(n, checked_at=checked_at) for n in range(1, 3001)])

    def rows_read():
        return sum(int(count) for _, count in store.database.query("SHOW STATUS LIKE 'Handler_read%'"))

    for after in (None, (checked_at, 1500), (checked_at, 2995)):
        before = rows_read()
        assert store.due_for_check(DAY + timedelta(1), after, 10)
        assert rows_read() - before < 200, after
