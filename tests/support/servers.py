"""Real Redis and MariaDB servers on free loopback ports, which tests can crash and bring back."""

import collections
import ctypes
import fcntl
import getpass
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import pymysql
import redis

from tests.support.reaper import reap_later


class MissingProgram(Exception):
    """A program is not installed. The message says how to get it."""


def find_program(name, package):
    path = shutil.which(name, path=os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin"]))
    if not path:
        raise MissingProgram(f"{name} is not installed. Get it with: sudo apt-get install {package}")
    return path


def make_certificate(pem):
    """Write a self-signed certificate for 127.0.0.1, and its key, to one file."""
    command = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    options = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", pem, "-out", pem]
    openssl = find_program("openssl", "openssl")
    subprocess.run([openssl, *command.split(), *options], check=True, capture_output=True)
    return pem


_CLAIMS = collections.deque()
_MOST_CLAIMS = 100


def free_port():
    """A free port below the range that outgoing connections use, so it stays free over a restart.

    Its server is not listening yet, or may crash for a while. So that no other test takes the port meanwhile,
    the same number is claimed for UDP, on a loopback address that nothing else uses.
    """
    while True:
        port = 10_000 + int.from_bytes(os.urandom(2)) % 22_000
        claim = socket.socket(type=socket.SOCK_DGRAM)
        try:
            claim.bind(("127.0.0.254", port))
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", port))
        except OSError:
            claim.close()
            continue
        _CLAIMS.append(claim)
        if len(_CLAIMS) > _MOST_CLAIMS:
            _CLAIMS.popleft().close()
        return port


def wait_until(condition, timeout=60, what="the condition", step=0.05):
    """Poll until `condition()` is true, and return its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(step)
    return value


class Server:
    """A server process with its own folder and port. Use it as a context manager."""

    keeps_folder = False

    def __init__(self, *options):
        self.options = options
        self.port = free_port()
        self.process = None
        self.folder = Path(tempfile.mkdtemp(prefix="shardcrawl-server-"))

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self.folder, ignore_errors=True)

    def start(self):
        """Start, or start again on the same data and port."""
        command = self.command()
        log = self.folder / "server.log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        reap_later(self.process.pid, "" if self.keeps_folder else self.folder)

        def up():
            if self.process.poll() is not None:
                raise RuntimeError(f"{command[0]} ended:\n{log.read_text(errors='replace')[-2000:]}")
            return self.answers()

        wait_until(up, 180, command[0])

    def crash(self):
        """kill -9."""
        if self.process and self.process.poll() is None:
            self.process.send_signal(signal.SIGKILL)
            self.process.wait()

    def cpu_seconds(self):
        clock = ctypes.c_int()
        ctypes.CDLL(None).clock_getcpuclockid(self.process.pid, ctypes.byref(clock))
        return time.clock_gettime(clock.value)


class RedisServer(Server):
    """Keeps an append-only file, so it comes back from a crash with its data."""

    def command(self):
        program = find_program("redis-server", "redis-server")
        options = f"--port {self.port} --bind 127.0.0.1 --appendonly yes".split()
        return [program, *options, "--dir", str(self.folder), "--save", "", *self.options]

    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"

    def client(self):
        return redis.Redis.from_url(self.url, decode_responses=True)

    def answers(self):
        try:
            with socket.create_connection(("127.0.0.1", self.port), 5) as connection:
                connection.sendall(b"PING\r\n")
                return connection.recv(64).startswith((b"+PONG", b"-NOAUTH"))
        except OSError:
            return False


# Commits still outlive a kill -9 of the server. Benchmarks keep the durable defaults.
_QUICK_MARIADB = (
    "--innodb-log-file-size=8M",
    "--innodb-buffer-pool-size=32M",
    "--innodb-flush-log-at-trx-commit=2",
    "--innodb-doublewrite=0",
    "--innodb-buffer-pool-load-at-startup=0",
    "--innodb-stats-persistent=0",
    "--key-buffer-size=1M",
    "--aria-pagecache-buffer-size=4M",
)


def _installed_mariadb(program):
    """A new data folder to copy. Making one takes seconds, so it is kept for as long as `program` is."""
    user, built = getpass.getuser(), os.stat(program).st_mtime_ns
    folder = Path(tempfile.gettempdir(), f"shardcrawl-mariadb-{user}-{built}")
    folder.mkdir(mode=0o700, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "data" / "ibdata1").exists():
            for name in ("data", "partial"):
                shutil.rmtree(folder / name, ignore_errors=True)
            install = [
                find_program("mariadb-install-db", "mariadb-server"),
                "--no-defaults",
                "--skip-test-db",
            ]
            places = [f"--datadir={folder}/partial", f"--tmpdir={folder}", f"--user={user}"]
            subprocess.run([*install, *places, *_QUICK_MARIADB], check=True, capture_output=True)
            (folder / "partial").rename(folder / "data")
    return folder / "data"


class MysqlServer(Server):
    """MariaDB, with latin1 as its default charset. Set TEST_MYSQLD to a `mysqld` to use MySQL itself."""

    USER = "crawler"
    PASSWORD = "s3cret-pw"

    def command(self):
        mysqld = os.environ.get("TEST_MYSQLD")
        program = mysqld or find_program("mariadbd", "mariadb-server")
        data, temporary, setup = self.folder / "data", self.folder / "tmp", self.folder / "setup.sql"
        shared = [
            "--no-defaults",
            f"--datadir={data}",
            f"--tmpdir={temporary}",
            f"--user={getpass.getuser()}",
        ]
        if not data.exists():
            temporary.mkdir()
            if mysqld:
                subprocess.run([mysqld, *shared, "--initialize-insecure"], check=True, capture_output=True)
            else:
                shutil.copytree(_installed_mariadb(program), data)
            setup.write_text(
                f"CREATE USER IF NOT EXISTS '{self.USER}'@'%' IDENTIFIED BY '{self.PASSWORD}';\n"
                f"GRANT ALL ON *.* TO '{self.USER}'@'%' WITH GRANT OPTION;\n"
            )
        return [
            program,
            *shared,
            f"--port={self.port}",
            f"--socket={self.folder}/socket",
            f"--init-file={setup}",
            "--bind-address=127.0.0.1",
            "--skip-name-resolve",
            "--character-set-server=latin1",
            *(["--mysqlx=OFF"] if mysqld else []),
            *(_QUICK_MARIADB if "PYTEST_VERSION" in os.environ and not mysqld else ()),
            *self.options,
        ]

    def connect(self, database=None):
        return pymysql.connect(
            host="127.0.0.1",
            port=self.port,
            user=self.USER,
            password=self.PASSWORD,
            database=database,
            charset="utf8mb4",
            autocommit=True,
            ssl_disabled=True,  # Or the driver spends 30 ms on loading the system's certificates.
        )

    def query(self, sql, values=None, database=None):
        with self.connect(database) as connection, connection.cursor() as cursor:
            cursor.execute(sql, values)
            return list(cursor.fetchall())

    def answers(self):
        try:
            return bool(self.query("SELECT 1"))
        except pymysql.Error:
            return False

    def new_database(self):
        """The STORE_URL of a new, empty database. Its name is the URL's last part."""
        name = f"db_{uuid.uuid4().hex[:12]}"
        self.query(f"CREATE DATABASE {name}")
        return f"mysql://{self.USER}:{self.PASSWORD}@127.0.0.1:{self.port}/{name}"
