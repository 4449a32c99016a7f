import random
from datetime import UTC, datetime, timedelta

import pytest

from shardcrawl.pipelines import trends
from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.store import Record, open_store
from shardcrawl.pipelines.trends import Window, ranking
from shardcrawl.pipelines.trends.values import name_of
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


def test_a_short_list_is_exact_whichever_way_it_is_found(store, config, monkeypatch):
    chance, now = random.Random(1), datetime.now(UTC)
    words = [f"word{rank}" for rank in range(1, 600)]
    store.add(posts(1000, hours=12))
    store.add(
        [
            Record.create(
                " ".join(chance.choices(words, [1 / rank for rank in range(1, 600)], k=6)),
                f"author{int(300 ** chance.random())}",
                crawled_at=now - timedelta(hours=chance.random() * 12),
            )
            for _ in range(2000)
        ]
    )
    trends.update(store, config)
    ways = set()
    for way in ("_look_up", "_dense", "_add_up"):
        real = getattr(ranking, way)
        monkeypatch.setattr(ranking, way, lambda *args, way=way, real=real: ways.add(way) or real(*args))

    def best(scores, limit):
        kept = sorted((-score, name_of(value), value) for value, score in scores.items() if score > 0)[:limit]
        return [value for _, value in sorted((loss, value) for loss, _, value in kept)]

    for text in ("2h", "5h", "24h"):
        window = Window.parse(text)
        now, before = (group_by(store, one.start, one.end) for one in (window, window.before()))
        for by in trends.KINDS:
            gains = {value: count - before[by].get(value, 0) for value, count in now[by].items()}
            for limit in (1, 3, 20):
                assert trends.top(store, by, window, limit) == [
                    (value, now[by][value], None) for value in best(now[by], limit)
                ]
                assert trends.rising(store, by, window, limit) == [
                    (value, now[by][value], before[by].get(value, 0)) for value in best(gains, limit)
                ]
    assert len(ways) == 3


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
