"""Filters are an aid: missing, damaged or stale, they never let a duplicate in."""

import fcntl
import os
from array import array
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shardcrawl.pipelines.errors import FormatError
from shardcrawl.pipelines.store import filter_cache, filters
from shardcrawl.pipelines.store.filter_format import HASH_MASK, Filter, merged, packed
from tests.support.store import Backup, assert_holds_exactly, post, posts


def cached(tmp_path):
    return sorted((tmp_path / "data" / "filters").glob("*/*"))


HASHES = st.integers(0, HASH_MASK) | st.sampled_from([0, 1, 2**24, 2**32 - 1, 2**32, HASH_MASK])


@settings(max_examples=20)
@given(st.dictionaries(st.integers(1, 300), st.lists(HASHES), min_size=3, max_size=6), st.lists(HASHES))
def test_merged_filters_name_exactly_the_shards_that_have_a_hash(shards, others):
    def merge(parts):
        return Filter(b"".join(merged(parts)), [number for part in parts for number in part.shards])

    singles = [Filter(packed(array("q", hashes)), [number]) for number, hashes in shards.items()]
    expected = {(number, value) for number, hashes in shards.items() for value in hashes}
    asked = {*others, *(value for _, value in expected)}
    for parts in (singles, [merge([merge(singles[:2]), *singles[2:]])]):
        assert sorted(hit for part in parts for hit in part.find(asked)) == sorted(expected)


def test_a_filter_is_small_and_rarely_wrong(connect):
    store = connect(SHARD_SIZE=2000)
    store.add(posts(1, 2000))
    assert len(filters.fetch(store.catalog, store.shards()[0])) <= 8 * 2000 + 2100
    keys = [record.key for record in posts(1, 6000)]
    assert set(store.writer._cache.sealed().with_keys(keys)[1]) == set(keys[:2000])


def test_a_machines_writers_map_one_file_however_many_shards_there_are(open_at, tmp_path, monkeypatch):
    monkeypatch.setattr(filter_cache, "_MOST_OPEN", 5)
    first = open_at("")
    for end in (45, 175, 205):
        first.add(posts(1, end))
        assert first.add(posts(1, end)) == [None] * end
        assert len(first.writer._cache.sealed().filters) == len(cached(tmp_path)) <= 4
    monkeypatch.delattr(filters, "fetch")
    second = open_at("")
    assert second.add(posts(1, 206)) == [None] * 205 + [206]
    assert second.writer._cache.sealed().unfiltered == []
    assert Path("/proc/self/maps").read_text().count(f"{cached(tmp_path)[-1]}\n") == 2


def test_a_shard_that_is_a_large_share_of_the_store_is_merged_at_once(open_at, tmp_path, monkeypatch):
    monkeypatch.setattr(filter_cache, "_BYTES_TO_MERGE", 0)
    store = open_at("")
    for end in (15, 25, 35):
        store.add(posts(1, end))
        assert store.add(posts(1, end)) == [None] * end
        assert len(cached(tmp_path)) == 1


def test_a_process_that_froze_while_it_merged_holds_up_no_other(open_at, tmp_path, monkeypatch):
    monkeypatch.setattr(filter_cache, "_RETRY_SECONDS", 0)
    store = open_at("")
    store.add(posts(1, 65))
    folder = os.open(store.writer._cache._folder(), os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)
    assert store.add(posts(1, 66)) == [None] * 65 + [66]
    assert len(cached(tmp_path)) == 6
    os.close(folder)
    assert store.add(posts(1, 67)) == [None] * 66 + [67]
    assert [path.name for path in cached(tmp_path)] == ["merged.filter"]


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


@pytest.mark.parametrize("rows", [15, 45], ids=["one shard", "merged"])
def test_a_damaged_cache_file_is_replaced(open_at, tmp_path, rows):
    open_at("").add(posts(1, rows))
    open_at("").add([post(1)])
    [path] = cached(tmp_path)
    sound = path.read_bytes()
    for damaged in (bytes(8) + sound[8:], sound[:-1], b""):
        path.unlink()
        path.write_bytes(damaged)
        assert open_at("").add(posts(1, rows)) == [None] * rows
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
    store.add(posts(201, 210))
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
            "merged",
            *(shard.filter_checksum for shard in writer.shards()),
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
