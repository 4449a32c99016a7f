"""What needs no Java: the message format, and the executors' code."""

import json
import subprocess
import sys

import pytest

from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.store import Record, open_store
from shardcrawl.pipelines.stream import messages
from shardcrawl.pipelines.stream.java import Jars, find_java
from shardcrawl.pipelines.stream.spark import pack_executor_code
from shardcrawl.pipelines.stream.topic import Topic

GOOD = {
    "version": 1,
    "run": "r",
    "id": 7,
    "title": "北京的天气",
    "author": "",
    "host": "example.org",
    "crawled_at": "2026-01-01T00:00:00Z",
}


def changed(**fields):
    return json.dumps(GOOD | fields).encode()


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (None, "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (json.dumps(GOOD, ensure_ascii=False).encode("gbk"), "UTF-8"),
        (b"[]", "not a JSON object"),
        (changed(version=None), "version"),
        (changed(version=2), "newer release"),
        *((changed(id=bad), "`id`") for bad in (0, True, "7", 7.5, 2**63)),
        *((changed(title=bad), "`title`") for bad in (None, ["a"], "\ud800", "x" * 1001)),
        *((changed(published_at=bad), "`published_at`") for bad in ("May", 5, [])),
        (changed(crawled_at="yesterday"), "`crawled_at`"),
    ],
    ids=lambda value: repr(value)[-30:],
)
def test_a_malformed_message_names_its_fault(data, reason):
    with pytest.raises(messages.MalformedError, match=reason):
        messages.decode(data)


def test_an_item_too_large_for_kafka_is_sent_clipped(tmp_path):
    with open_store(Config({"DATA_DIR": tmp_path})) as store:
        store.add([Record.create("Tea", "Ann", "http://example.org/", {"body": "茶" * 400_000})])
        data = messages.encode(store.get([1])[0], store.identity, "r")
    assert len(data) < 1000
    assert messages.decode(data).clipped and json.loads(data)["extra"] == {}


def test_the_shipped_zip_is_all_that_an_executor_needs(tmp_path):
    script = f"""
import sys
sys.path.insert(0, {str(pack_executor_code(tmp_path))!r})
sys.modules.update(pymysql=None, settings=None)
from shardcrawl.pipelines.stream import executors
assert ".zip" in executors.__file__
sieve = executors.Sieve(executors.IdSet(), dict(r=7), dict(), 1)
counts = dict(executors.count(sieve.sift([(0, 0, {changed()!r})] * 2)))
assert counts[4, 490896] == dict(北京=1, 天气=1), counts
"""
    subprocess.run([sys.executable, "-I", "-c", script], check=True, cwd=tmp_path)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, r"pip install -e '\.\[stream\]'"),
        ({"KAFKA_TOPIC": "my items"}, "KAFKA_TOPIC"),
        ({"KAFKA_SERVERS": "kafka://ann:secret@127.0.0.1:9092"}, "KAFKA_SERVERS is '127.0.0.1:9092'"),
    ],
)
def test_a_missing_extra_or_a_bad_setting_is_named(settings, message, monkeypatch):
    monkeypatch.setitem(sys.modules, "confluent_kafka", None)
    with pytest.raises(ConfigError, match=message):
        Topic(Config(settings))


def test_missing_or_old_java_and_missing_maven_are_named(tmp_path, monkeypatch):
    monkeypatch.delenv("JAVA_HOME", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ConfigError, match=r"not installed.*openjdk-17"):
        find_java()
    with pytest.raises(ConfigError, match="install maven"):
        Jars(tmp_path / "jars", ("a:b:1",)).fetch()
    (tmp_path / "java").write_text("#!/bin/sh\necho 'openjdk version \"1.8.0_402\"' >&2\n")
    (tmp_path / "java").chmod(0o755)
    with pytest.raises(ConfigError, match=r"is Java 1\.8\.0_402"):
        find_java()
