"""What the trends page shows: counted values, their course over time, and the search behind each."""

from dataclasses import dataclass
from datetime import datetime

from shardcrawl.crawler.web.backend import Backend
from shardcrawl.crawler.web.cache import BriefCache
from shardcrawl.crawler.web.failures import bad_parameter
from shardcrawl.crawler.web.render import link
from shardcrawl.pipelines import trends
from shardcrawl.pipelines.moments import parse_zone
from shardcrawl.pipelines.search.query import QueryError
from shardcrawl.pipelines.store import Store
from shardcrawl.pipelines.trends import Lag
from shardcrawl.pipelines.trends.windows import DAY, time_of

ORDERS = ("top", "rising")
CHARTED = 5
_LONGEST_HOURS = 3660 * DAY


@dataclass
class Point:
    """Posts of the hour, day or week that starts at `time`."""

    time: datetime
    count: int


@dataclass
class Trend:
    """`before` is the count in the window before, when the order is rising. `search` is a path in this app.
    The first five trends have their `series`."""

    value: str
    count: int
    before: int | None
    search: str
    series: list[Point] | None


@dataclass
class Trends:
    """`since` and `until` are null for all time. `items` is the series of all items."""

    since: datetime | None
    until: datetime | None
    trends: list[Trend]
    items: list[Point]
    lag: Lag


class Trending:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._cache: BriefCache[Trends] = BriefCache()

    def report(self, by: str, window_text: str, order: str, limit: int, timezone: str) -> Trends:
        window = _window(by, window_text, timezone)
        if order not in ORDERS:
            raise QueryError(f"order must be one of: {', '.join(ORDERS)}.")
        if order == "rising" and window is None:
            raise QueryError("rising compares a window with the one before. Give a window, such as 24h.")
        pool = self._backend.pool
        pool.check()  # Those who wait for a shared answer must not wait for a frozen store in turn.
        return self._cache.get(
            (by, window, order, limit),
            lambda: pool.ask(lambda store: self._report(store, by, window, order, limit), slow=True),
        )

    def series(self, by: str, value: str, window_text: str, timezone: str) -> list[Point]:
        window = _window(by, window_text, timezone)
        return self._backend.pool.ask(lambda store: _series(store, by, value, window), slow=True)

    def _report(self, store: Store, by: str, window: trends.Window | None, order: str, limit: int) -> Trends:
        lag = trends.lag(store, self._backend.config)
        with bad_parameter():
            if window and order == "rising":
                found = trends.rising(store, by, window, limit)
            else:
                found = trends.top(store, by, window, limit)
        listed = [
            Trend(*trend, link("/", **trends.search_parameters(by, trend.value, window)), None)
            for trend in found
        ]
        for trend in listed[:CHARTED]:
            trend.series = _series(store, by, trend.value, window)
        since, until = (time_of(window.start), time_of(window.end)) if window else (None, None)
        return Trends(since, until, listed, _series(store, None, "", window), lag)


def _window(by: str, text: str, timezone: str) -> trends.Window | None:
    if by not in trends.KINDS:
        raise QueryError(f"by must be one of: {', '.join(trends.KINDS)}.")
    with bad_parameter():
        window = trends.Window.parse(text, zone=parse_zone(timezone or "UTC"))
    if window and window.end - window.start > _LONGEST_HOURS:
        raise QueryError("A window is at most ten years long. For all time, give: all.")
    return window


def _series(store: Store, by: str | None, value: str, window: trends.Window | None) -> list[Point]:
    with bad_parameter():
        return [Point(*point) for point in trends.series(store, by, value, window)]
