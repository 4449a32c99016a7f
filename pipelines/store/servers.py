"""The databases that a store lives in: the primary, and the servers that sealed shards were moved to."""

import time
from dataclasses import replace

from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.store.database import Database
from shardcrawl.pipelines.store.mysql import MysqlDatabase
from shardcrawl.pipelines.store.mysql_url import MysqlUrl
from shardcrawl.pipelines.store.sqlite import SqliteDatabase

SQLITE_FILE = "store.sqlite"
PRIMARY = ""  # The primary's name in the catalog, so that it can change its address.
_LANE_REST_SECONDS = 60


class Servers:
    """Connections by the catalog's name for a server. Logins come from the settings, never the catalog."""

    def __init__(self, config: Config, read_only: bool) -> None:
        self.lock_seconds = config.number("STORE_LOCK_SECONDS", minimum=1)
        self._config = config
        self._read_only = read_only
        self._lanes: dict[int, Servers] = {}
        self._lanes_from = 0.0
        self._lanes_connection = 0
        logins = [MysqlUrl.parse(url, "SHARD_SERVERS") for url in config.text("SHARD_SERVERS").split()]
        self._logins = {login.server: login for login in logins}
        self.primary: Database
        if url := config.text("STORE_URL"):
            self.primary = MysqlDatabase(
                MysqlUrl.parse(url), lock_seconds=self.lock_seconds, read_only=read_only, create=not read_only
            )
        else:
            path = config.path("DATA_DIR") / SQLITE_FILE
            self.primary = SqliteDatabase(path, lock_seconds=self.lock_seconds, read_only=read_only)
        self._databases = {PRIMARY: self.primary}

    def __getitem__(self, server: str) -> Database:
        if server not in self._databases:
            self._databases[server] = MysqlDatabase(
                self.login(server),
                lock_seconds=self.lock_seconds,
                read_only=self._read_only,
                setting="SHARD_SERVERS",
            )
        return self._databases[server]

    def has_lanes(self) -> bool:
        return self.primary.dialect == "mysql" and time.monotonic() >= self._lanes_from

    def rest_lanes(self) -> None:
        """Give their connections back, and do without them for a while."""
        self._lanes_from = time.monotonic() + _LANE_REST_SECONDS
        self._close_lanes()

    def lane(self, number: int) -> "Servers":
        """A further, read-only set of connections, for another thread."""
        if self._lanes_connection != self.primary.connections:  # They may still be with an old primary.
            self._lanes_connection = self.primary.connections
            self._close_lanes()
        if number not in self._lanes:
            self._lanes[number] = Servers(self._config, read_only=True)
        return self._lanes[number]

    def login(self, server: str) -> MysqlUrl:
        """The entry of SHARD_SERVERS for `server`, or else the primary's user, password and TLS options."""
        if server in self._logins:
            return self._logins[server]
        place = MysqlUrl.parse(f"mysql://{server}", "A server in the catalog")
        if not isinstance(self.primary, MysqlDatabase):
            return place
        own = self.primary.url
        options = tuple(option for option in own.options if option[0] != "unix_socket")
        return replace(place, user=own.user, password=own.password, options=options)

    def close(self) -> None:
        for database in self._databases.values():
            database.close()
        self._close_lanes()

    def _close_lanes(self) -> None:
        for lane in self._lanes.values():
            lane.close()
