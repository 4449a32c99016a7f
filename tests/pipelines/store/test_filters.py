"""Filters are an aid: missing, damaged or stale, they never let a duplicate in."""

import pytest

from shardcrawl.pipelines.errors import FormatError
from shardcrawl.pipelines.store import filters
from tests.support.store import Backup, assert_holds_exactly, post, posts


def cached(tmp_path):
    return sorted((tmp_path / "data" / "filters").glob("*/*"))


def test_a_filter_is_small_and_rarely_wrong(connect):
    store = connect(SHARD_SIZE=5000)
    store.add(posts(1, 5000))
    [(shard, bloom)] = store.writer._cache.sealed()
    assert len(filters.fetch(store.catalog, shard)) <= 2.5 * 10_000  # A key and a URL for each row.
    hits = [filters.fingerprint(*record.key[1:]) in bloom for record in posts(1, 15_000)]
    assert all(hits[:5000]) and sum(hits[5000:]) < 10


def test_a_shard_is_asked_directly_until_it_has_a_filter(connect, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(filters, "build_missing", lambda _: None)  # As if killed after the commit.
        connect().add(posts(1, 25))
    store = connect()
    assert not any(shard.filter_checksum for shard in store.shards())
    assert store.add(posts(1, 26)) == [None] * 25 + [26]
    assert [bool(shard.filter_checksum) for shard in store.shards()] == [True, True, False]


def test_a_new_writer_reads_filters_from_its_cache(connect, monkeypatch, tmp_path):
    connect().add(posts(1, 25))
    connect().add([post(1)])
    assert len(cached(tmp_path)) == 2
    monkeypatch.delattr(filters, "fetch")
    assert connect().add(posts(1, 26)) == [None] * 25 + [26]


def test_a_damaged_cache_file_is_replaced(connect, tmp_path):
    connect().add(posts(1, 15))
    connect().add([post(1)])
    [path] = cached(tmp_path)
    sound = path.read_bytes()
    path.write_bytes(sound[:8] + bytes(len(sound) - 8))
    assert connect().add(posts(1, 15)) == [None] * 15
    assert path.read_bytes() == sound


def test_a_damaged_stored_filter_is_passed_over_with_a_warning(connect, caplog):
    connect().add(posts(1, 15))
    store = connect()
    store.database.execute("UPDATE store_filters SET bits = ?", [bytes(32)])
    assert store.add(posts(1, 16)) == [None] * 15 + [16]
    assert "verify --rebuild-filters" in caplog.text


def test_a_mysql_store_needs_no_writable_cache(open_at, mysql_url, tmp_path, caplog):
    (tmp_path / "file").touch()
    store = open_at(mysql_url, DATA_DIR=tmp_path / "file")
    store.add(posts(1, 25))
    assert store.add(posts(25, 26)) == [None, 26]
    assert caplog.text.count("Cannot cache filters") == 1


@pytest.mark.parametrize("restarted", [False, True], ids=["running writer", "new writer"])
def test_todays_filters_meet_yesterdays_backup(connect, tmp_path, restarted):
    store, elsewhere = connect(), {"DATA_DIR": tmp_path / "other node"}
    store.add(posts(1, 15))
    backup, yesterday = Backup(store, tmp_path), store.position()
    store.add(posts(16, 35))
    store.add([post(1)])
    today = store.position()
    if restarted:
        store.close()
    backup.restore()
    # Another node fills the same ids, and seals the same shards, with other items.
    other = connect(**elsewhere) if store.database.dialect == "mysql" else connect()
    assert other.holds(yesterday) and not other.holds(today)
    other.add(posts(116, 136))
    assert other.last_id() == 36 and not other.holds(today)
    writer = connect() if restarted else store
    assert writer.add(posts(116, 136)) == [None] * 21
    assert writer.add(posts(1, 35)) == [None] * 15 + list(range(37, 57))
    assert_holds_exactly(writer, posts(1, 35) + posts(116, 136))
    if restarted:
        assert {path.stem for path in cached(tmp_path)} <= {
            shard.filter_checksum for shard in writer.shards()
        }


def test_items_lost_in_a_restore_are_new_again_to_a_running_writer(store, tmp_path):
    store.add(posts(1, 15))
    backup = Backup(store, tmp_path)
    store.add(posts(16, 45))
    backup.restore()
    assert store.add(posts(1, 45)) == [None] * 15 + list(range(16, 46))


def test_a_dump_restored_over_a_newer_store_is_noticed(open_at, mysql_url, tmp_path):
    running = open_at(mysql_url)
    running.add(posts(1, 15))
    backup = Backup(running, tmp_path)
    running.add(posts(16, 35))
    backup.restore(over=True)
    for command in (lambda: open_at(mysql_url), lambda: running.add(posts(101, 120))):
        with pytest.raises(FormatError, match=r"items_0003 to items_0004 .* Rename or drop"):
            command()
    running.database.execute("DROP TABLE items_0003, items_0004")
    running.add(posts(1, 35))
    assert_holds_exactly(running, posts(1, 35))
