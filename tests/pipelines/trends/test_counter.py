import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from shardcrawl.pipelines import trends
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import FormatError, UnavailableError
from shardcrawl.pipelines.store import Record, open_store
from shardcrawl.pipelines.stream.lease import Lease
from shardcrawl.pipelines.trends import Window, counter, rollup, state
from shardcrawl.pipelines.trends.blocks import ALL_TIME
from shardcrawl.pipelines.trends.windows import day_of, hour_of
from tests.support.trends import back_up, counted, group_by, posts, tables


def test_a_bounded_update_does_one_batch_and_the_next_goes_on(store, config):
    trends.update(store, config)
    store.add(posts(400))
    assert trends.update(store, config, seconds=0) == 170
    assert trends.lag(store, config) == trends.Lag("default", 170, 230, None, 0)
    assert [trends.update(store, config), trends.update(store, config)] == [230, 0]
    assert counted(store) == group_by(store)


def test_counts_and_position_commit_together(store, config, monkeypatch):
    trends.update(store, config)
    store.add(posts(100))

    def fail(database, _):
        assert database.query("SELECT 1 FROM trend_blocks")
        raise UnavailableError("gone")

    with monkeypatch.context() as patch, pytest.raises(UnavailableError):
        patch.setattr(state, "write", fail)
        trends.update(store, config)
    assert tables(store) == {}
    assert trends.update(store, config) == 100
    assert counted(store) == group_by(store)


def test_four_counters_at_once_count_each_item_once(store, config):
    store.add(posts(900))

    def count(_):
        with open_store(config) as own:
            return trends.update(own, config)

    with ThreadPoolExecutor(4) as threads:
        assert sum(threads.map(count, range(4))) == 900
    assert counted(store) == group_by(store)


def test_the_default_counter_rests_while_a_job_holds_the_lease_and_stands_in_for_a_dead_one(store, config):
    trends.update(store, config)
    store.add(posts(50))
    with Lease(config).held():
        assert (trends.update(store, config), trends.lag(store, config).counter) == (0, "spark")
        with state.locked(store.database) as stored:
            stored.job_until = time.time() - 1
        assert (trends.update(store, config), trends.lag(store, config).counter) == (50, "default")


def test_old_hours_become_days_and_old_days_go(store, config, monkeypatch):
    now = datetime.now(UTC)
    store.add(posts(300, hours=48, now=now))
    trends.update(store, config)
    week = Window.parse("7d", now)

    def later(days):
        monkeypatch.setattr(counter, "hour_of", lambda at=now + timedelta(days=days): hour_of(at))
        trends.update(store, config, seconds=0)  # Stops halfway, as a kill would.
        store.add(posts(20, seed=days, hours=48, now=now))  # Late arrivals.
        trends.update(store, config)
        assert counted(store) == group_by(store)
        return {hour for _, hour, _ in tables(store)} - {ALL_TIME}

    assert later(10) == {day_of(hour_of(row.crawled_at)) for row in store.scan()}
    assert counted(store, week) == group_by(store, week.start, week.end)
    assert later(100) == set()


def test_items_from_long_ago_and_from_the_future_are_in_the_totals(store, config):
    now = datetime.now(UTC)
    times = [datetime(1001, 1, 1, tzinfo=UTC), now, now + timedelta(days=2), datetime.max.replace(tzinfo=UTC)]
    store.add([Record.create(f"Tea {n}", crawled_at=moment) for n, moment in enumerate(times)])
    trends.update(store, config)
    assert trends.top(store, "term") == [("tea", 4, None)]
    assert trends.top(store, "term", Window.parse("24h")) == [("tea", 1, None)]


@pytest.mark.parametrize("whole", [True, False], ids=["whole database", "items alone"])
def test_counts_follow_a_restored_store(store, config, whole, monkeypatch):
    monkeypatch.setattr(rollup, "_DELETE_ROWS", 20)
    store.add(posts(60))
    trends.update(store, config)
    restore = back_up(store)
    store.add(posts(60, seed=1))
    trends.update(store, config)
    restore(lambda table: whole or not table.startswith("trend"))
    store.add(posts(90, seed=2))
    assert trends.lag(store, config).counted == (60 if whole else 0)
    assert bool(trends.top(store, "term")) == whole
    trends.update(store, config)
    assert counted(store) == group_by(store)


def test_older_rules_are_counted_again_and_newer_or_damaged_state_is_refused(store, config):
    store.add(posts(30))
    trends.update(store, config)
    state.write(store.database, state.State(definition=0))
    assert trends.update(store, config) == 30
    state.write(store.database, state.State(definition=99))
    with pytest.raises(FormatError, match="newer release"):
        trends.top(store, "term")
    store.database.execute("UPDATE trend_state SET state = '[1'")
    with pytest.raises(FormatError, match="--rebuild"):
        trends.update(store, config)
    trends.rebuild(store)
    trends.update(store, config)
    assert counted(store) == group_by(store)


def test_a_rebuild_brings_back_hours_for_a_raised_setting(store, settings, config):
    store.add(posts(100, hours=200))
    trends.update(store, config)
    trends.rebuild(store)
    trends.update(store, Config(settings | {"TRENDS_HOURLY_DAYS": 10}))
    window = Window.parse("150h")
    assert counted(store, window) == group_by(store, window.start, window.end)
