"""Starts Spark, here or under spark-submit, and gives the executors our code."""

import logging
import os
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import resources
from pathlib import Path
from typing import Any

from shardcrawl.pipelines.config import Config, hide_passwords
from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.extras import require
from shardcrawl.pipelines.stream.java import connector_jars, find_java

# What `executors` imports. The packages' own __init__ files would pull in the database drivers.
_EXECUTOR_FILES = (
    "clean.py",
    "errors.py",
    "hosts.py",
    "moments.py",
    "stream/executors.py",
    "stream/messages.py",
    "trends/ids.py",
    "trends/stop_words.txt",
    "trends/terms.py",
    "trends/values.py",
    "trends/windows.py",
)


@contextmanager
def spark_session(config: Config) -> Iterator[Any]:
    builder = require("pyspark.sql", "stream").SparkSession.builder
    for name, value in _properties(config).items():
        builder = builder.config(name, value)
    try:
        session = builder.getOrCreate()
    except Exception as error:  # Spark's start fails with many types, from Java and from Python.
        raise ConfigError(
            f"Spark did not start ({cause_of(error)}). Check SPARK_MASTER and SPARK_OPTIONS."
        ) from error
    with tempfile.TemporaryDirectory(prefix="shardcrawl-") as folder:
        try:
            session.sparkContext.addPyFile(str(pack_executor_code(Path(folder))))
            yield session
        finally:
            with suppress(Exception):  # Its JVM may be gone.
                session.stop()


def _properties(config: Config) -> dict[str, Any]:
    master, chosen = config.text("SPARK_MASTER"), config.mapping("SPARK_OPTIONS")
    properties = {"spark.sql.streaming.forceDeleteTempCheckpointLocation": "true"}
    if "PYSPARK_GATEWAY_PORT" in os.environ:  # spark-submit has started Java, and the rest is up to it.
        return properties | ({"spark.master": master} if master else {}) | chosen
    find_java()
    master = master or "local[*]"
    properties |= {
        "spark.app.name": "shardcrawl",
        "spark.master": master,
        "spark.jars": ",".join(path.as_uri() for path in connector_jars(config).fetch()),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    if not logging.getLogger().isEnabledFor(logging.INFO):
        properties["spark.log.level"] = "FATAL"  # We report a failure in one line.
    if master.startswith("local"):
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    return properties | chosen


def pack_executor_code(folder: Path) -> Path:
    """A zip that lets a worker count with nothing installed but rjieba, and by this very release's rules."""
    path = folder / "shardcrawl-executors.zip"
    with zipfile.ZipFile(path, "w") as archive:
        for package in ("", "pipelines/", "pipelines/stream/", "pipelines/trends/"):
            archive.writestr(f"shardcrawl/{package}__init__.py", "")
        for name in _EXECUTOR_FILES:
            source = resources.files("shardcrawl.pipelines").joinpath(name)
            archive.writestr(f"shardcrawl/pipelines/{name}", source.read_bytes())
    return path


def cause_of(error: BaseException) -> str:
    """The most telling line of an error that has been through Java."""
    try:
        lines = [line.strip(" :") for line in str(error).splitlines() if line.strip()]
    except Exception:  # Its text lives in a JVM that has gone.
        lines = []
    named = [line for line in lines if "Error: " in line or "Exception: " in line]
    python = [line for line in named if "." not in line.partition(": ")[0] and not line.startswith("Caused")]
    line = (python[:1] or named[-1:] or lines[:1] or [type(error).__name__])[0]
    return hide_passwords("".join(filter(str.isprintable, line.removeprefix("Caused by: "))))[:300]
