"""Every test that needs Java. They share one broker and one Spark session, because a JVM is slow to start."""

import json
import signal
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import pytest

from shardcrawl.pipelines import kafka_ledger, trends
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.store import Record, open_store
from shardcrawl.pipelines.stream import messages
from shardcrawl.pipelines.stream.job import Job
from shardcrawl.pipelines.stream.lease import Lease
from shardcrawl.pipelines.stream.publisher import Publisher
from shardcrawl.pipelines.stream.sink import Sink
from shardcrawl.pipelines.stream.spark import spark_session
from shardcrawl.pipelines.stream.topic import Topic
from shardcrawl.pipelines.trends import state
from tests.support.kafka import SMALL_JVM, SMALL_SPARK, KafkaServer, consume, topics_differ
from tests.support.servers import free_port, wait_until
from tests.support.trends import Failovers, back_up, churn, counted, erase, group_by, page, posts, tables

pytestmark = [pytest.mark.xdist_group("stream"), pytest.mark.timeout(900)]

PATIENCE = 300
IMPATIENT_COMMAND = """
from shardcrawl.crawler.cli import main
from shardcrawl.pipelines.stream import topic
topic._REPLY_SECONDS = 1
main()
"""
# It is killed when Kafka has its first batch of rows, before it can note that.
DYING_COMMAND = """
import os, signal
from shardcrawl.crawler.cli import main
from shardcrawl.pipelines.stream.topic import Topic
send = Topic.send
Topic.send = lambda *arguments: (send(*arguments), os.kill(os.getpid(), signal.SIGKILL))
main()
"""


class Java(ExitStack):
    """The one JVM. It runs one Spark session at a time: ours, or that of a command."""

    _session = None

    def session(self):
        self._session = self._session or self.enter_context(spark_session(Config(SMALL_SPARK)))
        return self._session

    @contextmanager
    def lent(self):
        """The environment in which a command uses this JVM, as it does under spark-submit."""
        gateway = self.session().sparkContext._gateway
        self.close()
        self._session = None
        try:
            yield {
                "PYSPARK_GATEWAY_PORT": str(gateway.gateway_parameters.port),
                "PYSPARK_GATEWAY_SECRET": gateway.gateway_parameters.auth_token,
                "PYSPARK_PYTHON": sys.executable,
            }
        finally:
            gateway.jvm.org.apache.spark.SparkContext.getOrCreate().stop()
            if callbacks := gateway.get_callback_server():  # Java calls the command back by now.
                address = gateway.jvm.java.net.InetAddress.getByName("127.0.0.1")
                gateway.java_gateway_server.resetCallbackClient(address, callbacks.get_listening_port())


@pytest.fixture(scope="module")
def java():
    with Java() as jvm:
        yield jvm


@pytest.fixture(scope="module")
def kafka(java):
    with ExitStack() as stack, ThreadPoolExecutor(1) as thread:
        starting = thread.submit(stack.enter_context, KafkaServer(*SMALL_JVM))
        java.session()  # The two JVMs start side by side.
        yield starting.result()


@pytest.fixture
def spark(kafka, java):
    return java.session()


@pytest.fixture(autouse=True)
def _short_polls(monkeypatch):
    monkeypatch.setattr("shardcrawl.pipelines.stream.job._POLL_SECONDS", 0.2)
    monkeypatch.setattr("shardcrawl.pipelines.stream.publisher._POLL_SECONDS", 0.1)


@pytest.fixture
def settings(kafka, mysql_url, tmp_path):
    return SMALL_SPARK | {
        "DATA_DIR": tmp_path / "data",
        "STORE_URL": mysql_url,
        "SHARD_SIZE": 500,
        "KAFKA_SERVERS": kafka.address,
        "KAFKA_TOPIC": f"items-{uuid.uuid4().hex}",
        "KAFKA_PARTITIONS": 2,
    }


@pytest.fixture
def config(settings):
    return Config(settings)


@pytest.fixture
def store(config):
    with open_store(config) as opened:
        yield opened


def publish(store, config):
    return Publisher(store, config).run(once=True)


def send(config, *values):
    """Put messages into the topic, as a producer other than ours would."""
    topic = Topic(config)
    topic.send(topic.layout(), [(index * 1000, value) for index, value in enumerate(values)])


@contextmanager
def running(kind, config, **options):
    """A `Publisher` or a `Job` in a thread."""
    stop = threading.Event()
    with open_store(config) as store, ThreadPoolExecutor(1) as thread:
        result = thread.submit(kind(store, config).run, stop=stop, **options)
        try:
            yield result
        finally:
            stop.set()
            result.exception()


def wait_for_counts(store, config, job):
    wait_until(lambda: job.done() or not trends.lag(store, config).behind, PATIENCE, "the counts", 0.2)
    assert not job.done(), job.exception()


def test_publisher_broker_and_job_are_killed_in_mid_stream(
    kafka, settings, config, store, cli, mysql_server, java, caplog
):
    cli.settings = settings | {"SPARK_BATCH_SIZE": 300, "KAFKA_POSTS_SUFFIX": ""}
    options = [f"-s{name}={value}" for name, value in settings.items()]

    def lag():
        return trends.lag(store, config)

    def is_alive(command):
        return command.returncode is None or pytest.fail(command.stderr)

    store.add(posts(200))
    cli.spawn([sys.executable, "-c", DYING_COMMAND, "stream", "publish", *options]).wait(code=-signal.SIGKILL)
    ledger = kafka_ledger.read(store, settings["KAFKA_TOPIC"])
    assert (ledger.published, max(ledger.claims.values())) == (0, 200)
    publisher = cli.start("stream", "publish")

    with java.lent() as environment:
        cli.env |= environment | {"TMPDIR": str(cli.folder)}
        job = cli.start("stream", "count")
        try:
            wait_until(lambda: is_alive(job) and lag().counted == 200, PATIENCE, "the first counts", 0.2)
            kafka.crash()
            store.add(posts(500, seed=1))  # Storing does not wait for Kafka.
            assert lag().unpublished >= 500
            kafka.start()
            wait_until(
                lambda: is_alive(job) and lag().counted > 200, PATIENCE, "counts after the outage", 0.2
            )
        finally:
            job.kill()
    store.add(posts(400, seed=2))
    with running(Job, config, spark=java.session()) as successor:
        wait_for_counts(store, config, successor)
        wait_until(lambda: is_alive(publisher) and lag() == trends.Lag("spark", store.last_id(), 0, 0, 0))
        database = settings["STORE_URL"].rpartition("/")[2]
        sql = "SELECT 1 FROM information_schema.processlist WHERE db = %s"
        assert len(mysql_server.query(sql, [database])) <= 4  # This test, the publisher, and two for the job.
    publisher.process.terminate()
    publisher.wait(PATIENCE)
    assert "from the store" not in job.stderr + caplog.text  # Every item came through Kafka and Spark.
    assert lag().counter == "default"

    assert len(store.shards()) == 3
    assert counted(store) == group_by(store)
    by_spark = tables(store)
    trends.rebuild(store)
    assert trends.update(store, config) == store.last_id()
    assert tables(store) == by_spark


def test_any_consumer_can_read_the_topic_and_a_second_run_sends_only_what_is_new(store, config):
    store.add([Record.create("茶 🍵", "𠮷野", "https://www.example.org/1", {"tags": ["a"]}), *posts(1500)])
    assert publish(store, config) == 1501
    store.add(posts(10, seed=1))
    assert [publish(store, config), publish(store, config)] == [10, 0]
    found = {int(message.key()): json.loads(message.value()) for message in consume(config)}
    assert sorted(found) == list(range(1, 1512))
    row = store.get([1])[0]
    assert found[1] == {
        "version": 1,
        "store": store.identity,
        "run": found[2]["run"],
        "id": 1,
        "title": "茶 🍵",
        "author": "𠮷野",
        "url": "https://www.example.org/1",
        "host": "www.example.org",
        "crawled_at": row.crawled_at.isoformat().replace("+00:00", "Z"),
        "splitmd5": row.splitmd5,
        "md5": row.md5,
        "extra": {"tags": ["a"]},
        "post_id": 1,
        "published_at": None,
        "is_archive": False,
        "state": "current",
    }


def test_both_topics_and_spark_follow_edits_and_erasures(store, config, spark):
    def count_and_compare():
        Job(store, config).run(once=True, spark=spark)
        day = trends.Window.parse("24h")
        assert counted(store) == group_by(store)
        assert counted(store, day) == group_by(store, day.start, day.end)

    store.save([page("Secret", "https://private.example/1", "Zed")])
    churn(store, 1)
    publish(store, config)
    churn(store, 2)  # Some messages are out of date before Spark reads them.
    publish(store, config)
    count_and_compare()
    churn(store, 3)
    erase(store, config, ids=[1])
    assert trends.lag(store, config).unpublished
    publish(store, config)
    assert trends.lag(store, config).unpublished == 0
    trends.rebuild(store)  # So Spark meets the old message, with the erased text.
    count_and_compare()

    rows = {int(message.key()): json.loads(message.value()) for message in consume(config)}
    assert sorted(rows) == list(range(1, store.last_id() + 1))
    assert [rows[1][name] for name in ("title", "author", "url", "state")] == ["", "", "", "erased"]
    assert {int(message.key()): message.value() for message in consume(config, ".posts")}[1] is None
    assert topics_differ(store, config) == []


def test_both_topics_and_spark_are_exact_after_failovers_that_lose_commits(store, config, spark):
    churn(store, 0, steps=20)
    publisher = Publisher(store, config)
    publisher.run(once=True)
    with closing(Failovers(config, seed=3)) as failovers:
        for turn in range(6):
            failovers.strike(store, publisher.step, 1)
            if turn % 2:  # One that was not there to see the store go back.
                publisher = Publisher(store, config)
            publisher.run(once=True)
            assert topics_differ(store, config) == []
    Job(store, config).run(once=True, spark=spark)
    assert counted(store) == group_by(store)


def test_replays_and_bad_messages_change_no_count(store, config, spark, caplog):
    giant = Record.create("Giant", "; ".join(f"{n}{'名' * 900}" for n in range(400)), "http://example.org/")
    store.add([*posts(1100), giant])
    publish(store, config)
    copies = [message.value() for message in consume(config)[::50]]
    send(config, b"\xff{", *copies, None, b'{"version": 2}', *copies)
    assert Job(store, config).run(once=True, spark=spark) == 1101
    assert "Set aside 3 malformed" in caplog.text and "1 items had no usable message" in caplog.text
    assert counted(store) == group_by(store)
    right = tables(store)

    send(config, *copies)
    assert Job(store, config).run(once=True, replay=True, spark=spark) == 0
    assert trends.lag(store, config).set_aside == 3
    aside = store.database.query("SELECT excerpt, reason FROM stream_set_aside ORDER BY excerpt")
    assert [excerpt for excerpt, _ in aside] == [b"", b'{"version": 2}', b"\xff{"]
    assert "newer release" in aside[1][1]

    with state.locked(store.database) as stored:
        stored.offsets = {}  # The checkpoint is lost.
    assert Job(store, config).run(once=True, spark=spark) == 0
    assert tables(store) == right


def test_a_batch_out_of_order_is_written_twice_and_the_default_counter_fills_its_gaps(store, config, spark):
    store.add(posts(300))
    publish(store, config)
    topic = Topic(config)
    (run,) = kafka_ledger.read(store, topic.name).claims
    rows = store.get([*range(300, 200, -1), 7, 99, 7])
    frame = spark.createDataFrame(
        [(0, offset, messages.encode(row, store.identity, run)) for offset, row in enumerate(rows)],
        "partition INT, offset LONG, value BINARY",
    )
    sink = Sink(store, config, Lease(config), topic.name, topic.layout().topic_id)
    for _ in range(2):
        sink.write(frame, 0)
        assert state.read(store.database).counted.ranges == ((7, 7), (99, 99), (201, 300))
    assert trends.update(store, config) == 198
    assert counted(store) == group_by(store)


def test_counters_take_turns_on_sqlite(settings, spark):
    config = Config(settings | {"STORE_URL": ""})
    with open_store(config) as store:
        store.add(posts(500))
        assert trends.update(store, config) == 500
        with running(Job, config, spark=spark) as job:
            wait_until(lambda: trends.lag(store, config).counter == "spark", PATIENCE)
            store.add(posts(700, seed=1))
            assert trends.update(store, config) == 0
            assert trends.lag(store, config) == trends.Lag("spark", 500, 700, None, 0)
            publish(store, config)
            wait_for_counts(store, config, job)
            with Lease(config).held():
                assert "has taken over" in str(job.exception(PATIENCE))
        store.add(posts(300, seed=2))
        assert trends.update(store, config) == 300
        assert counted(store) == group_by(store)


def test_a_restored_store_is_not_counted_from_the_old_messages(store, config, spark, caplog):
    store.add(posts(400))
    publish(store, config)
    trends.update(store, config)
    Job(store, config).run(once=True, spark=spark)
    restore = back_up(store)
    with running(Publisher, config), running(Job, config, spark=spark) as job:
        store.add(posts(300, seed=1))
        wait_for_counts(store, config, job)
        restore()
        store.add(posts(350, seed=2))
        wait_for_counts(store, config, job)
    assert counted(store) == group_by(store)
    assert "The store went back. Publishing again from id 401" in caplog.text

    # The items alone go back, while nothing runs. Spark meets the old messages before any new one.
    restore(lambda table: not table.startswith(("trend", "stream")))
    store.add(posts(500, seed=3))
    assert Job(store, config).run(once=True, spark=spark) == 0
    assert publish(store, config) == 900
    assert Job(store, config).run(once=True, spark=spark) == 900
    assert counted(store) == group_by(store)
    assert "from the store" not in caplog.text


def test_a_new_store_on_an_old_topic_and_an_old_store_on_a_new_topic(settings, config, store, spark, caplog):
    from confluent_kafka.admin import AdminClient

    with open_store(Config(settings | {"STORE_URL": ""})) as other:
        other.add(posts(200, seed=1))
        publish(other, config)
    store.add(posts(150))
    publish(store, config)
    assert Job(store, config).run(once=True, spark=spark) == 150

    topic, admin = Topic(config), AdminClient({"bootstrap.servers": settings["KAFKA_SERVERS"]})
    old = topic.layout()
    admin.delete_topics([topic.name])[topic.name].result()
    wait_until(lambda: topic.layout() != old, PATIENCE)
    store.add(posts(50, seed=2))
    assert publish(store, config) == 200
    assert Job(store, config).run(once=True, spark=spark) == 50
    assert counted(store) == group_by(store)
    assert "from the store" not in caplog.text


def test_a_missing_broker_or_java_gets_one_line(settings, cli):
    cli.settings = settings
    away = f"127.0.0.1:{free_port()}"
    impatient = [sys.executable, "-c", IMPATIENT_COMMAND, "stream"]
    started = [cli.spawn([*impatient, name, "-s", f"KAFKA_SERVERS={away}"]) for name in ("publish", "count")]
    cli.env["JAVA_HOME"] = str(cli.folder)
    assert "holds no Java" in cli.refused("stream", "count")
    for command in started:
        (line,) = command.wait(code=1).stderr.splitlines()
        assert f"Cannot reach Kafka at {away}" in line and "KAFKA_SERVERS" in line
