"""When a post was published: a moment, or just a day where its page gives no more."""

import re
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from email.utils import parsedate_to_datetime

Published = datetime | date  # A datetime is a date too, so test for `datetime`.

FIRST_YEAR = 1990
_CLOCK_SKEW = timedelta(minutes=15)
_EARLIEST_ZONE = timezone(timedelta(hours=14))
_UTC_ORIGIN = datetime(1970, 1, 1, tzinfo=UTC)
_ORIGIN = _UTC_ORIGIN.replace(tzinfo=None)
_YEAR_FIRST = re.compile(r"(\d{4})[-/.年](\d{1,2})[-/.月](\d{1,2})日?(?:[T ]*(\d{1,2})(:.+))?")
_COMPACT_DAY = re.compile(r"\d{8}")
_EPOCH = re.compile(r"(\d{9,10})(?:\d{3})?(?:\.\d+)?")  # Seconds or milliseconds.


def parse_published(value: object) -> Published | None:
    """The time in a field: an object, ISO 8601, RFC 2822 or a Unix time. None if it holds none."""
    if isinstance(value, (list, tuple)) and value:  # As an item loader gives it.
        value = value[0]
    if value is None or isinstance(value, date):
        return value
    text = str(value).strip()
    try:
        if text[10:11] == "T" and text[4] == "-":  # The usual case.
            return datetime.fromisoformat(text)
        if epoch := _EPOCH.fullmatch(text):
            return datetime.fromtimestamp(int(epoch[1]), UTC)
        if _COMPACT_DAY.fullmatch(text):
            return date.fromisoformat(text)
        if written := _YEAR_FIRST.fullmatch(text):
            day = date(int(written[1]), int(written[2]), int(written[3]))
            if not written[4]:
                return day
            return datetime.combine(
                day, time.fromisoformat(written[4].zfill(2) + written[5].replace(" ", ""))
            )
        return parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None


def is_plausible(published: Published, now: datetime) -> bool:
    """False for a time in the future or before 1990. With no zone, it may be any place's local time."""
    if not FIRST_YEAR <= published.year <= now.year + 1:
        return False
    return published_moment(published, _EARLIEST_ZONE) <= now + _CLOCK_SKEW


def published_moment(published: Published, zone: tzinfo = UTC) -> datetime:
    """An aware time. A day stands for its midnight in `zone`, and a time with no zone is taken as in it."""
    if not isinstance(published, datetime):
        return datetime.combine(published, time(), zone)
    return published if published.tzinfo else published.replace(tzinfo=zone)


def published_text(published: Published) -> str:
    """`2024-05-01T10:00:00Z` or `2024-05-01`, as it is stored and exported."""
    if isinstance(published, datetime):
        # A time with no zone prints twice as fast.
        return (_ORIGIN + (published_moment(published) - _UTC_ORIGIN)).isoformat()[:19] + "Z"
    return published.isoformat()


def from_published_text(text: str) -> Published:
    return datetime.fromisoformat(text) if "T" in text else date.fromisoformat(text)
