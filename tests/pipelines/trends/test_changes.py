"""Counts that follow the change log, and go by published time."""

from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from shardcrawl.pipelines import trends
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.store import Record, open_store
from shardcrawl.pipelines.stream.lease import Lease
from shardcrawl.pipelines.trends import Window, counter
from tests.support.trends import back_up, churn, counted, erase, group_by, page, posts, tables


@pytest.fixture
def plain(tmp_path):
    """A store on SQLite, and the default settings."""
    config = Config({"DATA_DIR": tmp_path})
    with open_store(config) as store:
        yield store, config


def test_a_post_counts_once_under_its_current_values(store, settings):
    config = Config(settings | {"TRENDS_BATCH_SIZE": 3})
    for seed in range(6):
        churn(store, seed, steps=25)
        trends.update(store, config, seconds=0)  # One batch only, so that later changes overtake the rest.
        churn(store, -seed, steps=5)
        trends.update(store, config)
        assert counted(store) == group_by(store)
        for window in (Window.parse("24h"), Window.parse("2d")):
            assert counted(store, window) == group_by(store, window.start, window.end)
    assert {"supersede", "revive", "hide", "unhide", "date"} <= {change.kind for change in store.changes()}
    assert trends.lag(store, config).behind == 0
    followed = tables(store)
    trends.rebuild(store)
    trends.update(store, config)
    assert tables(store) == followed


def test_erase_leaves_no_text_in_the_counts_even_while_a_job_holds_them(store, config, caplog):
    store.save([page("Secret tea", "https://a.example/1", "Zed; Ann"), page("Tea", "https://a.example/2")])
    store.save([page("Secret coffee", "https://private.example/3", "Zed")])
    trends.update(store, config)
    with Lease(config).held():
        erase(store, config, author="Zed")
        assert not any(word in repr(tables(store)) for word in ("Zed", "coffee", "private"))
    trends.update(store, config)
    assert counted(store) == group_by(store)
    assert counted(store)["author"] == {"Ann": 2}
    assert "afresh" not in caplog.text


def test_a_row_that_was_wiped_while_it_was_counted_has_all_counted_again(plain, monkeypatch, caplog):
    store, config = plain
    store.add(posts(20))
    trends.update(store, config)
    monkeypatch.setattr(counter.states, "exists", lambda database: False)
    erase(store, config, ids=[3])
    monkeypatch.undo()
    trends.update(store, config)
    assert counted(store) == group_by(store)
    assert "still in the counts" in caplog.text


def test_a_restore_that_takes_back_only_a_change_is_noticed(plain):
    store, config = plain
    store.add(posts(5))
    restore = back_up(store)
    store.hide([1])
    trends.update(store, config)
    restore(lambda table: not table.startswith("trend") and table != "store_formats")
    store.hide([2])
    trends.update(store, config)
    assert counted(store) == group_by(store)


def test_a_first_crawl_of_an_archive_is_no_trend_but_is_in_the_chart_of_all_time(plain):
    store, config = plain
    now = datetime.now(UTC)
    store.add([Record.create(f"Tea {n}", published_at=now - timedelta(days=100 * n)) for n in range(1, 37)])
    store.add([Record.create(f"Tea undated {n}", is_archive=True) for n in range(5)])
    store.add([Record.create("Coffee"), Record.create("Coffee, by day", published_at=now.date())])
    trends.update(store, config)
    for text in ("24h", "30d"):
        rising = trends.rising(store, "term", Window.parse(text))
        assert [(trend.value, trend.gain) for trend in rising] == [("coffee", 2), ("day", 1)]
    assert trends.top(store, "term", limit=1) == [("tea", 41, None)]
    chart = [point.count for point in trends.series(store, "term", "tea") if point.count]
    assert chart == [6] + [1] * 35


@pytest.mark.parametrize(
    ("zone", "expected"), [("UTC", "abd"), ("Asia/Shanghai", "ad"), ("America/Lima", "bcd")]
)
def test_a_day_is_that_of_the_named_zone(plain, zone, expected):
    store, config = plain
    day = datetime.now(UTC).replace(hour=0, minute=0) - timedelta(days=20)
    times = {"a": day + timedelta(hours=1), "b": day + timedelta(hours=17), "c": day + timedelta(hours=25)}
    store.add([Record.create(title, published_at=at) for title, at in (times | {"d": day.date()}).items()])
    trends.update(store, config)
    window = Window.parse("1d", day + timedelta(hours=12), ZoneInfo(zone))
    assert "".join(trend.value for trend in trends.top(store, "title", window)) == expected
    [point] = trends.series(store, None, window=window)
    assert (point.time.astimezone(ZoneInfo(zone)).date(), point.count) == (day.date(), len(expected))


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Asia/Kolkata", "Pacific/Auckland", "America/Santiago"])
def test_each_step_of_a_window_is_one_local_day_through_summer_time(zone):
    zone = ZoneInfo(zone)
    window = Window.parse("200d", datetime(2025, 12, 1, 12, tzinfo=zone), zone)
    starts = window.before().step_starts() + window.step_starts()
    local = [datetime.fromtimestamp(hour * 3600, zone) for hour in starts]
    assert [moment.date() for moment in local] == [date(2025, 12, 1) - timedelta(n) for n in range(400)][::-1]
    assert all(
        (moment.astimezone(UTC) - timedelta(hours=1)).astimezone(zone).day != moment.day for moment in local
    )
