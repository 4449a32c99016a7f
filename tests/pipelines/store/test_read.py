"""Paging, filters, positions and read-only stores."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from shardcrawl.pipelines.errors import FormatError, ShardcrawlError
from shardcrawl.pipelines.store import Position, Record
from shardcrawl.pipelines.store import store as store_module
from tests.support.store import post, posts

DAY = datetime(2026, 1, 1, tzinfo=UTC)


def ids(rows):
    return [row.id for row in rows]


def test_pages_run_across_shards_in_both_directions(store, monkeypatch):
    store.add(posts(1, 35))
    assert ids(store.rows(8, 15)) == list(range(9, 24))
    assert ids(store.rows(8, before_id=12)) == [9, 10, 11]
    assert ids(store.rows(limit=7, descending=True)) == list(range(35, 28, -1))
    assert ids(store.rows(limit=3, before_id=22, descending=True)) == [21, 20, 19]
    assert store.rows(35) == store.rows(10**30) == store.rows(limit=0) == []
    monkeypatch.setattr(store_module, "_PAGE", 5)
    assert ids(store.scan(3)) == list(range(4, 36))
    assert ids(store.scan(descending=True, author="作者0")) == [35, 28, 21, 14, 7]


def test_get_keeps_the_order_and_skips_unknown_ids(store):
    store.add(posts(1, 25))
    assert ids(store.get([25, 0, 3, 26, -1, 11, 10**30, 10])) == [25, 3, 11, 10]


def test_filters(connect):
    store = connect(SHARD_SIZE=2)
    store.add([Record.create("1", "Ann; 张三", "http://www.a.org/", crawled_at=DAY + timedelta(5))])
    store.add(
        [
            Record.create("2", "Anne", "http://a.org:81/", crawled_at=DAY, is_valid=False),
            Record.create("3", "ann", "http://b.a.org/", crawled_at=DAY + timedelta(1)),
            Record.create("4", "", "http://例子.测试/", crawled_at=DAY + timedelta(2)),
            Record.create("5", "100%", "", crawled_at=DAY + timedelta(microseconds=1)),
        ]
    )
    for filters, expected in [
        ({"host": "A.org"}, [1, 2]),
        ({"host": "https://www.a.org/x"}, [1, 2]),
        ({"host": "例子.测试"}, [4]),
        ({"author": "Ann"}, [1]),
        ({"author": " 张三"}, [1]),
        ({"author": "%"}, []),
        ({"author": ""}, [4]),
        ({"is_valid": False}, [2]),
        ({"is_valid": True, "host": "a.org"}, [1]),
        ({"since": DAY + timedelta(2)}, [1, 4]),
        ({"since": DAY + timedelta(5)}, [1]),
        ({"until": DAY + timedelta(1)}, [2, 5]),
        ({"since": DAY, "until": DAY + timedelta(microseconds=1)}, [2]),
    ]:
        assert ids(store.rows(**filters)) == expected, filters


def test_a_time_filter_skips_shards_that_cannot_match(store):
    store.add([post(n, crawled_at=DAY + timedelta(n)) for n in range(1, 26)])
    store.database.execute("DROP TABLE items_0001")
    assert ids(store.rows(since=DAY + timedelta(20))) == list(range(20, 26))


def test_the_feed_misses_nothing_while_writers_race(connect):
    def write(first):
        store = connect(SHARD_SIZE=50)
        for at in range(first, first + 150, 3):
            store.add(posts(at, at + 2))

    reader, seen = connect(read_only=True), [0]
    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(write, first) for first in (1, 151, 301)]
        while not all(writer.done() for writer in writers):
            seen += ids(reader.rows(seen[-1]))
    assert [writer.result() for writer in writers] == [None] * 3
    assert seen + ids(reader.rows(seen[-1])) == list(range(451))


def test_an_absent_store_reads_as_empty_until_it_appears(open_at, store_url, tmp_path):
    url = store_url and store_url + "_absent"
    reader = open_at(url, read_only=True)
    start = reader.position()
    assert (reader.last_id(), reader.identity, reader.find("T")) == (0, "", None)
    assert reader.rows() == reader.get([1]) == reader.shards() == reader.activity(DAY) == []
    assert reader.database.tables() == set() and not (tmp_path / "data").exists()
    writer = open_at(url)
    writer.add(posts(1, 25))
    assert ids(reader.scan()) == list(range(1, 26))
    assert reader.holds(start) and reader.secret == writer.secret


def test_a_read_only_store_cannot_write(store, connect):
    reader = connect(read_only=True)
    with pytest.raises(TypeError):
        reader.add([post(1)])
    with pytest.raises(ShardcrawlError):
        reader.database.execute("UPDATE store_head SET last_id = 5")
    assert store.last_id() == 0


def test_a_user_with_only_select_can_read(open_at, mysql_url, mysql_server):
    open_at(mysql_url).add(posts(1, 25))
    name = mysql_url.rpartition("/")[2]
    mysql_server.query(f"CREATE USER {name} IDENTIFIED BY 'p@ss/密#?'")
    mysql_server.query(f"GRANT SELECT ON {name}.* TO {name}")
    reader = open_at(f"mysql://{name}:p@ss/密#?@127.0.0.1:{mysql_server.port}/{name}", read_only=True)
    assert len(reader.rows()) == 25 and reader.holds(reader.position())
    assert reader.database.query("SELECT COUNT(*) FROM items") == [(25,)]


def test_positions_and_secrets_belong_to_one_store(store, connect, open_at, tmp_path):
    other = open_at("", DATA_DIR=tmp_path / "other")
    empty = store.position()
    for each in (store, other):
        each.add([post(n, crawled_at=DAY) for n in range(1, 16)])
    position = Position.parse(str(store.position(4)))
    assert position == store.position_of(store.rows()[3])
    assert store.holds(position) and store.holds(empty)
    assert not other.holds(position) and not other.holds(empty)
    assert not store.holds(store.position(16))
    assert connect().secret == store.secret != other.secret and len(store.secret) == 32
    with pytest.raises(FormatError, match="newer release"):
        Position.parse("2:ab:1:cd")


def test_activity_is_counted_by_minute(store, monkeypatch):
    for seconds, batch in [(0, posts(1, 3)), (59, posts(3, 4)), (120, [post(1)] * 2), (3600, posts(5, 5))]:
        with monkeypatch.context() as patch:
            patch.setattr("time.time", (DAY + timedelta(seconds=seconds)).timestamp)
            store.add(batch)
    hour = DAY + timedelta(hours=1)
    assert store.activity(DAY) == [(DAY, 4, 1), (DAY + timedelta(minutes=2), 0, 2), (hour, 1, 0)]
    assert store.activity(DAY, step_minutes=60) == [(DAY, 4, 3), (hour, 1, 0)]
    assert store.activity(hour) == [(hour, 1, 0)]
