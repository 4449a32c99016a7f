"""Time as the counts know it: whole UTC hours, numbered from 1970."""

import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, tzinfo

from shardcrawl.pipelines.errors import ConfigError

DAY = 24
WEEK = 7 * DAY
DAWN = -DAY * 10**6  # An hour before any post.
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_HOUR = timedelta(hours=1)
_UNITS = {"h": 1, "d": DAY, "w": WEEK}


def hour_of(moment: datetime | None = None) -> int:
    """The hour that holds `moment`, by default the present one. A time with no zone is UTC."""
    moment = moment or datetime.now(UTC)
    return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH) // _HOUR


def time_of(hour: int) -> datetime:
    return _EPOCH + hour * _HOUR


def day_of(hour: int) -> int:
    """The first hour of that UTC day."""
    return hour - hour % DAY


def _day_start(moment: datetime, zone: tzinfo) -> int:
    """The first whole hour of the day in `zone` that holds `moment`. In India, it begins at 00:30."""
    midnight = moment.astimezone(zone).replace(hour=0, minute=0, second=0, microsecond=0, fold=0)
    return -((_EPOCH - midnight) // _HOUR)


def _nearest_day_start(hour: int, zone: tzinfo) -> int:
    """Summer time makes some days longer or shorter, so a count of whole days can miss a midnight."""
    return _day_start(time_of(hour + DAY // 2), zone)


@dataclass(frozen=True)
class Window:
    """The hours from `start` up to, and without, `end`."""

    start: int
    end: int
    step: int = 1  # Hours in one point of a series: 1, DAY or WEEK.
    zone: tzinfo = UTC  # Its days begin at this zone's midnight.

    @classmethod
    def parse(cls, text: str, until: datetime | None = None, zone: tzinfo = UTC) -> "Window | None":
        """`24h`, `7d` or `2w`, ending with the hour or day that holds `until`. `all` gives None."""
        text = text.strip().lower()
        if text == "all":
            return None
        found = re.fullmatch(r"([1-9][0-9]{0,3}) ?([hdw])", text)
        if not found:
            raise ConfigError(
                f"{text!r} is not a window. Give hours, days or weeks, such as 24h or 7d, or all."
            )
        until = until or datetime.now(UTC)
        if not 1000 <= until.year < 9999:
            raise ConfigError(f"A window cannot end in the year {until.year}. Give a date, or none for now.")
        hours = int(found[1]) * _UNITS[found[2]]
        if found[2] == "h":
            return cls(hour_of(until) + 1 - hours, hour_of(until) + 1, 1, zone)
        last_day = _day_start(until if until.tzinfo else until.replace(tzinfo=UTC), zone)
        end = _nearest_day_start(last_day + DAY, zone)
        return cls(_nearest_day_start(end - hours, zone), end, DAY, zone)

    def before(self) -> "Window":
        """The window of as many hours or days that ends where this one starts."""
        return replace(self, start=self._edge_near(2 * self.start - self.end), end=self.start)

    def step_starts(self) -> list[int]:
        """The first hour of each point of a series."""
        starts = map(self._edge_near, range(self.start, self.end, self.step))
        return [start for start in starts if start < self.end]

    def _edge_near(self, hour: int) -> int:
        return hour if self.step == 1 else _nearest_day_start(hour, self.zone)
