import pytest

from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.search.indexer import Indexer
from shardcrawl.pipelines.search.query import Query
from shardcrawl.pipelines.search.results import Finder
from shardcrawl.pipelines.store import open_store


@pytest.fixture
def config(tmp_path):
    return Config({"DATA_DIR": tmp_path / "data", "SHARD_SIZE": 25})


@pytest.fixture
def store(config):
    with open_store(config) as store:
        yield store


@pytest.fixture
def indexer(config, store):
    with Indexer(config, store.location) as indexer:
        yield indexer


@pytest.fixture
def search(store, indexer):
    def search(q="", cursor="", limit=200, **parts):
        indexer.catch_up(store)
        return Finder(store, indexer.snapshot).page(Query.from_text(q, **parts), cursor, limit)

    return search


@pytest.fixture
def titles(search):
    return lambda *args, **parts: [item.title for item in search(*args, **parts).items]
