"""A one-node Kafka broker in KRaft mode on loopback, for trying the stream out and for tests.

`python -m shardcrawl.devtools.kafka` runs it on the port of KAFKA_SERVERS, with its data in DATA_DIR.
With `--fetch`, it only fetches the jars of the broker and of Spark's Kafka connector.
"""

import argparse
import base64
import json
import os
import re
import subprocess
import sys
import uuid
from collections.abc import Sequence
from pathlib import Path

from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import ConfigError, ShardcrawlError
from shardcrawl.pipelines.stream.java import Jars, connector_jars, find_java

KAFKA_VERSION = "4.4.0"
_PROPERTIES = """\
process.roles=broker,controller
node.id=1
listeners=PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller_port}
advertised.listeners=PLAINTEXT://127.0.0.1:{port}
controller.listener.names=CONTROLLER
controller.quorum.voters=1@127.0.0.1:{controller_port}
log.dirs={logs}
auto.create.topics.enable=false
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
share.coordinator.state.topic.replication.factor=1
share.coordinator.state.topic.min.isr=1
group.initial.rebalance.delay.ms=0
log.cleaner.dedupe.buffer.size=8388608
num.network.threads=2
num.io.threads=2
# After a kill, the broker must wait for its old session to end.
broker.heartbeat.interval.ms=1000
broker.session.timeout.ms=4000
"""


def broker_jars(config: Config) -> Jars:
    return Jars(
        config.path("SPARK_JARS_DIR").absolute() / f"kafka-{KAFKA_VERSION}",
        (f"org.apache.kafka:kafka_2.13:{KAFKA_VERSION}", "org.slf4j:slf4j-simple:1.7.36"),
    )


def broker_command(
    config: Config, folder: Path, port: int, controller_port: int, java_options: Sequence[str] = ()
) -> list[str]:
    """The command that runs a broker on `folder`. Fetches the jars and formats the folder if need be."""
    java = [find_java(), "-Xmx512m", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", *java_options]
    java += ["-cp", os.pathsep.join(map(str, broker_jars(config).fetch()))]
    logs, properties = folder.absolute() / "logs", folder.absolute() / "server.properties"
    folder.mkdir(parents=True, exist_ok=True)
    # Java reads a properties file as Latin-1, with JSON's escapes for everything else.
    escaped = json.dumps(str(logs))[1:-1]
    properties.write_text(_PROPERTIES.format(port=port, controller_port=controller_port, logs=escaped))
    if not (logs / "meta.properties").exists():
        cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        tool = [
            *java,
            "kafka.tools.StorageTool",
            "format",
            f"--cluster-id={cluster}",
            f"--config={properties}",
        ]
        done = subprocess.run(tool, capture_output=True, text=True, errors="replace")
        if done.returncode:
            cause = (done.stderr + done.stdout).strip().partition("\n")[0]
            raise ConfigError(f"Kafka cannot format {logs}: {cause}")
    return [*java, "kafka.Kafka", str(properties)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fetch", action="store_true", help="fetch the jars, and start no broker")
    config = Config()
    if parser.parse_args().fetch:
        for jars in (broker_jars(config), connector_jars(config)):
            print(f"{len(jars.fetch())} jars in {jars.folder}")
        return
    local = re.fullmatch(r"(?:127\.0\.0\.1|localhost):([0-9]+)", config.text("KAFKA_SERVERS"))
    if not local:
        raise ConfigError("This broker listens on loopback only. Set KAFKA_SERVERS to 127.0.0.1:PORT.")
    port, folder = int(local[1]), config.path("DATA_DIR") / "kafka"
    command = broker_command(config, folder, port, port + 1)
    print(f"Starting Kafka on 127.0.0.1:{port}, with its data in {folder}. Ctrl-C stops it.", flush=True)
    os.execv(command[0], command)


if __name__ == "__main__":
    try:
        main()
    except (ShardcrawlError, OSError) as failure:
        sys.exit(f"shardcrawl: {failure}")
