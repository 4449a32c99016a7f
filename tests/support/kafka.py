"""A real Kafka broker on free loopback ports."""

import importlib.util
import json
import socket

from shardcrawl.devtools.kafka import broker_command, broker_jars
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.stream.java import connector_jars
from tests.support.servers import MissingProgram, Server, find_program, free_port

# A short-lived JVM spends most of its time compiling, verifying classes and in collector threads.
SMALL_JVM = (
    "-XX:TieredStopAtLevel=1",
    "-XX:CompileThresholdScaling=5",
    "-XX:-BytecodeVerificationRemote",
    "-XX:+UseSerialGC",
)
SMALL_SPARK = {
    "SPARK_MASTER": "local[2]",
    "SPARK_OPTIONS": json.dumps(
        {"spark.driver.memory": "512m", "spark.driver.extraJavaOptions": " ".join(SMALL_JVM)}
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
