"""Crawl who wrote what, and where: each item stored once, no site hit too fast.

The names below are the library. Each is loaded on first use, so `import shardcrawl` itself costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from shardcrawl import old_names

if TYPE_CHECKING:
    from shardcrawl.crawler.extract import extract, read
    from shardcrawl.crawler.frontier import open_frontier
    from shardcrawl.crawler.node.scheduler import Scheduler
    from shardcrawl.pipelines.config import Config
    from shardcrawl.pipelines.dedup import DedupPipeline
    from shardcrawl.pipelines.record import Record
    from shardcrawl.pipelines.store import open_store

__all__ = ["Config", "DedupPipeline", "Record", "Scheduler", "extract", "open_frontier", "open_store", "read"]

_HOMES = {
    "Config": "pipelines.config",
    "DedupPipeline": "pipelines.dedup",
    "Record": "pipelines.record",
    "Scheduler": "crawler.node.scheduler",
    "extract": "crawler.extract",
    "open_frontier": "crawler.frontier",
    "open_store": "pipelines.store",
    "read": "crawler.extract",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'shardcrawl' has no attribute {name!r}")
    return getattr(import_module(f"shardcrawl.{_HOMES[name]}"), name)


old_names.install()
