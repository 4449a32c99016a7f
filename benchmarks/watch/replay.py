"""Replay real publication times through the schedule, on a simulated clock, beside two simpler policies.

    python -m benchmarks.watch.replay posts.csv.gz

The file has the columns `site` and `second`, counted from a Monday's midnight in UTC. The first four weeks
teach, and the rest are scored. A policy learns only from its own polls, and a feed shows its newest 20 posts.
A post that left the feed unseen still counts toward the delay, as of the poll that missed it.
"""

import argparse
import csv
import gzip
import heapq
import math
from bisect import bisect_right
from collections import defaultdict
from typing import NamedTuple

from shardcrawl.crawler.sites.rhythm import DAY_S
from shardcrawl.crawler.sites.schedule import Budget, Pace, Planner

MONDAY = 1_696_204_800
WINDOW = 20
TEACHING_S = 28 * DAY_S


class Score(NamedTuple):
    delay_minutes: float
    polls_a_day: float
    unseen_share: float


class Shardcrawl:
    """The calls that a node makes at the end of each poll."""

    def __init__(self, budget):
        self._planner = Planner(budget)
        self._paces = defaultdict(Pace)
        self._appetites = {}

    def gap_s(self, site, now, shown, new):
        pace, overflowed = self._paces[site], len(new) == WINDOW
        pace.learn(now, new, self._planner.budget, overflowed=overflowed)
        gap_s, self._appetites[site] = self._planner.plan(pace, self._appetites.get(site), now, len(shown))
        return gap_s


class Even:
    def __init__(self, budget):
        self._budget = budget

    def gap_s(self, site, now, shown, new):
        return self._budget.interval_s


class LastWeek:
    """The mean gap between the last week's posts, as in Miniflux, times a factor."""

    def __init__(self, budget, factor):
        self._budget = budget
        self._factor = factor
        self._seen = defaultdict(list)

    def gap_s(self, site, now, shown, new):
        seen = self._seen[site]
        seen += new
        count = len(seen) - bisect_right(seen, now - 7 * DAY_S)
        return self._budget.bounded(self._factor * 7 * DAY_S / count if count else math.inf)


def read_trace(path):
    posts = defaultdict(list)
    with (gzip.open if path.endswith(".gz") else open)(path, "rt") as file:
        for row in csv.DictReader(file):
            posts[row["site"]].append(MONDAY + float(row["second"]))
    return [sorted(times) for times in posts.values()]


def replay(trace, policy):
    scored_from = MONDAY + TEACHING_S
    end = math.ceil(max(times[-1] for times in trace) / DAY_S) * DAY_S
    due = [(MONDAY + site * DAY_S / len(trace), site) for site in range(len(trace))]
    known = [0] * len(trace)
    polls = posts = unseen = delay_s = 0
    while due:
        now, site = heapq.heappop(due)
        times = trace[site]
        first, last = known[site], bisect_right(times, now)
        known[site], oldest_shown = last, max(0, last - WINDOW)
        scored = max(first, bisect_right(times, scored_from))
        posts += len(times[scored:last])
        unseen += len(times[scored:oldest_shown])
        delay_s += sum(now - at for at in times[scored:last])
        if now < end:
            polls += now >= scored_from
            gap_s = policy.gap_s(site, now, times[oldest_shown:last], times[max(first, oldest_shown) : last])
            heapq.heappush(due, (now + gap_s, site))
    return Score(delay_s / posts / 60, polls / len(trace) / ((end - scored_from) / DAY_S), unseen / posts)


def fitted_last_week(trace, budget):
    """That rule has no budget of its own, so its factor is searched until it spends the same."""
    low, high = 0.01, 100.0
    for _ in range(10):
        factor = math.sqrt(low * high)
        score = replay(trace, LastWeek(budget, factor))
        low, high = (factor, high) if score.polls_a_day > DAY_S / budget.interval_s else (low, factor)
    return score


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("trace", help="a CSV file, plain or gzipped")
    parser.add_argument("--polls", type=float, default=6, help="polls a site a day (default: %(default)s)")
    options = parser.parse_args()
    trace, budget = read_trace(options.trace), Budget(DAY_S / options.polls, 60, DAY_S)
    if max(times[-1] for times in trace) <= MONDAY + TEACHING_S:
        parser.error("the trace ends within the four weeks that teach")
    print(f"{sum(map(len, trace)):,} posts on {len(trace):,} sites")
    print("Policy                  Mean delay, min  Polls a site a day  Left the feed unseen")
    for name, run in (
        ("shardcrawl", lambda: replay(trace, Shardcrawl(budget))),
        ("even polling", lambda: replay(trace, Even(budget))),
        ("last week's mean gap", lambda: fitted_last_week(trace, budget)),
    ):
        score = run()
        print(f"{name:<24}{score.delay_minutes:>15.1f}{score.polls_a_day:>20.2f}{score.unseen_share:>22.2%}")


if __name__ == "__main__":
    main()
