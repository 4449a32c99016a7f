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
    behind: int  # Stored items that are not counted yet.
    unpublished: int | None  # Stored items that KAFKA_TOPIC lacks. None if it was never published to.
    set_aside: int  # Malformed messages.


def lag(store: Store, config: Config) -> Lag:
    """Works on a read-only store, and asks neither Kafka nor Spark."""
    state, topic = usable(store), kafka_ledger.read(store, config.text("KAFKA_TOPIC"))
    stored, counted = store.last_id(), len(state.counted)
    return Lag(
        counter="spark" if state.live_job else "default",
        counted=counted,
        behind=max(stored - counted, 0),
        unpublished=None if topic is None else max(stored - topic.published, 0),
        set_aside=state.set_aside,
    )
