"""Times as commands and the API take and give them. `transfer/times.py` reads those in people's files."""

import re
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from shardcrawl.pipelines.errors import ConfigError

WHOLE_DAY = timedelta(days=1)

_DAYS_AGO = {"today": 0, "今天": 0, "yesterday": 1, "昨天": 1}
_DATE = re.compile(r"(\d{4})[-/.年](\d{1,2})[-/.月](\d{1,2})日?")
_OFFSET = re.compile(r"(?:utc|gmt)?([+-])(\d\d?)(?::?([0-5]\d))?")
# In a query string, the + of an offset arrives as a space unless it was escaped.
_LOST_PLUS = re.compile(r"(?<=:\d\d) (?=\d\d:?\d\d$)")


def iso(moment: date) -> str:
    """A time, or a day, as ISO 8601."""
    return moment.isoformat().replace("+00:00", "Z")


def parse_zone(name: str) -> tzinfo:
    """`Asia/Shanghai`, `UTC` or an offset such as `+08:00`."""
    lowered = name.strip().lower()
    try:
        if lowered in ("z", "utc", "gmt"):
            return UTC
        if offset := _OFFSET.fullmatch(lowered):
            size = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
            return timezone(-size if offset[1] == "-" else size)
        return ZoneInfo(name.strip())
    except (ValueError, OSError, ZoneInfoNotFoundError):
        raise ConfigError(
            f"Unknown time zone {name!r}. Give a name such as Asia/Shanghai, or an offset such as +08:00."
        ) from None


def parse_moment(text: str, *, into_day: timedelta = timedelta(), zone: tzinfo = UTC) -> datetime:
    """A date, `today`, `yesterday` or an ISO time, in UTC. Raises `ValueError`.

    A day stands for `into_day` after its midnight in `zone`, so with `WHOLE_DAY` an `until` includes it.
    """
    text = text.strip()
    if text.lower() in _DAYS_AGO:
        day = datetime.now(zone).date() - timedelta(days=_DAYS_AGO[text.lower()])
        moment = datetime.combine(day, time(), zone)
    elif written := _DATE.fullmatch(text):
        moment = datetime(int(written[1]), int(written[2]), int(written[3]), tzinfo=zone)
    else:
        moment = datetime.fromisoformat(_LOST_PLUS.sub("+", text))
        moment = moment if moment.tzinfo else moment.replace(tzinfo=zone)
    has_clock = re.search(r":|\d[Tt ]", text)
    try:
        return (moment if has_clock else moment + into_day).astimezone(UTC)
    except OverflowError:  # 0001-01-01 and 9999-12-31 are how people write "no limit".
        return datetime.min.replace(tzinfo=UTC) if moment.year == 1 else datetime.max.replace(tzinfo=UTC)


def parse_span(
    since: str | None, until: str | None, zone: tzinfo, prefix: str = "--"
) -> tuple[datetime | None, datetime | None]:
    """The bounds of `since <= time < until`. Errors call the two `{prefix}since` and `{prefix}until`."""

    def bound(name: str, text: str | None, into_day: timedelta) -> datetime | None:
        try:
            return None if text is None else parse_moment(text, into_day=into_day, zone=zone)
        except ValueError:
            raise ConfigError(
                f"{prefix}{name} is {text!r}. Write it like 2024-01-31, 2024-01-31T08:30+08:00 or yesterday."
            ) from None

    first, end = bound("since", since, timedelta()), bound("until", until, WHOLE_DAY)
    if first and end and first >= end:
        raise ConfigError(f"{prefix}until is not after {prefix}since, so no row could match. Swap them.")
    return first, end
