"""The counts that a release made give the same answers before, while and after they are packed."""

import json
import sys

import pytest

from shardcrawl.pipelines import trends
from shardcrawl.pipelines.store import open_store
from shardcrawl.pipelines.trends import migrations, released
from tests.support.crawl import config_of
from tests.support.trends import counted, erase, group_by, tables

COUNT = """
import json, sys
from datetime import UTC, datetime, timedelta
from pipelines import trends
from pipelines.config import Config
from pipelines.store import Record, open_store
settings, author, days = map(json.loads, sys.argv[1:])
now = datetime.now(UTC)
with open_store(Config(settings)) as store:
    store.add([
        Record.create(
            f"北京 word{n % 7} {'很长的标题' * (n % 3)} {n // 2}", f"{author}; Author {n % 5}",
            f"https://site{n % 4}.example/{n}", crawled_at=now - timedelta(days=days * n / 120),
        )
        for n in range(120)
    ])
    trends.update(store, Config(settings))
"""


def count_by_release(old, author="Tom", days=10):
    old.spawn([sys.executable, "-c", COUNT, *map(json.dumps, (old.settings, author, days))]).wait()


def answers(store):
    windows = [trends.Window.parse(text) for text in ("24h", "4d")]
    return [
        [counted(store, window) for window in (None, *windows)],
        [trends.rising(store, by, window, 1000) for by in trends.KINDS for window in windows],
        [trends.series(store, "title", "北京 word1 很长的标题 0", window) for window in (None, *windows)],
        trends.series(store, None),
    ]


def test_counts_are_packed_whole_in_steps_and_none_is_counted_again(cli, old, store_url, monkeypatch):
    monkeypatch.setattr(released, "_ROWS_A_STEP", 100)
    cli.settings |= {"STORE_URL": store_url}
    count_by_release(old)
    config, week = config_of(cli), trends.Window.parse("7d")
    with open_store(config, read_only=True) as reader:
        right = answers(reader)
        assert counted(reader) == group_by(reader)
        assert counted(reader, week) == group_by(reader, week.start, week.end)
        assert sum(point.count for point in right[2][1]) == 1

        with open_store(config) as store:
            for migration in migrations.MIGRATIONS[1:]:  # As if killed before each was recorded.
                migration(store.database)
            steps = 0
            while released.TABLES & store.database.tables():
                assert trends.update(store, config, seconds=0) == 0
                assert trends.has_chore(reader) == bool(released.TABLES & store.database.tables())
                steps += 1
                if steps % 6 == 0:
                    assert answers(reader) == right
            assert steps > 12 and answers(reader) == right

            erase(store, config, author="Author 1")
            trends.update(store, config)
            assert counted(store, week) == group_by(store, week.start, week.end)
            assert "Author 1" not in repr(tables(store))


@pytest.mark.parametrize(("author", "days"), [("Tom &amp; Jerry", 1), ("Tom", 200)])
def test_counts_that_split_a_name_or_lack_days_are_made_again(cli, old, author, days):
    count_by_release(old, author, days)
    config = config_of(cli)
    with open_store(config) as store:
        assert trends.update(store, config) == 120
        assert trends.top(store, "author", trends.Window.parse("300d"), 1) == [(author, 120, None)]
        assert not released.TABLES & store.database.tables()
