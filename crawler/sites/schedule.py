"""When to poll a site next. Pure: time comes in as Unix seconds.

For a fixed number of polls, the mean delay is least when each site is polled in proportion to the square
root of its posting rate (Sia and Cho, 2007). The same holds from hour to hour within a site. So a site gets
`scale * sqrt(rate)` polls a second, and one `scale` for all sites spends the budget. A site's *appetite* is
its mean `sqrt(rate)`. Every node works the scale out from the stored appetites, so none has to lead.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from shardcrawl.crawler.sites.rhythm import DAY_S, Rhythm, hours
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import ConfigError

_WINDOW_SHARE = 0.5  # A site is polled before this much of its feed is expected to be new.
_LEAST_WINDOW = 5
_MOST_INTERVALS = 8
_SHORTEST_S = 0.001
_LONGEST_SPAN_S = 28 * DAY_S  # Looking further back or ahead would cost more than it tells.
_SURPLUS_MEMORY_S = 14 * DAY_S
_STEPS = 20  # Appetites are stored as logarithms in steps of 5%, so that SQL can count the sites of each.


@dataclass(frozen=True, slots=True)
class Budget:
    interval_s: float
    min_s: float
    max_s: float

    @classmethod
    def from_config(cls, config: Config) -> "Budget":
        budget = cls(
            config.number("WATCH_INTERVAL", _SHORTEST_S),
            config.number("WATCH_MIN_INTERVAL"),
            config.number("WATCH_MAX_INTERVAL", _SHORTEST_S),
        )
        if budget.min_s > budget.max_s:
            raise ConfigError(
                f"WATCH_MIN_INTERVAL is {budget.min_s:g}, above WATCH_MAX_INTERVAL, {budget.max_s:g}. "
                "Lower the first, or raise the second."
            )
        return budget

    def bounded(self, gap_s: float) -> float:
        return min(max(gap_s, self.min_s, _SHORTEST_S), self.max_s)

    def planned(self, gap_s: float) -> float:
        """Any site may wake up, and only a poll can tell. So the quietest keeps a share of the budget."""
        return self.bounded(min(gap_s, _MOST_INTERVALS * self.interval_s))

    def misfit(self) -> str:
        """A warning, if the bounds keep the budget from being met."""
        name = "WATCH_MIN_INTERVAL" if self.interval_s < self.min_s else "WATCH_MAX_INTERVAL"
        bound_s = self.bounded(self.interval_s)
        if bound_s == self.interval_s:
            return ""
        return (
            f"WATCH_INTERVAL is {self.interval_s:g} s, but {name} is {bound_s:g} s, so the budget cannot be "
            f"met: every site is polled each {bound_s:g} s. Change one of the two."
        )

    def after_failures(self, failures: int, usual_gap_s: float) -> float:
        """A failing site waits twice as long each time, and is never given up."""
        return self.bounded(min(usual_gap_s, self.interval_s) * 2.0 ** min(failures - 1, 40))


@dataclass(slots=True)
class Pace:
    """One site's rhythm, and its share of the budget."""

    rhythm: Rhythm = field(default_factory=Rhythm)
    # The polls that it really got, against those that its usual rate calls for. Bursts, the shape of its
    # day and a short feed all move this, and the budget must know.
    surplus: float = 1.0
    planned_s: float = 0.0  # How much time the surplus has been averaged over.
    learned_at: float | None = None

    def appetite(self, budget: Budget) -> int:
        return round(math.log(self.surplus * math.sqrt(self.rhythm.usual_rate(budget.interval_s))) * _STEPS)

    def learn(self, now: float, dates: Sequence[float | None], budget: Budget, *, overflowed: bool) -> None:
        """Take in the posts that appeared since the last call, by their dates. None is an unknown date.

        The first call takes all that the feed shows. Then, as after an overflow, the posts before the
        oldest one shown are unknown, so only the time from that one on is learned from.
        """
        known = [date for date in dates if date is not None and date <= now]
        is_first, start = self.learned_at is None, self.learned_at or now
        if is_first and len(set(known)) == 1:
            known = known[:1]  # Some feeds date every entry to the moment at which they were built.
        if is_first or (overflowed and len(known) == len(dates)):
            oldest = min(known, default=now)
            # Posts that all came in one moment do not mean an endless rate.
            start = max(min(oldest, now - budget.interval_s / 4), self.learned_at or 0)
        start = max(start, now - _LONGEST_SPAN_S)
        times = [date for date in known if date >= start]
        # A post that is dated back still appeared since the last poll.
        self.rhythm.learn(start, now, times, 0 if is_first else len(dates) - len(times), budget.interval_s)
        self.learned_at = now

    def plan(self, now: float, budget: Budget, scale: float, window: int) -> float:
        """The seconds until the next poll. `window` is how many posts the source shows, or 0 if unknown."""
        level, shape = self.rhythm.level(budget.interval_s), self.rhythm.shape()
        # A feed of a few posts is often overrun by one batch, whatever is done. Its listing closes the gap.
        room = _WINDOW_SHARE * window if window >= _LEAST_WINDOW else math.inf
        highest = max(level, self.rhythm.mean_rate)  # The level of a young site is a cautious guess.
        polls = 0.0
        gap_s = 0.0
        for slot, start, stop in hours(now, now + min(budget.max_s, _LONGEST_SPAN_S)):
            per_s = max(scale * math.sqrt(level * shape[slot]), highest * shape[slot] / room)
            seconds = min(stop - start, (1 - polls) / per_s)
            polls += per_s * seconds
            gap_s += seconds
            if seconds < stop - start:
                break
        bounded_s = budget.planned(gap_s)
        # The early guesses are poor, so the mean leans on the later half of a young site's life.
        self.planned_s = min(self.planned_s + bounded_s / 2, _SURPLUS_MEMORY_S)
        share = bounded_s / (self.planned_s + bounded_s + budget.interval_s)
        called_for = gap_s * scale * math.sqrt(self.rhythm.usual_rate(budget.interval_s))
        self.surplus += share * (polls / called_for - self.surplus)
        return bounded_s


class Planner:
    """Shares the budget among all sites, by a count of their appetites."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self._sites: Counter[int] = Counter()
        self._scale = 0.0
        self._steps_left = 0.0  # How far appetites may move, all together, before the scale is out of date.

    def recount(self, sites_by_appetite: Mapping[int, int]) -> None:
        """Take in what other nodes have changed."""
        self._sites, self._steps_left = Counter(sites_by_appetite), 0

    def plan(self, pace: Pace, counted_as: int | None, now: float, window: int) -> tuple[float, int]:
        """The seconds until a site's next poll, and its appetite, which is the next call's `counted_as`."""
        appetite = pace.appetite(self.budget)
        self._sites[appetite] += 1
        self.forget(counted_as)
        self._steps_left -= _STEPS if counted_as is None else abs(appetite - counted_as)
        if self._steps_left <= 0:
            self._scale, self._steps_left = self._solve(), self._sites.total() / 5
        return pace.plan(now, self.budget, self._scale, window), appetite

    def forget(self, appetite: int | None) -> None:
        if appetite is not None and self._sites[appetite]:
            self._sites[appetite] -= 1

    def _solve(self) -> float:
        """The scale at which the sites, each within the bounds, spend the budget."""
        appetites = [(math.exp(step / _STEPS), count) for step, count in self._sites.items() if count]
        wanted = self._sites.total() / self.budget.interval_s
        low, high = 1e-9, 1e12
        for _ in range(18):
            scale = math.sqrt(low * high)
            spent = sum(count / self.budget.planned(1 / (scale * appetite)) for appetite, count in appetites)
            if spent < wanted:
                low = scale
            else:
                high = scale
        return scale
