"""Finds the best values of a window exactly, and mostly without reading its many small counts.

A value's score is its items in the window, less those in the window before if that is asked for. The tiers
are read from the largest counts down. After each, the leaders so far are looked up in the other tiers, which
gives a score to beat. The search ends once the values that could still reach it are known, and looked up too.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain, count, islice
from typing import NamedTuple

import numpy as np

from shardcrawl.pipelines.store import Database
from shardcrawl.pipelines.trends.blocks import ALL_TIME, HASHED, Counts, columns, most_in, name_of, tier_of
from shardcrawl.pipelines.trends.sheets import Sheets, hours_with_counts

# Finding the first in byte order among more values than this, all tied, is not worth the reading.
_MOST_SINGLES = 20_000
_MOST_HASHED_TIES = 200
_FINALISTS_A_PLACE = 10  # With more than this for each place in the list, the next tier is cheaper.
_SMALL_WEIGHT = 200_000  # Tiers that weigh less are read at once.
_LOOK_UP_WEIGHT = 20
_REACHES = (1, 4, 16)  # In hours.
_MOST_SOUGHT_NEARBY = 200  # More names than this are in nearly every block.

ByHour = dict[int, int]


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
        race = _Race(Sheets(self._database, self._kind, hours), self._totals, hours, start)
        scores = heapq.nsmallest(limit + _MOST_HASHED_TIES, race.run(limit))
        cut = min(scores[:limit][-1].loss, -1) if scores else 0
        scores = [score for score in scores if score.loss <= cut]
        hashed = [score.value for score in scores if score.value.startswith(HASHED)]
        values = {name: value for name, (value, _) in self._totals.named(ALL_TIME, hashed).items()}
        return sorted(score._replace(value=values.get(score.value, score.value)) for score in scores)[:limit]


class _Seen:
    """The counts in the tiers that are read. They are many, so each name has a number, and NumPy adds up."""

    def __init__(self, start: int) -> None:
        self._start = start
        self._numbers: dict[bytes, int] = defaultdict(count().__next__)
        self._names: list[bytes] = []
        # An entry for each name and hour: the name's number, the hour, and its items.
        self._entries = np.zeros((3, 0), np.int32)
        # By number: the items in the window, the hours that they are in, and the gain.
        self._inside, self._hours, self._gains = np.zeros((3, 0), np.int64)

    def read(self, sheets: Sheets, tier: int) -> None:
        parts = [self._entries]
        for hour, (names, counts) in sheets.read_with(columns, tier):
            parts.append(np.full((3, len(names)), hour, np.int32))
            parts[-1][0] = np.fromiter(map(self._numbers.__getitem__, names), np.int32, len(names))
            parts[-1][2] = counts
        self._names = list(self._numbers)
        numbers, hours, items = self._entries = np.concatenate(parts, axis=1)
        is_inside = hours >= self._start
        self._inside, self._hours, both = (
            np.bincount(numbers, amounts, len(self._names)).astype(np.int64)
            for amounts in (items * is_inside, is_inside, items)
        )
        self._gains = 2 * self._inside - both

    def leaders(self, limit: int) -> list[Score]:
        least = np.sort(self._gains)[-limit:][:1]
        [numbers] = np.nonzero(self._gains >= least)
        names = map(self._names.__getitem__, numbers.tolist())
        rows = zip((-self._gains[numbers]).tolist(), names, self._inside[numbers].tolist(), strict=True)
        return [Score(loss, name, items, items + loss) for loss, name, items in heapq.nsmallest(limit, rows)]

    def able_to_show(self, gain: int, each_hour: int) -> list[bytes]:
        """The names that have this gain, less `each_hour` for each hour of the window that they are in."""
        [numbers] = np.nonzero(self._gains - each_hour * self._hours >= gain)
        return [self._names[number] for number in numbers.tolist()]

    def by_hour(self, names: Iterable[bytes]) -> dict[bytes, ByHour]:
        found: dict[bytes, ByHour] = {name: {} for name in names}
        is_wanted = np.zeros(len(self._names), bool)
        is_wanted[[self._numbers[name] for name in found if name in self._numbers]] = True
        for number, hour, items in self._entries[:, is_wanted[self._entries[0]]].T.tolist():
            found[self._names[number]][hour] = items
        return found


class _Race:
    """One search for the best names of a window."""

    def __init__(self, sheets: Sheets, totals: Sheets, hours: list[int], start: int) -> None:
        self._sheets, self._totals, self._hours, self._start = sheets, totals, hours, start
        self._unread = list(sheets.tiers)
        self._seen = _Seen(start)
        self._scores: dict[bytes, Score] = {}  # Of the names that are looked up in all tiers.

    def run(self, limit: int) -> Iterable[Score]:
        """Exact scores, with the best `limit` among them."""
        while self._unread:
            self._seen.read(self._sheets, self._unread.pop(0))
            # Looking a list's worth of values up must cost less than reading on.
            to_save = self._sheets.weight(self._unread) - _SMALL_WEIGHT
            if to_save > limit * len(self._hours) * _LOOK_UP_WEIGHT and self._settle(limit):
                return self._scores.values()
        return self._seen.leaders(limit + _MOST_HASHED_TIES)

    def _settle(self, limit: int) -> bool:
        """Look up all that could reach the list. False if it takes the next tier to tell which those are."""
        only_singles_are_left = self._unread == [0]
        # In each hour where it has not been seen, a value can have this many items.
        most = most_in(self._unread[0])
        unseen = most * sum(hour >= self._start for hour in self._hours)
        leaders = self._seen.leaders(limit)
        if not only_singles_are_left and (len(leaders) < limit or -2 * leaders[-1].loss < unseen):
            return False  # The leaders are too far from being out of reach to be worth looking up.
        self._look_up(score.value for score in leaders)
        if only_singles_are_left and not self._to_reach(limit):
            # Values that occur once must fill the list, and a few of them will do.
            singles = (counts for hour, counts in self._sheets.read(0, first_blocks=1) if hour >= self._start)
            self._look_up(islice(chain.from_iterable(singles), 2 * limit))
        to_reach = self._to_reach(limit)
        if not to_reach:
            return False
        to_show = to_reach - unseen
        if to_show <= 0:
            return only_singles_are_left and self._settle_by_totals(limit)
        names = self._seen.able_to_show(to_show, most)
        if len(names) > _FINALISTS_A_PLACE * limit and not only_singles_are_left:
            return False
        self._look_up(names)
        return True

    def _settle_by_totals(self, limit: int) -> bool:
        """No value scores above its all-time total, so look values up in the order of their totals."""
        least, totals = self._to_reach(limit) + 1, self._totals
        tiers = [tier for tier in totals.tiers if tier >= tier_of(least)]
        if totals.weight(tiers) > self._sheets.weight(self._unread):
            return False
        blocks = (counts for tier in tiers for _, counts in totals.read(tier))
        rivals = sorted(
            (items, value) for counts in blocks for value, items in counts.items() if items >= least
        )
        # The first few may raise the score to beat. After them, each step would read the same blocks again.
        for step in (limit, 4 * limit, len(rivals)):
            to_reach = self._to_reach(limit)
            self._look_up(name_of(value) for items, value in rivals[-step:] if items > to_reach)
            del rivals[-step:]
        return True

    def _to_reach(self, limit: int) -> int:
        """The last gain of the list so far, or 0 if the list is not full."""
        leaders = heapq.nsmallest(limit, self._scores.values())
        return max(-leaders[-1].loss, 0) if len(leaders) == limit else 0

    def _look_up(self, names: Iterable[bytes]) -> None:
        found = self._seen.by_hour(set(names) - self._scores.keys())
        unsought = {hour: set(found) for hour in self._hours}
        for name, by_hour in found.items():
            for hour in by_hour:
                unsought[hour].remove(name)
        are_rare = 2 * sum(map(len, found.values())) < len(found) * len(self._hours)
        if are_rare and len(found) <= _MOST_SOUGHT_NEARBY:
            self._seek_nearby(found, unsought)
        self._seek(found, unsought)
        for name, by_hour in found.items():
            inside = sum(items for hour, items in by_hour.items() if hour >= self._start)
            before = sum(by_hour.values()) - inside
            self._scores[name] = Score(before - inside, name, inside, before)

    def _seek_nearby(self, found: dict[bytes, ByHour], unsought: dict[int, set[bytes]]) -> None:
        """Each hour costs a block for each name. But a rare value's items mostly lie close together, and its
        all-time total tells when all of them are found.
        """
        totals = self._totals.named(ALL_TIME, found)
        for reach in _REACHES:
            whole = {name for name, (_, total) in totals.items() if sum(found[name].values()) == total}
            near = {}
            for hour, names in unsought.items():
                around = set(range(hour - reach, hour + reach + 1))
                near[hour] = {name for name in names - whole if not around.isdisjoint(found[name])}
                names -= whole | near[hour]
            self._seek(found, near)

    def _seek(self, found: dict[bytes, ByHour], wanted: dict[int, set[bytes]]) -> None:
        for hour, counts in self._sheets.find(wanted, self._unread).items():
            for name, items in counts.items():
                found[name][hour] = items
