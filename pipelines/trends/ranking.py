"""Finds the best values of a window exactly, and mostly without reading its many small counts.

A value's score is its items in the window, less those in the window before if that is asked for. The tiers
are read from the largest counts down. After each, the leaders so far are looked up in the other tiers, which
gives a score to beat. The search ends once the values that could still reach it are known, and looked up too.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from shardcrawl.pipelines.store import Database
from shardcrawl.pipelines.trends.blocks import ALL_TIME, HASHED, Counts, most_in, name_of, tier_of
from shardcrawl.pipelines.trends.sheets import Sheets, hours_with_counts

# Finding the first in byte order among more values than this, all tied, is not worth the reading.
_MOST_SINGLES = 20_000
_MOST_HASHED_TIES = 200
_FINALISTS_A_PLACE = 10  # With more than this for each place in the list, the next tier is cheaper.
_SMALL_WEIGHT = 200_000  # Tiers that weigh less are read at once.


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
        return self._totals.find({ALL_TIME: [value]}, self._totals.tiers)[ALL_TIME].get(value, 0)

    def by_hour(self, value: bytes, start: int, end: int) -> dict[int, int]:
        name, hours = name_of(value), self.hours(start, end)
        sheets = Sheets(self._database, self._kind, hours)
        found = sheets.find({hour: [name] for hour in hours}, sheets.tiers)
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
        scores = race.scores(race.finalists(self._totals, limit), limit + _MOST_HASHED_TIES)
        scores = [score for score in scores if score.loss <= scores[:limit][-1].loss]
        hashed = [score.value for score in scores if score.value.startswith(HASHED)]
        values = self._totals.keys_named(ALL_TIME, hashed)
        return sorted(score._replace(value=values.get(score.value, score.value)) for score in scores)[:limit]


class _Race:
    """What is known so far of the counts in a window's hours, by name."""

    def __init__(self, sheets: Sheets, hours: list[int], start: int) -> None:
        self._sheets, self._start = sheets, start
        self._unread = list(sheets.tiers)
        self._known: dict[int, Counts] = {hour: {} for hour in hours}
        self._items: Counts = defaultdict(int)
        self._before: Counts = defaultdict(int)
        self._whole: set[bytes] = set()  # The names that are looked up in every hour.
        self._hours_inside = sum(hour >= start for hour in hours)

    def finalists(self, totals: Sheets, limit: int) -> Iterable[bytes]:
        """Names whose scores are whole by now, with the best `limit` among them."""
        while self._unread:
            self._learn(self._sheets.read(self._unread.pop(0)))
            if self._sheets.weight(self._unread) > _SMALL_WEIGHT:
                names = self._contenders(totals, limit)
                if names is not None:
                    self._look_up(names)
                    return self._whole
        return self._items

    def scores(self, names: Iterable[bytes], limit: int) -> list[Score]:
        items, before = self._items, self._before
        losses = ((before.get(name, 0) - items.get(name, 0), name) for name in names)
        best = heapq.nsmallest(limit, losses)
        return [Score(loss, name, items[name], items[name] + loss) for loss, name in best if loss < 0]

    def _contenders(self, totals: Sheets, limit: int) -> list[bytes] | None:
        """The names that could reach the list. None if the next tier must be read to tell."""
        only_singles_are_left = self._unread == [0]
        if only_singles_are_left and len(self.scores(self._items, limit)) < limit:
            # Values that occur once must fill the list, and a few of them will do.
            self._learn(self._sheets.read(0, first_blocks=1))
        self._look_up(score.value for score in self.scores(self._items, limit))
        leaders = self.scores(self._whole, limit)
        if len(leaders) < limit:
            return None
        to_reach = -leaders[-1].loss
        # In each hour, a value can have this many items that have not been read.
        to_show = to_reach - most_in(self._unread[0]) * self._hours_inside
        if to_show > 0:
            before = self._before
            names = [name for name, items in self._items.items() if items - before.get(name, 0) >= to_show]
            return names if only_singles_are_left or len(names) <= _FINALISTS_A_PLACE * limit else None
        # No value scores above its all-time total. A total of one could only tie.
        least = max(to_reach, 2)
        tiers = [tier for tier in totals.tiers if tier >= tier_of(least)]
        if not only_singles_are_left or totals.weight(tiers) > self._sheets.weight(self._unread):
            return None
        blocks = (counts for tier in tiers for _, counts in totals.read(tier))
        return [name_of(value) for counts in blocks for value, items in counts.items() if items >= least]

    def _look_up(self, names: Iterable[bytes]) -> None:
        new = set(names) - self._whole
        self._whole |= new
        wanted = {hour: new.difference(known) for hour, known in self._known.items()}
        self._learn(self._sheets.find(wanted, self._unread).items())

    def _learn(self, blocks: Iterable[tuple[int, Counts]]) -> None:
        for hour, counts in blocks:
            known, sums = self._known[hour], self._items if hour >= self._start else self._before
            for name in known.keys() & counts.keys():
                del counts[name]
            known |= counts
            for name, items in counts.items():
                sums[name] += items
