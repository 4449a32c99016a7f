"""Moving a sealed shard to another MySQL server while crawls and rechecks go on.

1. Make the table on the target, and copy each range of ids whose checksum differs from the source's.
2. Lock the shard's catalog row, which holds up rechecks of this shard and nothing else. Compare again, copy
   what checks have changed meanwhile, and switch the catalog in the same transaction.
3. Take the shard out of the view, and drop the old table.

Until the switch the source is the shard, and after it the target is. No step depends on the memory of an
earlier one, so after a kill the same command carries on.
"""

import secrets
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from shardcrawl.pipelines.errors import ConfigError, FormatError, UnavailableError
from shardcrawl.pipelines.store import schema
from shardcrawl.pipelines.store.catalog import SEALED, Catalog, Progress, Shard
from shardcrawl.pipelines.store.database import Database, placeholders
from shardcrawl.pipelines.store.migrations import create_shard_table
from shardcrawl.pipelines.store.mysql import MysqlDatabase
from shardcrawl.pipelines.store.mysql_url import MysqlUrl
from shardcrawl.pipelines.store.servers import PRIMARY
from shardcrawl.pipelines.store.store import Store

Ids = tuple[int, int]  # Ends included.

_RANGE = 5000
_COLUMNS = schema.COLUMNS.split(", ")
# Each column is summed apart, so that no string outgrows max_allowed_packet. NULL shows as 'n'.
_CHECKSUM = "COUNT(*), SUM(CRC32(CONCAT_WS(',', {})))".format(
    ", ".join(f"IFNULL(CRC32({name}), 'n')" for name in _COLUMNS)
)


def move_shard(store: Store, number: int, destination: str, progress: Progress = lambda *_: None) -> Shard:
    """Move a shard to `destination`: `primary`, `host:port/database` or a mysql:// URL. Safe to repeat.

    A login in the URL serves this move only. Nodes use SHARD_SERVERS, or else the login of STORE_URL, so the
    move is refused unless these settings can reach the target.
    """
    catalog = store.catalog
    if catalog.primary.dialect != "mysql":
        raise ConfigError("Shards move between MySQL servers, and this store is SQLite. Set STORE_URL.")
    with _sole_mover(catalog.primary):
        catalog.refresh()
        shard = _sealed_shard(catalog, number)
        _drop_old_copy(catalog, shard)
        with _target(catalog, shard, destination) as (server, target):
            if server != shard.server:
                _copy_and_switch(catalog, shard, server, target, progress)
        catalog.refresh()
        _drop_old_copy(catalog, _sealed_shard(catalog, number))
    return next(shard for shard in store.shards() if shard.number == number)


@contextmanager
def _sole_mover(database: Database) -> Iterator[None]:
    """While this lock is held the connection is never made anew, so a mover that froze cannot go on."""
    with database.exclusive("move", wait=False) as ours:
        if not ours:
            raise UnavailableError(f"Another `shards move` is at work on {database.location}. Let it end.")
        yield


def _sealed_shard(catalog: Catalog, number: int) -> Shard:
    shard = next((shard for shard in catalog.shards if shard.number == number), None)
    if shard is None:
        raise ConfigError(f"There is no shard {schema.table_name(number)}. `shardcrawl shards` lists them.")
    if shard.state != SEALED:
        raise ConfigError(f"{shard.name} is still open. Only a sealed shard can move.")
    return shard


@contextmanager
def _target(catalog: Catalog, shard: Shard, destination: str) -> Iterator[tuple[str, Database]]:
    """The catalog's name for the destination, and a connection to it."""
    if destination.lower() == "primary":
        yield PRIMARY, catalog.primary
        return
    url = MysqlUrl.parse(destination if "://" in destination else f"mysql://{destination}", "The destination")
    target = MysqlDatabase(
        url if url.user else catalog.servers.login(url.server),
        lock_seconds=catalog.servers.lock_seconds,
        create=True,
        setting="the destination" if url.user else "the destination and SHARD_SERVERS",
    )
    with closing(target):
        # Under a second name, a table would match its own "copy" and then be dropped.
        if _is_same(target, catalog.primary):
            yield PRIMARY, catalog.primary
        elif _is_same(target, catalog.database(shard)):
            yield shard.server, catalog.database(shard)
        else:
            _claim(catalog, url.server, target)
            yield url.server, target


def _is_same(one: Database, other: Database) -> bool:
    """True if two connections are to one database of one server, whatever they call it."""
    probe = f"CONCAT('shardcrawl:{secrets.token_hex(16)}', CRC32(LOWER(DATABASE())))"
    for _ in range(3):
        one.query(f"SELECT GET_LOCK({probe}, 0)")
        seen = other.query(f"SELECT IS_USED_LOCK({probe})")[0][0]
        if one.query(f"SELECT RELEASE_LOCK({probe})")[0][0]:  # So it was held all along.
            return seen is not None
    raise UnavailableError(f"The connection to {one.location} keeps dropping. Check the server.")


def _claim(catalog: Catalog, server: str, target: Database) -> None:
    """Label the target as ours, unless it holds another's tables or our nodes could not log in to it."""
    tables = target.tables()
    if schema.GUEST_TABLE not in tables:
        if "store_head" in tables or schema.shard_numbers(tables):
            raise ConfigError(
                f"{target.location} holds another store's tables, or is a replica. Name an empty database."
            )
        target.execute(
            f"CREATE TABLE IF NOT EXISTS {schema.GUEST_TABLE} "
            f"(id INT NOT NULL PRIMARY KEY, identity CHAR(32) NOT NULL) {target.table_options}"
        )
    target.execute(target.upsert_sql(schema.GUEST_TABLE, ["id", "identity"]), [1, catalog.identity])
    try:
        [(owner,)] = catalog.servers[server].query(f"SELECT identity FROM {schema.GUEST_TABLE}")
    except ConfigError as error:
        raise ConfigError(
            f"With these settings, nodes could not log in to {target.location}. Add its URL, with user and "
            "password, to SHARD_SERVERS on every node; then move the shard."
        ) from error
    if owner != catalog.identity:
        raise ConfigError(f"{target.location} holds another store's shards. Name an empty database.")


def _copy_and_switch(
    catalog: Catalog, shard: Shard, server: str, target: Database, progress: Progress
) -> None:
    primary, source = catalog.primary, catalog.database(shard)
    mismatch = FormatError(
        f"The copy of {shard.name} differs from it, so the shard stays where it is. Run `shardcrawl verify`."
    )
    with ExitStack() as stack:
        if target is not primary:
            stack.enter_context(_sole_mover(target))
        create_shard_table(target, shard.name)
        target.execute(f"DELETE FROM {shard.name} WHERE id < ? OR id > ?", [shard.first_id, shard.last_id])
        for ids in _ranges(primary, shard, "copying", progress):
            if _differ(source, target, shard, ids):
                _copy(source, target, shard, ids)
        with primary.transaction():
            if catalog.lock_shard(shard) != shard.server:
                raise FormatError(f"The catalog's entry for {shard.name} changed. Run the move again.")
            for ids in _ranges(primary, shard, "checking", progress):
                if _differ(source, target, shard, ids):
                    _copy(source, target, shard, ids)
                    if _differ(source, target, shard, ids):
                        raise mismatch
            # This finds rows outside the shard's range, and rows that replaced one another.
            count = f"SELECT COUNT(*) FROM {shard.name}"
            if source.query(count) != target.query(count):
                raise mismatch
            primary.execute(
                "UPDATE store_shards SET server = ?, old_server = ? WHERE number = ?",
                [server, shard.server, shard.number],
            )
            catalog.touch()
    progress("dropping the old table", shard.size, shard.size)


def _ranges(primary: Database, shard: Shard, step: str, progress: Progress) -> Iterator[Ids]:
    for first in range(shard.first_id, shard.last_id + 1, _RANGE):
        last = min(first + _RANGE - 1, shard.last_id)
        yield first, last
        primary.query("SELECT 1")  # Or the server would take us for frozen, and free our locks.
        progress(step, last - shard.first_id + 1, shard.size)


def _differ(source: Database, target: Database, shard: Shard, ids: Ids) -> bool:
    sql = f"SELECT {_CHECKSUM} FROM {shard.name} WHERE id BETWEEN ? AND ?"
    return source.query(sql, ids) != target.query(sql, ids)


def _copy(source: Database, target: Database, shard: Shard, ids: Ids) -> None:
    where = f"FROM {shard.name} WHERE id BETWEEN ? AND ?"
    rows = source.query(f"SELECT {schema.COLUMNS} {where}", ids)
    with target.transaction():
        target.execute(f"DELETE {where}", ids)
        # REPLACE, for an old copy from before a restore may hold the same key under another id.
        target.executemany(
            f"REPLACE INTO {shard.name} ({schema.COLUMNS}) VALUES ({placeholders(len(_COLUMNS))})", rows
        )


def _drop_old_copy(catalog: Catalog, shard: Shard) -> None:
    if shard.old_server is None:
        return
    schema.refresh_view(catalog.primary)
    old = catalog.servers[shard.old_server]
    if not _is_same(old, catalog.database(shard)):  # Names can be pointed elsewhere.
        with ExitStack() as stack:
            if old is not catalog.primary:
                stack.enter_context(_sole_mover(old))
                catalog.primary.query("SELECT 1")  # Fails if we froze, and another move may have begun.
            old.execute(f"DROP TABLE IF EXISTS {shard.name}")
    with catalog.primary.transaction():
        catalog.primary.execute("UPDATE store_shards SET old_server = NULL WHERE number = ?", [shard.number])
        catalog.touch()
