"""Reading the store for what is made from it: the index, the counts, Kafka's topics and alerts."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import TypeVar

from shardcrawl.pipelines.store import Position, Store

T = TypeVar("T")


def read_with_head(store: Store, read: Callable[[], T]) -> tuple[T, Position]:
    """What `read` gives, and a head that covers it: a store that holds that head has all that was read.

    A failover or a restore can take commits away at any moment. So whoever keeps something that is made
    from the answer checks the head in the same transaction, or keeps the head with it.
    """
    database = store.database
    while True:
        # A transaction stays on one server, or fails. On SQLite it would hold up the writers.
        with database.transaction() if database.dialect == "mysql" else nullcontext():
            before, found, after = store.head(), read(), store.head()
            if before == after or store.holds(before):
                return found, after
