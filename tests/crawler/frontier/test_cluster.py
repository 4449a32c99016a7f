"""What only a cluster does: links between partitions, counting them all, and moving slots."""

import random
import re
from collections import Counter

import pytest

from shardcrawl.crawler.frontier.base import URGENT, Ack, Added, Bury, Kind, Outcome, PushedKey, Release
from shardcrawl.crawler.frontier.redis import client, exchange
from shardcrawl.crawler.frontier.redis.partitions import CLUSTER, slot_of, tag_beside, tag_of
from shardcrawl.pipelines.errors import ConfigError, UnavailableError
from tests.support.cli import ROOT
from tests.support.frontiers import POLICY, Backend, manuals_user, numbers, task
from tests.support.redis_groups import SLOTS, ask

SEEN, QUEUED, _ = Added
HOSTS = [f"h{number}" for number in range(30)]


@pytest.fixture
def frontier_url(cluster_url):
    return cluster_url


def page(number):
    return task(number, HOSTS[number % len(HOSTS)])


def script_calls(cluster):
    return sum(ask(each, "INFO", "commandstats")["cmdstat_evalsha"]["calls"] for each in cluster.primaries)


def test_partitions_are_shared_evenly_and_the_tests_hosts_lie_apart():
    for servers in (2, 3, 4, 6, 12):
        shares = Counter(slot_of(tag) * servers // SLOTS for tag in CLUSTER)
        assert list(shares.values()) == [12 // servers] * servers
    assert len({tag_of(host, CLUSTER) for host in "abc"}) == 3


def test_links_go_to_their_hosts_partitions_and_are_answered_in_order(node):
    node.add(task(1), task(2, "b"))
    first = min(node.lease(), key=lambda lease: lease.fingerprint)
    links = task(2, "b"), task(3), task(4, "c"), task(1), task(4, "c"), task(5, "b", force=True)
    assert node.ack(first, *links) == (Outcome.DONE, [SEEN, QUEUED, QUEUED, SEEN, SEEN, QUEUED])
    assert node.ack(first, *links, task(6, "c")) == (Outcome.LOST, [])
    (site,) = node.frontier.status().sites
    assert (node.send().pending, site.pending, site.pages) == (4, 4, 1)


@pytest.mark.parametrize("seed", range(2))
def test_a_crawl_over_many_hosts_ends_whole_though_its_nodes_die_between_calls(
    backend, clock, seed, monkeypatch
):
    """Marks last no time, partitions drain and fill, and any call may be a node's last."""
    dice, fetched, run_each = random.Random(seed), Counter(), client.Client.run_each
    web = {n: [min(n + 1, 59), *dice.sample(range(n + 1), min(n, 3))] for n in range(60)}
    node, acks = backend.node(seen_ttl_s=0, max_expiries=99, alone_after=99), []
    node.start(page(0))

    def die_now_and_then(self, name, args, **options):
        if name in ("add", "exchange") and dice.random() < 0.05:
            run_each(self, name, dict(dice.sample(list(args.items()), len(args) // 2)), **options)
            raise InterruptedError
        return run_each(self, name, args, **options)

    monkeypatch.setattr(client.Client, "run_each", die_now_and_then)
    for step in range(2000):
        clock.advance(1500)
        try:
            reply = node.send(settled=acks, want=4)
        except InterruptedError:
            acks = []
            clock.advance(POLICY.lease_ms)
            continue
        if not reply.pending:
            break
        fetched.update(numbers(reply.leases))
        acks = [
            Ack(each.token, list(map(page, web[each.fingerprint])), Kind.LISTING) for each in reply.leases
        ]
        if step % 5 == 0:
            node.sweep()
    assert (reply.pending, sorted(fetched)) == (0, list(web))
    assert len(web) < fetched.total() < 1.5 * len(web)


def test_a_link_that_moves_between_two_counts_is_not_missed(backend, node, monkeypatch):
    other, run_each = backend.node(), client.Client.run_each
    other.add(task(1))
    unsettled = [other.one()]

    def ack_between_partitions(self, name, args, **options):
        if not unsettled:
            return run_each(self, name, args, **options)
        lease, last = unsettled.pop(), tag_of("a", CLUSTER)
        replies = run_each(self, name, {tag: args[tag] for tag in args if tag != last})
        other.ack(lease, task(2, "b"))
        return replies | run_each(self, name, {last: args[last]})

    monkeypatch.setattr(client.Client, "run_each", ack_between_partitions)
    assert node.send().pending == 1


def test_a_link_joins_the_run_that_it_finds(node, clock):
    node.add(task(1), task(2))
    node.ack(node.one(), kind=Kind.LISTING)
    held = node.one()
    clock.advance(5000)
    node.start(task(3, "b", again=True))
    assert node.ack(node.one(), task(1)).added == [SEEN]
    node.settle(Release(held.token))
    assert node.one().run == held.run


def test_a_seen_link_to_another_partition_begins_no_run_there(node):
    node.add(task(1))
    lease = node.one()
    node.frontier.add("site", "another site", [task(2, "b")])
    generation = node.send().generation
    reply = node.send(settled=[Ack(lease.token, [task(2, "b")])])
    assert (reply.settled[0].added, reply.generation) == ([SEEN], generation)


def test_a_busy_node_asks_only_the_partitions_that_it_needs(cluster, backend, node, clock, monkeypatch):
    monkeypatch.setattr(exchange, "TRUST_MS", 100)
    monkeypatch.setattr(exchange, "SATED_TRUST_MS", 1000)
    node.add(task(1), task(2))
    lease = node.one()
    before = script_calls(cluster)
    lease = node.send(settled=[Ack(lease.token)], want=1).leases[0]
    assert script_calls(cluster) - before == 1
    backend.node().add(task(3, "b"))
    assert node.lease() == []
    clock.advance(100)
    assert numbers(node.lease()) == [3]
    node.add(task(4, "c"))
    assert numbers(node.lease()) == [4]


def test_a_busy_node_leaves_its_partition_for_urgent_work_and_after_a_second(node, clock, monkeypatch):
    monkeypatch.setattr(exchange, "SATED_TRUST_MS", 1000)
    node.add(*map(task, range(9)))
    clock.advance(1)
    node.add(*(task(number, "b") for number in range(10, 19)))
    hosts, acks = "", []
    for step in range(5):
        clock.advance(1000 if step == 2 else 1)
        if step == 4:
            node.add(task(20, "c", URGENT))
        (lease,) = node.send(settled=acks, want=1).leases
        hosts, acks = hosts + lease.host, [Ack(lease.token)]
    assert hosts == "aabbc"


def test_a_half_moved_slot_is_an_outage_and_loses_nothing(cluster, node, monkeypatch):
    monkeypatch.setattr(client, "_MOVE_S", 0.05)
    node.add(task(1), task(2), task(3))
    held = node.one()

    def refused():
        for use in (lambda: node.ack(held, task(4)), node.frontier.status):
            with pytest.raises(UnavailableError, match="being moved"):
                use()

    cluster.move_slot(slot_of(tag_of("a", CLUSTER)), refused)
    assert node.ack(held, task(3), task(4)) == (Outcome.DONE, [SEEN, QUEUED])
    monkeypatch.setattr(client, "_MOVE_S", 60)
    cluster.reshard()
    assert (numbers(node.lease()), node.send().pending) == ([2], 3)


def test_a_full_server_keeps_the_page_that_links_to_it_leased(cluster, node):
    node.add(task(1))
    lease, full = node.one(), cluster.owner(slot_of(tag_of("b", CLUSTER)))
    ask(full, "CONFIG", "SET", "maxmemory", 1)
    try:
        assert node.ack(lease, task(2, "b")) == (Outcome.FULL, [])
    finally:
        ask(full, "CONFIG", "SET", "maxmemory", 0)
    assert node.ack(lease, task(2, "b")) == (Outcome.DONE, [QUEUED])


def test_a_server_that_loses_its_keys_changes_the_epoch(cluster, node):
    node.add(*map(page, range(30)))
    epochs = [node.send().epoch]
    for primary in cluster.primaries:
        ask(primary, "FLUSHALL")
        epochs.append(node.send().epoch)
    assert len(set(epochs)) == 4


@pytest.mark.parametrize("key", ["site:start_urls", "{mine}:urls", f"{{{CLUSTER[3]}}}urls"])
def test_start_urls_are_claimed_in_their_keys_slot_and_every_command_finds_them(
    cluster, backend, node, clock, key
):
    with cluster.client() as pusher:
        pusher.rpush(key, *range(5))
        assert slot_of(tag_beside(key)) == pusher.keyslot(key)
    node.add(*map(page, range(10)))
    reply = node.send(pushed=PushedKey(key), want=4)
    assert ([lease.pushed for lease in reply.leases], reply.pending) == ([1, 1, 0, 0], 15)
    node.settle(Bury(reply.leases[0].token))
    other = backend.node()
    assert (other.frontier.status().spiders[0].leased, other.frontier.requeue()) == (3, 1)
    clock.advance(POLICY.lease_ms)
    assert sorted(lease.payload for lease in other.lease() if lease.pushed) == ["0", "1"]
    other.frontier.reset()
    assert node.send(pushed=PushedKey(key)).pending == 3


def test_the_wrong_scheme_is_named(cluster, redis_server, tmp_path):
    for url, advice in [
        (cluster.primaries[0].url, r"Begin REDIS_URL with redis\+cluster://"),
        (f"redis+cluster://127.0.0.1:{redis_server.port}", "Begin REDIS_URL with redis://"),
    ]:
        with pytest.raises(ConfigError, match=advice):
            Backend(url, tmp_path).node()


def test_every_server_is_checked(cluster, node):
    assert sorted(
        re.search(r":(\d+) keeps no append", line)[1] for line in node.frontier.warnings()
    ) == sorted(str(primary.port) for primary in cluster.primaries)


def test_the_manuals_rights_cover_every_command_that_is_sent():
    """The contract tests run as the manual's user too. This finds the commands that they never reach."""
    lua = "".join(path.read_text() for path in (ROOT / "crawler/frontier/lua").rglob("*.lua"))
    commands = set(re.findall(r"(?:call\(|call_with\(|count = |pop = )'([A-Z]+)'", lua))
    assert {f"+{command.lower()}" for command in commands} <= set(manuals_user())
