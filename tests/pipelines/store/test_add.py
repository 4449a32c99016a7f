"""Dedup, ids and shards, on both backends."""

import hashlib
import random
import threading
from array import array
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shardcrawl.pipelines.errors import UnavailableError
from shardcrawl.pipelines.store import Record, filter_format, filters, gathering, writer
from shardcrawl.pipelines.store.gathering import Gathering
from shardcrawl.pipelines.store.lookup import lookup_sql
from shardcrawl.pipelines.store.writer import Writer
from tests.support.store import assert_holds_exactly, in_threads, page, post, posts


def test_each_record_gets_its_id_or_none(store):
    assert store.add([]) == []
    assert store.add([post(1), post(2), post(1)]) == [1, 2, None]
    assert store.add([post(3), post(2)]) == [3, None]
    assert store.last_id() == 3


def test_the_first_of_two_duplicates_is_kept(store):
    store.add([Record.create("T", "Ann", "http://a.org/"), Record.create(" T", "Ann", "http://b.org/")])
    assert [row.url for row in store.rows()] == ["http://a.org/"]


def test_a_batch_is_split_at_the_ends_of_shards(store):
    store.add(posts(1, 7))
    assert store.add(posts(1, 35)) == [None] * 7 + list(range(8, 36))
    assert [(s.name, s.first_id, s.last_id, s.state, s.rows) for s in store.shards()] == [
        ("items_0001", 1, 10, "sealed", 10),
        ("items_0002", 11, 20, "sealed", 10),
        ("items_0003", 21, 30, "sealed", 10),
        ("items_0004", 31, 40, "open", 5),
    ]
    assert store.database.query("SELECT MIN(id), MAX(id), COUNT(*) FROM items_0002") == [(11, 20, 10)]
    assert store.database.query("SELECT COUNT(*) FROM items") == [(35,)]
    assert store.add(posts(1, 35)) == [None] * 35


def test_shard_size_applies_to_shards_opened_from_then_on(connect):
    connect(SHARD_SIZE=1000)
    connect(SHARD_SIZE=4).add(posts(1, 3))
    store = connect(SHARD_SIZE=2)
    store.add(posts(4, 7))
    assert [(shard.first_id, shard.last_id) for shard in store.shards()] == [(1, 4), (5, 6), (7, 8)]


def test_more_shards_than_sqlite_joins_in_one_select(connect, store_url):
    count = 12 if store_url else 510
    store = connect(SHARD_SIZE=1)
    store.add(posts(1, count))
    assert store.add(posts(count - 2, count + 1)) == [None, None, None, count + 1]
    assert store.database.query("SELECT COUNT(*), MAX(id) FROM items") == [(count + 1, count + 1)]
    assert_holds_exactly(store, posts(1, count + 1))


def test_characters_outside_the_servers_default_charset(store):
    assert store.add([Record.create("Tea 🍵", "𠮷野"), Record.create("Tea 🍰", "𠮷野")]) == [1, 2]
    assert [(row.title, row.author) for row in store.rows()] == [("Tea 🍵", "𠮷野"), ("Tea 🍰", "𠮷野")]


def test_a_long_title_is_clipped_before_its_key_and_a_long_url_never(store):
    url = "https://example.org/" + "p" * 2980
    batch = [*posts(1, 98), Record.create("题" * 5000, "Ann"), Record.create("Far", "Ann", url)]
    assert store.add(batch) == list(range(1, 101))
    long_title, long_url = store.get([99, 100])
    assert long_title.title == "题" * 1000
    assert long_title.md5 == hashlib.md5(("题" * 1000 + "Ann").encode()).hexdigest()[8:24]
    assert long_url.url == url


def test_items_that_share_an_md5_stay_apart(connect):
    items = [("ab", "c", ""), ("a", "bc", ""), ("abc", "", "http://a.org/"), ("abc", "", "http://b.org/")]
    store = connect(SHARD_SIZE=2)
    assert [store.add([Record.create(*item)]) for item in items] == [[1], [2], [3], [4]]
    assert [store.find(*item).id for item in items] == [1, 2, 3, 4]
    assert store.find("abc", "", "http://c.org/") is None


def test_any_text_comes_back_as_it_was_cleaned(connect):
    store = connect(SHARD_SIZE=10_000)
    text = st.text(st.sampled_from("'\"\\%s?;-#\0\n\x1a\ud83c縗🍵 ") | st.characters(), max_size=12)

    @settings(max_examples=60)
    @given(st.lists(st.tuples(text, text, text, text), max_size=4))
    def check(items):
        records = [
            Record.create("t" + title, author, url, {more: more}) for title, author, url, more in items
        ]
        for record, item_id in zip(records, store.add(records), strict=True):
            row = store.find(record.title, record.author, record.url)
            assert (row.title, row.author) == (record.title, record.author)
            assert item_id is None or (row.id, row.url, row.extra) == (item_id, record.url, record.extra)

    check()


def test_given_times_validity_and_extra_are_kept(store):
    first, last = datetime(1000, 1, 1, tzinfo=UTC), datetime.max.replace(tzinfo=UTC)
    extra = {"z": 10**30, "a": [0.1, {"中": None}]}
    store.add([post(1, extra=extra, crawled_at=first, is_valid=False, checked_at=last), post(2)])
    loaded, crawled = store.rows()
    assert (loaded.crawled_at, loaded.is_valid, loaded.checked_at) == (first, False, last)
    assert list(loaded.extra.items()) == list(extra.items())
    assert (crawled.is_valid, crawled.checked_at, crawled.extra) == (True, None, {})
    assert abs(datetime.now(UTC) - crawled.crawled_at) < timedelta(minutes=5)


def test_the_key_can_be_worked_out_in_sql_and_found_by_index(connect):
    store = connect(SHARD_SIZE=200)
    store.add([*posts(1, 499), Record.create("Tea 🍵", "𠮷野")])
    database, key = store.database, post(250).key
    by_view = "SELECT id FROM items WHERE splitmd5 = ? AND md5 = ?", key[:2]
    assert database.query(*by_view) == [(250,)]
    by_writer = lookup_sql(database.dialect, "items_0001", [post(1).key, post(2).key]), []
    for (sql, values), tables in ((by_view, 3), (by_writer, 1)):
        plan = database.query(
            f"EXPLAIN {'FORMAT=TRADITIONAL' if database.dialect == 'mysql' else 'QUERY PLAN'} {sql}", values
        )
        steps = [str(step) for step in plan if "items_0" in str(step)]
        assert len(steps) == tables
        assert all(
            "_key" in step and ("SEARCH" in step or "'ref'" in step or "'range'" in step) for step in steps
        )
    # MySQL 9.6 moved MD5() into an optional component.
    if database.dialect == "mysql" and "MariaDB" in database.query("SELECT VERSION()")[0][0]:
        same = "SUBSTRING(MD5(CONCAT(title, author)), 9, 16) = md5"
        assert database.query(f"SELECT SUM({same}) FROM items") == [(500,)]


def test_eight_writers_send_the_same_items_across_shard_ends(connect):
    records = posts(1, 1000)

    def write(seed):
        store, shuffled = connect(SHARD_SIZE=150), random.Random(seed).sample(records, 1000)
        return [
            item_id for at in range(0, 1000, 40) for item_id in store.add(shuffled[at : at + 40]) if item_id
        ]

    assert sorted(item_id for ids in in_threads(write, 8) for item_id in ids) == list(range(1, 1001))
    assert_holds_exactly(connect(), records)


def test_two_writers_in_opposite_order_never_deadlock(connect):
    together = threading.Barrier(2, timeout=120)

    def write(index):
        store = connect(SHARD_SIZE=1800)
        for turn in range(50):
            batch = posts(turn * 100 + 1, turn * 100 + 100)[:: 1 if index else -1]
            together.wait()
            store.add(batch)

    in_threads(write, 2)
    counts = "SELECT COUNT(*), COUNT(DISTINCT md5), MAX(id) FROM items"
    assert connect().database.query(counts) == [(5000, 5000, 5000)]


def test_a_shard_sealed_between_the_lookup_and_the_lock_is_asked(connect, monkeypatch):
    slow, fast = connect(), connect()
    slow.add(posts(1, 12))
    look = Gathering._ask_sealed

    def overtaken(gathering, sealed):
        monkeypatch.undo()
        look(gathering, sealed)
        fast.add(posts(13, 33))

    monkeypatch.setattr(Gathering, "_ask_sealed", overtaken)
    assert slow.add([post(15), post(25), post(33), post(34)]) == [None, None, None, 34]


def test_a_failed_batch_leaves_nothing_behind(store, monkeypatch):
    store.add(posts(1, 5))
    insert = Writer._insert

    def fail_late(*arguments):
        insert(*arguments)
        store.database.query("SELECT 1")  # Sends what was queued.
        raise UnavailableError("Away.")

    with monkeypatch.context() as patch, pytest.raises(UnavailableError):
        patch.setattr(Writer, "_insert", fail_late)
        store.add(posts(101, 125))
    assert store.add(posts(6, 25)) == list(range(6, 26))
    assert_holds_exactly(store, posts(1, 25))
    assert sum(step.new for step in store.activity(datetime(2000, 1, 1, tzinfo=UTC))) == 25


def test_a_filter_never_decides_that_an_item_is_a_duplicate(store):
    store.add(posts(1, 20))
    shard = store.shards()[1]
    hashes = array("q", [record.key.sha1 & filter_format.HASH_MASK for record in posts(1, 21)])
    filters.publish(store.catalog, shard, filter_format.packed(hashes))
    store.last_id()
    assert store.writer._cache.sealed().with_keys([post(21).key]) == {2: [post(21).key]}
    # The false hit for the first of these must not hide the true hit in the older shard.
    assert store.add([post(1), post(20), post(21)]) == [None, None, 21]


def test_many_repeats_of_many_shards(connect):
    store = connect(SHARD_SIZE=300)
    store.add(posts(1, 1600))
    assert store.add(posts(1, 1602)) == [None] * 1600 + [1601, 1602]


def test_a_small_batch_takes_three_round_trips(open_at, mysql_url):
    store = open_at(mysql_url, SHARD_SIZE=500)
    store.add(posts(1, 1001))
    store.add([post(1), post(1002)])
    connection, trips = store.database._cursor.connection, []
    send = connection._execute_command
    connection._execute_command = lambda *command: trips.append(send(*command))
    store.add(posts(2001, 2050))
    assert len(trips) == 3
    before = store.head()
    store.add(posts(2051, 2060))
    trips.clear()
    after, is_held = store.head_after(before, just_saved=True)
    assert len(trips) == 1 and is_held and after == store.head()


def test_the_place_after_a_batch_is_found_in_a_new_shard_too(store):
    position = store.head()
    for batch in (posts(1, 3), posts(4, 10), posts(11, 12), [post(1)], posts(13, 45)):
        store.add(batch)
        store.hide([store.writer.last_id])
        position, is_held = store.head_after(position, just_saved=True)
        assert is_held and position == store.head() and position.mark and position.change_mark


def test_a_long_run_of_new_items_spares_the_lookup_and_lets_no_repeat_in(connect, monkeypatch):
    monkeypatch.setattr(writer, "_NEW_IN_A_ROW", 0)
    store, other = connect(SHARD_SIZE=100), connect(SHARD_SIZE=100)
    store.add(posts(1, 20))
    store.writer._new_in_a_row = 10**6
    with monkeypatch.context() as patch:
        patch.setattr(gathering, "held", None)
        assert store.add(posts(21, 30)) == list(range(21, 31))
    other.add([post(31), page("Tides", "/1")])
    # The repeats are in the open shard. The last one would go into the next shard, whose index lacks it.
    for batch, ids in (
        ([post(33), post(31)], [33, None]),
        ([page("Tides", "/2")], [None]),
        ([page("Tides", "/1")], [None]),
        ([*posts(34, 101), post(1)], [*range(34, 102), None]),
    ):
        store.writer._new_in_a_row = 10**6
        assert store.add(batch) == ids
    assert len(store.urls([32])[32]) == 2
    assert_holds_exactly(store, [*posts(1, 31), page("Tides", "/1"), *posts(33, 101)])
