"""Counts, search and alerts stay exact when MySQL fails over to a server that lacks the last commits."""

from contextlib import closing

import pytest

from shardcrawl.pipelines import alerts, trends
from shardcrawl.pipelines.alerts import targets
from shardcrawl.pipelines.alerts.delivery import Courier
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.search.indexer import Indexer
from shardcrawl.pipelines.search.query import Query
from shardcrawl.pipelines.search.ranking import Ranking
from shardcrawl.pipelines.store import Record, open_store
from tests.support.trends import Failovers, back_up, churn, counted, group_by


@pytest.fixture
def config(tmp_path, mysql_url):
    return Config({"DATA_DIR": tmp_path, "STORE_URL": mysql_url, "SEARCH_MEMORY_MB": 16})


@pytest.fixture
def store(config):
    with open_store(config) as opened:
        churn(opened, 0, steps=20)
        yield opened


def test_counts(store, config):
    trends.update(store, config)
    day = trends.Window.parse("24h")
    with closing(Failovers(config, seed=1)) as failovers:
        for _ in range(9):
            failovers.strike(store, lambda: trends.update(store, config), 1)
            trends.update(store, config)
            assert counted(store) == group_by(store)
            assert counted(store, day) == group_by(store, day.start, day.end)


def test_search(store, config):
    with closing(Failovers(config, seed=2)) as failovers, Indexer(config, store.location) as indexer:
        for _ in range(9):
            failovers.strike(store, lambda: indexer.step(store), 1)
            indexer.catch_up(store)
            for valid_only in (False, True):
                hits = Ranking(indexer.snapshot.searcher, Query("story", valid_only=valid_only)).hits(
                    None, 999
                )
                rows = store.scan(show="current", is_valid=valid_only or None)
                assert sorted(hit.id for hit in hits) == [row.id for row in rows]


@pytest.mark.parametrize("lost", ["Tea", "Coffee"], ids=["a match", "no match"])
def test_an_alert_misses_no_post_whose_id_was_anothers_and_repeats_one_under_its_event_id(
    store, config, monkeypatch, lost
):
    sent = []
    monkeypatch.setattr(targets, "send", lambda config, alert, event: sent.append(event))
    alerts.add(store, config, "tea", "http://127.0.0.1/hook", {"q": "tea"}, trusted=True)
    fail_over = back_up(store)
    store.add([Record.create(lost)])
    courier = Courier(store, config)

    def just_after_the_read(*arguments):
        del courier._matches
        fail_over()
        store.add([Record.create("Green tea"), Record.create(lost)])
        return courier._matches(*arguments)

    courier._matches = just_after_the_read
    for _ in range(2):
        while courier.step():
            pass
    titles = {event["id"]: event["post"]["title"] for event in sent}
    assert sorted(titles.values()) == sorted({"Green tea", lost} - {"Coffee"})
