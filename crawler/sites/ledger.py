"""What nodes write of sites: claims of due polls, their answers, and evidence from pages.

There is no leader. A node *claims* a due site by moving its due time on by a grace, and then queues the
poll in the frontier. If the node dies in between, the site is due again after the grace. An answer counts
only if its order is the site's present step, so a request that is repeated after a kill counts once.
"""

import logging
import statistics
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from shardcrawl.crawler.sites import rows
from shardcrawl.crawler.sites.evidence import Sample
from shardcrawl.crawler.sites.health import Health, State
from shardcrawl.crawler.sites.library import BATCH, NOW, Sites
from shardcrawl.crawler.sites.memory import Memory, Result
from shardcrawl.crawler.sites.polling import Answer, Order, Polling, take_sample
from shardcrawl.crawler.sites.rows import places
from shardcrawl.crawler.sites.schedule import Budget, Planner
from shardcrawl.crawler.sites.site import KEY_LENGTH, Mode, Site, key_of
from shardcrawl.crawler.sites.sources import Rank
from shardcrawl.pipelines import alerts
from shardcrawl.pipelines.store.database import chunks

logger = logging.getLogger(__name__)

_WATCHED = f"mode = '{Mode.WATCHED}'"
_CATCH_UP_PER_S = 10  # So many overdue sites a second need no more spreading.
_LONGEST_DETAIL = 500
_FAILURES_FOR_DOWN = 2  # Polls in a row. One that fails on a site which has answered before is no news.


class Errand(NamedTuple):
    """A page to queue later."""

    id: int
    site: str
    due_at: float | None  # None waits until the site is resumed.
    task: str  # Only the spider reads it.


class Recorded(NamedTuple):
    result: Result | None  # None if the answer came too late to count.
    next_order: Order | None


class Ledger:
    """Every call is safe to repeat, but for `take_samples`, which would count its samples twice."""

    def __init__(self, sites: Sites) -> None:
        self.sites = sites
        self._database = sites.database

    # Polls.

    def start(self, budget: Budget, *, spread: bool) -> None:
        """Fit the due times to this node's budget. `spread` keeps overdue polls from coming all at once."""
        with self.sites.writing():
            planned_for = self._database.query("SELECT interval_s FROM site_lock")[0][0]
            if planned_for != budget.interval_s:
                self._database.execute("UPDATE site_lock SET interval_s = ?", [budget.interval_s])
                self._database.execute(
                    "UPDATE sites SET due_at = polled_at + (due_at - polled_at) * ? WHERE due_at > polled_at",
                    [budget.interval_s / (planned_for or budget.interval_s)],
                )
            self._database.execute(
                "UPDATE sites SET due_at = polled_at + ? WHERE due_at > polled_at + ?", [budget.max_s] * 2
            )
            if spread:
                self._spread(budget.bounded(budget.interval_s))

    def claim(self, due_by: float, limit: int, grace_s: float, epoch: str) -> list[tuple[Site, Order]]:
        due = f"SELECT site FROM sites WHERE {_WATCHED} AND due_at <= ? ORDER BY due_at LIMIT ?"
        if not self._database.query(due, [due_by, 1]):
            return []  # An idle node takes no lock.
        with self.sites.writing():
            keys = [key for (key,) in self._database.query(due, [due_by, limit])]
            now = self.sites.clock()
            self._set_due(keys, now + grace_s)
            loaded = self._load(keys).values()
        return [(site, Polling(site, memory, epoch, now).first_order()) for site, memory in loaded]

    def record(
        self, answers: Sequence[tuple[str, Answer]], planner: Planner, grace_s: float, epoch: str
    ) -> list[Recorded]:
        """Take in the answers of these sites, and plan each one's next request."""
        outcomes, due_times = [], []
        with self._changing(key for key, _ in answers) as loaded:
            now = self.sites.clock()
            for key, answer in answers:
                site, memory = loaded.get(key) or (None, Memory())
                polling = Polling(site, memory, epoch, now) if site else None
                if polling is None or memory.step != answer.order.step:
                    outcomes.append(Recorded(None, None))
                    continue
                outcomes.append(Recorded(polling.take(answer), polling.order()))
                gap_s = grace_s if outcomes[-1].next_order else polling.finish(planner)
                due_times.append([now, now + max(gap_s, answer.least_gap_s), key])
            self._database.executemany("UPDATE sites SET polled_at = ?, due_at = ? WHERE site = ?", due_times)
        return outcomes

    def appetites(self) -> dict[int, int]:
        """How many watched sites have each appetite."""
        counting = f"SELECT appetite, COUNT(*) FROM sites WHERE {_WATCHED} AND appetite IS NOT NULL"
        return dict(self._database.query(f"{counting} GROUP BY appetite"))

    def crowded_hosts(self, most: float) -> list[tuple[str, int]]:
        """The hosts with more than `most` watched sites, and how many each has. The fullest first."""
        counting = f"SELECT host, COUNT(*) FROM sites WHERE {_WATCHED} GROUP BY host HAVING COUNT(*) > ?"
        return list(self._database.query(f"{counting} ORDER BY COUNT(*) DESC, host", [most]))

    # Errands.

    def add_errands(self, errands: Sequence[Errand]) -> None:
        with self.sites.writing():
            listed = self.sites.by_keys({errand.site for errand in errands})
            values = []
            for errand in errands:
                site = listed.get(errand.site)
                if site and errand.due_at is None and site.mode is not Mode.PAUSED:  # Resumed meanwhile.
                    values.append(errand._replace(due_at=NOW))
                elif site:
                    values.append(errand)
            saving = self._database.upsert_sql("site_errands", ["id"], replace=["site", "due_at", "task"])
            self._database.executemany(saving, [tuple(errand) for errand in values])

    def claim_errands(self, due_by: float, limit: int, grace_s: float) -> list[Errand]:
        due = "SELECT id, site, due_at, task FROM site_errands WHERE due_at <= ? ORDER BY due_at LIMIT ?"
        if not self._database.query(due, [due_by, 1]):
            return []
        with self.sites.writing():
            until = self.sites.clock() + grace_s
            errands = [
                Errand(*row)._replace(due_at=until) for row in self._database.query(due, [due_by, limit])
            ]
            moves = [(until, errand.id) for errand in errands]
            self._database.executemany("UPDATE site_errands SET due_at = ? WHERE id = ?", moves)
        return errands

    def end_errands(self, errands: Sequence[Errand]) -> None:
        """They are in the frontier. One that was set aside again meanwhile has a new due time, and stays."""
        with self.sites.writing():
            ends = [(errand.id, errand.due_at) for errand in errands]
            self._database.executemany("DELETE FROM site_errands WHERE id = ? AND due_at = ?", ends)

    # Health.

    def enlist(self, urls: Iterable[str]) -> set[str]:
        """Make room for the health of a plain crawl's sites. Returns the keys of those with no post yet."""
        without_posts: set[str] = set()
        for batch in chunks(urls, BATCH):
            by_key = {key: url for url in batch if len(key := key_of(url)) <= KEY_LENGTH}
            with self.sites.writing():
                known, now = self.sites.by_keys(by_key), self.sites.clock()
                new = [
                    rows.first_sight(url, Mode.CRAWLED, now)
                    for key, url in by_key.items()
                    if key not in known
                ]
                rows.insert(self._database, new)
            without_posts.update(site.key for site in (*new, *known.values()) if not site.posts)
        return without_posts

    def take_samples(self, samples: Mapping[str, Sequence[Sample]]) -> None:
        for keys in chunks(samples, BATCH):
            with self._changing(keys) as loaded:
                now = self.sites.clock()
                for key, (_, memory) in loaded.items():
                    for sample in samples[key]:
                        take_sample(memory, sample, now)

    def conclude(self, keys: Iterable[str]) -> None:
        """All that these sites had to fetch has been fetched."""
        for batch in chunks(keys, BATCH):
            with self._changing(batch) as loaded:
                for _, memory in loaded.values():
                    memory.evidence.is_barren |= memory.evidence.answered and not memory.evidence.front

    def _spread(self, longest_s: float) -> None:
        now = self.sites.clock()
        overdue = self._database.query(
            f"SELECT site FROM sites WHERE {_WATCHED} AND due_at > ? AND due_at < ? "
            "AND polled_at IS NOT NULL ORDER BY appetite DESC",
            [NOW, now],
        )
        span_s = min(longest_s, len(overdue) / _CATCH_UP_PER_S)
        size = len(overdue) // 2000 + 1
        for index, batch in enumerate(chunks((key for (key,) in overdue), size)):
            self._set_due(batch, now + span_s * index * size / len(overdue))

    def _set_due(self, keys: list[str], due_at: float) -> None:
        if keys:
            self._database.execute(
                f"UPDATE sites SET due_at = ? WHERE site IN ({places(keys)})", [due_at, *keys]
            )

    def _load(self, keys: Iterable[str]) -> dict[str, tuple[Site, Memory]]:
        sites = self.sites.by_keys(set(keys))
        if not sites:
            return {}
        reading = f"SELECT site, memory FROM site_memories WHERE site IN ({places(list(sites))})"
        packed: dict[str, bytes] = dict(self._database.query(reading, list(sites)))
        return {
            key: (site, Memory.unpack(packed[key]) if key in packed else Memory())
            for key, site in sites.items()
        }

    @contextmanager
    def _changing(self, keys: Iterable[str]) -> Iterator[dict[str, tuple[Site, Memory]]]:
        """The listed ones of these sites. Their memories are saved, with the health that follows."""
        with self.sites.writing():
            loaded = self._load(keys)
            yield loaded
            saving = self._database.upsert_sql("site_memories", ["site"], replace=["memory"])
            self._database.executemany(saving, [(key, memory.pack()) for key, (_, memory) in loaded.items()])
            self._database.executemany(
                "UPDATE sites SET cause = ?, detail = ?, since = ?, found_feed = ?, posted_at = ?, "
                "posts = ?, delay_s = ?, appetite = ? WHERE site = ?",
                [self._findings(site, memory) for site, memory in loaded.values()],
            )

    def _findings(self, site: Site, memory: Memory) -> list[object]:
        evidence, before = memory.evidence, site.health
        cause, detail = evidence.verdict(memory.moved_to)
        is_blip = cause.state is State.DOWN and evidence.front and memory.failures < _FAILURES_FOR_DOWN
        if is_blip and site.mode is Mode.WATCHED and before.state is not State.NEW:
            cause, detail = before.cause, before.detail
        since = before.since if cause.state is before.state else rows.moment(self.sites.clock())
        health = Health(cause, detail[:_LONGEST_DETAIL], since, site.url)
        if health.state.is_broken != before.state.is_broken:
            if site.mode is Mode.WATCHED:  # A plain crawl has its summary.
                _log_change(health)
            alerts.site_changed(
                self._database,
                site=site.url,
                broken=health.state.is_broken,
                state=health.state.value,
                cause=health.why,
                next_step=health.next_step,
            )
        feed = next((each.url for each in memory.sources if each.rank == Rank.FEED and each.window), "")
        delay_s = statistics.fmean(memory.delays) if memory.delays else None
        learned = [feed, evidence.posted_at, evidence.posts, delay_s, memory.appetite]
        return [cause.name, health.detail, since.timestamp(), *learned, site.key]


def _log_change(health: Health) -> None:
    if health.state.is_broken:
        logger.warning("%s: %s. %s %s", health.url, health.state, health.why, health.next_step)
    else:
        logger.info("%s works again.", health.url)
