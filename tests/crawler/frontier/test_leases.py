"""The contract: queue order, leases, retries, suspects and dead letters."""

import threading

from shardcrawl.crawler.frontier.base import Ack, Added, Bury, Outcome, Release, Task
from shardcrawl.crawler.frontier.rules import DRAIN_MS
from tests.support.frontiers import POLICY, numbers, task

LEASE_MS = POLICY.lease_ms


def drain(node):
    order = []
    while leases := node.lease():
        order += numbers(leases)
        node.send(settled=[Ack(lease.token) for lease in leases])
    return order


def crash_on_it(node, clock, times):
    for _ in range(times):
        lease = node.one()
        clock.advance(LEASE_MS)
    node.send()
    return lease


def test_higher_priority_goes_first_then_the_oldest(node):
    node.add(task(9), task(1), task(5, priority=-(2**31)), task(7, priority=2**31 - 1), task(3, priority=1))
    node.add(*[task(number) for number in range(40, 20, -1)])
    assert drain(node) == [7, 3, 9, 1, *range(40, 20, -1), 5]


def test_any_text_and_any_fingerprint_come_back_unchanged(backend):
    node = backend.node("蜘蛛: 100%")
    payload = '["𠮷野 🍵 \\u0000 \x00 \ud800 / \n"]'
    tasks = [Task(number, f"[::{i}]", payload, -7) for i, number in enumerate([-(2**63), 2**63 - 1, 0, -1])]
    tasks.append(Task(2**63 - 2, "", "", 0))
    node.add(*tasks, site="例子:80")
    leases = node.lease()
    assert {Task(each.fingerprint, each.host, each.payload, each.priority) for each in leases} == set(tasks)
    assert {(each.site, each.pushed, each.alone) for each in leases} == {("例子:80", False, False)}


def test_nothing_due_is_not_finished(node):
    assert node.send(want=1).pending == 0
    node.add(task(1))
    lease = node.one()
    reply = node.send(want=1)
    assert (reply.leases, reply.pending, reply.next_due_ms) == ([], 1, None)
    assert node.send(settled=[Ack(lease.token)]).pending == 0


def test_a_lease_expires_to_the_millisecond_and_cannot_be_used(node, clock):
    node.add(task(1))
    old = node.one()
    clock.advance(LEASE_MS - 1)
    assert node.lease() == []
    clock.advance(1)
    reply = node.send(settled=[Ack(old.token, [task(2)])], renew=[old.token], want=5)
    assert (reply.settled[0].outcome, reply.lost, numbers(reply.leases)) == (Outcome.LOST, [old.token], [1])
    assert node.ack(old).outcome == Outcome.LOST
    assert node.ack(reply.leases[0], task(2)) == (Outcome.DONE, [Added.QUEUED])


def test_a_repeated_settlement_changes_nothing(node):
    node.add(task(1))
    lease = node.one()
    assert [node.ack(lease, task(2, force=True)).outcome for _ in "12"] == [Outcome.DONE, Outcome.LOST]
    assert drain(node) == [2]


def test_renewal_stops_at_the_greatest_age_and_that_is_not_forgiven(backend, clock):
    node = backend.node(lease_ms=1000, max_lease_ms=2500, max_expiries=1)
    node.add(task(1))
    lease = node.one()
    for step in (900, 900, 699):
        clock.advance(step)
        assert node.send(renew=[lease.token]).lost == []
    clock.advance(1)
    assert node.send(renew=[lease.token]).lost == [lease.token]
    assert node.ack(lease).outcome == Outcome.LOST
    assert node.frontier.status().spiders[0].dead == 1


def test_a_released_task_keeps_its_place(node):
    node.add(task(1), task(2))
    node.settle(Release(node.one().token))
    assert drain(node) == [1, 2]


def test_a_retry_waits_and_holds_no_one_up(node, clock):
    node.add(task(1, priority=5), task(2))
    node.settle(Release(node.one().token, wait_ms=5000, payload="second try"))
    assert drain(node) == [2]
    clock.advance(4999)
    reply = node.send(want=1)
    assert (reply.leases, reply.pending, reply.next_due_ms) == ([], 1, 1)
    clock.advance(1)
    assert node.one().payload == "second try"


def test_a_page_that_crashes_nodes_is_leased_alone_and_then_set_aside(node, clock):
    node.add(task(1))
    assert not crash_on_it(node, clock, 2).alone
    clock.advance(1)
    node.add(task(2, "b"), task(3, priority=9))
    for _ in range(2):
        leases = node.lease()
        assert [(lease.fingerprint, lease.alone) for lease in leases] == [(1, True)]
        assert drain(node) in ([2], [])
        clock.advance(LEASE_MS)
    assert drain(node) == [3]
    (letter,) = node.frontier.status().dead_letters
    assert (letter.payload, letter.cause[:25]) == ("page 1", "its lease expired 4 times")
    assert (node.send().pending, node.add(task(1))) == (0, [Added.SEEN])


def test_a_busy_node_drains_for_a_suspect_but_not_for_ever(node, clock):
    node.add(task(1))
    crash_on_it(node, clock, 2)
    clock.advance(1)
    node.add(task(2, "b"), task(3))
    reply = node.send(want=5, holding=1)
    assert (reply.leases, reply.next_due_ms) == ([], None)
    clock.advance(max(LEASE_MS, DRAIN_MS))
    leases = node.lease(holding=1)
    assert sorted(numbers(leases)) == [2, 3]
    node.send(settled=[Ack(lease.token) for lease in leases])
    assert node.lease(holding=1) == []
    assert node.one().alone


def test_an_expiry_is_forgiven_when_the_holder_speaks(node, clock):
    node.add(task(1))
    for turn in range(10):
        lease = node.one()
        assert not lease.alone
        clock.advance(LEASE_MS)
        node.send(**{"renew": [lease.token]} if turn % 2 else {"settled": [Release(lease.token)]})


def test_forgiveness_revives_a_dead_letter_once(node, clock):
    node.add(task(1))
    last = crash_on_it(node, clock, 4)
    assert node.send().pending == 0
    for _ in range(3):
        assert node.send(renew=[last.token]).pending == 1
    assert node.frontier.status().dead_letters == []
    crash_on_it(node, clock, 1)
    assert node.send().pending == 0


def test_requeue_picks_dead_letters_and_cleans_their_record(backend, node):
    other = backend.node("other")
    for each in (node, other):
        each.add(task(1, "a"), task(2, "b"))
        for lease in each.lease():
            each.end(lease, failed=True)
            each.settle(Bury(lease.token, cause="503", payload="as new"))
    assert node.frontier.requeue("nobody") == 0
    assert node.frontier.requeue(node.spider, "a") == 1
    lease = node.one()
    assert (lease.fingerprint, lease.payload, lease.host_failures) == (1, "as new", 0)
    assert node.frontier.requeue() == 3
    assert (node.frontier.requeue(), node.send().pending, other.send().pending) == (0, 2, 2)


def test_requeue_takes_thousands(node):
    node.add(*[task(number, f"h{number}") for number in range(1500)])
    node.send(settled=[Bury(lease.token) for lease in node.lease(1500)])
    assert (node.frontier.requeue(), node.send().pending) == (1500, 1500)


def test_a_later_success_clears_the_dead_letter(node):
    node.add(task(1))
    node.settle(Bury(node.one().token, cause="timeout"))
    node.add(task(1))
    node.ack(node.one())
    assert node.frontier.status().dead_letters == []


def test_racing_nodes_get_each_task_once(backend, node):
    node.add(*[task(number, f"h{number % 20}") for number in range(200)])
    done = []

    def work(racer):
        while (reply := racer.send(want=3)).pending:
            for lease in reply.leases:
                racer.ack(lease, task(1000 + lease.fingerprint % 50, "h0"))
                done.append(lease.fingerprint)

    threads = [threading.Thread(target=work, args=[backend.node()]) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(done) == [*range(200), *range(1000, 1050)]
