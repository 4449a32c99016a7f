"""How far the counts and the Kafka topic are behind the store."""

from dataclasses import dataclass
from typing import Literal

from shardcrawl.pipelines import kafka_ledger
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.store import Store
from shardcrawl.pipelines.trends.state import usable


@dataclass(frozen=True)
class Lag:
    counter: Literal["default", "spark"]
    counted: int
    behind: int  # Rows, and entries of the change log, that are not counted yet.
    unpublished: int | None  # The same, that KAFKA_TOPIC lacks. None if it was never published to.
    set_aside: int  # Malformed messages.


def lag(store: Store, config: Config) -> Lag:
    """Works on a read-only store, and asks neither Kafka nor Spark."""
    state, topic = usable(store), kafka_ledger.read(store, config.text("KAFKA_TOPIC"))
    head, counted = store.head(), len(state.counted)

    def behind(rows: int, changes: int) -> int:
        return max(head.id - rows, 0) + max(head.change - changes, 0)

    return Lag(
        counter="spark" if state.live_job else "default",
        counted=counted,
        behind=behind(counted, state.last_change),
        unpublished=behind(topic.published, topic.last_change) if topic else None,
        set_aside=state.set_aside,
    )


def has_chore(store: Store) -> bool:
    """True while `update` has work left that counts no item, such as packing the counts of a release."""
    return bool(usable(store).chore)
