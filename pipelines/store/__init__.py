"""The sharded item store, on SQLite or MySQL. A blocking library that does not import Scrapy."""

from shardcrawl.pipelines.key import Key
from shardcrawl.pipelines.record import Record, RecordError
from shardcrawl.pipelines.store.catalog import Shard
from shardcrawl.pipelines.store.database import Database, DatabaseError, MissingTableError
from shardcrawl.pipelines.store.rows import Activity, Check, Position, Row
from shardcrawl.pipelines.store.store import Store, open_store

__all__ = [
    "Activity",
    "Check",
    "Database",
    "DatabaseError",
    "Key",
    "MissingTableError",
    "Position",
    "Record",
    "RecordError",
    "Row",
    "Shard",
    "Store",
    "open_store",
]
