"""Search that follows the change log, and agrees with the counts and with the store's own filters."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta

import pytest
import tantivy

from shardcrawl.pipelines import trends
from shardcrawl.pipelines.search.folder import wipe_index
from shardcrawl.pipelines.search.index import IndexBehindError
from shardcrawl.pipelines.search.indexer import Indexer
from shardcrawl.pipelines.search.matching import matches
from shardcrawl.pipelines.search.query import Query
from shardcrawl.pipelines.search.results import Finder
from tests.support.items import numbered, record
from tests.support.trends import churn, erase, page, posts


def test_a_post_is_found_once_under_its_current_values(store, search):
    for seed in range(6):
        churn(store, seed, steps=30)
        rows = list(store.scan(show="current"))
        mirrored = list(store.scan(show="current", host="mirror.example", sighted=True))
        for parts, right in [
            ({}, rows),
            ({"q": "story"}, rows),
            ({"q": "北京"}, [row for row in rows if "北京" in row.title]),
            ({"valid": True}, [row for row in rows if row.is_valid]),
            ({"published_since": "2000-01-01"}, [row for row in rows if row.published_at]),
            ({"host": "mirror.example", "sighted": True}, mirrored),
        ]:
            assert sorted(item.title for item in search(**parts).items) == sorted(row.title for row in right)
            assert search(limit=1, **parts).total == len(right)
    assert {"supersede", "revive", "hide", "url", "dead", "date"} <= {one.kind for one in store.changes()}


def test_each_count_has_a_search_that_finds_just_as_many(store, config, search):
    names = ["Lü Wei", "Lu Wei", "Admin", "admin", "admin; Bo", "Tom &amp; Jerry", "x" * 1010]
    store.add([record(f"Tea for pythons {number}", name) for number, name in enumerate(names)])
    store.add([record("Tea", is_archive=True), record("Tea by day", published_at=datetime.now(UTC).date())])
    store.add(posts(60))
    churn(store, 1)
    trends.update(store, config)
    authors = {trend.value: trend.count for trend in trends.top(store, "author", limit=100)}
    assert [authors[name] for name in ("Lü Wei", "Lu Wei", "Admin", "admin", names[5])] == [1, 1, 1, 2, 1]
    for window in (None, trends.Window.parse("12h")):
        for by in trends.KINDS:
            for trend in trends.top(store, by, window, 30):
                found = search(limit=1, **trends.search_parameters(by, trend.value, window))
                assert found.total == trend.count, (by, trend)
    assert search(author="ADMIN").total == 3
    assert search(author="LÜ WEI").total == 1
    assert search(author=names[5]).items[0].authors == [names[5]]


def test_one_row_matches_as_the_index_says(store, titles):
    store.add(posts(150))
    for parts in [
        {"q": "机 KAFKA"},
        {"q": "张三 音乐"},
        {"q": '"the kafka"'},
        {"author": "张三", "host": "www.site1.example"},
        {"host": "*.example", "term": "Kafka"},
    ]:
        query = Query.from_text(**parts)
        found = sorted(row.title for row in store.scan() if matches(query, row))
        assert found == sorted(titles(**parts)) and 0 < len(found) < 150, parts


def test_published_time_filters_and_sorts_in_the_named_zone(store, titles):
    midnight = datetime(2024, 5, 1, tzinfo=UTC)
    times = {"a": midnight - timedelta(hours=7), "b": date(2024, 5, 1), "c": midnight + timedelta(hours=17)}
    store.add([record("undated"), record("archived", is_archive=True)])
    store.add(
        [record(title, url=f"https://{title}.example/", published_at=at) for title, at in times.items()]
    )
    assert titles(sort="published") == ["undated", "c", "b", "a", "archived"]
    assert titles(sort="published", sites=["www.a.example", "https://c.example/blog"]) == ["c", "a"]
    assert titles(sites=[]) == []
    for zone, expected in {"UTC": "bc", "Asia/Shanghai": "ab", "+14:00": "ab", "-12:00": "bc"}.items():
        day = {"published_since": "2024-05-01", "published_until": "2024-05-01", "timezone": zone}
        assert titles(sort="published-oldest", **day) == list(expected)
        for since in ("2024-04-30T23:00", "2024-05-01T00:01", "0001-01-01"):
            query = Query.from_text(published_since=since, timezone=zone)
            exported = store.scan(published_since=query.published_since, zone=query.zone)
            assert sorted(titles(published_since=since, timezone=zone)) == [row.title for row in exported]


def files_hold(indexer, word):
    """tantivy's count of a word includes the deleted documents that are still in its files."""
    folders = [path.parent for path in indexer.folder.path.glob("index-*/meta.json")]
    return any(tantivy.Index.open(str(path)).searcher().doc_freq("title", word) for path in folders)


def test_erase_takes_the_words_out_of_the_files_on_every_machine(store, config, indexer, tmp_path):
    store.save([page("Zanzibar", "https://a.example/1"), *numbered("post", range(3))])
    elsewhere = type(config)({"DATA_DIR": tmp_path / "elsewhere"})
    with Indexer(elsewhere, store.location) as other:
        indexer.catch_up(store)
        other.catch_up(store)
        store.save([page("Zanzibar, edited", "https://a.example/1")])
        indexer.catch_up(store)
        assert files_hold(indexer, "zanzibar") and files_hold(other, "zanzibar")
        item_id = Finder(store, indexer.snapshot).ids.item_text(1)
        assert Finder(store, indexer.snapshot).item(item_id).state == "superseded"
        indexer.close()
        erase(store, config, ids=[1])
        assert not files_hold(indexer, "zanzibar")

        other.step(store)
        assert not files_hold(other, "zanzibar")
        meanwhile = Finder(store, other.snapshot)
        assert (meanwhile.page(Query("post")).total, meanwhile.page(Query("zanzibar")).items) == (3, [])
        assert meanwhile.item(item_id) is None
        other.catch_up(store)
        assert not files_hold(other, "zanzibar") and not Finder(store, other.snapshot).unindexed


def test_a_wipe_waits_for_the_process_that_holds_the_index(store, config, indexer):
    store.add(numbered("post", range(3)))
    indexer.catch_up(store)
    name = indexer.folder.read()
    with ThreadPoolExecutor(1) as thread:
        wiping = thread.submit(wipe_index, config, store.location)
        while not wiping.done():
            indexer.step(store)
    wiping.result()
    assert not (indexer.folder.path / name).exists()


def test_an_index_that_is_behind_says_so_rather_than_give_a_short_answer(store, indexer):
    store.add([record("one", "Ann")])
    indexer.catch_up(store)
    store.add([record("two", "Bo")])
    finder = Finder(store, indexer.snapshot)
    assert finder.author("Ann").count == 1 and finder.author("Nobody") is None
    with pytest.raises(IndexBehindError, match="catching up"):
        finder.author("Bo")
    with pytest.raises(IndexBehindError):
        indexer.level_snapshot(store, 0)
    indexer.step(store)
    assert Finder(store, indexer.level_snapshot(store, 0)).author("Bo").count == 1


def test_the_command_finds_yesterdays_posts(cli, store):
    now = datetime.now(UTC)
    store.add([record(f"post {days}", published_at=now - timedelta(days=days)) for days in range(3)])
    day = ("--published-since", "yesterday", "--published-until", "yesterday", "--timezone", "Asia/Shanghai")
    found = json.loads(cli.run("search", "--json", *day).stdout)
    assert [item["title"] for item in found["items"]] == ["post 1"]
    assert "needs --host" in cli.refused("search", "--sighted")
