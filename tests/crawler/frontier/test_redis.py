"""What only Redis can do or suffer: restarts, maxmemory, pushed start URLs, passwords."""

import os
import signal
import threading

import pytest
import redis

from shardcrawl.crawler.frontier import open_frontier
from shardcrawl.crawler.frontier.base import (
    Ack,
    Added,
    Bury,
    DownloadEnd,
    FrontierFullError,
    NodeStatus,
    Outcome,
    PushedKey,
    Release,
)
from shardcrawl.crawler.frontier.naming import fingerprint
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import ConfigError, FormatError, UnavailableError
from tests.support.frontiers import POLICY, Backend, numbers, task
from tests.support.servers import RedisServer, free_port, wait_until


@pytest.fixture
def server():
    with RedisServer("--appendfsync", "always") as own:
        yield own


@pytest.fixture
def frontier_url(server):
    return server.url


@pytest.fixture
def client(server):
    with server.client() as connected:
        yield connected


def test_a_busy_exchange_is_one_command_and_an_idle_one_writes_nothing(node, client):
    node.add(task(1), task(2, "b"))
    first, second = node.lease()
    client.config_resetstat()
    node.send(
        ended=[DownloadEnd(first.token, "a", 5000, 1)],
        settled=[Ack(first.token, [task(3)])],
        renew=[second.token],
        want=5,
    )
    commands = client.info("commandstats")
    assert (commands["cmdstat_evalsha"]["calls"], {"cmdstat_eval", "cmdstat_ping"} & set(commands)) == (
        1,
        set(),
    )
    changes = client.info("persistence")["rdb_changes_since_last_save"]
    assert node.send(want=5, pushed=PushedKey("start_urls")).leases == []
    assert client.info("persistence")["rdb_changes_since_last_save"] == changes


def test_a_report_with_many_links_is_parted_between_pages(node, client, monkeypatch):
    monkeypatch.setattr("shardcrawl.crawler.frontier.redis._LINKS_PER_CALL", 3)
    node.add(task(1), task(2, "b"), task(3, "c"))
    links = [map(task, range(10, 15)), [task(10), task(15)], [task(16)]]
    acks = [Ack(lease.token, list(found)) for lease, found in zip(node.lease(), links, strict=True)]
    client.config_resetstat()
    reply = node.send(settled=acks, want=1)
    assert [each.added for each in reply.settled] == [[1] * 5, [0, 1], [1]]
    assert (numbers(reply.leases), reply.pending) == ([10], 7)
    assert client.info("commandstats")["cmdstat_evalsha"]["calls"] == 2


def test_a_server_that_is_loading_its_data_is_not_an_empty_queue(node, server, client):
    def is_loading():
        with pytest.raises(UnavailableError) as outage:
            node.send()
        return "loading" in str(outage.value)

    node.add(task(1))
    client.mset({f"ballast{number}": os.urandom(2048) for number in range(1000)})
    client.bgrewriteaof()
    wait_until(lambda: not client.info("persistence")["aof_rewrite_in_progress"])
    server.crash()
    server.options += ("--key-load-delay", "100000", "--loading-process-events-interval-bytes", "1024")
    starter = threading.Thread(target=server.start)
    starter.start()
    wait_until(is_loading)
    client.config_set("key-load-delay", 0)
    starter.join()
    assert node.send().pending == 1


def test_a_flushed_script_cache_goes_unnoticed(node, client):
    node.add(task(1))
    generation = node.send().generation
    client.script_flush()
    assert (node.send().generation, numbers(node.lease())) == (generation, [1])


def test_a_crash_of_redis_loses_nothing_and_blames_no_task(backend, server, clock):
    node = backend.node(max_expiries=1)
    node.add(task(1), task(2, "b"))
    held, _ = node.lease()
    generation = node.send().generation
    server.crash()
    for _ in range(2):
        with pytest.raises(UnavailableError, match=f"127.0.0.1:{server.port}"):
            node.send(want=1)
    server.start()
    clock.advance(1)
    reply = node.send(settled=[Ack(held.token)])
    assert (reply.settled[0].outcome, reply.pending) == (Outcome.DONE, 1)
    assert reply.generation != generation
    clock.advance(POLICY.lease_ms)
    assert numbers(node.lease()) == [2]


def test_a_node_that_comes_after_a_restart_blames_no_task_either(backend, server, clock):
    backend.node().add(task(1))
    backend.node().one()
    server.crash()
    server.start()
    clock.advance(POLICY.lease_ms)
    newcomer = backend.node(max_expiries=1)
    assert numbers(newcomer.lease()) == [1]
    clock.advance(POLICY.lease_ms)
    assert backend.node(max_expiries=1).send().pending == 0


def test_after_a_restart_every_host_waits_one_delay(backend, server, clock):
    node = backend.node()
    node.add(task(1), task(2), task(3, "b"))
    node.end(node.one(), 3000)
    clock.advance(10_000)
    server.crash()
    server.start()
    newcomer = backend.node(delay_ms=1000)
    assert newcomer.lease() == []
    clock.advance(1000)
    assert numbers(newcomer.lease()) == [3]
    clock.advance(2000)
    assert numbers(newcomer.lease()) == [2]


def test_a_call_that_is_only_slow_is_not_taken_for_a_clock_that_was_set(node, clock, caplog, monkeypatch):
    client, read_clock = node.frontier._client, node.frontier._client._now
    node.add(task(1), task(2))
    node.end(node.one(), 9000)
    monkeypatch.setattr(client, "_now", lambda: clock.advance(4000) or read_clock())
    assert (node.send(want=1).next_due_ms, caplog.messages) == (1000, [])


def test_a_frozen_redis_times_out_and_its_late_reply_answers_nothing(backend, server, clock):
    node = backend.node(settings={"REDIS_PARAMS": {"socket_timeout": 0.5, "retry_on_timeout": True}})
    node.frontier.put_note("a", "first")
    node.frontier.put_note("b", "second")
    server.process.send_signal(signal.SIGSTOP)
    try:
        with pytest.raises(UnavailableError, match="Timeout"):
            node.frontier.note("a")
    finally:
        server.process.send_signal(signal.SIGCONT)
    assert node.frontier.note("b") == "second"


def test_a_lease_whose_reply_was_lost_is_not_blamed(backend, client, clock):
    node = backend.node(max_expiries=1)
    node.add(task(1))
    node.one()
    client.config_set("min-replicas-to-write", 1)
    with pytest.raises(UnavailableError, match="NOREPLICAS"):
        node.send()
    client.config_set("min-replicas-to-write", 0)
    clock.advance(POLICY.lease_ms)
    assert numbers(node.lease()) == [1]


def test_a_replica_can_be_read_and_is_unavailable_for_work(backend, node, client):
    node.add(task(1))
    client.replicaof("127.0.0.1", free_port())
    with pytest.raises(UnavailableError, match="replica"):
        node.lease()
    assert backend.node(read_only=True).frontier.status().spiders[0].queued == 1
    client.replicaof("NO", "ONE")
    assert numbers(node.lease()) == [1]


def test_a_failed_snapshot_is_an_outage(node, server, client):
    (server.folder / "dump.rdb").mkdir()
    client.config_set("save", "3600 1")
    client.bgsave()
    wait_until(lambda: client.info("persistence")["rdb_last_bgsave_status"] == "err")
    with pytest.raises(UnavailableError, match="MISCONF"):
        node.add(task(1))


def test_another_clients_endless_script_is_an_outage(node, client):
    client.config_set("lua-time-limit", 10)
    hog = client.connection_pool.make_connection()
    hog.send_command("EVAL", "while true do end", 0)
    with pytest.raises(UnavailableError, match="BUSY"):
        wait_until(lambda: node.send().pending)
    with pytest.raises(UnavailableError, match="BUSY"):
        node.send()
    hog.disconnect()


def test_at_maxmemory_nothing_is_marked_unqueued_and_the_crawl_drains(backend, client, clock):
    node = backend.node(max_lease_ms=POLICY.lease_ms + 1)
    node.start(*[task(number, f"h{number}") for number in range(6)])
    stuck, plain, known, retried, failed = node.lease(5)
    client.config_set("maxmemory", 1)
    links = [task(number, "new") for number in range(100, 600)]
    clock.advance(POLICY.lease_ms - 1)
    reply = node.send(
        ended=[DownloadEnd(stuck.token, stuck.host, 0, 1)],
        settled=[
            Ack(stuck.token, links),
            Ack(plain.token),
            Ack(known.token, [task(0)]),
            Release(retried.token, [task(7, "robots", force=True)], wait_ms=10**6),
            Bury(failed.token),
        ],
        renew=[stuck.token],
        want=5,
    )
    assert [each.outcome for each in reply.settled] == [Outcome.FULL, *[Outcome.DONE] * 4]
    assert (reply.lost, numbers(reply.leases)) == ([], [5, 7])
    node.frontier.heartbeat(NodeStatus("n", "box", "site"))
    assert node.frontier.put_note("robots", "x") and node.frontier.status().nodes and node.sweep()
    for refused in (node.add, node.start, lambda link: node.frontier.mark_seen("site", [link.fingerprint])):
        with pytest.raises(FrontierFullError, match="maxmemory"):
            refused(links[0])
    client.config_set("maxmemory", 0)
    clock.advance(POLICY.lease_ms - 1)
    assert node.ack(stuck, *links) == (Outcome.DONE, [Added.QUEUED] * 500)
    client.config_set("maxmemory", 1)
    node.frontier.reset()
    assert node.send().pending == 0


def test_marks_stay_packed_as_they_grow_and_give_their_buckets_back(backend, client, clock):
    node = backend.node(seen_ttl_s=10)
    old, young = (
        [fingerprint(f"{age}{n}") for n in range(size)] for age, size in (("o", 30_000), ("y", 900))
    )
    node.frontier.mark_seen("site", old)
    clock.advance(11_000)
    assert node.frontier.sweep()
    node.frontier.mark_seen("site", young)
    assert {client.object("encoding", key) for key in client.keys("*:seen:*")} <= {"listpack", "ziplist"}
    node.sweep()
    buckets = client.keys("*:seen:*")
    assert sum(map(client.hlen, buckets)) == 900 and len(buckets) < 20
    assert set(node.add(*map(task, young))) == {Added.SEEN}


@pytest.mark.parametrize(
    ("kind", "push"),
    [
        ("list", lambda client: client.rpush("urls", "一", "二", b"\xff")),
        ("set", lambda client: client.sadd("urls", "一", "二", b"\xff")),
        ("zset", lambda client: client.zadd("urls", {"一": 3, "二": 2, b"\xff": 1})),
    ],
)
def test_a_pushed_entry_survives_the_node_that_claimed_it(node, client, clock, kind, push):
    push(client)
    key = PushedKey("urls", kind)
    reply = node.send(pushed=key, want=2)
    assert ([lease.pushed for lease in reply.leases], reply.pending, reply.next_due_ms) == ([True] * 2, 3, 0)
    assert kind == "set" or [lease.payload for lease in reply.leases] == ["一", "二"]
    clock.advance(POLICY.lease_ms)
    leases = node.send(pushed=key, want=9).leases
    assert sorted(lease.payload for lease in leases) == ["一", "二", "\udcff"]
    settled = [Ack(leases[0].token, kind=None), *(Bury(lease.token) for lease in leases[1:])]
    assert node.send(settled=settled, pushed=key).pending == 0
    assert (node.frontier.status().sites, node.frontier.requeue(), len(node.lease())) == ([], 2, 2)


def test_pushed_entries_and_hosts_share_a_hand(node, client):
    client.rpush("urls", *range(10))
    node.add(*[task(number, f"h{number}") for number in range(10)])
    assert [lease.pushed for lease in node.send(pushed=PushedKey("urls"), want=4).leases] == [1, 1, 0, 0]
    with pytest.raises(ConfigError, match="is a list"):
        node.send(pushed=PushedKey("urls", "set"))


def test_projects_share_a_server_by_prefix_and_a_reset_leaves_little(backend, node, client):
    other = backend.node(settings={"REDIS_PREFIX": "other"})
    assert node.add(task(1)) == other.add(task(1)) == [Added.QUEUED]
    node.start(task(2))
    node.frontier.reset()
    node.sweep()
    assert other.send().pending == 1
    assert sorted(client.keys("shardcrawl:*")) == ["shardcrawl:meta", "shardcrawl:spiders"]


def test_a_newer_format_and_evicted_keys_are_named(backend, node, client):
    node.add(task(1))
    lease = node.one()
    client.delete("shardcrawl:tasks:site")
    with pytest.raises(FormatError, match="shardcrawl reset"):
        node.ack(lease)
    client.delete("shardcrawl:leases")
    node.frontier.reset()
    node.add(task(2))
    assert numbers(node.lease()) == [2]
    client.hset("shardcrawl:meta", "format", 99)
    for use in (node.send, backend.node):
        with pytest.raises(FormatError, match=r"format 99.*Upgrade"):
            use()


def test_warnings_need_neither_config_nor_info(node, client):
    assert node.frontier.warnings() == []
    client.config_set("maxmemory-policy", "allkeys-lru", "appendonly", "no")
    client.execute_command("ACL", "SETUSER", "default", "-config")
    evicts, forgets = node.frontier.warnings()
    assert "allkeys-lru" in evicts and "appendonly" in forgets
    client.execute_command("ACL", "SETUSER", "default", "-info")
    node.frontier.close()
    assert "does not tell" in node.frontier.warnings()[0]
    assert node.add(task(1)) == [Added.QUEUED]


def test_passwords_and_the_settings_of_scrapy_redis(tmp_path):
    with RedisServer("--requirepass", "p@ss/word") as server:
        address = f"127.0.0.1:{server.port}"
        for url in (f"redis://:hunter2@{address}", f"redis://{address}"):
            with pytest.raises(ConfigError, match="password") as refusal:
                open_frontier(Config({"REDIS_URL": url}))
            assert "hunter2" not in str(refusal.value)
        with pytest.raises(ConfigError, match="DB index"):
            open_frontier(Config({"REDIS_URL": f"redis://:p%40ss%2Fword@{address}/99"}))
        with Backend(f"redis://:p%40ss%2Fword@{address}/3", tmp_path) as backend:
            backend.node().frontier.put_note("db", "three")
        place = {"REDIS_HOST": "127.0.0.1", "REDIS_PORT": server.port, "REDIS_DB": "3"}
        for params in (
            '{"password": "p@ss/word"}',
            {"password": "p@ss/word", "redis_cls": redis.StrictRedis},
        ):
            frontier = open_frontier(Config(place | {"REDIS_PARAMS": params}))
            assert (frontier.location, frontier.note("db")) == (f"Redis at {address}/3", "three")
            frontier.close()
