"""What the commands that look after the store share."""

from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.store import Store, open_store


def open_existing_store(config: Config, *, read_only: bool) -> Store:
    """A mistyped setting must not make an empty store, or pass a check of nothing."""
    with open_store(config, read_only=True) as store:
        if not store.identity:
            raise ConfigError(f"There is no store at {store.location}. Check STORE_URL and DATA_DIR.")
    return open_store(config, read_only=read_only)
