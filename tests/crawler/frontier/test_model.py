"""Any order of adding, leasing, renewing, expiring and settling, checked against a plain model.

The model keeps no indexes, counters or sweeps. It does not choose among due hosts: it checks that each lease
was allowed, and that nothing due was left when the node wanted more.
"""

import itertools
import random
from collections import Counter, defaultdict
from dataclasses import dataclass, field

import pytest

from shardcrawl.crawler.frontier.base import (
    URGENT,
    Ack,
    Added,
    Bury,
    DownloadEnd,
    Kind,
    Outcome,
    Release,
    Report,
    Task,
)
from shardcrawl.crawler.frontier.rules import QUIET_MS, TURN_MS

SPIDERS, SITES, HOSTS = ("x", "y"), ("s", "t"), ("a", "b", "c")
LEASE_MS, MAX_LEASE_MS, DELAY_MS, SEEN_TTL_S, RESTART_S, SLOTS = 2000, 5000, 100, 40, 5, 2
ALONE_AFTER, MAX_EXPIRIES, MAX_STALE = 2, 3, 0


@dataclass(eq=False)
class Entry:
    spider: str
    site: str
    task: Task
    staleness: int
    serial: int
    sole: bool
    ready_at: int = 0
    is_awake: bool = True  # A retry is queued again by the first exchange after its wait.
    blame: list = field(default_factory=list)

    @property
    def suspect(self):
        return len(self.blame) >= ALONE_AFTER


@dataclass
class Held:
    entry: Entry
    given_at: int
    expires_at: int
    has_slot: bool = True


@dataclass
class Host:
    clock: int = 0
    leased_at: int = 0
    delay_ms: int = 0
    slots: int = 1
    delay_for: tuple = (None, None)
    delay_at: int = 0


@dataclass
class Run:
    start_s: int = 0
    marked_s: int = 0
    started_at: int = 0
    starts: dict = field(default_factory=dict)


class Model:
    def __init__(self, clock):
        self.clock = clock
        self.entries, self.held, self.dead, self.marks = [], {}, {}, {}
        self.hosts, self.runs = defaultdict(Host), defaultdict(Run)
        self.suspected = set()  # A suspect makes its host urgent too.
        self.serials = itertools.count()

    def of(self, spider):
        return [entry for entry in self.entries if entry.spider == spider]

    def holder(self, spider, fingerprint):
        return next((e.site for e in self.of(spider) if e.sole and e.task.fingerprint == fingerprint), None)

    def enter(self, spider, site):
        run = self.runs[spider, site]
        if not any(entry.site == site for entry in self.of(spider)):
            run.start_s, run.starts = max(self.clock() // 1000, run.marked_s + 1), {}
            run.started_at = self.clock()
        return run

    def mark(self, spider, site, task, kind):
        if not task.force:
            run = self.runs[spider, site]
            run.marked_s = max(self.clock() // 1000, run.start_s)
            self.marks[spider, task.fingerprint] = (run.marked_s, kind)

    def queue(self, spider, site, task, kind, staleness):
        sole = not task.force and self.holder(spider, task.fingerprint) is None
        self.entries.append(Entry(spider, site, task, staleness, next(self.serials), sole))
        if not task.again:
            self.mark(spider, site, task, kind)

    def promote(self, spider, task):
        for entry in self.ready(spider, task.host):
            is_same = entry.sole and entry.task.fingerprint == task.fingerprint
            if is_same and entry.is_awake and entry.task.priority < task.priority:
                entry.task = entry.task._replace(priority=task.priority, payload=task.payload)

    def start(self, spider, site, tasks):
        new_run = not any(entry.site == site for entry in self.of(spider))
        run, before = self.enter(spider, site), len(self.entries)
        long_ago = self.clock() - RESTART_S * 1000
        due = [task for task in tasks if task.again or run.starts.get(task.fingerprint, 0) <= long_ago]
        if any(task.fingerprint in run.starts and not task.again for task in due):
            run.start_s, run.started_at = max(self.clock() // 1000, run.marked_s + 1), self.clock()
        for task in due:
            if not task.again:
                run.starts[task.fingerprint] = self.clock()
            holder = self.holder(spider, task.fingerprint)
            if not task.force and (holder == site or (holder and task.again)):
                self.promote(spider, task)
            else:
                self.queue(spider, site, task, Kind.LISTING, 0)
        return new_run, len(self.entries) - before

    def judge(self, spider, run, task):
        if task.again:
            return "seen" if self.holder(spider, task.fingerprint) else "again"
        marked_s, kind = self.marks.get((spider, task.fingerprint), (0, Kind.POST))
        lasts = SEEN_TTL_S if kind == Kind.POST else 0
        if marked_s + lasts >= run.start_s or self.holder(spider, task.fingerprint):
            return "seen"
        return "listing" if kind == Kind.LISTING and marked_s + SEEN_TTL_S >= run.start_s else "new"

    def add(self, spider, site, links, staleness=0, fresh=True, redirect=False):
        run, added = self.enter(spider, site), []
        if not redirect:
            fresh = fresh or any(self.judge(spider, run, link) == "new" for link in links)
            staleness = 0 if fresh else staleness + 1
        listings = []
        for link in links:
            verdict = "forced" if link.force else self.judge(spider, run, link)
            if verdict == "seen":
                added.append(Added.SEEN)
                if link.again or link.priority >= URGENT:
                    self.promote(spider, link)
            elif verdict == "listing" and staleness > MAX_STALE and not redirect:
                added.append(Added.SKIPPED)
            else:
                added.append(Added.QUEUED)
                self.queue(spider, site, link, Kind.LISTING if verdict == "listing" else Kind.POST, staleness)
                if verdict == "listing":
                    listings.append(self.entries[-1])
        for entry in listings:
            entry.serial = next(self.serials)
        return added

    def drop(self, token, at):
        held = self.held.pop(token)
        if held.has_slot:
            host = self.hosts[held.entry.task.host]
            host.clock = max(host.clock, at + max(host.delay_ms, DELAY_MS), self.clock())
        return held

    def bury(self, entry):
        self.entries.remove(entry)
        self.dead[entry.spider, entry.task.fingerprint] = entry

    def revive(self, entry):
        del self.dead[entry.spider, entry.task.fingerprint]
        if not (entry.sole and self.holder(entry.spider, entry.task.fingerprint)):
            self.enter(entry.spider, entry.site)
            self.entries.append(entry)
            entry.is_awake, entry.ready_at = True, 0
            if entry.suspect:
                self.suspected.add((entry.spider, entry.task.host))

    def expire(self):
        for token, held in sorted(self.held.items(), key=lambda pair: pair[1].expires_at):
            if held.expires_at <= self.clock():
                self.drop(token, held.expires_at)
                held.entry.blame.append(
                    "too old" if held.expires_at >= held.given_at + MAX_LEASE_MS else token
                )
                if held.entry.suspect:
                    self.suspected.add((held.entry.spider, held.entry.task.host))
                if len(held.entry.blame) >= MAX_EXPIRIES:
                    self.bury(held.entry)

    def forgive(self, token):
        for entry in [*self.entries, *self.dead.values()]:
            if token in entry.blame:
                entry.blame.remove(token)
                if entry not in self.entries:
                    self.revive(entry)

    def delay_binds(self, host, spider, site):
        if host.delay_for == (spider, site):
            return False
        in_progress = any((entry.spider, entry.site) == host.delay_for for entry in self.entries)
        overlapped = self.runs[spider, site].started_at <= host.delay_at
        return in_progress or (overlapped and self.clock() < host.delay_at + host.delay_ms + QUIET_MS)

    def end(self, spider, end):
        host, site = self.hosts[end.host], ""
        if held := self.held.get(end.token):
            held.has_slot, site = False, held.entry.site
        takes_over = end.delay_ms > host.delay_ms or (site and end.delay_ms == host.delay_ms)
        if takes_over or not self.delay_binds(host, spider, site):
            host.delay_ms, host.delay_for, host.delay_at = end.delay_ms, (spider, site), self.clock()
        host.slots = min(host.slots, end.slots) if host.delay_ms > end.delay_ms else end.slots
        gap_ms = max(host.delay_ms * end.sent, end.pause_ms)
        host.clock = max(host.clock, self.clock() - end.ago_ms + gap_ms, self.clock())

    def renew(self, token):
        if held := self.held.get(token):
            held.expires_at = min(self.clock() + LEASE_MS, held.given_at + MAX_LEASE_MS)
        else:
            self.forgive(token)
        return bool(held)

    def settle(self, settlement):
        if settlement.token not in self.held:
            self.forgive(settlement.token)
            return Outcome.LOST, []
        entry = self.drop(settlement.token, self.clock()).entry
        entry.is_awake = False  # Its links come first, so none of them takes its place.
        flags = (settlement.fresh, settlement.redirect) if isinstance(settlement, Ack) else (False, False)
        added = self.add(entry.spider, entry.site, settlement.links, entry.staleness, *flags)
        if isinstance(settlement, Release):
            entry.ready_at, entry.is_awake = self.clock() + settlement.wait_ms, not settlement.wait_ms
        elif isinstance(settlement, Bury):
            entry.blame.clear()
            self.mark(entry.spider, entry.site, entry.task, Kind.FAILED)
            self.bury(entry)
        else:
            self.entries.remove(entry)
            self.dead.pop((entry.spider, entry.task.fingerprint), None)
            if settlement.kind is not None:
                self.mark(entry.spider, entry.site, entry.task, settlement.kind)
        return Outcome.DONE, added

    def opens_at(self, name):
        """None while the host has no free slot."""
        host = self.hosts[name]
        busy = sum(held.has_slot and held.entry.task.host == name for held in self.held.values())
        if busy >= min(host.slots, SLOTS):
            return None
        return max(host.clock, host.leased_at + host.delay_ms if busy else 0)

    def ready(self, spider, host):
        taken = [held.entry for held in self.held.values()]
        found = [e for e in self.of(spider) if e.task.host == host and e.ready_at <= self.clock()]
        found = [entry for entry in found if entry not in taken]
        return sorted(found, key=lambda e: (not e.suspect, 0 if e.suspect else -e.task.priority, e.serial))

    def is_shared(self, spider, host):
        return any(entry.task.host == host and entry.spider != spider for entry in self.entries)

    def has_urgent_due(self, spider, host):
        opens_at = self.opens_at(host)
        is_due = opens_at is not None and opens_at + TURN_MS * self.is_shared(spider, host) <= self.clock()
        return is_due and any(e.task.priority >= URGENT and not e.suspect for e in self.ready(spider, host))

    def check_lease(self, spider, lease, busy):
        assert self.opens_at(lease.host) is not None, "too many downloads at once"
        assert self.opens_at(lease.host) <= self.clock(), "the host is hit too soon"
        entry = next(entry for entry in self.ready(spider, lease.host) if not (busy and entry.suspect))
        assert (lease.payload, lease.site, lease.alone) == (entry.task.payload, entry.site, entry.suspect)
        if lease.priority < URGENT and (spider, lease.host) not in self.suspected:
            assert not any(self.has_urgent_due(spider, host) for host in HOSTS), "backlog went first"
        self.held[lease.token] = Held(entry, self.clock(), self.clock() + LEASE_MS)
        if not any(other.suspect and other.task.host == lease.host for other in self.of(spider)):
            self.suspected.discard((spider, lease.host))
        host = self.hosts[lease.host]
        host.leased_at = host.clock = self.clock()

    def check_nothing_is_left(self, spider, next_due_ms):
        if any(entry.suspect for host in HOSTS for entry in self.ready(spider, host)):
            return
        for host in HOSTS:
            if self.ready(spider, host) and (opens_at := self.opens_at(host)) is not None:
                latest = opens_at + TURN_MS * self.is_shared(spider, host)
                assert latest > self.clock(), f"the node idles while {host} is due"
                assert next_due_ms is not None and self.clock() + next_due_ms <= latest


class Driver:
    """Takes each random step on the backend and on the model."""

    def __init__(self, backend, seed):
        policy = {"lease_ms": LEASE_MS, "max_lease_ms": MAX_LEASE_MS, "delay_ms": DELAY_MS, "slots": SLOTS}
        policy |= {"seen_ttl_s": SEEN_TTL_S, "restart_s": RESTART_S, "max_stale": MAX_STALE}
        self.nodes = [backend.node(spider, max_expiries=MAX_EXPIRIES, **policy) for spider in SPIDERS]
        self.clock, self.model, self.random = backend.clock, Model(backend.clock), random.Random(seed)
        self.given = defaultdict(list)
        self.met = Counter()
        # A cluster keeps a run for each partition. So there a site stays on one host.
        self.has_partitions = "cluster" in backend.url

    def task(self, number):
        priority, dice = self.random.choice([0, 0, 0, 1, 1, URGENT]), self.random.randrange(25)
        return Task(number, HOSTS[number % 3], str(self.random.random()), priority, dice == 0, dice in (1, 2))

    def site(self):
        return self.random.choice(SITES) + self.random.choice(HOSTS) * self.has_partitions

    def tasks(self, site, most):
        numbers = [number for number in range(-6, 6) if site[1:] in ("", HOSTS[number % 3])]
        return list(
            map(self.task, self.random.sample(numbers, self.random.randint(self.has_partitions, most)))
        )

    def some_leases(self, node):
        return [lease for lease in self.given[node.spider][-5:] if self.random.random() < 0.3]

    def settlement(self, lease):
        pick, links = self.random.choice, self.tasks(lease.site, 2)
        kind = pick([None, Kind.POST, Kind.LISTING, Kind.LISTING, Kind.LISTING])
        ack = Ack(lease.token, links, kind, fresh=pick(range(9)) == 0, redirect=pick(range(9)) == 0)
        return pick([*[ack] * 6, Release(lease.token, links, pick([0, 700])), Bury(lease.token, links)])

    def start(self, node):
        tasks = self.tasks(site := self.site(), 2)
        assert node.start(*tasks, site=site)[:2] == self.model.start(node.spider, site, tasks)

    def add(self, node):
        tasks = self.tasks(site := self.site(), 3) * self.random.randint(1, 2)
        assert node.add(*tasks, site=site) == (self.model.add(node.spider, site, tasks) if tasks else [])

    def wait(self, node):
        self.clock.advance(self.random.choice([1, 99, 100, 100, 300, 300, 500, 700, 1900, LEASE_MS, 7000]))

    def sweep(self, node):
        node.sweep()

    def requeue(self, node):
        letters = [entry for entry in self.model.dead.values() if entry.spider == node.spider]
        assert node.frontier.requeue(node.spider) == len(letters)
        for entry in letters:
            entry.blame, entry.staleness = [], 0
            self.model.revive(entry)

    def status(self, node):
        model = self.model
        for found in node.frontier.status().spiders:
            leased = sum(held.entry.spider == found.spider for held in model.held.values())
            dead = sum(spider == found.spider for spider, _ in model.dead)
            assert (found.queued, found.leased, found.dead) == (
                len(model.of(found.spider)) - leased,
                leased,
                dead,
            )
        queued = Counter(entry.task.host for entry in model.entries)
        queued -= Counter(held.entry.task.host for held in model.held.values())
        assert Counter({host.host: host.queued for host in node.frontier.status().hosts}) == queued

    def exchange(self, node):
        pick = self.random.choice
        ended = [
            DownloadEnd(lease.token, lease.host, pick([0, 100, 300]), pick([1, 2, 3]), pick([0, 50]),
                        pick([0, 0, 0, 800]), sent=pick([True, True, False]))
            for lease in self.some_leases(node)
        ]  # fmt: skip
        settled = [self.settlement(lease) for lease in self.some_leases(node)]
        renew = [lease.token for lease in self.some_leases(node)]
        want, holding = pick([0, 1, 4, 4]), pick([0, 0, 1])
        self.check(node, Report(ended=ended, settled=settled, renew=renew, want=want, holding=holding))

    def check(self, node, report):
        model, reply = self.model, node.frontier.exchange(node.spider, report)
        model.expire()
        for end in report.ended:
            model.end(node.spider, end)
        assert [(each.outcome, list(each.added)) for each in reply.settled] == list(
            map(model.settle, report.settled)
        )
        assert reply.lost == [token for token in report.renew if not model.renew(token)]
        for entry in model.of(node.spider):
            entry.is_awake = entry.ready_at <= self.clock()
        assert len(reply.leases) <= report.want
        for place, lease in enumerate(reply.leases):
            assert lease.token not in [old.token for old in self.given[node.spider]]
            assert not lease.alone or len(reply.leases) == 1
            model.check_lease(node.spider, lease, busy=report.holding or place)
            self.given[node.spider].append(lease)
        if len(reply.leases) < report.want and not any(lease.alone for lease in reply.leases):
            model.check_nothing_is_left(node.spider, reply.next_due_ms)
        assert reply.pending == len(model.of(node.spider))
        self.met.update(each.outcome.name for each in reply.settled)
        self.met.update(added.name for each in reply.settled for added in each.added)
        self.met.update("alone" for lease in reply.leases if lease.alone)
        return reply

    def crash(self, node):
        """The node dies a few times over. Only the last of its leases may be heard of again."""
        for _ in range(self.random.randint(1, 4)):
            self.check(node, Report(want=2))
            self.clock.advance(LEASE_MS + 300)
        del self.given[node.spider][:-1]

    def hang(self, node):
        """The node renews its leases up to their greatest age."""
        for _ in range(4):
            self.check(node, Report(renew=[lease.token for lease in self.given[node.spider][-2:]]))
            self.clock.advance(LEASE_MS - 500)

    def drain(self, node):
        """Whatever happened, a node that behaves finishes the work."""
        acks = []
        for _ in range(400):
            reply = self.check(node, Report(settled=acks, want=4))
            if not reply.pending:
                return
            acks = [Ack(lease.token, kind=Kind.LISTING) for lease in reply.leases]
            self.clock.advance(0 if acks else 300)
        pytest.fail("the queue never drains")


STEPS = {"exchange": 100, "wait": 30, "start": 8, "add": 3, "sweep": 5, "status": 3}
STEPS |= {"crash": 2, "hang": 1, "drain": 3, "requeue": 1}


@pytest.mark.parametrize(
    ("frontier_url", "seed"),
    [*itertools.product(["sqlite", "redis"], range(2)), ("cluster", 4)],
    indirect=["frontier_url"],
)
def test_the_backend_agrees_with_the_model(backend, seed):
    driver = Driver(backend, seed)
    count = 600 if driver.has_partitions else 1500  # A step asks twelve partitions.
    for step in [*driver.random.choices(list(STEPS), list(STEPS.values()), k=count), "drain"]:
        getattr(driver, step)(driver.random.choice(driver.nodes))
    assert set(driver.met) >= {"DONE", "LOST", "SEEN", "QUEUED", "SKIPPED", "alone"}, "the walk was too tame"
