"""Groups of real Redis servers that can fail over: under Sentinel, and as a cluster.

Each is a context manager with a `url`, its `primaries`, `client()` and `failover()`.
"""

import contextlib
import signal
from concurrent.futures import ThreadPoolExecutor

import redis

from tests.support.servers import RedisServer, free_port, wait_until

SLOTS = 16384
_QUICK_SYNC = ("--repl-diskless-sync-delay", "0")


def ask(server, *command):
    with server.client() as client:
        return client.execute_command(*command)


def is_in_step(primary, replica):
    """Whether the replica has all that the primary had a moment ago."""
    offset = ask(primary, "INFO", "replication")["master_repl_offset"]
    info = ask(replica, "INFO", "replication")
    is_linked = (info.get("master_port"), info.get("master_link_status")) == (primary.port, "up")
    return is_linked and info["slave_repl_offset"] >= offset and _has_replica_online(primary)


def _has_replica_online(primary):
    return bool(ask(primary, "ROLE")[2])


class SentinelServer(RedisServer):
    """Its options are the lines of its configuration."""

    def command(self):
        config = self.folder / "sentinel.conf"
        if not config.exists():
            config.write_text("\n".join([f"port {self.port}", "bind 127.0.0.1", *self.options]))
        return [super().command()[0], str(config), "--sentinel"]


class _Group(contextlib.ExitStack):
    """`replicas[n]` follows `primaries[n]`."""

    def __enter__(self):
        try:
            self._start()
        except BaseException:
            self.close()
            raise
        return self

    def _start_all(self, servers):
        for server in servers:
            self.push(server)
        with ThreadPoolExecutor(len(servers)) as pool:
            list(pool.map(RedisServer.start, servers))
        return servers

    def wait_for_replica(self, place=0):
        primary, replica = self.primaries[place], self.replicas[place]
        wait_until(lambda: is_in_step(primary, replica), what="the replica")

    def failover(self, place=0, unreplicated=None):
        """Kill a primary, promote its replica, and bring the old one back as the new one's replica.

        `unreplicated()` runs just before the kill, and none of what it writes reaches the replica.
        """
        old, new = self.primaries[place], self.replicas[place]
        self.wait_for_replica(place)
        self._prepare(new)
        if unreplicated:
            new.process.send_signal(signal.SIGSTOP)
            ask(old, "CLIENT", "KILL", "TYPE", "replica")
            unreplicated()
        old.crash()
        new.process.send_signal(signal.SIGCONT)
        self.primaries[place], self.replicas[place] = new, old
        self._promote(new, old)

    def cpu_seconds(self):
        return sum(server.cpu_seconds() for server in self.primaries)


class SentinelGroup(_Group):
    """A primary, its replica and one sentinel. It fails over only when told to, so load cannot trip it."""

    SERVICE = "main"

    def __init__(self, *options):
        super().__init__()
        self.options = (*_QUICK_SYNC, *options)

    def _start(self):
        primary, replica = self._start_all([RedisServer(*self.options), RedisServer(*self.options)])
        self.primaries, self.replicas = [primary], [replica]
        ask(replica, "REPLICAOF", "127.0.0.1", primary.port)
        self.wait_for_replica()
        patience = f"sentinel down-after-milliseconds {self.SERVICE} 600000"
        watch = f"sentinel monitor {self.SERVICE} 127.0.0.1 {primary.port} 1"
        self.sentinel = self.enter_context(SentinelServer(watch, patience))
        ask(self.sentinel, "SENTINEL", "DEBUG", "info-period", 100, "ping-period", 100)

    @property
    def url(self):
        return f"redis+sentinel://127.0.0.1:{self.sentinel.port}/{self.SERVICE}"

    def client(self):
        return self.primaries[0].client()

    def _prepare(self, new):
        def is_known():
            with self.sentinel.client() as client:
                replicas = client.sentinel_slaves(self.SERVICE)
            return any((each["port"], each["master-link-status"]) == (new.port, "ok") for each in replicas)

        wait_until(is_known, what="the sentinel to know the replica")

    def _promote(self, new, old):
        def is_named():
            with self.sentinel.client() as client:
                if client.sentinel_master(self.SERVICE)["port"] == new.port:
                    return True
                with contextlib.suppress(redis.ResponseError):  # It is under way, or no replica is fit yet.
                    client.sentinel_failover(self.SERVICE)
            return False

        wait_until(is_named, what="the failover")
        old.options = (*self.options, "--replicaof", "127.0.0.1", str(new.port))
        old.start()
        new.options = self.options


class RedisCluster(_Group):
    """Primaries with equal shares of the slots. It fails over only when told to, so load cannot trip it."""

    def __init__(self, *options, size=3, replicated=False):
        super().__init__()
        self.options = (
            *_QUICK_SYNC,
            "--cluster-enabled",
            "yes",
            "--cluster-node-timeout",
            "600000",
            *options,
        )
        self._size, self._replicated = size, replicated

    def _start(self):
        size = self._size
        buses = [free_port() for _ in range(size * (1 + self._replicated))]
        self.servers = self._start_all(
            [RedisServer(*self.options, "--cluster-port", str(bus)) for bus in buses]
        )
        self.primaries, self.replicas = self.servers[:size], self.servers[size:]
        self._ids = {server: ask(server, "CLUSTER", "MYID") for server in self.servers}
        for place, server in enumerate(self.servers):
            ask(server, "CLUSTER", "SET-CONFIG-EPOCH", place + 1)
        for place, server in enumerate(self.primaries):
            ask(server, "CLUSTER", "ADDSLOTSRANGE", SLOTS * place // size, SLOTS * (place + 1) // size - 1)
        for place, server in enumerate(self.servers):
            for other, bus in zip(self.servers[:place], buses, strict=False):
                ask(server, "CLUSTER", "MEET", "127.0.0.1", other.port, bus)
        self.wait_until_whole()
        for primary, replica in zip(self.primaries, self.replicas, strict=False):
            ask(replica, "CLUSTER", "REPLICATE", self._ids[primary])

    @property
    def url(self):
        return "redis+cluster://" + ",".join(f"127.0.0.1:{server.port}" for server in self.servers[:2])

    def client(self):
        return redis.RedisCluster("127.0.0.1", self.primaries[0].port, decode_responses=True)

    def wait_until_whole(self):
        """Until every server is up, and knows who the primaries are."""
        ports = {server.port for server in self.primaries}

        def is_whole(server):
            is_up = "cluster_state:ok" in ask(server, "CLUSTER", "INFO")
            return is_up and {owner[1] for _, _, owner, *_ in ask(server, "CLUSTER", "SLOTS")} == ports

        wait_until(lambda: all(map(is_whole, self.servers)), what="the cluster")

    def flush(self):
        for server in self.primaries:
            ask(server, "FLUSHALL")

    def owner(self, slot):
        ranges = ask(self.primaries[0], "CLUSTER", "SLOTS")
        port = next(owner[1] for first, last, owner, *_ in ranges if first <= slot <= last)
        return next(server for server in self.primaries if server.port == port)

    def move_slot(self, slot, midway=lambda: None):
        """Move a slot to the next primary, as `redis-cli` does. `midway()` runs when half of it has moved."""
        source = self.owner(slot)
        target = self.primaries[(self.primaries.index(source) + 1) % self._size]

        def move_keys(count):
            keys = ask(source, "CLUSTER", "GETKEYSINSLOT", slot, count)
            return keys and ask(source, "MIGRATE", "127.0.0.1", target.port, "", 0, 60_000, "KEYS", *keys)

        ask(target, "CLUSTER", "SETSLOT", slot, "IMPORTING", self._ids[source])
        ask(source, "CLUSTER", "SETSLOT", slot, "MIGRATING", self._ids[target])
        move_keys(ask(source, "CLUSTER", "COUNTKEYSINSLOT", slot) // 2)
        midway()
        while move_keys(100):
            pass
        for server in dict.fromkeys([target, source, *self.primaries]):
            ask(server, "CLUSTER", "SETSLOT", slot, "NODE", self._ids[target])

    def reshard(self):
        """Move every slot that holds a key."""
        with self.client() as client:
            slots = {client.keyslot(key) for key in client.scan_iter(count=1000)}
        for slot in sorted(slots):
            self.move_slot(slot)

    def _prepare(self, new):
        """Nothing: a takeover needs no one's consent."""

    def _promote(self, new, old):
        ask(new, "CLUSTER", "FAILOVER", "TAKEOVER")
        old.start()
        self.wait_until_whole()
