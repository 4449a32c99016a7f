"""Times in the reader's own zone."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, tzinfo
from urllib.parse import unquote

from starlette.requests import Request

from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.moments import parse_zone

COOKIE = "shardcrawl_zone"  # The page's script sets it.


@dataclass(frozen=True)
class Clock:
    name: str = "UTC"
    zone: tzinfo = UTC

    @classmethod
    def of(cls, request: Request) -> "Clock":
        """`?timezone=`, then the browser's zone, then UTC."""
        for name in (request.query_params.get("timezone", ""), unquote(request.cookies.get(COOKIE, ""))):
            with suppress(ConfigError):
                if name:
                    return cls(name, parse_zone(name))
        return cls()

    def now(self) -> datetime:
        return datetime.now(self.zone)

    def local(self, moment: datetime) -> datetime:
        try:
            return moment.astimezone(self.zone)
        except OverflowError:  # It lies within a day of the year 1 or 10000.
            return moment

    def day(self, moment: date) -> date:
        """A page that gave only a day gave it in no zone, so that day stays as it is."""
        return self.local(moment).date() if isinstance(moment, datetime) else moment

    def text(self, moment: date) -> str:
        if isinstance(moment, datetime):
            return self.local(moment).isoformat(" ", "minutes")[:16]
        return moment.isoformat()

    def offset(self, moment: datetime | None = None) -> str:
        """Such as `UTC+8`. Abbreviations such as CST stand for several zones."""
        written = self.local(moment or self.now()).strftime("%z")
        sign, hours, minutes = written[0], int(written[1:3]), written[3:5]
        if minutes != "00":
            return f"UTC{sign}{hours}:{minutes}"
        return f"UTC{sign}{hours}" if hours else "UTC"
