"""The contract: no gap gets shorter through rival delays, a clock that is set, a reset or a deleted file."""

import pytest

from shardcrawl.crawler.frontier.base import Outcome, Start
from shardcrawl.crawler.frontier.rules import QUIET_MS
from tests.support.frontiers import POLICY, Backend, numbers, task

HOUR_MS = 3_600_000


def gap_after(node, clock, delay_ms, **fields):
    """Fetch a page, report this delay, and wait as long as the host asks."""
    lease = node.one()
    node.end(lease, delay_ms, **fields)
    node.ack(lease)
    gap_ms = max((host.due_in_ms for host in node.frontier.status().hosts), default=0)
    clock.advance(gap_ms + 500)
    return gap_ms


def test_the_longest_delay_holds_from_the_start_and_while_its_site_is_crawled(backend, node, clock):
    slow = backend.node("other")
    node.add(*map(task, range(10)))
    node.end(lease := node.one(), 100)
    node.ack(lease)
    slow.frontier.start_many("other", [Start("slow", [task(20)], 3000)])
    clock.advance(2999)
    assert node.lease() == slow.lease() == []
    clock.advance(2 * QUIET_MS)
    assert [gap_after(node, clock, 100), gap_after(slow, clock, 3000)] == [3000, 3000]
    assert gap_after(node, clock, 100) == 3000  # The slow site has drained, but the two overlapped.
    clock.advance(QUIET_MS)
    assert gap_after(node, clock, 100) == 100


def test_two_ports_of_one_site_keep_the_longer_delay_and_each_may_lower_its_own(node, clock):
    node.add(*map(task, range(9)))
    reports = [("a:1", 3000), ("a:2", 100), ("a:1", 200), ("a:2", 100)]
    assert [gap_after(node, clock, delay, origin=port) for port, delay in reports] == [3000, 3000, 200, 200]


def test_a_later_crawl_is_not_slowed_by_one_that_has_ended(node, clock):
    node.add(task(1), site="slow")
    gap_after(node, clock, 3000)
    node.add(task(2), task(3), site="fast")
    assert gap_after(node, clock, 100) == 100


def test_a_host_that_lately_asked_for_a_pause_gets_it_again_when_an_answer_is_lost(node, clock):
    node.add(task(1), task(2), task(3))
    assert gap_after(node, clock, 0, pause_ms=90_000, failed=True) == 90_000
    node.one()  # Its node is killed before it can report.
    clock.advance(POLICY.lease_ms)
    assert node.send(want=1).next_due_ms == 90_000
    clock.advance(QUIET_MS)
    node.one()
    clock.advance(POLICY.lease_ms)
    assert numbers(node.lease()) == [2]


@pytest.mark.parametrize(("by_ms", "word"), [(HOUR_MS, "forward"), (-HOUR_MS, "back")])
def test_a_clock_that_is_set_changes_no_gap_or_lease_and_each_node_says_so(
    backend, node, clock, caplog, by_ms, word
):
    other = backend.node()
    node.add(task(1), task(2), task(3, "b"))
    first, held = sorted(node.lease(), key=lambda lease: lease.host)
    node.end(first, 3000)
    clock.advance(400)
    clock.set(by_ms)
    assert node.lease() == other.lease() == []
    clock.advance(2599)
    assert node.lease() == backend.node().lease() == []
    clock.advance(500)
    assert (numbers(other.lease()), node.ack(held).outcome) == ([2], Outcome.DONE)
    assert [f"set {word} by about 3600 s" in line for line in caplog.messages] == [True, True]
    assert node.frontier.status().sites[0].run_started_at == pytest.approx(clock() / 1000, abs=5)


def test_a_clock_that_was_set_back_between_two_commands_stalls_nothing(backend, node, clock, caplog):
    node.add(task(1), task(2))
    node.end(node.one(), 3000)
    clock.set(-HOUR_MS)
    later = backend.node()
    assert later.send(want=1).next_due_ms == 3000
    assert "set back" in caplog.text


def test_the_epoch_changes_with_a_reset_and_with_nothing_else(backend, node):
    assert node.send().epoch == ""
    node.add(task(1))
    epoch = node.send().epoch
    node.add(task(2), site="another")
    node.frontier.forget_marks()
    node.frontier.reset("other spider")
    assert backend.node().send().epoch == epoch != ""
    backend.node().frontier.reset()
    node.add(task(1))
    assert node.send().epoch not in (epoch, "")


@pytest.mark.parametrize("deleted", ["frontier.sqlite3", "frontier.sqlite3*"])
@pytest.mark.parametrize("newcomer_first", [False, True])
def test_the_nodes_of_a_deleted_file_bring_their_clocks_to_the_new_one(
    tmp_path, caplog, deleted, newcomer_first
):
    with Backend("", tmp_path) as backend:
        node, second, reader = backend.node(), backend.node(), backend.node(read_only=True)
        node.add(task(1), task(2, "b"))
        first, in_flight = node.lease()
        epoch = node.end(first, 3000).epoch
        for file in tmp_path.glob(deleted):
            file.unlink()
        if newcomer_first:
            backend.node().add(task(3))
        said = node.send()
        assert "deleted" in caplog.text
        newcomer = backend.node()
        newcomer.add(task(3), task(4, "b"))
        assert said.epoch != epoch and newcomer.lease() == []
        node.end(in_flight, 1000)
        second.send()
        backend.clock.advance(2999)
        assert numbers(newcomer.lease()) == [4]
        backend.clock.advance(1)
        assert numbers(newcomer.lease()) == [3]
        assert reader.frontier.status().spiders[0].leased == 2
