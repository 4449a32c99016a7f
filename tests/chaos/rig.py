"""The servers that one worker keeps from round to round. Each starts when a round first needs it."""

import shutil
from contextlib import ExitStack
from functools import cached_property

from tests.chaos import disk
from tests.support.mysql_pair import MysqlPair
from tests.support.redis_groups import RedisCluster, SentinelGroup, ask
from tests.support.servers import MysqlServer, RedisServer

_SMALL_MYSQL = ("--innodb-buffer-pool-size=32M", "--innodb-log-file-size=8M")


class Rig(ExitStack):
    """With `mounts`, each server has a small disk of its own."""

    def __init__(self, mounts):
        super().__init__()
        self.mounts = mounts

    @cached_property
    def redis(self):
        return self._start(RedisServer(), 32)

    @cached_property
    def mysql(self):
        return self._start(MysqlServer(*_SMALL_MYSQL), 192)

    @cached_property
    def archive(self):
        """Where shards move to."""
        return self._start(MysqlServer(*_SMALL_MYSQL), 192)

    @cached_property
    def sentinel(self):
        return self.enter_context(SentinelGroup())

    @cached_property
    def cluster(self):
        return self.enter_context(RedisCluster(replicated=True))

    @cached_property
    def pair(self):
        return self.enter_context(MysqlPair(*_SMALL_MYSQL))

    def _started(self, *names):
        return {name: vars(self)[name] for name in names if name in vars(self)}

    def servers(self):
        """The lone servers that were started, by name."""
        return self._started("redis", "mysql", "archive")

    def clean(self):
        """Drop what the last round stored."""
        for server in self.servers().values():
            (server.folder / "server.log").write_bytes(b"")
            if isinstance(server, RedisServer):
                server.crash()
                shutil.rmtree(server.folder / "appendonlydir")
                server.start()
            else:
                _drop_databases(server)
        for group in self._started("sentinel", "cluster").values():
            for server in group.primaries:
                ask(server, "FLUSHALL")
        for pair in self._started("pair").values():
            _drop_databases(pair.primary)

    def _start(self, server, megabytes):
        self.callback(shutil.rmtree, server.folder, ignore_errors=True)
        if self.mounts:
            self.enter_context(disk.mounted(server.folder, megabytes))
        return self.enter_context(server)


def _drop_databases(server):
    for (name,) in server.query(r"SHOW DATABASES LIKE 'db\_%'"):
        server.query(f"DROP DATABASE {name}")
