from datetime import UTC, datetime, timedelta

import pytest

from shardcrawl.pipelines import trends
from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.store import Record, open_store
from shardcrawl.pipelines.trends import Window
from tests.support.trends import counted, group_by, posts


def test_a_store_that_is_absent_or_not_counted_reads_as_empty(config):
    day = Window.parse("24h")
    with open_store(config, read_only=True) as reader:
        for stored in (0, 5):
            assert trends.top(reader, "term") == trends.rising(reader, "host", day) == []
            assert [point.count for point in trends.series(reader, "term", "tea", day)] == [0] * 24
            assert [point.count for point in trends.series(reader, None)] == [0]
            assert trends.lag(reader, config) == trends.Lag("default", 0, stored, None, 0)
            with open_store(config) as store:
                store.add(posts(5))
        assert "trend_state" not in reader.database.tables()


def test_windows_equal_a_group_by(store, config):
    store.add(posts(900, hours=24 * 100))
    store.add(posts(300, seed=1, hours=80))
    trends.update(store, config)
    assert counted(store) == group_by(store)
    for text in ("1h", "24h", "72h", "1d", "7d", "2w", "90d"):
        window = Window.parse(text)
        assert counted(store, window) == group_by(store, window.start, window.end), text


def test_series_has_every_step_and_takes_a_value_as_typed(store, config):
    noon = datetime.now(UTC).replace(hour=12, minute=30) - timedelta(days=1)
    ages = (0, 0, 2, 24 * 6, 24 * 6 + 3)
    store.add(
        [
            Record.create(f"Tea {n}", "", "http://www.example.org/", crawled_at=noon - timedelta(hours=age))
            for n, age in enumerate(ages)
        ]
    )
    trends.update(store, config)
    hours = trends.series(store, "term", "ＴＥＡ", Window.parse("4h", noon))
    assert [(point.time.hour, point.count) for point in hours] == [(9, 0), (10, 1), (11, 0), (12, 2)]
    days = trends.series(store, "host", "WWW.example.org", Window.parse("7d", noon))
    assert [point.count for point in days] == [2, 0, 0, 0, 0, 0, 3]
    assert trends.series(store, None)[:7] == days


def test_a_window_that_cannot_be_answered_exactly_is_refused(store, config):
    store.add(posts(5))
    trends.update(store, config)
    midnight = datetime.now(UTC).replace(hour=23)
    with pytest.raises(ConfigError, match="in days, such as 7d"):
        trends.top(store, "term", Window.parse("200h", midnight))
    with pytest.raises(ConfigError, match="in days, such as 7d"):
        trends.series(store, None, window=Window.parse("240h", midnight))
    with pytest.raises(ConfigError, match="raise TRENDS_DAILY_DAYS"):
        trends.rising(store, "term", Window.parse("60d"))
    with pytest.raises(ConfigError, match="author, host, title, term"):
        trends.top(store, "item")
