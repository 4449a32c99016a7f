"""The leases that a node holds: one loop reports on them, renews them and asks for more."""

import asyncio
import contextlib
import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from shardcrawl.crawler.frontier.base import (
    Ack,
    Added,
    DownloadEnd,
    Frontier,
    FrontierFullError,
    Outcome,
    PushedKey,
    Release,
    Reply,
    Report,
    Settlement,
    StoreMark,
)
from shardcrawl.crawler.node.channel import Channel
from shardcrawl.crawler.node.counts import Counts
from shardcrawl.crawler.node.job import Job
from shardcrawl.crawler.node.seen import SeenCache
from shardcrawl.crawler.node.turn_queue import TurnQueue

logger = logging.getLogger(__name__)
T = TypeVar("T")

_POLL_S = 0.1  # Other nodes queue work and free slots without telling us.
# An exchange costs the frontier as much as a page does. So while only this share of a node's downloads has
# ended, the node waits a moment for more.
_GATHER_SHARE = 1 / 8
_GATHER_S = 0.02
_FULL_RETRY_S = 1.0
# After an outage, every node reports what it learned meanwhile, such as a Retry-After, before any leases.
# That takes up to one pause between tries, counted from this node's own last failed try.
_REJOIN_S = 4.5
# Pages that wait for the store keep their leases. With this many leases for each download that it may run
# at once, a node asks for no more.
_HELD_PER_DOWNLOAD = 3


class Leases:
    """Each turn of `exchange` is one round trip, however much has happened since the last."""

    def __init__(
        self, channel: Channel, spider: str, concurrency: int, lease_s: float, counts: Counts
    ) -> None:
        self.spider = spider
        self.jobs: dict[str, Job] = {}
        self.seen = SeenCache()
        self.pending = 0  # The spider's tasks on all nodes, as last heard.
        self.generation = ""
        self.epoch = ""
        self.on_wipe: Callable[[int], object] = lambda pending: None  # Given how many tasks were lost.
        self.turns = TurnQueue()
        self.pushed: PushedKey | None = None
        self.last_row: Callable[[], StoreMark | None] = lambda: None
        self._channel = channel
        self._concurrency = concurrency
        self.lease_s = lease_s
        self._queueing = 0  # Calls under way that add tasks.
        self._additions = 0  # Such calls that have ended.
        self._counted_additions = -1  # How many of them `pending` takes in.
        self._counts = counts
        # The links that an earlier run's marks kept out, so that each counts once.
        self._seen_before = SeenCache()
        self._held_off = 0
        self._downloading = 0
        self._ended: list[tuple[DownloadEnd, float]] = []
        self._settled: list[tuple[Job, Settlement]] = []
        self._parked: list[tuple[Job, Settlement]] = []  # Their links did not fit.
        self._full_since: float | None = None
        self._unpark_at = math.inf
        self._renew_at = 0.0
        self._due_at = 0.0
        self._woken = asyncio.Event()

    @property
    def is_counted(self) -> bool:
        """`pending` was counted after all that this node has added."""
        return self._counted_additions == self._additions and not self._queueing

    @property
    def drained(self) -> bool:
        """Nothing is queued or in flight on any node."""
        return self.is_counted and not (self.pending or self.jobs)

    async def queue(self, function: Callable[[Frontier], T]) -> T:
        """Run a function that adds tasks."""
        self._queueing += 1
        try:
            return await self._channel.call(function)
        finally:
            self._queueing -= 1
            self._additions += 1
            self.wake()

    @contextlib.contextmanager
    def holding_off(self) -> Iterator[None]:
        """Lease no task meanwhile."""
        self._held_off += 1
        try:
            yield
        finally:
            self._held_off -= 1

    async def turn_at(self, host: str) -> Job:
        """A lease of the host's slot alone, for a download that has no task."""
        self.wake()
        return await self.turns.wait(host)

    def wake(self) -> None:
        self._woken.set()

    def end_download(self, job: Job, end: DownloadEnd) -> None:
        """Free the job's download place, and set its host's clock. A further call can lengthen the wait."""
        self._free_place(job)
        self._ended.append((end, time.monotonic()))
        self.wake()

    async def pause_host(self, end: DownloadEnd) -> None:
        """Report a pause in a round trip of its own. The next exchange may be long in coming."""
        await self._channel.call(lambda frontier: frontier.exchange(self.spider, Report(ended=[end])))

    def settle(self, job: Job, settlement: Settlement) -> None:
        self._free_place(job)
        if job.lease.token in self.jobs:
            self._settled.append((job, settlement))
            self.wake()

    async def wait(self) -> None:
        """Until there is news, a host may be due, or leases need renewing."""
        timer = asyncio.get_running_loop().call_later(
            max(0, min(self._due_at, self._renew_at, self._unpark_at) - time.monotonic()), self.wake
        )
        try:
            await self._woken.wait()
        finally:
            timer.cancel()
        if len(self._ended) + 1 < self._downloading * _GATHER_SHARE:
            await asyncio.sleep(_GATHER_S)

    async def exchange(self, take_more: bool) -> list[Job]:
        """Returns the jobs of the new leases."""
        self._woken.clear()
        now, additions = time.monotonic(), self._additions
        ended, self._ended = self._ended, []
        settled, self._settled = self._settled, []
        if now >= self._unpark_at:
            settled, self._parked, self._unpark_at = settled + self._parked, [], math.inf
        settling = {job.lease.token for job, _ in settled}
        kept = [job for token, job in self.jobs.items() if token not in settling]
        renewing = kept if now >= self._renew_at else []
        if now >= self._renew_at:
            self._renew_at = now + self.lease_s / 4
        want = self._room(kept) if take_more else 0
        report = Report(
            store_mark=self.last_row() if settled else None,
            settled=[settlement for _, settlement in settled],
            renew=[job.lease.token for job in renewing],
            pushed=self.pushed if want else None,
            want=want,
            holding=len(kept),
            turns=self.turns.hosts(),
        )

        def send(frontier: Frontier) -> tuple[float, Reply]:
            sent_at = time.monotonic()
            ends = [replace(end, ago_ms=int((sent_at - at) * 1000)) for end, at in ended]
            rejoining = sent_at - self._channel.away_at < _REJOIN_S
            whole = (
                replace(report, ended=ends, want=0, turns=()) if rejoining else replace(report, ended=ends)
            )
            try:
                return sent_at, frontier.exchange(self.spider, whole)
            except FrontierFullError:  # A full disk stops every node's reports, as an outage does.
                self._channel.away_at = time.monotonic()
                raise

        sent_at, reply = await self._channel.call(send)
        # Half of the lease is the margin for a request that is already on its way when the node freezes.
        send_by = sent_at + self.lease_s / 2
        for job in renewing:
            job.send_by = send_by
        if self.epoch and reply.epoch != self.epoch:
            self.on_wipe(self.pending)
        self.epoch = reply.epoch
        self._read_settlements(settled, reply)
        for token in reply.lost:
            self._lose(token)
        self.pending, self._counted_additions = reply.pending, additions
        is_waiting = want or report.turns
        due_s = reply.next_due_ms / 1000 if is_waiting and reply.next_due_ms is not None else _POLL_S
        self._due_at = time.monotonic() + min(max(due_s, 0.001), _POLL_S)
        new_jobs = [Job(lease, send_by) for lease in reply.leases]
        self.jobs.update((job.lease.token, job) for job in new_jobs)
        self._downloading += len(new_jobs)
        if self._parked:
            self._wait_for_room()
        else:
            self._full_since = None
        for job in new_jobs:
            if job.lease.turn and not self.turns.give(job):
                self.settle(job, Ack(job.lease.token, kind=None, page=False))
        return [job for job in new_jobs if not job.lease.turn]

    async def report_the_rest(self) -> None:
        """At shutdown. Pages whose links do not fit are handed back, and fetched again later."""
        while self._ended or self._settled or self._parked:
            self._settled += [(job, Release(job.lease.token)) for job, _ in self._parked]
            self._parked, self._unpark_at = [], math.inf
            with contextlib.suppress(FrontierFullError):
                await self.exchange(take_more=False)

    async def settle_those_in_hand(self) -> None:
        """Wait until the frontier has heard the end of each lease that is held now."""
        in_hand = set(self.jobs)
        while not in_hand.isdisjoint(self.jobs):
            await asyncio.sleep(_POLL_S)

    def abandon_late_downloads(self) -> None:
        """Stop those whose lease could not be renewed, before another node is given their host."""
        expiring = time.monotonic() - self.lease_s * 0.4
        for job in self.jobs.values():
            if job.downloading and job.task and job.send_by < expiring:
                job.task.cancel()

    def renew_all(self, frontier: Frontier) -> None:
        """Runs on the channel's thread, while a callback blocks the event loop."""
        jobs, send_by = self.jobs.copy(), time.monotonic() + self.lease_s / 2
        for token in jobs.keys() - frontier.exchange(self.spider, Report(renew=list(jobs))).lost:
            jobs[token].send_by = send_by

    def _free_place(self, job: Job) -> None:
        if job.downloading:
            self._downloading -= 1
        job.downloading = False

    def _room(self, kept: list[Job]) -> int:
        rejoining = time.monotonic() - self._channel.away_at < _REJOIN_S
        if self._held_off or rejoining or any(job.lease.alone for job in kept):
            return 0
        if len(self.turns) >= self._concurrency:  # More pages would only wait for their media.
            return 0
        held_room = self._concurrency * _HELD_PER_DOWNLOAD - len(kept)
        return max(0, min(self._concurrency - self._downloading, held_room))

    def _read_settlements(self, settled: list[tuple[Job, Settlement]], reply: Reply) -> None:
        if reply.generation != self.generation:
            self.generation = reply.generation
            self.seen.clear()
        for (job, settlement), (outcome, added), earlier in zip(
            settled, reply.settled, reply.earlier, strict=True
        ):
            if outcome is Outcome.FULL:
                self._parked.append((job, settlement))
            elif outcome is Outcome.LOST:
                self._lose(job.lease.token)
            else:
                self.jobs.pop(job.lease.token, None)
                if added and settlement.links is job.links:
                    self._read_links(job, added, earlier)

    def _read_links(self, job: Job, added: Sequence[Added], earlier: Sequence[int]) -> None:
        outcomes = list(zip(job.link_keys, job.links, added, strict=True))
        self.seen.add(
            key for key, link, how in outcomes if how is not Added.SKIPPED and not (link.force or link.again)
        )
        passed_over = {key for key, _, how in outcomes if how is Added.SKIPPED}
        if keys := self._seen_before.unseen(passed_over | {job.link_keys[place] for place in earlier}):
            self._seen_before.add(keys)
            self._counts.add("seen_before", len(keys))
        queued = added.count(Added.QUEUED)
        self._counts.scheduled("enqueued", queued)
        if queued < len(added):
            self._counts.scrapy("dupefilter/filtered", len(added) - queued)

    def _wait_for_room(self) -> None:
        now = time.monotonic()
        self._unpark_at = min(self._unpark_at, now + _FULL_RETRY_S)
        problem = (
            f"The frontier at {self._channel.location} has no room for new links. "
            "Raise Redis's maxmemory, or free memory or disk."
        )
        if self._full_since is None:
            self._full_since = now
            logger.warning("%s Nothing is lost. Waiting for up to %g s.", problem, self._channel.outage_s)
        elif now - self._full_since >= self._channel.outage_s:
            raise FrontierFullError(f"{problem} Gave up after {self._channel.outage_s:g} s (OUTAGE_SECONDS).")

    def _lose(self, token: str) -> None:
        """The lease expired, and its page is someone else's now."""
        if job := self.jobs.pop(token, None):
            logger.debug("Lost a lease on %s. Its page will be fetched again.", job.lease.host)
            self.seen.clear()
            if job.task:
                job.task.cancel()
