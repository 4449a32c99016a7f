"""Runs the job on a standalone Spark master with two workers, by the command and by spark-submit.

python -m benchmarks.spark_standalone --items 20000
"""

import argparse
import json
import os
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pyspark

from shardcrawl.pipelines import trends
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.store import open_store
from shardcrawl.pipelines.stream import submit
from shardcrawl.pipelines.stream.java import connector_jars
from shardcrawl.pipelines.stream.publisher import Publisher
from tests.support.cli import Cli
from tests.support.kafka import SMALL_JVM, KafkaServer
from tests.support.servers import MysqlServer, Server, free_port
from tests.support.trends import counted, group_by, posts

SPARK_BIN = Path(pyspark.__file__).parent / "bin"
WORKERS = 2


class Daemon(Server):  # type: ignore[misc]
    """A Spark master or worker. Its options are its class, the log line that says it is up, and arguments."""

    def command(self) -> list[str]:
        name, _, *arguments = self.options
        ports = f"--host 127.0.0.1 --port {self.port} --webui-port {free_port()}".split()
        return [str(SPARK_BIN / "spark-class"), f"org.apache.spark.deploy.{name}", *ports, *arguments]

    def answers(self) -> bool:
        return self.options[1] in (self.folder / "server.log").read_text()


def tasks_by_executor(events: Path) -> Counter[str]:
    """From Spark's event log, which is then emptied."""
    tasks: Counter[str] = Counter()
    for path in events.iterdir():
        for event in map(json.loads, path.read_text().splitlines()):
            if event["Event"] == "SparkListenerTaskEnd":
                tasks[event["Task Info"]["Executor ID"]] += 1
        path.unlink()
    return tasks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=20_000, help="for each of the two runs")
    items = parser.parse_args().items
    small = " ".join(SMALL_JVM)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "events").mkdir()
        os.environ.update(
            SPARK_HOME=str(SPARK_BIN.parent),
            SPARK_LOCAL_IP="127.0.0.1",
            SPARK_DAEMON_MEMORY="256m",
            SPARK_DAEMON_JAVA_OPTS=f"{small} -Dspark.master.rest.enabled=false",
            SPARK_WORKER_DIR=str(folder / "work"),
            PYSPARK_PYTHON=sys.executable,
        )
        master = f"spark://127.0.0.1:{stack.enter_context(Daemon('master.Master', 'ALIVE')).port}"
        for _ in range(WORKERS):
            stack.enter_context(
                Daemon("worker.Worker", "Successfully registered", "-c", "1", "-m", "1g", master)
            )
        settings = {
            "DATA_DIR": folder / "data",
            "STORE_URL": stack.enter_context(MysqlServer()).new_database(),
            "KAFKA_SERVERS": stack.enter_context(KafkaServer(*SMALL_JVM)).address,
            "SPARK_BATCH_SIZE": items // 4 + 1,
            "SPARK_OPTIONS": json.dumps(
                {
                    "spark.executor.extraJavaOptions": small,
                    "spark.scheduler.minRegisteredResourcesRatio": "1",
                    "spark.scheduler.maxRegisteredResourcesWaitingTime": "300s",
                    "spark.cores.max": WORKERS,
                    "spark.ui.enabled": "false",
                    "spark.eventLog.enabled": "true",
                    "spark.eventLog.dir": str(folder / "events"),
                    "spark.eventLog.compress": "false",
                    "spark.eventLog.rolling.enabled": "false",
                }
            ),
        }
        config, cli = Config(settings), stack.enter_context(Cli(folder, **settings))
        cli.env["SPARK_SUBMIT_OPTS"] = small
        store = stack.enter_context(open_store(config))
        jars = ",".join(map(str, connector_jars(config).fetch()))
        by_submit = [
            SPARK_BIN / "spark-submit",
            "--master",
            master,
            "--jars",
            jars,
            submit.__file__,
            "--once",
        ]
        ways = {
            "stream count": lambda: cli.start("stream", "count", "--once", SPARK_MASTER=master),
            "spark-submit": lambda: cli.spawn(
                by_submit + [f"{name}={value}" for name, value in settings.items()]
            ),
        }
        for seed, (name, start) in enumerate(ways.items()):
            store.add(posts(items, seed))
            Publisher(store, config).run(once=True)
            began = time.perf_counter()
            done = start().wait(900)
            tasks = tasks_by_executor(folder / "events")
            assert counted(store) == group_by(store) and not trends.lag(store, config).behind
            assert len(tasks) == WORKERS and "from the store" not in done.stdout + done.stderr, tasks
            print(
                f"{name}: {items:,} items in {time.perf_counter() - began:.0f} s with start-up, equal to a "
                f"GROUP BY. Tasks by executor: {dict(tasks)}",
                flush=True,
            )


if __name__ == "__main__":
    main()
