"""Finds the best values of a window exactly, and mostly without reading its many small counts.

A value's score is its items in the window, less those in the window before if that is asked for. The tiers
are read from the largest counts down. After each, the leaders so far are looked up in the other tiers, which
gives a score to beat. The search ends once the values that could still reach it are known, and looked up too.
"""

import heapq
import operator
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import chain, islice
from typing import NamedTuple

from shardcrawl.pipelines.store import Database
from shardcrawl.pipelines.trends.blocks import ALL_TIME, HASHED, Counts, most_in, name_of, tier_of
from shardcrawl.pipelines.trends.sheets import Sheets, hours_with_counts

# Finding the first in byte order among more values than this, all tied, is not worth the reading.
_MOST_SINGLES = 20_000
_MOST_HASHED_TIES = 200
_FINALISTS_A_PLACE = 10  # With more than this for each place in the list, the next tier is cheaper.
_SMALL_WEIGHT = 200_000  # Tiers that weigh less are read at once.
_LOOK_UP_WEIGHT = 20


class Score(NamedTuple):
    """Sorts best first."""

    loss: int  # `before - items`.
    value: bytes
    items: int
    before: int


class PackedCounts:
    """The counts of one kind, for the queries."""

    def __init__(self, database: Database, kind: int) -> None:
        self._database, self._kind = database, kind
        self._totals = Sheets(database, kind, [ALL_TIME])

    def hours(self, start: int, end: int) -> list[int]:
        return hours_with_counts(self._database, self._kind, start, end)

    def total(self, value: bytes) -> int:
        return self._totals.find({ALL_TIME: [value]})[ALL_TIME].get(value, 0)

    def by_hour(self, value: bytes, start: int, end: int) -> dict[int, int]:
        name, hours = name_of(value), self.hours(start, end)
        sheets = Sheets(self._database, self._kind, hours)
        found = sheets.find({hour: [name] for hour in hours})
        return {hour: counts[name] for hour, counts in found.items() if counts}

    def largest(self, limit: int) -> list[Score]:
        """The `limit` values with the most items in all time."""
        found: Counts = {}
        for tier in self._totals.tiers:
            for _, counts in self._totals.read(tier):
                found |= counts
                if tier == 0 and len(found) > limit + _MOST_SINGLES:
                    break
            if len(found) >= limit:
                break
        return heapq.nsmallest(limit, (Score(-items, value, items, 0) for value, items in found.items()))

    def best(self, since: int, start: int, end: int, limit: int) -> list[Score]:
        """The best `limit` scores above zero. Items from `since` to `start` count against a value."""
        hours = self.hours(since, end)
        if limit < 1 or not hours or hours[-1] < start:
            return []
        race = _Race(Sheets(self._database, self._kind, hours), hours, start)
        scores = heapq.nsmallest(limit + _MOST_HASHED_TIES, race.run(self._totals, limit))
        cut = min(scores[:limit][-1].loss, -1) if scores else 0
        scores = [score for score in scores if score.loss <= cut]
        hashed = [score.value for score in scores if score.value.startswith(HASHED)]
        values = self._totals.keys_named(ALL_TIME, hashed)
        return sorted(score._replace(value=values.get(score.value, score.value)) for score in scores)[:limit]


class _Race:
    """One search for the best names of a window."""

    def __init__(self, sheets: Sheets, hours: list[int], start: int) -> None:
        self._sheets, self._hours, self._start = sheets, hours, start
        self._unread = list(sheets.tiers)
        self._inside: list[Counts] = []  # The blocks of the window itself that are read.
        self._gains: Counts = defaultdict(int)  # By the tiers that are read.
        self._scores: dict[bytes, Score] = {}  # Of the names that are looked up in all tiers.

    def run(self, totals: Sheets, limit: int) -> Iterable[Score]:
        """Exact scores, with the best `limit` among them."""
        gains = self._gains
        while self._unread:
            for hour, counts in self._sheets.read(self._unread.pop(0), keep=True):
                if hour >= self._start:
                    self._inside.append(counts)
                    for name, items in counts.items():
                        gains[name] += items
                else:
                    for name, items in counts.items():
                        gains[name] -= items
            # Looking a list's worth of values up must cost less than reading on.
            to_save = self._sheets.weight(self._unread) - _SMALL_WEIGHT
            if to_save > limit * len(self._hours) * _LOOK_UP_WEIGHT and self._settle(totals, limit):
                return self._scores.values()
        best = heapq.nsmallest(
            limit + _MOST_HASHED_TIES, zip(map(operator.neg, gains.values()), gains, strict=True)
        )
        inside = {name: 0 for _, name in best}
        for counts in self._inside:
            for name in counts.keys() & inside.keys():
                inside[name] += counts[name]
        return [Score(loss, name, inside[name], inside[name] + loss) for loss, name in best]

    def _settle(self, totals: Sheets, limit: int) -> bool:
        """Look up all that could reach the list. False if it takes the next tier to tell which those are."""
        only_singles_are_left = self._unread == [0]
        if len(self._gains) < limit and not only_singles_are_left:
            return False
        self._look_up(heapq.nlargest(limit, self._gains, key=self._gains.__getitem__))
        if only_singles_are_left and not self._to_reach(limit):
            # Values that occur once must fill the list, and a few of them will do.
            singles = (counts for hour, counts in self._sheets.read(0, first_blocks=1) if hour >= self._start)
            self._look_up(islice(chain.from_iterable(singles), 2 * limit))
        to_reach = self._to_reach(limit)
        if not to_reach:
            return False
        # In each hour where it has not been seen, a value can have this many items.
        most = most_in(self._unread[0])
        to_show = to_reach - most * sum(hour >= self._start for hour in self._hours)
        if to_show <= 0:
            return only_singles_are_left and self._settle_by_totals(totals, limit)
        near = {name for name, gain in self._gains.items() if gain >= to_show}
        hours_seen = Counter(chain.from_iterable(counts.keys() & near for counts in self._inside))
        names = [name for name in near if self._gains[name] - most * hours_seen[name] >= to_show]
        if len(names) > _FINALISTS_A_PLACE * limit and not only_singles_are_left:
            return False
        self._look_up(names)
        return True

    def _settle_by_totals(self, totals: Sheets, limit: int) -> bool:
        """No value scores above its all-time total, so look values up in the order of their totals."""
        least = self._to_reach(limit) + 1
        tiers = [tier for tier in totals.tiers if tier >= tier_of(least)]
        if totals.weight(tiers) > self._sheets.weight(self._unread):
            return False
        blocks = (counts for tier in tiers for _, counts in totals.read(tier))
        rivals = sorted(
            (items, value) for counts in blocks for value, items in counts.items() if items >= least
        )
        step = limit
        while rivals and rivals[-1][0] > self._to_reach(limit):
            self._look_up(name_of(value) for _, value in rivals[-step:])
            del rivals[-step:]
            step *= 4
        return True

    def _to_reach(self, limit: int) -> int:
        """The last gain of the list so far, or 0 if the list is not full."""
        leaders = heapq.nsmallest(limit, self._scores.values())
        return max(-leaders[-1].loss, 0) if len(leaders) == limit else 0

    def _look_up(self, names: Iterable[bytes]) -> None:
        new = set(names) - self._scores.keys()
        inside, before = Counter[bytes](), Counter[bytes]()
        for hour, counts in self._sheets.find(dict.fromkeys(self._hours, new)).items():
            (inside if hour >= self._start else before).update(counts)
        self._scores |= {
            name: Score(before[name] - inside[name], name, inside[name], before[name]) for name in new
        }
