"""The faults. Each runs in a thread of its own, so they overlap, and each undoes what it did.

A fault returns whether it landed: it met a process at work, and where that can be seen, it was felt.
"""

import contextlib
import os
import signal
import time
from collections.abc import Callable
from typing import NamedTuple

from shardcrawl.pipelines.errors import UnavailableError
from shardcrawl.pipelines.store import open_store
from tests.chaos import disk
from tests.chaos.blog import LONG_RETRY_AFTER_S, RETRY_AFTER_S
from tests.support.proxy import Proxy

_PATIENCE_S = 8  # How long a fault waits for its moment, or to be felt.
_FILE_LIMIT = 64 * 1024  # More than a log holds, and less than a database.
_NO_ROOM = ("no room", "Make room", "disk's space", "has room", "Cannot cache filters")
# What the proxy knows requests by.
_ACK = b'"ack"'
_DOWNLOAD_END = b'"ended"'
_ITEMS_COMMIT = b"INTO store_activity"  # The batch's last statement, which travels with the COMMIT.
_STORE_LOCK = b"FROM store_head WHERE id = 1 FOR UPDATE"


class Fault(NamedTuple):
    strike: Callable
    needs: frozenset  # Of the rig's servers, sqlite, mounts and watch.
    holds: str  # Faults that hold the same thing take turns.
    kills: bool
    at_start: bool


FAULTS = {}


def fault(needs="", holds="", kills=False, at_start=False):
    def register(strike):
        FAULTS[strike.__name__.replace("_", "-")] = Fault(
            strike, frozenset(needs.split()), holds, kills, at_start
        )
        return strike

    return register


# Processes.


def _victim(round, random):
    nodes = round.wait(round.working_nodes, _PATIENCE_S)
    return random.choice(nodes) if nodes else None


def _kill_all(round):
    return sum(round.send(node, signal.SIGKILL) for node in round.working_nodes())


@fault(kills=True)
def kill_node(round, random):
    node = _victim(round, random)
    return node and round.send(node, signal.SIGKILL)


@fault(kills=True, at_start=True)
def kill_starting_node(round, random):
    """While it makes the schema or queues the start URLs."""
    round.wait(lambda: any(round.data.iterdir()) or round.connections() > 2, _PATIENCE_S)
    time.sleep(random.uniform(0, 0.15))
    return round.send(random.choice(round.nodes[-round.plan.nodes :]), signal.SIGKILL)


@fault(holds="mysql", kills=True)
def kill_before_commit(round, random):
    """Hold the store's lock while pages are parsed, and kill every node."""
    with (
        contextlib.suppress(UnavailableError),
        open_store(round.config(STORE_LOCK_SECONDS=60)) as store,
        store.database.transaction(),
    ):
        store.catalog.refresh(lock=True)
        before = len(round.blog.served)
        pages, patience_s = (1, 2) if round.plan.watches else (10, _PATIENCE_S)  # Polls wait for the store.
        parsed = round.wait(lambda: len(round.blog.served) >= before + pages, patience_s)
        return _kill_all(round) and parsed
    return False


@fault("watch", kills=True)
def kill_after_poll(round, random):
    """As soon as a poll's answer is in the store. The poll that repeats it fails, and the feed moves on."""
    with contextlib.suppress(UnavailableError), open_store(round.config(), read_only=True) as store:
        heard, deadline = len(round.blog.answers), time.monotonic() + _PATIENCE_S
        while time.monotonic() < deadline and round.busy:
            time.sleep(0.001)
            polls = [hit for hit, trouble in round.blog.answers[heard:] if round.blog.is_news(hit)]
            asking = "SELECT polled_at FROM sites WHERE host = ?"
            if polls and (store.database.query(asking, [polls[0].host])[0][0] or 0) > round.unix(
                polls[0].began
            ):
                killed = _kill_all(round)
                round.blog.fail_polls(polls[0])
                return killed
    return False


@fault(holds="redis", kills=True)
def kill_after_429(round, random):
    """Its Retry-After outlasts the lease. No fault of Redis overlaps: a pause that it forgot is gone.

    The node may die before it has read the answer. So the kill follows the second 429 of two, whose
    pause the frontier can tell from the first.
    """
    blog, deadline = round.blog, time.monotonic() + _PATIENCE_S + LONG_RETRY_AFTER_S
    blog.long_429s = 2
    while blog.long_429s and round.busy and time.monotonic() < deadline:
        time.sleep(0.002)
    is_sent, blog.long_429s = not blog.long_429s, 0
    first_was_heard = is_sent and blog.long_429_times[-1] - blog.long_429_times[-2] >= LONG_RETRY_AFTER_S
    killed = first_was_heard and _kill_all(round)
    time.sleep(LONG_RETRY_AFTER_S)
    return killed


@fault(kills=True)
def term_node(round, random):
    node = _victim(round, random)
    return node and round.send(node, signal.SIGTERM)


@fault()
def freeze_node(round, random):
    """For less than a lease, or for more."""
    node = _victim(round, random)
    if not (node and round.send(node, signal.SIGSTOP)):
        return False
    time.sleep(random.uniform(0.3, 2) * round.plan.settings["LEASE_SECONDS"])
    round.send(node, signal.SIGCONT)
    return True


@fault()
def kill_reader(round, random):
    """`serve` keeps the search index and the counts."""
    started = round.wait(lambda: "Open http" in round.readers[-1].log, _PATIENCE_S)
    return started and round.busy and round.send(round.readers[-1], signal.SIGKILL)


# Servers and connections.


def _crash(round, server, down_s, meanwhile=lambda: None, patience_s=_PATIENCE_S):
    landed = round.wait(round.working_nodes, patience_s)
    server.crash()
    meanwhile()
    time.sleep(down_s)
    server.start()
    return landed


@fault("redis", "redis")
def crash_redis(round, random):
    return _crash(round, round.rig.redis, random.uniform(0, 4))


@fault("redis", "redis")
def redis_loses_writes(round, random):
    """A power cut: the last second of the append-only file is gone."""
    round.wait(round.working_nodes, _PATIENCE_S)
    [journal] = (round.rig.redis.folder / "appendonlydir").glob("*.incr.aof")
    size = journal.stat().st_size
    time.sleep(random.uniform(0.1, 1))
    lost = journal.stat().st_size > size
    # No one can keep a pause that Redis forgot, so it stays down for as long.
    down_s = RETRY_AFTER_S + random.uniform(0.5, 2)
    return _crash(round, round.rig.redis, down_s, lambda: os.truncate(journal, size), patience_s=0) and lost


@fault("mysql", "mysql")
def crash_mysql(round, random):
    return _crash(round, round.rig.mysql, random.uniform(0, 3))


def _cut(round, random, server):
    landed = False
    for _ in range(random.randint(1, 4)):
        landed |= bool(round.wait(round.working_nodes, _PATIENCE_S) and round.proxies[server].cut())
        time.sleep(random.uniform(0, 0.3))
    return landed


@fault("redis")
def cut_redis(round, random):
    return _cut(round, random, "redis")


@fault("mysql")
def cut_mysql(round, random):
    return _cut(round, random, "mysql")


def _lose_reply(round, random, server, pattern, meanwhile=lambda: None):
    """The server applies a request. Its reply is held back for `meanwhile`, and then lost."""
    with round.proxies[server].losing_reply(pattern, random.randint(1, 3)) as sprung:
        if landed := round.wait(sprung.is_set, _PATIENCE_S):
            meanwhile()
    return landed


@fault("redis")
def lose_redis_reply(round, random):
    """To an ack, or to a report that asks for leases."""
    return _lose_reply(round, random, "redis", random.choice((_ACK, _DOWNLOAD_END)))


@fault("redis")
def cut_off_node(round, random):
    """One node hears nothing from Redis until its leases have expired. The others go on."""
    silence_s = round.plan.settings["LEASE_SECONDS"] + 1
    return _lose_reply(round, random, "redis", _DOWNLOAD_END, lambda: time.sleep(silence_s))


@fault("mysql")
def lose_commit_reply(round, random):
    return _lose_reply(round, random, "mysql", _ITEMS_COMMIT)


@fault("mysql", kills=True)
def kill_after_commit(round, random):
    """And before the ack."""
    return _lose_reply(round, random, "mysql", _ITEMS_COMMIT, lambda: _kill_all(round))


@fault("mysql")
def stall_lock_holder(round, random):
    """A writer gets the store's lock, and goes silent for longer than it may hold it."""
    silence_s = round.plan.settings["STORE_LOCK_SECONDS"] + 1.5
    return _lose_reply(round, random, "mysql", _STORE_LOCK, lambda: time.sleep(silence_s))


# Failovers.


def _fail_over(round, random, group, lossy):
    """With `lossy`, the promoted replica lacks the primary's last writes."""
    landed = round.wait(round.working_nodes, _PATIENCE_S)
    lag_s = random.uniform(0.1, 1)
    group.failover(random.randrange(len(group.primaries)), (lambda: time.sleep(lag_s)) if lossy else None)
    return landed


@fault("sentinel", "redis")
def sentinel_failover(round, random):
    return _fail_over(round, random, round.rig.sentinel, lossy=False)


@fault("sentinel", "redis")
def sentinel_loses_writes(round, random):
    return _fail_over(round, random, round.rig.sentinel, lossy=True)


@fault("cluster", "redis")
def cluster_failover(round, random):
    return _fail_over(round, random, round.rig.cluster, lossy=False)


@fault("cluster", "redis")
def cluster_loses_writes(round, random):
    return _fail_over(round, random, round.rig.cluster, lossy=True)


@fault("cluster", "redis")
def reshard(round, random):
    landed = round.wait(round.working_nodes, _PATIENCE_S)
    round.rig.cluster.reshard()
    return landed


@fault("pair", "history")
def mysql_switchover(round, random):
    """The old primary stays up, read-only, with the writers still connected."""
    landed = round.wait(round.working_nodes, _PATIENCE_S)
    round.rig.pair.failover()
    return landed


@fault("pair", "history")
def mysql_loses_commits(round, random):
    """The primary dies, and its replica lacks the last posts. No erasure overlaps: it would be lost too."""
    round.wait(round.working_nodes, _PATIENCE_S)
    round.rig.pair.cut_replication()
    before = len(round.blog.served)
    lost = round.wait(lambda: len(round.blog.served) >= before + 8, _PATIENCE_S)
    round.rig.pair.failover(crash=True)
    round.owes_a_run = not round.working_nodes()
    return lost


# No room.


def _until_felt(round, random, lack, words):
    """Keep up the `lack` of room until a process has said so, and a little longer."""

    def complaints():
        return sum(process.log.count(word) for process in round.nodes + round.readers for word in words)

    before = complaints()
    with lack:
        felt = round.wait(lambda: complaints() > before, _PATIENCE_S / 2)
        time.sleep(random.uniform(0, 3) if felt else 0)
    return felt


@contextlib.contextmanager
def _file_limit(processes):
    for process in processes:
        process.limit_files(_FILE_LIMIT)
    try:
        yield
    finally:
        for process in processes:
            process.limit_files(None)


@fault("sqlite", "data")
def fill_data_dir(round, random):
    lack = disk.filled(round.data) if round.rig.mounts else _file_limit(round.nodes + round.readers)
    return _until_felt(round, random, lack, _NO_ROOM)


@fault("mysql mounts", "mysql")
def fill_mysql_disk(round, random):
    server = round.rig.mysql
    felt = _until_felt(round, random, disk.filled(server.folder), ["out of room"])
    if server.process.poll() is not None:
        server.start()
    return felt


@fault("redis mounts", "redis")
def fill_redis_disk(round, random):
    return _until_felt(round, random, disk.filled(round.rig.redis.folder), ["MISCONF"])


@contextlib.contextmanager
def _at_maxmemory(server):
    with server.client() as client:
        client.config_set("maxmemory", 1)
        try:
            yield
        finally:
            client.config_set("maxmemory", 0)


@fault("redis", "redis")
def fill_redis_memory(round, random):
    return _until_felt(round, random, _at_maxmemory(round.rig.redis), ["maxmemory"])


# Moving a shard.


def _move(round, random, kill):
    """Run `shards move` until it succeeds. With `kill`, the first is killed just after some statement."""
    size = round.plan.settings["SHARD_SIZE"]
    round.wait(lambda: len(round.blog.served) > size + 15)
    arguments = ["shards", "move", "1", round.next_destination()]
    busy, killed = round.busy, False
    if kill:
        with Proxy(round.rig.mysql.port) as proxy, proxy.losing_reply(b"", random.randint(25, 60)) as sprung:
            mover = round.start_command(arguments, proxy.port)
            while mover.code is None and not sprung.wait(0.01):
                pass
            busy = round.busy
            killed = round.send(mover, signal.SIGKILL)
    while not round.over.is_set():
        mover = round.start_command(arguments)
        round.wait(lambda mover=mover: mover.code is not None, to_the_end=True)
        if mover.code == 0:
            round.moved_to = arguments[-1]
            return busy and (killed or not kill)
        time.sleep(1)
    return False


@fault("mysql", "archive")
def move_shard(round, random):
    return _move(round, random, kill=False)


@fault("mysql", "archive")
def kill_move(round, random):
    return _move(round, random, kill=True)


@fault("mysql", "archive")
def crash_archive(round, random):
    """The server that holds a moved shard."""
    if round.moved_to == "primary":
        _move(round, random, kill=False)
    return _crash(round, round.rig.archive, random.uniform(0, 2))


# Erasing a post, which the sites still have.


def _erase(round, random, kill):
    """Run `erase` until the row is blank. With `kill`, the first is killed once it has begun to write."""

    def ask(question):
        with contextlib.suppress(UnavailableError), open_store(round.config(), read_only=True) as store:
            return question(store)

    rows = round.wait(lambda: ask(lambda store: store.rows(show="current")), _PATIENCE_S)
    if not rows:
        return False
    row, busy, killed = random.choice(rows), round.busy, False
    round.blog.forget(row.url)

    def state():
        return ask(lambda store: store.get([row.id])[0].state)

    arguments = ["erase", "--id", str(row.id), "--yes"]
    if kill:
        eraser = round.start_command(arguments)
        round.wait(lambda: eraser.code is not None or state() == "erasing", to_the_end=True)
        killed = round.send(eraser, signal.SIGKILL)
    while not round.over.is_set() and state() != "erased":
        eraser = round.start_command(arguments)
        round.wait(lambda eraser=eraser: eraser.code is not None, to_the_end=True)
    return busy and (killed or not kill)


@fault(holds="history")
def erase_post(round, random):
    return _erase(round, random, kill=False)


@fault(holds="history")
def kill_erase(round, random):
    return _erase(round, random, kill=True)
