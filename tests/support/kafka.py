"""A real Kafka broker on free loopback ports."""

import importlib.util
import json
import socket

from shardcrawl.devtools.kafka import broker_command, broker_jars
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.stream.java import connector_jars
from shardcrawl.pipelines.stream.topic import Topic
from tests.support.servers import MissingProgram, Server, find_program, free_port, wait_until

# A short-lived JVM spends most of its time compiling, verifying classes and in collector threads.
SMALL_JVM = (
    "-XX:TieredStopAtLevel=1",
    "-XX:CompileThresholdScaling=5",
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-BytecodeVerificationRemote",
    "-XX:+UseSerialGC",
)
SMALL_SPARK = {
    "SPARK_MASTER": "local[1]",  # One Python worker, which is slow to start, runs both shares in turn.
    "SPARK_OPTIONS": json.dumps(
        {
            "spark.default.parallelism": "2",
            "spark.driver.memory": "512m",
            "spark.driver.extraJavaOptions": " ".join(SMALL_JVM),
            "spark.sql.codegen.wholeStage": "false",
            "spark.sql.codegen.factoryMode": "NO_CODEGEN",
        }
    ),
}


def require_stream():
    find_program("java", "openjdk-17-jre-headless")
    if not all(map(importlib.util.find_spec, ("confluent_kafka", "pyspark"))) or not all(
        jars(Config()).paths() for jars in (broker_jars, connector_jars)
    ):
        raise MissingProgram("Kafka and Spark are not installed. Get them with: make stream-jars")


class KafkaServer(Server):
    """Its options go to Java."""

    def __init__(self, *options):
        require_stream()
        super().__init__(*options)
        self.controller_port = free_port()
        self.address = f"127.0.0.1:{self.port}"

    def command(self):
        return broker_command(Config(), self.folder, self.port, self.controller_port, self.options)

    def answers(self):
        from confluent_kafka import KafkaException
        from confluent_kafka.admin import AdminClient

        try:
            socket.create_connection(("127.0.0.1", self.port), 5).close()
            client = AdminClient({"bootstrap.servers": self.address, "log_level": 0})
            return bool(client.list_topics(timeout=5).brokers)
        except (OSError, KafkaException):
            return False


def consume(config, suffix=""):
    """All the messages of a topic."""
    from confluent_kafka import Consumer, TopicPartition

    topic = Topic(config, suffix)
    ends = topic.offsets(topic.layout(), end=True)
    found = []
    options = {"group.id": "test", "enable.auto.commit": False, "fetch.wait.max.ms": 50}
    with Consumer({"bootstrap.servers": topic.servers} | options) as consumer:
        consumer.assign([TopicPartition(topic.name, int(partition), 0) for partition in ends])
        wait_until(lambda: found.extend(consumer.consume(1000, 0.1)) or len(found) >= sum(ends.values()), 300)
    return found


def topics_differ(store, config):
    """A line for each row or post that a consumer, keeping the last message of each key, would have wrong."""

    def latest(suffix):
        values = {int(message.key()): message.value() for message in consume(config, suffix)}
        return {key: json.loads(value) for key, value in values.items() if value}

    problems, rows = [], latest("")
    for row in store.scan():
        sent = rows.get(row.id)
        if sent is None or (sent["title"], sent["author"], sent["url"]) != (row.title, row.author, row.url):
            problems.append(f"the topic of rows has {sent} for row {row.id}, {row.title!r}")
    current = list(store.scan(show="current"))
    urls = store.urls([row.post_id for row in current])
    true = {row.post_id: (row.id, row.title, row.is_valid, urls[row.post_id]) for row in current}
    posts = {
        key: (post["id"], post["title"], post["is_valid"], post["urls"])
        for key, post in latest(".posts").items()
    }
    for key in sorted(posts.keys() | true.keys()):
        if posts.get(key) != true.get(key):
            problems.append(f"the topic of posts has {posts.get(key)} for post {key}, not {true.get(key)}")
    return problems
