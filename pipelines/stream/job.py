"""The Spark Structured Streaming job that counts the topic.

Its checkpoint is in the database: offsets commit with the counts, and each query starts from them with a
throwaway checkpoint folder. The offsets only save work: the set of counted ids keeps the counts exact.
"""

import json
import logging
import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from shardcrawl.pipelines import kafka_ledger
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import ConfigError, ShardcrawlError, UnavailableError
from shardcrawl.pipelines.extras import require
from shardcrawl.pipelines.outage import Outage
from shardcrawl.pipelines.store import Store
from shardcrawl.pipelines.stream.executors import furthest
from shardcrawl.pipelines.stream.lease import Lease
from shardcrawl.pipelines.stream.sink import RewoundError, Sink
from shardcrawl.pipelines.stream.spark import cause_of, spark_session
from shardcrawl.pipelines.stream.topic import Layout, Topic

logger = logging.getLogger(__name__)

_POLL_SECONDS = 1
_STALL_SECONDS = 120


class Stall:
    """With no free worker, Spark waits for ever, and says so only in its own log."""

    def __init__(self) -> None:
        self._reached: dict[str, int] | None = None
        self._warn_at = math.inf

    def watch(self, reached: dict[str, int]) -> None:
        if reached != self._reached:
            self._reached, self._warn_at = reached, time.monotonic() + _STALL_SECONDS
        elif time.monotonic() >= self._warn_at:
            self._warn_at = math.inf
            logger.warning(
                "Spark has finished no batch for %d s. Check that its master has a free worker. "
                "Run with -L INFO to see Spark's log.",
                _STALL_SECONDS,
            )


class Job:
    def __init__(self, store: Store, config: Config) -> None:
        self._store, self._config = store, config
        self._version = require("pyspark", "stream").__version__
        self._topic = Topic(config)
        self._lease = Lease(config)
        self._outage = Outage(config.number("OUTAGE_SECONDS"))
        self._options = {
            "kafka.bootstrap.servers": self._topic.servers,
            "maxOffsetsPerTrigger": config.integer("SPARK_BATCH_SIZE", minimum=1),
            "failOnDataLoss": "false",  # What Kafka has lost is counted from the store.
            "kafkaConsumer.pollTimeoutMs": 30_000,
        } | {f"kafka.{name}": value for name, value in config.mapping("SPARK_KAFKA_OPTIONS").items()}
        self._counted = 0

    def run(
        self,
        *,
        once: bool = False,
        replay: bool = False,
        stop: threading.Event | None = None,
        spark: Any = None,
    ) -> int:
        """Count until `stop` is set or, with `once`, all that is published by now. Returns the items counted.

        `replay` reads the topic from its oldest message. `spark` is a session from `spark_session` to use.
        A broker that is away at the start is an error. Later outages are waited out, while the default
        counter stands in.
        """
        self._topic.layout()
        if spark is None:
            with spark_session(self._config) as session:
                return self.run(once=once, replay=replay, stop=stop, spark=session)
        stop = stop or threading.Event()
        while not stop.is_set():
            try:
                self._follow(spark, once, replay, stop)
                break
            except RewoundError:
                logger.warning("The counts went back, or the topic changed. Reading on from where they are.")
            except UnavailableError as error:
                stop.wait(self._outage.failed(error))
        return self._counted

    def _follow(self, spark: Any, once: bool, replay: bool, stop: threading.Event) -> None:
        """Run one query."""
        layout = self._topic.layout()
        self._store.database.migrate(kafka_ledger.COMPONENT, kafka_ledger.MIGRATIONS)
        sink = Sink(self._store, self._config, self._lease, self._topic.name, layout.topic_id)
        oldest, ends = (self._topic.offsets(layout, end=end) for end in (False, True))
        stored = {} if replay else sink.offsets
        reached = {part: max(first, min(stored.get(part, 0), ends[part])) for part, first in oldest.items()}
        with self._lease.held(), self._query(spark, sink, reached) as query:
            while not stop.is_set():
                # In this order: every id up to `published` then lies before `ends`.
                published, ends = sink.published(), self._topic.offsets(layout, end=True)
                stall = Stall()
                while True:
                    reached = furthest(reached, self._progress(spark, query, sink, layout))
                    if all(reached[part] >= end for part, end in ends.items()):
                        break
                    stall.watch(reached)
                    if stop.wait(_POLL_SECONDS / 4):
                        return
                while sink.fill(published):
                    if stop.is_set():
                        return
                self._outage.succeeded()
                if once:
                    return
                stop.wait(_POLL_SECONDS)

    @contextmanager
    def _query(self, spark: Any, sink: Sink, offsets: dict[str, int]) -> Iterator[Any]:
        name = self._topic.name
        start = {
            "assign": json.dumps({name: list(map(int, offsets))}),
            "startingOffsets": json.dumps({name: offsets}),
        }
        try:
            messages = spark.readStream.format("kafka").options(**self._options, **start).load()
            writer = messages.writeStream.foreachBatch(sink.write)
            query = writer.trigger(processingTime=f"{_POLL_SECONDS} seconds").start()
        except Exception as error:
            raise self._explain(spark, error) from error
        try:
            yield query
        finally:
            sink.is_stopping = True
            with suppress(Exception):  # Its JVM may be gone.
                query.stop()
            sink.close()
            self._counted += sink.counted

    def _progress(self, spark: Any, query: Any, sink: Sink, layout: Layout) -> dict[str, int]:
        """The offsets up to which the query has finished. Raises if it cannot go on."""
        try:
            failure, active = query.exception(), query.isActive
            progress = query.lastProgress
        except Exception as error:
            raise self._explain(spark, error) from error
        if failure or not active:
            raise self._explain(spark, sink.failure or failure or RuntimeError("the query was stopped"))
        if self._topic.layout() != layout:
            raise RewoundError
        if progress is None:
            return {}
        if progress.numInputRows:
            self._outage.succeeded()
        ends: dict[str, dict[str, int]] = json.loads(progress.json)["sources"][0]["endOffset"] or {}
        return ends.get(self._topic.name, {})

    def _explain(self, spark: Any, error: Exception) -> ShardcrawlError:
        if isinstance(error, ShardcrawlError):
            return error
        cause = cause_of(error)
        if "Failed to find data source" in cause:
            package = f"org.apache.spark:spark-sql-kafka-0-10_2.13:{self._version}"
            return ConfigError(f"Spark has no Kafka connector. Give spark-submit: --packages {package}")
        if "ModuleNotFoundError" in cause or "PYTHON_VERSION_MISMATCH" in cause:
            return ConfigError(
                f"Spark's workers cannot count ({cause}). Set PYSPARK_PYTHON to a Python that they all have, "
                "of this version and with rjieba."
            )
        try:
            spark.range(0)
        except Exception:
            return ShardcrawlError(f"Spark has ended ({cause}). Check its master, and start the job again.")
        return UnavailableError(f"Spark's query failed ({cause}). Run with -L INFO to see Spark's log.")
