import json
import shutil
import sqlite3
import sys
from contextlib import closing

import pytest

from shardcrawl.pipelines.errors import FormatError, UnavailableError
from shardcrawl.pipelines.search import indexer as indexing
from shardcrawl.pipelines.search.folder import Folder
from shardcrawl.pipelines.search.indexer import Indexer
from shardcrawl.pipelines.search.query import Query
from shardcrawl.pipelines.search.results import Finder
from shardcrawl.pipelines.store import open_store
from tests.support.items import numbered


def posts(numbers):
    return {f"post {number}" for number in numbers}


def found(store, indexer, word="post"):
    indexer.catch_up(store)
    page = Finder(store, indexer.snapshot).page(Query(word), limit=200)
    assert indexer.snapshot.searcher.num_docs - 1 == store.count_posts()  # Less the checkpoint.
    return {item.title for item in page.items}


def copy_database(source, target):
    with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(target)) as new:
        old.backup(new)


KILLED = """
import os, signal
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.search import schema
from shardcrawl.pipelines.search.indexer import Indexer
from shardcrawl.pipelines.store import open_store

write = schema.write_checkpoint
def write_and_die(*arguments):
    write(*arguments)
    os.kill(os.getpid(), signal.SIGKILL)
schema.write_checkpoint = write_and_die
with open_store(Config(), read_only=True) as store:
    Indexer(Config(), store.location).catch_up(store)
"""


def test_a_kill_just_before_a_commit_loses_and_doubles_nothing(cli, store, indexer):
    store.add(numbered("post", range(30)))
    indexer.catch_up(store)
    indexer.close()
    name = indexer.folder.read()
    store.add(numbered("post", range(30, 60)))
    store.hide([1])
    cli.spawn([sys.executable, "-c", KILLED]).wait(code=-9)

    store.add(numbered("post", range(60, 70)))
    assert found(store, indexer) == posts(range(1, 70))
    assert indexer.folder.read() == name, "it went on, and did not start over"


def test_an_outage_in_the_middle_of_a_commit_doubles_nothing(store, indexer, monkeypatch):
    store.add(numbered("post", range(30)))
    rows = store.rows

    def failing(after_id, limit, **options):
        if after_id:
            raise UnavailableError("away")
        return rows(after_id, 10, **options)

    with monkeypatch.context() as patch, pytest.raises(UnavailableError):
        patch.setattr(store, "rows", failing)
        indexer.step(store)
    assert found(store, indexer) == posts(range(30))


@pytest.mark.parametrize("after_restore", [0, 20, 35])
def test_the_index_follows_a_restored_store(store, indexer, tmp_path, after_restore):
    store.add(numbered("post", range(30)))
    indexer.catch_up(store)
    copy_database(store.location, tmp_path / "backup")
    store.add(numbered("lost", range(20)))
    assert len(found(store, indexer, "lost")) == 20

    copy_database(tmp_path / "backup", store.location)
    store.add(numbered("post", range(30, 30 + after_restore)))
    assert found(store, indexer, "lost") == set()
    assert found(store, indexer) == posts(range(30 + after_restore))


def test_rows_deleted_in_sql_are_not_found_and_not_waited_for(store, indexer, titles):
    store.add(numbered("post", range(1, 6)))
    indexer.catch_up(store)
    store.database.execute("DELETE FROM items_0001 WHERE id IN (2, 5)")
    assert titles("post") == ["post 4", "post 3", "post 1"]
    store.add(numbered("post", [6]))
    store.database.execute("DELETE FROM items_0001 WHERE id = 3")
    assert titles("post") == ["post 6", "post 4", "post 1"]


def test_a_replaced_store_gets_a_new_index(config, store, indexer):
    store.add(numbered("lost", range(5)))
    indexer.catch_up(store)
    store.close()
    for file in config.path("DATA_DIR").glob("store.sqlite*"):
        file.unlink()
    with open_store(config) as fresh:
        fresh.add(numbered("post", range(5)))
        assert found(fresh, indexer, "lost") == set()
        assert found(fresh, indexer) == posts(range(5))


def test_a_follower_offers_nothing_of_an_index_that_the_store_disowns(config, store, indexer, tmp_path):
    copy_database(store.location, tmp_path / "backup")
    store.add(numbered("lost", range(5)))
    indexer.catch_up(store)
    copy_database(tmp_path / "backup", store.location)
    store.add(numbered("post", range(5)))
    with Indexer(config, store.location) as follower:
        assert follower.step(store) == 0
        assert follower.snapshot.searcher.num_docs == 0


def test_one_process_writes_and_another_follows_then_takes_over(config, store, indexer):
    store.add(numbered("post", range(3)))
    indexer.catch_up(store)
    store.add(numbered("post", range(3, 5)))
    with Indexer(config, store.location) as second:
        assert second.step(store) == 3
        assert indexer.step(store) == 5
        assert second.step(store) == 5
        store.add(numbered("post", [5]))
        indexer.close()
        assert found(store, second) == posts(range(6))


def test_a_frozen_writer_is_named_rather_than_waited_for(config, store, indexer, monkeypatch):
    monkeypatch.setattr(indexing, "STALL_SECONDS", 0.1)
    store.add(numbered("post", [1]))
    indexer.catch_up(store)
    store.add(numbered("post", [2]))
    with Indexer(config, store.location) as second, pytest.raises(UnavailableError, match="Another process"):
        second.catch_up(store)


def delete_all(path):
    shutil.rmtree(path)


def garble_state(path):
    (path / "state.json").write_text('{"version": 1, "name"')


def age_state(path):
    (path / "state.json").write_text(
        json.dumps(json.loads((path / "state.json").read_text()) | {"version": 0})
    )


def garble_meta(path):
    next(path.glob("index-*/meta.json")).write_text("{}")


def lose_segment(path):
    next(path.glob("index-*/*.term")).unlink()


def cut_segment(path):
    next(path.glob("index-*/*.idx")).write_bytes(b"")


def garble_columns(path):
    """tantivy panics at this."""
    file = next(path.glob("index-*/*.fast"))
    content = file.read_bytes()
    file.write_bytes(b"\x7f" * (len(content) - 110) + content[-110:])


@pytest.mark.parametrize(
    "harm", [delete_all, garble_state, age_state, garble_meta, lose_segment, cut_segment, garble_columns]
)
def test_a_damaged_index_is_rebuilt(config, store, harm):
    store.add(numbered("post", range(3)))
    with Indexer(config, store.location) as first:
        first.catch_up(store)
    harm(first.folder.path)
    with Indexer(config, store.location) as second:
        assert found(store, second) == posts(range(3))
    assert len(list(first.folder.path.glob("index-*"))) == 1


def test_the_folder_may_be_deleted_under_its_writer(store, indexer):
    store.add(numbered("post", range(3)))
    indexer.catch_up(store)
    shutil.rmtree(indexer.folder.path)
    assert found(store, indexer) == posts(range(3))


def test_a_newer_index_is_refused_until_a_rebuild_is_asked_for(config, store, indexer):
    store.add(numbered("post", range(3)))
    indexer.catch_up(store)
    (indexer.folder.path / "state.json").write_text('{"version": 99}')
    with pytest.raises(FormatError, match="newer release"):
        indexer.step(store)
    Folder(config, store.location).ask_for_rebuild()
    assert found(store, indexer) == posts(range(3))
