import pytest

from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.store import open_store


@pytest.fixture
def settings(tmp_path, store_url):
    return {
        "DATA_DIR": tmp_path / "data",
        "STORE_URL": store_url,
        "SHARD_SIZE": 250,
        "TRENDS_BATCH_SIZE": 170,
        "TRENDS_HOURLY_DAYS": 3,
        "TRENDS_DAILY_DAYS": 90,
    }


@pytest.fixture
def config(settings):
    return Config(settings)


@pytest.fixture
def store(config):
    with open_store(config) as opened:
        yield opened
