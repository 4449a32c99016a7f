"""When a site posts: its rate, the shape of its day, and whether it is busier than usual just now.

Pure: time comes in as Unix seconds. A week has 48 slots, the hours of a weekday and of a weekend day in UTC.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

HOUR_S = 3600
DAY_S = 24 * HOUR_S
SLOTS = 48

MEMORY_S = 40 * DAY_S  # What happened this long ago counts 1/e as much.
# The recent rate is kept over two spans, counted in budget intervals so that they suit any pace. The short
# one notices a burst, and the long one a change of habit.
RECENT_SPANS = (0.5, 12.0)
RECENT_SHARES = (0.1, 0.35)  # Their parts in the expected rate. The rest is the long-run rate's.
_PRIOR_POSTS = 0.5  # A site of which nothing is known is taken to have posted this much,
_PRIOR_INTERVALS = 4  # in this many budget intervals.
_DAY_PRIOR = 1.0  # The posts that an hour needs before it counts more than the site's mean.
_SLOT_PRIOR = 3.0  # Likewise for a slot, against that hour on all days.
_NEIGHBOUR_SHARE = 0.1  # A post also counts toward the hours beside its own.


def hours(start: float, end: float) -> Iterator[tuple[int, float, float]]:
    """The span, cut at each full hour: every piece's slot, start and end."""
    while start < end:
        stop = min(end, (start // HOUR_S + 1) * HOUR_S)
        yield slot_of(start), start, stop
        start = stop


def slot_of(moment: float) -> int:
    day, hour = divmod(int(moment // HOUR_S), 24)
    is_weekend = (day + 3) % 7 >= 5  # Day 0 was a Thursday.
    return hour + 24 * is_weekend


@dataclass(slots=True)
class Rhythm:
    """Posts and the seconds in which they were looked for. Both fade with age."""

    posts: list[float] = field(default_factory=lambda: [0.0] * SLOTS)
    seconds: list[float] = field(default_factory=lambda: [0.0] * SLOTS)
    recent_posts: list[float] = field(default_factory=lambda: [0.0] * len(RECENT_SPANS))
    recent_seconds: list[float] = field(default_factory=lambda: [0.0] * len(RECENT_SPANS))

    def learn(
        self, start: float, end: float, times: Sequence[float], undated: int, interval_s: float
    ) -> None:
        """From `start` to `end` the site posted at `times`, and `undated` more times."""
        if end <= start:
            return
        pieces = list(hours(start, end))
        shape = self.shape()
        for index, intervals in enumerate(RECENT_SPANS):
            span_s = intervals * interval_s
            fades = [
                (slot, span_s * (math.exp((stop - end) / span_s) - math.exp((begin - end) / span_s)))
                for slot, begin, stop in pieces
            ]
            posts = sum(math.exp((at - end) / span_s) for at in times)
            posts += undated * sum(seconds for _, seconds in fades) / (end - start)
            kept = math.exp((start - end) / span_s)
            self.recent_posts[index] = self.recent_posts[index] * kept + posts
            # A silent night says less than a silent noon, so seconds count by the shape of the day.
            seconds = sum(shape[slot] * seconds for slot, seconds in fades)
            self.recent_seconds[index] = self.recent_seconds[index] * kept + seconds
        kept = math.exp((start - end) / MEMORY_S)
        self.posts = [each * kept for each in self.posts]
        self.seconds = [each * kept for each in self.seconds]
        for slot, begin, stop in pieces:
            self.seconds[slot] += stop - begin
            self.posts[slot] += undated * (stop - begin) / (end - start)
        for at in times:
            self.posts[slot_of(at)] += 1

    @property
    def mean_rate(self) -> float:
        """Posts a second, as they were seen."""
        return sum(self.posts) / (sum(self.seconds) or 1)

    def usual_rate(self, interval_s: float) -> float:
        """The posts a second to expect in the long run. Never 0."""
        return (sum(self.posts) + _PRIOR_POSTS) / (sum(self.seconds) + _PRIOR_INTERVALS * interval_s)

    def level(self, interval_s: float) -> float:
        """The posts a second to expect next, in an hour of shape 1."""
        level = usual = self.usual_rate(interval_s)
        for share, posts, seconds in zip(RECENT_SHARES, self.recent_posts, self.recent_seconds, strict=True):
            if seconds:
                level += share * (posts / seconds - usual)
        return level

    def shape(self) -> list[float]:
        """Each slot's rate against the site's mean. With few posts it stays near 1."""
        rate = self.mean_rate
        posts = _blurred(self.posts)
        expected = _blurred([rate * seconds for seconds in self.seconds])
        day = [
            (posts[hour] + posts[hour + 24] + _DAY_PRIOR)
            / (expected[hour] + expected[hour + 24] + _DAY_PRIOR)
            for hour in range(24)
        ]
        shape = []
        for first in (0, 24):
            seen, usual = posts[first : first + 24], expected[first : first + 24]
            busy = (sum(seen) + _SLOT_PRIOR) / (sum(usual) + _SLOT_PRIOR)
            for hour in range(24):
                guess = busy * day[hour]
                shape.append(guess * (seen[hour] + _SLOT_PRIOR) / (usual[hour] * guess + _SLOT_PRIOR))
        return shape


def _blurred(slots: list[float]) -> list[float]:
    blurred = []
    for day in (slots[:24], slots[24:]):
        for before, own, after in zip(day[-1:] + day[:-1], day, day[1:] + day[:1], strict=True):
            blurred.append(own + _NEIGHBOUR_SHARE * (before + after - 2 * own))
    return blurred
