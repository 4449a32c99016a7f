"""The schedule, on a simulated clock."""

import math
import random
from bisect import bisect_right
from itertools import pairwise

import pytest

from shardcrawl.crawler.sites.rhythm import DAY_S, HOUR_S
from shardcrawl.crawler.sites.schedule import Budget, Pace, Planner

MONDAY = 1_696_204_800


def poisson(gap_s, span_s, seed=1):
    chance, at, times = random.Random(seed), MONDAY - span_s, []
    while (at := at + chance.expovariate(1 / gap_s)) < MONDAY + span_s:
        times.append(at)
    return times


def poll_times(sites, budget, span_s, window=50):
    """When each site is polled, from Monday on. A site is a list of posting times."""
    planner, paces, appetites = Planner(budget), [Pace() for _ in sites], [None] * len(sites)
    polls, due = [[] for _ in sites], [MONDAY] * len(sites)
    while (now := min(due)) < MONDAY + span_s:
        site = due.index(now)
        last = bisect_right(sites[site], now)
        first = bisect_right(sites[site], polls[site][-1]) if polls[site] else 0
        new = sites[site][max(first, last - window) : last]
        paces[site].learn(now, new, budget, overflowed=last - first > window)
        gap_s, appetites[site] = planner.plan(paces[site], appetites[site], now, window)
        polls[site].append(now)
        due[site] = now + gap_s
    return polls


@pytest.mark.parametrize("interval_s", [0.5, 3 * HOUR_S])
def test_the_budget_is_spent_by_the_square_root_of_each_rate(interval_s):
    span_s = 150 * interval_s
    sites = [poisson(gap * interval_s, span_s) for gap in (0.25, 4, 4000)]
    polls = poll_times(sites, Budget(interval_s, 0, 5 * interval_s), span_s)
    busy, calm, dead = map(len, polls)
    assert busy + calm + dead == pytest.approx(3 * 150, rel=0.1)
    assert busy / calm == pytest.approx(math.sqrt(4 / 0.25), rel=0.3)
    assert max(later - earlier for earlier, later in pairwise(polls[2])) == pytest.approx(5 * interval_s)


@pytest.mark.parametrize("posts", [[], [MONDAY - 900 * DAY_S], [MONDAY - 1] * 50, [MONDAY + DAY_S]])
def test_a_lone_site_gets_the_whole_budget_whatever_its_feed_says(posts):
    assert len(poll_times([posts], Budget(1, 0, 100), 100)[0]) == pytest.approx(100, rel=0.3)


def test_polls_gather_in_the_hours_in_which_a_site_posts():
    office = [at for at in poisson(HOUR_S / 2, 14 * DAY_S) if 9 <= at % DAY_S / HOUR_S < 17]
    (polls,) = poll_times([office], Budget(2 * HOUR_S, 60, DAY_S), 14 * DAY_S)
    assert sum(9 <= at % DAY_S / HOUR_S < 18 for at in polls) > 0.65 * len(polls)


def test_a_burst_is_noticed_and_forgotten():
    span_s, begin = 20 * DAY_S, MONDAY + 10 * DAY_S
    bursting = sorted(poisson(DAY_S, span_s) + [begin + 300 * n for n in range(100)])
    polls = poll_times([bursting, poisson(HOUR_S, span_s)], Budget(HOUR_S, 60, DAY_S), span_s)[0]
    before, during, after = (
        sum(start <= at < start + DAY_S / 2 for at in polls)
        for start in (begin - DAY_S, begin, begin + 8 * DAY_S)
    )
    assert during >= 3 * before and during > 1.3 * after


def test_a_short_feed_is_polled_before_it_overflows():
    posts = poisson(600, 3 * DAY_S)
    (polls,) = poll_times([posts], Budget(4 * HOUR_S, 60, DAY_S), 3 * DAY_S, window=10)
    counts = [bisect_right(posts, later) - bisect_right(posts, earlier) for earlier, later in pairwise(polls)]
    assert sum(max(0, count - 10) for count in counts) < 0.03 * sum(counts)


def test_a_failing_site_backs_off_up_to_the_bound():
    budget = Budget(900, 60, DAY_S)
    assert [budget.after_failures(count, 5000) for count in (1, 2, 3, 10**6)] == [900, 1800, 3600, DAY_S]
