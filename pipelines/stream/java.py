"""Finds Java, and fetches jars with Maven, such as those of Spark's Kafka connector."""

import logging
import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import ConfigError, UnavailableError
from shardcrawl.pipelines.extras import require

logger = logging.getLogger(__name__)

JAVA_VERSION = 17
_COPY = "org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies"
_GET_JAVA = "sudo apt-get install openjdk-17-jre-headless"


def find_java() -> str:
    """The `java` that Spark's scripts would pick, if it is new enough."""
    home = os.environ.get("JAVA_HOME")
    java = shutil.which("java", path=str(Path(home, "bin")) if home else None)
    if not java and home:
        raise ConfigError(
            f"JAVA_HOME is {home}, which holds no Java. Point it at Java {JAVA_VERSION} or later."
        )
    if not java:
        raise ConfigError(f"Java {JAVA_VERSION} or later is not installed. Get it with: {_GET_JAVA}")
    banner = subprocess.run([java, "-version"], capture_output=True, text=True, errors="replace").stderr
    found = re.search(r'version "((\d+)[^"]*)"', banner)
    if found and int(found[2]) < JAVA_VERSION:
        raise ConfigError(f"{java} is Java {found[1]}, not {JAVA_VERSION} or later. Get it with: {_GET_JAVA}")
    return java


@dataclass(frozen=True)
class Jars:
    """Maven artifacts (`group:name:version`) and what they need, in one folder of SPARK_JARS_DIR."""

    folder: Path
    artifacts: tuple[str, ...]
    leave_out: tuple[str, ...] = ()  # Groups.

    def paths(self) -> list[Path]:
        """Empty until they are fetched."""
        return sorted(self.folder.glob("*.jar"))

    def fetch(self) -> list[Path]:
        """Fetch them unless they are there. The folder appears whole or not at all."""
        if self.paths():
            return self.paths()
        maven = shutil.which("mvn")
        if not maven:
            raise ConfigError(
                f"Fetching {self.folder.name} needs Maven. Get it with: sudo apt-get install maven"
            )
        find_java()
        logger.warning("Fetching %s with Maven, once.", self.folder)
        try:
            self.folder.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self.folder.parent) as scratch:
                Path(scratch, "pom.xml").write_text(self._pom())
                command = [maven, "-B", "-q", _COPY, "-DincludeScope=runtime", "-DoutputDirectory=jars"]
                done = subprocess.run(command, cwd=scratch, capture_output=True, text=True, errors="replace")
                if done.returncode:
                    cause = re.search(r"ERROR\S* (.+)|$", done.stdout + done.stderr)
                    detail = cause[1] if cause and cause[1] else f"exit code {done.returncode}"
                    raise UnavailableError(f"Maven cannot fetch {self.folder.name}: {detail[:300]}")
                if not self.paths():  # Another process may have been faster.
                    Path(scratch, "jars").rename(self.folder)
        except OSError as error:
            raise ConfigError(
                f"Cannot write {self.folder}: {error.strerror}. Check SPARK_JARS_DIR."
            ) from error
        return self.paths()

    def _pom(self) -> str:
        exclusions = "".join(
            f"<exclusion><groupId>{group}</groupId><artifactId>*</artifactId></exclusion>"
            for group in self.leave_out
        )
        dependencies = "".join(
            f"<dependency>{_coordinates(artifact)}<exclusions>{exclusions}</exclusions></dependency>"
            for artifact in self.artifacts
        )
        return (
            f"<project><modelVersion>4.0.0</modelVersion>{_coordinates('shardcrawl:jars:1')}"
            f"<dependencies>{dependencies}</dependencies></project>"
        )


def _coordinates(artifact: str) -> str:
    group, name, version = artifact.split(":")
    return f"<groupId>{group}</groupId><artifactId>{name}</artifactId><version>{version}</version>"


def connector_jars(config: Config) -> Jars:
    """The connector for the installed pyspark, without the libraries that Spark brings itself."""
    version = require("pyspark", "stream").__version__
    return Jars(
        config.path("SPARK_JARS_DIR").absolute() / f"spark-kafka-{version}",
        (f"org.apache.spark:spark-sql-kafka-0-10_2.13:{version}",),
        leave_out=(
            "org.apache.hadoop",
            "org.scala-lang",
            "org.scala-lang.modules",
            "org.slf4j",
            "org.xerial.snappy",
        ),
    )
