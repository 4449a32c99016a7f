from contextlib import ExitStack

import pytest

from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.store import open_store
from tests.support.servers import MysqlServer


@pytest.fixture
def open_at(tmp_path):
    """Opens stores with shards of 10 rows, and closes them at the end. Keyword arguments are settings."""
    with ExitStack() as stack:

        def opener(url, read_only=False, **settings):
            config = Config({"STORE_URL": url, "DATA_DIR": tmp_path / "data", "SHARD_SIZE": 10} | settings)
            return stack.enter_context(open_store(config, read_only=read_only))

        yield opener


@pytest.fixture
def connect(open_at, store_url):
    """Opens the test's store once more, as another process would."""
    return lambda **settings: open_at(store_url, **settings)


@pytest.fixture
def store(connect):
    return connect()


@pytest.fixture(scope="session")
def _spare_server():
    with MysqlServer("--wait-timeout=2", "--max-allowed-packet=256K") as server:
        yield server


@pytest.fixture
def spare_server(_spare_server):
    """A second, stingy server, which a test may crash."""
    if _spare_server.process.poll() is not None:
        _spare_server.start()
    return _spare_server
