"""Time as the counts know it: whole UTC hours, numbered from 1970."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from shardcrawl.pipelines.errors import ConfigError

DAY = 24
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_HOUR = timedelta(hours=1)
_UNITS = {"h": 1, "d": DAY, "w": 7 * DAY}


def hour_of(moment: datetime | None = None) -> int:
    """The hour that holds `moment`, by default the present one. A time with no zone is UTC."""
    moment = moment or datetime.now(UTC)
    return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH) // _HOUR


def time_of(hour: int) -> datetime:
    return _EPOCH + hour * _HOUR


def day_of(hour: int) -> int:
    """The first hour of that day."""
    return hour - hour % DAY


@dataclass(frozen=True)
class Window:
    """The hours from `start` up to, and without, `end`."""

    start: int
    end: int
    step: int = 1  # Hours in one point of a series: 1 or DAY.

    @classmethod
    def parse(cls, text: str, until: datetime | None = None) -> "Window | None":
        """`24h`, `7d` or `2w`, ending with the hour or day that holds `until`. `all` gives None."""
        text = text.strip().lower()
        if text == "all":
            return None
        found = re.fullmatch(r"([1-9][0-9]{0,3}) ?([hdw])", text)
        if not found:
            raise ConfigError(
                f"{text!r} is not a window. Give hours, days or weeks, such as 24h or 7d, or all."
            )
        step = 1 if found[2] == "h" else DAY
        end = (hour_of(until) // step + 1) * step
        return cls(end - int(found[1]) * _UNITS[found[2]], end, step)

    def before(self) -> "Window":
        """The window of the same length that ends where this one starts."""
        return Window(2 * self.start - self.end, self.start, self.step)
