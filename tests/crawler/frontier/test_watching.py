"""The contract: fresh before backlog, polls, many sites at once, one run for a whole crawl, and turns."""

from shardcrawl.crawler.frontier.base import URGENT, Ack, Added, Bury, DownloadEnd, Kind, Outcome, Start
from shardcrawl.crawler.frontier.rules import GONE_MS, TURN_MS
from tests.support.frontiers import POLICY, SPIDER, numbers, task


def poll(number, host="a"):
    return task(number, host, URGENT, again=True)


def test_a_poll_and_its_links_go_before_the_backlog_of_every_host(node, clock):
    node.add(*[task(number, f"host {number % 50}") for number in range(100, 600)])
    clock.advance(1000)
    node.start(poll(1, "host 7"))
    lease = node.one()
    clock.advance(1000)
    node.ack(lease, task(2, "host 7", URGENT), kind=None)
    new_post = node.one()
    node.ack(new_post)
    assert (numbers([lease, new_post]), node.one().priority) == ([1, 2], 0)


def test_a_host_with_many_slots_gives_no_backlog_while_another_has_an_urgent_task(backend, clock):
    node = backend.node(slots=8)
    node.add(task(1))
    node.end(node.one(), slots=8)
    node.add(poll(2), poll(3), task(4), task(5), task(6))
    clock.advance(1)
    node.add(poll(7, "b"))
    assert numbers(node.lease(5)) in ([2, 3, 7, 4, 5], [2, 7, 3, 4, 5])


def test_an_urgent_link_lifts_its_page_out_of_the_backlog(node):
    node.add(*map(task, range(100, 110)))
    node.start(poll(1))
    fresh = task(109, priority=URGENT)._replace(payload="from the feed")
    assert node.ack(node.one(), fresh).added == [Added.SEEN]
    lease = node.one()
    assert (lease.fingerprint, lease.payload, node.send().pending) == (109, "from the feed", 10)


def test_a_poll_is_never_queued_twice_outlives_its_node_and_leaves_the_run_alone(node, clock):
    node.add(task(10), task(11))
    node.ack(listing := node.one(), kind=Kind.LISTING)
    assert [node.start(poll(1)).queued for _ in range(2)] == [1, 0]
    assert node.one().fingerprint == 1
    assert node.add(poll(1)) == [Added.SEEN]
    clock.advance(POLICY.lease_ms + POLICY.restart_s * 1000)
    node.ack(node.one(), kind=None)
    assert node.start(poll(1)).queued == 1
    lease = node.one()
    assert lease.run == listing.run
    assert node.ack(lease, task(10), task(10, again=True), task(1), kind=None).added == [
        Added.SEEN,
        Added.QUEUED,  # A listing, in a run that never drains.
        Added.SEEN,  # It is still leased.
    ]
    assert node.add(task(1)) == [Added.QUEUED]  # Polls left no mark.


def test_many_sites_start_in_one_call(node):
    node.start(task(-1, "host 3"), site="site 3")
    starts = [Start(f"site {number}", [task(number, f"host {number}")]) for number in range(1100)]
    started = node.frontier.start_many(SPIDER, [*starts, starts[0]])
    assert [place for place, each in enumerate(started) if not each.new_run] == [3, 1100]
    assert sum(each.queued for each in started) == node.send().pending - 1 == 1100


def test_a_crawl_stays_one_run_though_its_site_drains(node, clock):
    node.start(task(1))
    node.ack(node.one(), task(2), task(3), kind=Kind.LISTING)
    node.ack(node.one(), kind=Kind.LISTING)
    node.ack(node.one())
    since_s = node.frontier.fresh_start_s(SPIDER)
    assert node.start(task(1), since_s=since_s)[:2] == (True, 1)
    reply = node.send(settled=[Ack(node.one().token, [task(1), task(2), task(3)], Kind.LISTING)])
    assert (reply.settled[0].added, reply.earlier) == ([Added.SEEN, Added.QUEUED, Added.SEEN], [[2]])
    node.ack(node.one(), kind=Kind.LISTING)
    clock.advance(3_600_000)
    assert node.start(task(1), since_s=since_s)[:2] == (False, 0)
    assert node.add(task(2), task(4), since_s=since_s) == [Added.SEEN, Added.QUEUED]
    assert node.frontier.status().sites[0].pages == 2
    assert node.add(task(2), since_s=node.frontier.fresh_start_s(SPIDER)) == [Added.QUEUED]


def test_a_turn_keeps_the_gap_and_goes_before_the_tasks_of_every_node(backend, node, clock):
    other = backend.node()
    node.add(task(1), task(2))
    node.end(page := node.one(), 1000, throttle_ms=70)
    reply = node.send(turns=["a", "a", "b"])
    assert [(lease.host, lease.turn, lease.throttle_ms) for lease in reply.leases] == [("b", True, None)]
    assert (reply.next_due_ms, reply.pending) == (1000, 2)
    clock.advance(1000)
    assert other.lease() == []
    (turn,) = node.send(turns=["a", "a"]).leases
    assert (turn.throttle_ms, node.send(renew=[turn.token]).lost) == (70, [])
    reply = node.send(
        ended=[DownloadEnd(turn.token, "a", 1000, 1)], settled=[Ack(turn.token), Ack(page.token)]
    )
    assert [each.outcome for each in reply.settled] == [Outcome.DONE] * 2
    clock.advance(1000 + TURN_MS)  # The second turn is no longer asked for.
    assert numbers(other.lease()) == [2]
    clock.advance(POLICY.lease_ms - 1000)
    assert [lease.turn for lease in other.send(turns=["b"]).leases] == [True]


def test_only_pages_are_counted(node):
    node.add(task(1), task(2))
    node.ack(node.one(), page=False)
    node.ack(node.one())
    (site,) = node.frontier.status().sites
    assert (site.pages, site.pages_since_item) == (1, 1)


def test_a_site_and_its_dead_letters_are_swept_when_it_is_long_gone(node, clock):
    for number, site in enumerate(("gone", "back", "busy")):
        node.add(task(number, site), site=site)
    for lease in node.lease():
        node.settle(Bury(lease.token, [task(9, "busy")] if lease.site == "busy" else [], lease.site))
    assert [letter.cause for letter in node.frontier.dead_letters("back")] == ["back"]
    clock.advance(GONE_MS - 1000)
    node.add(task(5), site="back")
    node.sweep()
    assert len(node.frontier.status().sites) == len(node.frontier.status().dead_letters) == 3
    clock.advance(1000)
    node.sweep()
    status = node.frontier.status()
    assert (sorted(site.site for site in status.sites), status.dead_letters) == (["back", "busy"], [])
