"""The contract: host clocks, slots and fairness."""

from shardcrawl.crawler.frontier.base import Ack, DownloadEnd, Outcome, Release
from shardcrawl.crawler.frontier.rules import QUIET_MS, TURN_MS
from tests.support.frontiers import POLICY, numbers, task


def assert_due_in(node, clock, ms):
    assert node.send(want=1).next_due_ms == ms
    clock.advance(ms - 1)
    assert node.lease() == []
    clock.advance(1)
    return node.one()


def test_the_gap_runs_from_the_end_of_the_download(node, clock):
    node.add(task(1), task(2))
    lease = node.one()
    clock.advance(5000)
    assert node.lease() == []
    node.end(lease, 1000, ago_ms=300)
    assert_due_in(node, clock, 700)


def test_rounding_never_shortens_a_gap(node, clock):
    node.add(task(1), task(2))
    clock.advance(0.75)
    node.end(node.one(), 10)
    clock.advance(9.75)
    assert node.lease() == []
    clock.advance(0.5)
    assert numbers(node.lease()) == [2]


def test_the_clock_outlives_an_empty_queue(node, clock):
    node.add(task(1))
    lease = node.one()
    node.end(lease, 1000)
    node.ack(lease)
    node.sweep()
    node.add(task(2))
    assert_due_in(node, clock, 1000)


def test_a_pause_holds_one_host_and_no_report_shortens_it(node, clock):
    node.add(task(1), task(2))
    lease = node.one()
    node.end(lease, 100, pause_ms=8000, reason="Retry-After")
    node.end(lease, 100)
    node.add(task(3, "b"))
    assert numbers(node.lease()) == [3]
    assert node.frontier.status().hosts[0].reason == "Retry-After"
    assert_due_in(node, clock, 8000)


def test_a_lease_that_was_not_sent_costs_no_delay(node):
    node.add(task(1))
    lease = node.one()
    ended = [DownloadEnd(lease.token, "a", 1000, 1, sent=False)]
    assert numbers(node.send(ended=ended, settled=[Release(lease.token)], want=1).leases) == [1]


def test_a_settlement_without_a_report_ends_the_download(backend, clock):
    node = backend.node(delay_ms=400)
    node.add(task(1), task(2))
    node.ack(node.one())
    assert_due_in(node, clock, 400)


def test_after_an_expiry_the_longer_delay_holds_and_a_late_report_still_counts(backend, clock):
    node = backend.node(delay_ms=1000)
    node.add(task(1), task(2))
    node.end(first := node.one(), 5000)
    node.ack(first)
    lost = assert_due_in(node, clock, 5000)
    clock.advance(POLICY.lease_ms + 100)
    assert node.send(want=1).next_due_ms == 4900
    node.end(lost, 5000)
    held = assert_due_in(node, clock, 5000)
    node.add(task(3))
    node.end(lost, 0)
    assert node.lease() == [], f"the slot is that of {held.token}"


def test_a_host_has_one_slot_until_a_report_and_never_more_than_the_policy(backend):
    node = backend.node(slots=3)
    node.add(*map(task, range(10)))
    (first,) = node.lease()
    node.end(first, slots=8)
    leases = node.lease()
    assert [lease.host_slots for lease in [first, *leases]] == [1, 3, 3, 3]
    node.end(leases[0], slots=8)
    node.end(leases[0], slots=8)
    assert len(node.lease()) == 1


def test_a_crawl_that_resumes_later_or_with_a_longer_delay_begins_with_one_download(backend, clock):
    hasty, careful = backend.node(slots=4), backend.node(slots=4, delay_ms=5000)
    hasty.add(*map(task, range(10)))
    hasty.end(hasty.one(), slots=4)
    (lease,) = careful.lease()
    hasty.end(lease, slots=4)
    clock.advance(QUIET_MS + 1)
    assert len(hasty.lease()) == 1


def test_downloads_that_overlap_begin_a_delay_apart(backend, clock):
    node = backend.node(slots=4)
    node.add(*map(task, range(10)))
    node.end(node.one(), 500, slots=4)
    for _ in range(4):
        assert_due_in(node, clock, 500)
    clock.advance(5000)
    assert node.lease() == []


def test_hosts_are_served_longest_due_first(node, clock):
    node.add(*[task(number, "abc"[number % 3]) for number in range(6)])
    for lease in node.lease():
        node.end(lease, {"a": 300, "b": 100, "c": 200}[lease.host])
    clock.advance(1000)
    assert [node.one().host for _ in range(3)] == ["b", "c", "a"]


def test_a_slow_host_holds_no_one_up(node):
    node.add(*[task(number, "a-slow") for number in range(5000)])
    node.add(*[task(-1 - number, f"fast{number % 20}") for number in range(200)])
    done, leases = [], node.lease(16)
    while leases:
        done += leases
        ended = [DownloadEnd(each.token, each.host, 2000 * (each.host == "a-slow"), 1) for each in leases]
        leases = node.send(ended=ended, settled=[Ack(each.token) for each in leases], want=16).leases
    assert len(done) == 201


def test_failures_count_in_a_row_once_a_lease_and_fade(node, clock):
    node.add(*map(task, range(10)))
    seen = []
    for failed in (True, True, None, False, True):
        seen.append((lease := node.one()).host_failures)
        node.end(lease, failed=failed)
        node.end(lease, failed=failed)
        node.ack(lease)
    assert seen == [0, 1, 2, 2, 0]
    assert node.frontier.status().hosts[0].failures == 1
    clock.advance(QUIET_MS + 1)
    assert node.one().host_failures == 0


def test_spiders_share_a_host_and_take_turns(backend, clock):
    eager, patient = backend.node("eager"), backend.node("patient")
    eager.add(*map(task, range(10)))
    patient.add(*map(task, range(10)))
    first = eager.one()
    assert patient.lease() == []
    eager.ack(first)  # It was in line before the other came, so it has one more turn.
    holder, waiter, lease = eager, patient, eager.one()
    for _ in range(6):
        assert waiter.lease() == []
        assert holder.send(settled=[Ack(lease.token)], want=1).leases == []
        clock.advance(TURN_MS - 1)
        assert holder.lease() == []
        holder, waiter, lease = waiter, holder, waiter.one()


def test_a_spider_that_is_gone_costs_the_other_one_turn(backend, node, clock):
    gone = backend.node("gone")
    gone.add(task(1))
    node.add(*map(task, range(5)))
    lease = node.one()
    assert gone.lease() == []
    node.ack(lease)
    node.ack(node.one())
    node.ack(assert_due_in(node, clock, TURN_MS))
    node.ack(node.one())
    assert numbers(gone.lease()) == []
    clock.advance(TURN_MS)
    assert numbers(gone.lease()) == [1]


def test_one_spider_frees_the_slot_of_anothers_dead_node(backend, node, clock):
    other = backend.node("other")
    other.add(task(1))
    other.one()
    node.add(task(2))
    assert node.lease() == []
    clock.advance(POLICY.lease_ms)
    assert numbers(node.lease()) == [2]


def test_a_reset_lets_no_site_be_hit_sooner(node, clock):
    node.add(task(1))
    lease = node.one()
    node.frontier.reset()
    node.add(task(1))
    assert node.send(renew=[lease.token], want=1).lost == [lease.token]
    assert node.lease() == []
    node.end(lease, 1000)
    assert node.ack(lease, task(2)).outcome == Outcome.LOST
    node.frontier.reset()
    node.add(task(1))
    assert_due_in(node, clock, 1000)
