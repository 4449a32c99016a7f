"""Who takes part, and how each is started."""

import compileall
import hashlib
import io
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

from benchmarks.crawl.contenders import table
from benchmarks.crawl.contenders.job import Job
from tests.support.cli import ROOT
from tests.support.servers import MysqlServer

OURS, RELEASE, STOCK, BARE = "shardcrawl", "release", "stock", "bare"
PEERS = ("crawlee", "feapder")
CONTENDERS = (OURS, RELEASE, STOCK, *PEERS, BARE)
_RELEASE_COMMIT = "3dd67e4"
_RELEASE_FOLDER = ROOT / ".cache" / "peers" / _RELEASE_COMMIT
_FOLDER = Path(__file__).parent / "contenders"


class InstallError(Exception):
    """A peer's environment could not be made."""


def python_for(contender: str) -> str:
    """The contender's interpreter. A peer's environment is made on first use, and kept under .cache/."""
    if contender == RELEASE:
        _unpack_release()
    if contender not in PEERS:
        return sys.executable
    requirements = _FOLDER / f"requirements-{contender}.txt"
    digest = hashlib.sha1(requirements.read_bytes() + sys.version.encode()).hexdigest()[:10]
    folder = ROOT / ".cache" / "peers" / f"{contender}-{digest}"
    python = str(folder / "bin" / "python")
    if not (folder / "ready").exists():
        print(f"Installing {contender} into {folder}", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
        install = [python, "-m", "pip", "install", "--disable-pip-version-check", "-r", str(requirements)]
        for step in ([sys.executable, "-m", "venv", str(folder)], install):
            done = subprocess.run(step, capture_output=True, text=True)
            if done.returncode:
                raise InstallError(last_line(done.stderr or done.stdout))
        (folder / "ready").touch()
    return python


def _unpack_release() -> None:
    command = ["git", "archive", _RELEASE_COMMIT, "crawler", "pipelines", "settings"]
    archive = subprocess.run(command, cwd=ROOT, capture_output=True)
    if archive.returncode:
        raise InstallError(last_line(archive.stderr.decode()))
    if not _RELEASE_FOLDER.exists():
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(_RELEASE_FOLDER, filter="data")
        compileall.compile_dir(_RELEASE_FOLDER, quiet=2)


def new_store(contender: str, mysql: MysqlServer) -> str:
    """The URL of an empty database. shardcrawl makes its own tables."""
    url = mysql.new_database()
    if contender not in (OURS, RELEASE):
        mysql.query(table.SCHEMA, database=url.rpartition("/")[2])
    return url


def stored(mysql: MysqlServer, store_url: str) -> list[tuple[str, str, str]]:
    """Title, author and URL of each row."""
    database = store_url.rpartition("/")[2]
    if not mysql.query("SHOW TABLES LIKE 'items'", database=database):
        return []
    return mysql.query("SELECT title, author, url FROM items", database=database)


def command_for(contender: str, job: Job, folder: Path, settings: list[str] | None = None) -> list[str]:
    """The command of one node. `settings` are further NAME=VALUE pairs for shardcrawl."""
    if contender not in (OURS, RELEASE):
        module = f"benchmarks.crawl.contenders.{contender}{'_peer' if contender in PEERS else ''}"
        return [python_for(contender), "-m", module, str(job.write(folder / f"job{job.name}.json"))]
    pairs = [
        f"REDIS_URL={job.redis_url}",
        f"STORE_URL={job.store_url}",
        f"DOWNLOAD_DELAY={job.delay_s}",
        f"CONCURRENT_REQUESTS={job.concurrency}",
        f"CONCURRENT_REQUESTS_PER_DOMAIN={job.per_host}",
        *([f"USER_AGENT={job.name}"] if job.name else []),
        *(settings or []),
    ]
    arguments = ["-a", f"start={' '.join(job.starts)}", "-a", f"keep={job.keep}"]
    options = [part for pair in pairs for part in ("-s", pair)]
    program = [sys.executable, "-m", "shardcrawl.crawler.cli"]
    if contender == RELEASE:
        program = ["env", f"PYTHONPATH={_RELEASE_FOLDER}", sys.executable, "-m", "crawler.cli"]
    return [*program, "crawl", "site", *arguments, *options]


def last_line(text: str) -> str:
    return (text.strip().splitlines() or ["no output"])[-1][:200]
