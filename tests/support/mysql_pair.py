"""A real MariaDB primary and replica that can fail over. Set TEST_MYSQLD to use MySQL itself."""

import contextlib
import os
import subprocess
from pathlib import Path

from tests.support.servers import MysqlServer, find_program


class MysqlPair:
    """A primary and its replica. Use it as a context manager.

    `failover()` swaps their roles, and may be called again and again. The store's user has no right to write
    on a read-only server, as in production.
    """

    USER = "writer"

    def __init__(self, *options):
        mysql = ("--gtid-mode=ON", "--enforce-gtid-consistency") if os.environ.get("TEST_MYSQLD") else ()
        shared = ("--log-bin=log", "--log-slave-updates", "--relay-log=relay", "--binlog-format=ROW", *mysql)
        # Both start read-only, so one that comes back from a crash takes no writes.
        self.servers = [MysqlServer(f"--server-id={n}", "--read-only", *shared, *options) for n in (1, 2)]
        self.primary, self.replica = self.servers
        self._is_mysql = bool(mysql)
        self._is_cut = False
        self._stack = contextlib.ExitStack()

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            for server in self.servers:
                stack.enter_context(server)
                server.query(f"CREATE USER {self.USER} IDENTIFIED BY '{server.PASSWORD}'")
                server.query(rf"GRANT ALL ON `db\_%`.* TO {self.USER}")
            self._follow()
            self.primary.query("SET GLOBAL read_only = 0")
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def new_database(self):
        """The STORE_URL of a new, empty database, with both addresses."""
        name = self.primary.new_database().rpartition("/")[2]
        self.catch_up()
        addresses = ",".join(f"127.0.0.1:{server.port}" for server in self.servers)
        return f"mysql://{self.USER}:{MysqlServer.PASSWORD}@{addresses}/{name}"

    def catch_up(self):
        """Wait until the replica has all that the primary has committed."""
        if self._is_mysql:
            [(done,)] = self.primary.query("SELECT @@gtid_executed")
            assert self.replica.query("SELECT WAIT_FOR_EXECUTED_GTID_SET(%s, 120)", [done]) == [(0,)]
        else:
            file, place = self.primary.query("SHOW MASTER STATUS")[0][:2]
            [(events,)] = self.replica.query("SELECT MASTER_POS_WAIT(%s, %s, 120)", [file, place])
            assert events is not None and events >= 0, self.replica.query("SHOW REPLICA STATUS")

    def cut_replication(self):
        """What the primary commits from now on is lost at the next `failover()`."""
        self.catch_up()
        self.replica.query("STOP REPLICA")
        self._is_cut = True

    def failover(self, crash=False):
        """Promote the replica. The old primary is made read-only, or with `crash` it is killed and started
        again, which loses the commits that had not reached the replica. It then becomes the replica.
        """
        old, new = self.primary, self.replica
        is_lossless = not crash and not self._is_cut
        if crash:
            old.crash()
        else:
            old.query("SET GLOBAL read_only = 1")
        if is_lossless:
            self.catch_up()
        new.query("STOP REPLICA")
        new.query("RESET REPLICA ALL")
        self.primary, self.replica = new, old
        if crash:
            old.start()
        if not is_lossless:
            self._copy_databases()
        self._follow()
        new.query("SET GLOBAL read_only = 0")

    def _copy_databases(self):
        """Give the replica the primary's data. Neither takes writes meanwhile."""

        def names(server):
            return [name for (name,) in server.query(r"SHOW DATABASES LIKE 'db\_%'")]

        def client(program, server, *options, input=None):
            login = f"-h127.0.0.1 -P{server.port} -u{server.USER} -p{server.PASSWORD}".split()
            command = [program, "--no-defaults", *login, *options]
            return subprocess.run(command, input=input, check=True, capture_output=True).stdout

        if self._is_mysql:
            folder = Path(os.environ["TEST_MYSQLD"]).parent
            dump, load, options = folder / "mysqldump", folder / "mysql", ["--set-gtid-purged=OFF"]
        else:
            dump, load = (find_program(name, "mariadb-client") for name in ("mariadb-dump", "mariadb"))
            options = []
        for name in names(self.replica):
            self.replica.query(f"DROP DATABASE {name}")
        if kept := names(self.primary):
            text = client(dump, self.primary, "--hex-blob", *options, "--databases", *kept)
            client(load, self.replica, input=text)

    def _follow(self):
        """Start replication between two servers that hold the same data, and take no writes."""
        for server in self.servers:
            server.query("RESET BINARY LOGS AND GTIDS" if self._is_mysql else "RESET MASTER")
        source = (
            f"MASTER_HOST = '127.0.0.1', MASTER_PORT = {self.primary.port}, "
            f"MASTER_USER = '{MysqlServer.USER}', MASTER_PASSWORD = '{MysqlServer.PASSWORD}'"
        )
        if self._is_mysql:
            source = source.replace("MASTER", "SOURCE")
            self.replica.query(
                f"CHANGE REPLICATION SOURCE TO {source}, SOURCE_AUTO_POSITION = 1, SOURCE_SSL = 1"
            )
        else:
            self.replica.query(f"CHANGE MASTER TO {source}, MASTER_USE_GTID = no")
        self.replica.query("START REPLICA")
        self._is_cut = False
