"""The driver's half of a micro-batch: it tells the executors what is counted, and commits their result."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from shardcrawl.pipelines import kafka_ledger
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import ShardcrawlError
from shardcrawl.pipelines.kafka_ledger import Ledger
from shardcrawl.pipelines.store import Store
from shardcrawl.pipelines.stream import executors
from shardcrawl.pipelines.stream.executors import MALFORMED_KEPT, REPORT, Report, Sieve, furthest
from shardcrawl.pipelines.stream.lease import Lease
from shardcrawl.pipelines.trends.batch import Batch
from shardcrawl.pipelines.trends.counter import count_changes, count_missing, current_state, tidy
from shardcrawl.pipelines.trends.ids import IdSet
from shardcrawl.pipelines.trends.state import State, locked

logger = logging.getLogger(__name__)


class RewoundError(ShardcrawlError):
    """The stored offsets are no longer those that the query reads on from: start it again."""


class Sink:
    """For the life of one query. Spark's thread and the job's take turns on one connection."""

    def __init__(self, store: Store, config: Config, lease: Lease, topic: str, topic_id: str) -> None:
        self._store, self._config, self._lease = store, config, lease
        self._topic, self._topic_id = topic, topic_id
        self._turn = threading.Lock()
        self._closed = False
        self.failure: Exception | None = None  # As raised here, before Java wraps it.
        self.is_stopping = False
        self.counted = 0
        tidy(store, config, current_state(store))
        with locked(store.database) as state:
            if state.topic_id != topic_id:
                state.topic_id, state.offsets = topic_id, {}
        self.offsets = state.offsets
        self._erased = IdSet()
        self._erased_as_of = state.last_change  # The rows of earlier changes are counted already.

    def close(self) -> None:
        """Wait for the batch in hand. The store is then free."""
        with self._turn:
            self._closed = True

    def write(self, frame: Any, _batch_id: int) -> None:
        """For `foreachBatch`. Writing a batch again changes nothing."""
        try:
            records = frame.select("partition", "offset", "value").rdd
            while not self._try(records):
                logger.info("Another counter was faster. Doing the batch again.")
        except Exception as error:
            self.failure = error
            # A stop interrupts the batch, which is no fault. The store's offsets say where to go on.
            if not self.is_stopping:
                raise

    def published(self) -> int:
        """The id up to which the topic has had every item."""
        with self._current() as (_, ledger):
            return ledger.published

    def fill(self, up_to: int) -> bool:
        """Count from the store one batch of the ids that the topic did not bring, or else of the changes.

        False if there is neither. Only the store knows what a changed row was counted under.
        """
        job = self._lease.job
        with self._current() as (state, ledger):
            up_to = min(up_to, ledger.published)
            counted = count_missing(self._store, self._config, state, up_to, job)
            if counted is None:
                last_change = self._store.last_change()
                return count_changes(self._store, self._config, state, last_change, job) is not None
        if counted:
            logger.warning("%d items had no usable message in Kafka. Counted them from the store.", counted)
            self.counted += counted
        return True

    @contextmanager
    def _current(self) -> Iterator[tuple[State, Ledger]]:
        with self._turn:
            if self._closed:
                raise RewoundError
            state = current_state(self._store)
            self._lease.check(state)
            if (state.topic_id, state.offsets) != (self._topic_id, self.offsets):
                raise RewoundError
            ledger = kafka_ledger.read(self._store, self._topic)
            if ledger is None or ledger.topic_id != self._topic_id:
                ledger = Ledger()
            yield tidy(self._store, self._config, state), ledger

    def _try(self, records: Any) -> bool:
        with self._current() as (state, ledger):
            passed_over = state.counted | self._erased_rows()
            sieve = Sieve(passed_over, ledger.claims, state.offsets, records.context.defaultParallelism)
            counts = dict(
                records.mapPartitions(sieve.sift)
                .partitionBy(sieve.shares)
                .mapPartitions(executors.count)
                .reduceByKey(executors.merge, sieve.shares)
                .collect()
            )
            report: Report = counts.pop(REPORT)
            batch = Batch.of(counts, report.ids, report.row_hours, self._store.head(), state)
            with locked(self._store.database) as latest:
                self._lease.check(latest)
                # A restore or a failover may have come during the batch.
                if not (ledger.fits(self._store) and self._store.holds(batch.position)):
                    return False
                if latest.offsets != state.offsets or not batch.add(self._store.database, latest):
                    return False
                latest.offsets = furthest(latest.offsets, report.offsets)
                if report.malformed:
                    self._set_aside(latest, report)
            self.offsets = latest.offsets
            self.counted += len(report.ids)
        logger.info("Counted %d items.", len(report.ids))
        if report.malformed:
            logger.warning(
                "Set aside %d malformed messages: see the table stream_set_aside. "
                "The first is in partition %d at offset %d: %s.",
                report.malformed,
                *report.examples[0][:3],
            )
        return True

    def _erased_rows(self) -> IdSet:
        while changes := self._store.changes(self._erased_as_of):
            self._erased |= IdSet.of(change.row_id for change in changes if change.kind == "erase")
            self._erased_as_of = changes[-1].number
        return self._erased

    def _set_aside(self, state: State, report: Report) -> None:
        database = self._store.database
        total = state.set_aside + report.malformed
        database.execute(
            "DELETE FROM stream_set_aside WHERE number <= ? OR number > ?",
            [total - MALFORMED_KEPT, state.set_aside],
        )
        database.executemany(
            "INSERT INTO stream_set_aside (number, topic, kafka_partition, kafka_offset, reason, excerpt) "
            "VALUES (?, ?, ?, ?, ?, ?)",
            [
                (number, self._topic, *example)
                for number, example in enumerate(report.examples, total - len(report.examples) + 1)
            ],
        )
        state.set_aside = total
