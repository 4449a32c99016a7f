"""The sharded item store, on SQLite or MySQL. A blocking library that does not import Scrapy."""

from shardcrawl.pipelines.key import Key
from shardcrawl.pipelines.record import Record, RecordError, Restored
from shardcrawl.pipelines.store.catalog import Shard
from shardcrawl.pipelines.store.database import Database, DatabaseError, MissingTableError
from shardcrawl.pipelines.store.rows import (
    CURRENT,
    ERASED,
    ERASING,
    HIDDEN,
    SUPERSEDED,
    Activity,
    Change,
    Check,
    Outcome,
    Position,
    Row,
)
from shardcrawl.pipelines.store.store import Store, open_store

__all__ = [
    "CURRENT",
    "ERASED",
    "ERASING",
    "HIDDEN",
    "SUPERSEDED",
    "Activity",
    "Change",
    "Check",
    "Database",
    "DatabaseError",
    "Key",
    "MissingTableError",
    "Outcome",
    "Position",
    "Record",
    "RecordError",
    "Restored",
    "Row",
    "Shard",
    "Store",
    "open_store",
]
