"""Migrating shards, wherever they live, while crawls go on.

A shard's format is in the catalog. Each step works in small commits that note how far it has come, so any
node may carry on after a kill. Until a step is done, writers and readers treat the shard by its old format.
"""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import nullcontext

from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import FormatError, ShardcrawlError
from shardcrawl.pipelines.key import url_hash
from shardcrawl.pipelines.store import aliases, filters
from shardcrawl.pipelines.store.catalog import SEALED, Catalog, Progress, Shard
from shardcrawl.pipelines.store.schema import VERSION
from shardcrawl.pipelines.store.servers import Servers

logger = logging.getLogger(__name__)

QUICK_ROWS = 20_000  # This many are migrated in well under a second, so opening the store does it.
_ROWS_A_COMMIT = 20_000
_RETRY_SECONDS = 30


def _add_url_aliases(catalog: Catalog, number: int) -> Iterator[int]:
    """Format 2: each row can be found by its URL. Yields the number of rows of each commit."""
    primary = catalog.primary
    # Rows that come after this moment get their aliases from their writers.
    end = min(catalog.shard(number).last_id, catalog.head.last_id)
    while (first := aliases.first_without(catalog, catalog.shard(number))) <= end:
        last = min(first + _ROWS_A_COMMIT - 1, end)
        rows = catalog.query_shard(number, "SELECT url, id FROM {} WHERE id BETWEEN ? AND ?", [first, last])
        found = sorted((number, url_hash(url), row_id) for url, row_id in rows if url)
        with primary.transaction():
            # If another node has gone further meanwhile, some rows are only done twice.
            primary.execute(
                primary.upsert_sql("store_upgrades", ["shard"], replace=["next_id"]), [number, last + 1]
            )
            aliases.insert(primary, found)
        yield last - first + 1


# The step at index N takes a shard from format N + 1 to the next. A released step is frozen.
STEPS: list[Callable[[Catalog, int], Iterator[int]]] = [_add_url_aliases]


def waiting(catalog: Catalog) -> list[Shard]:
    """The shards in an old format. The newest is first, for its posts are the likeliest to be edited."""
    return [shard for shard in reversed(catalog.shards) if shard.version < VERSION]


def migrate(
    catalog: Catalog, progress: Progress = lambda *_: None, stop: threading.Event | None = None
) -> None:
    """Bring all shards to this release's format, or as many rows as there is time for before `stop`."""
    catalog.refresh()
    done, total = 0, sum(map(catalog.rows_in, waiting(catalog)))
    while shards := waiting(catalog):
        shard = shards[0]
        for rows in STEPS[shard.version - 1](catalog, shard.number):
            done += rows
            progress("migrating shards", min(done, total), total)
            if stop and stop.is_set():
                return
        _finish(catalog, shard.number, shard.version)


def _finish(catalog: Catalog, number: int, version: int) -> None:
    """Record the next format together with a filter that fits it, so that no writer has to build one."""
    catalog.refresh()
    shard = catalog.shard(number)
    bits = filters.build(catalog, shard) if shard.state == SEALED and shard.version == version else None
    with catalog.primary.transaction():
        catalog.lock_shard(shard)
        catalog.refresh(lock=True)
        now = catalog.shard(number)
        if (now.version, now.seal) == (version, shard.seal):
            if bits:
                filters.publish(catalog, shard, bits)
            catalog.primary.execute(
                "UPDATE store_shards SET version = ? WHERE number = ?", [version + 1, number]
            )
            catalog.primary.execute("DELETE FROM store_upgrades WHERE shard = ?", [number])
            catalog.touch()
    catalog.refresh()


def migrate_if_quick(catalog: Catalog) -> None:
    if 0 < sum(map(catalog.rows_in, waiting(catalog))) <= QUICK_ROWS:
        try:
            migrate(catalog)
        except ShardcrawlError as error:  # A moved shard's server may be away, which need not stop a crawl.
            logger.warning("Some shards will be migrated later: %s", error)


def migrate_in_background(config: Config) -> threading.Event:
    """Migrate on a thread with connections of its own, until it is done or the event is set."""
    catalog = Catalog(Servers(config, read_only=False))
    stop = threading.Event()

    def work() -> None:
        primary = catalog.primary
        while not stop.is_set():
            try:
                # On SQLite the lock would stop all writers. Two nodes there only do some rows twice.
                lock = (
                    primary.exclusive("migrate", wait=False)
                    if primary.dialect == "mysql"
                    else nullcontext(True)
                )
                with lock as ours:
                    if ours:
                        migrate(catalog, stop=stop)
                        break
            except FormatError as error:
                logger.warning("Cannot migrate the shards: %s", error)
                break
            except ShardcrawlError as error:
                logger.warning("The migration of the shards is waiting: %s", error)
            stop.wait(_RETRY_SECONDS)
        catalog.servers.close()

    threading.Thread(target=work, name="migrate shards", daemon=True).start()
    return stop
