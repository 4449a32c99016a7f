"""The Kafka topic, through confluent-kafka. Its errors come out as `ShardcrawlError`s."""

import re
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from shardcrawl.pipelines.config import Config, hide_passwords
from shardcrawl.pipelines.errors import ConfigError, ShardcrawlError, UnavailableError
from shardcrawl.pipelines.extras import require

_REPLY_SECONDS = 10
_DELIVERY_SECONDS = 30
_IDS_A_BLOCK = 1000  # Neighbouring ids share a partition, so that a consumer's set of ids stays a few ranges.
# Left alone, Kafka may never compact a quiet topic, and erased text would stay.
_COMPACTED = {"cleanup.policy": "compact", "max.compaction.lag.ms": str(24 * 3600 * 1000)}
_REFUSALS = re.compile("AUTH|SASL|SSL|INVALID_(ARG|TOPIC|PARTITIONS|REPLICATION|CONFIG)|POLICY|TOO_LARGE")


@dataclass(frozen=True)
class Layout:
    topic_id: str
    partitions: int


class Topic:
    def __init__(self, config: Config, suffix: str = "", *, compacted: bool = False) -> None:
        """With `compacted`, a topic that is made keeps the last message of each key, for ever."""
        self.name = config.text("KAFKA_TOPIC") + suffix
        self._settings = _COMPACTED if compacted else {}
        self.servers = config.text("KAFKA_SERVERS")
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", self.name) or self.name in (".", ".."):
            setting = "KAFKA_TOPIC with KAFKA_POSTS_SUFFIX" if suffix else "KAFKA_TOPIC"
            raise ConfigError(f"{setting} is {self.name!r}. Use letters, digits, dots, - and _ only.")
        if not re.fullmatch(r"[^\s,/@]+:[0-9]+(, *[^\s,/@]+:[0-9]+)*", self.servers):
            shown = hide_passwords(self.servers).rpartition("@")[2]
            raise ConfigError(f"KAFKA_SERVERS is {shown!r}. Set it to HOST:PORT, or several with commas.")
        self._partitions = config.integer("KAFKA_PARTITIONS", minimum=1)
        self._kafka = require("confluent_kafka", "stream")
        self._admin_api = require("confluent_kafka.admin", "stream")
        self._options = config.mapping("KAFKA_OPTIONS")
        self._trouble: Any = None  # The client's last complaint. A timeout alone does not say why.
        self._admin = self._client(self._admin_api.AdminClient, {})
        self._producer: Any = None
        self._producer_layout: Layout | None = None

    def layout(self) -> Layout:
        """Makes the topic if it is absent."""
        deadline = time.monotonic() + _REPLY_SECONDS
        with self._errors():
            while True:
                try:
                    names = self._kafka.TopicCollection([self.name])
                    found = self._admin.describe_topics(names, request_timeout=_REPLY_SECONDS)[
                        self.name
                    ].result()
                    return Layout(str(found.topic_id), len(found.partitions))
                except self._kafka.KafkaException as error:
                    if error.args[0].name() != "UNKNOWN_TOPIC_OR_PART" or time.monotonic() > deadline:
                        raise
                self._create()
                time.sleep(0.1)  # Brokers learn of it a moment later.

    def offsets(self, layout: Layout, *, end: bool) -> dict[str, int]:
        """By partition: the offset of the oldest message, or the one past the newest."""
        spec = self._admin_api.OffsetSpec.latest() if end else self._admin_api.OffsetSpec.earliest()
        wanted = {self._kafka.TopicPartition(self.name, number): spec for number in range(layout.partitions)}
        deadline = time.monotonic() + _REPLY_SECONDS
        with self._errors():
            while True:
                try:
                    answers = self._admin.list_offsets(wanted, request_timeout=_REPLY_SECONDS)
                    return {str(part.partition): answer.result().offset for part, answer in answers.items()}
                except self._kafka.KafkaException as error:
                    if "LEADER" not in error.args[0].name() or time.monotonic() > deadline:
                        raise
                time.sleep(0.1)  # The partitions of a new topic get their leaders a moment later.

    def keys(self, layout: Layout, since: dict[str, int]) -> set[int]:
        """The ids in the keys of the messages from these offsets on. Other partitions are read whole."""
        oldest, ends = (self.offsets(layout, end=end) for end in (False, True))
        starts = {part: max(first, since.get(part, 0)) for part, first in oldest.items()}
        unread = {int(part): start for part, start in starts.items() if start < ends[part]}
        found: set[int] = set()
        if not unread:
            return found
        options = {
            "group.id": "shardcrawl",  # The client wants one, though it joins no group.
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "auto.offset.reset": "earliest",
            "fetch.wait.max.ms": 50,
        }
        with self._errors(), self._client(self._kafka.Consumer, options) as consumer:
            consumer.assign([self._kafka.TopicPartition(self.name, *each) for each in unread.items()])
            while unread:
                message = consumer.poll(_DELIVERY_SECONDS)
                if message is None:
                    raise self._kafka.KafkaException(
                        self._kafka.KafkaError(self._kafka.KafkaError._TIMED_OUT)
                    )
                error = message.error()
                if error is None:
                    key = message.key() or b""
                    if key.isdigit() and len(key) < 19:
                        found.add(int(key))
                elif error.name() == "_PARTITION_EOF":
                    unread.pop(message.partition(), None)
                else:
                    raise self._kafka.KafkaException(error)
        return found

    def send(self, layout: Layout, messages: Iterable[tuple[int, bytes | None]]) -> None:
        """Send (id, message) pairs, and return once Kafka has confirmed them all. None is a tombstone."""
        if layout != self._producer_layout:
            self._producer = self._client(
                self._kafka.Producer,
                {
                    "enable.idempotence": True,
                    "compression.type": "lz4",
                    "linger.ms": 20,
                    "message.timeout.ms": _DELIVERY_SECONDS * 1000,
                    "delivery.report.only.error": True,
                },
            )
        # After a failure, the next call starts with a new producer and an empty queue.
        self._producer_layout = None
        failures: list[Any] = []

        def report(error: object, _: object) -> None:
            if error:
                failures.append(error)

        with self._errors():
            for item_id, data in messages:
                partition = item_id // _IDS_A_BLOCK % layout.partitions
                self._producer.produce(self.name, data, str(item_id), partition, report)
            while self._producer.flush(0.5):  # In short waits, so that a signal gets through.
                pass
            if failures:
                raise self._kafka.KafkaException(failures[0])
        self._producer_layout = layout

    def _create(self) -> None:
        new = self._admin_api.NewTopic(self.name, self._partitions, config=self._settings)
        try:
            self._admin.create_topics([new], request_timeout=_REPLY_SECONDS)[self.name].result()
        except self._kafka.KafkaException as error:
            if error.args[0].name() != "TOPIC_ALREADY_EXISTS":
                raise

    def _client(self, kind: Any, options: dict[str, Any]) -> Any:
        def note(error: Any) -> None:
            if error.name() != "_ALL_BROKERS_DOWN":
                self._trouble = error

        ours = {
            "bootstrap.servers": self.servers,
            "client.id": "shardcrawl",
            "reconnect.backoff.max.ms": 1000,
        }
        try:
            return kind(ours | {"log_level": 0, "error_cb": note} | options | self._options)
        except self._kafka.KafkaException as error:
            raise ConfigError(f"Kafka's client refused KAFKA_OPTIONS: {error.args[0].str()}") from None

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except self._kafka.KafkaException as error:
            raise self._explain(error.args[0]) from error
        finally:
            self._admin.poll(0)
            self._trouble = None

    def _explain(self, error: Any) -> ShardcrawlError:
        self._admin.poll(0)
        if "TIMED_OUT" in error.name() and self._trouble:
            error = self._trouble
        said = re.sub(r"^\S+/\S+: | \(after \d+ms.*", "", " ".join(error.str().split()))
        if _REFUSALS.search(error.name()):
            return ConfigError(
                f"Kafka at {self.servers} refused ({said}). Check KAFKA_OPTIONS, and the topic {self.name}."
            )
        return UnavailableError(
            f"Cannot reach Kafka at {self.servers} ({said}). Start it, or check KAFKA_SERVERS."
        )
