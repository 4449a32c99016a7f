"""Dates and times as pages, feeds and APIs write them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from typing import NamedTuple

from shardcrawl.crawler.extract.date.months import MONTHS
from shardcrawl.crawler.extract.model import Published

FIRST_YEAR = 1971  # Templates print a missing time as 0001-01-01 or 1970-01-01.
LAST_YEAR = 2099
MAX_TEXT_CHARS = 300


class Clock(NamedTuple):
    """What a reader must know to understand a date on this page."""

    now: datetime | None = None  # When the page was fetched. Without it, "yesterday" is no date.
    zone: tzinfo | None = None  # Of a time that names no offset. Without it, only the day is known.
    day_first: bool = False  # Whether 03/05/2024 is in May.


class Written(NamedTuple):
    value: Published
    form: str  # The name of the pattern that found it.
    start: int
    end: int


_WORD = r"[^\W\d_]{2,12}"
_ORDINAL = r"(?:st|nd|rd|th|er|[.º°])?"
_YEAR = r"(?:19|20)\d\d(?![\d:])"
_DAYS_BACK = {"today": 0, "heute": 0, "aujourd'hui": 0, "hoy": 0, "今天": 0, "今日": 0, "前天": 2}
_DAYS_BACK |= dict.fromkeys(("yesterday", "gestern", "ayer", "ieri", "ontem", "昨天", "昨日"), 1)
_UNIT_SECONDS = {
    unit: seconds
    for seconds, units in {
        1: "second sec sekunde seconde segundo 秒",
        60: "minute min minuto 分钟 分鐘 分",
        3600: "hour hr h stunde heure hora 小时 小時 時間",
        86_400: "day d tage tag jour día 天 日",
    }.items()
    for unit in units.split()
}
_UNIT = "|".join(_UNIT_SECONDS)
# The first form that fits a place wins it.
_FORMS = {
    "year first": r"(?<!\d)(?P<year>(?:19|20)\d\d) ?[-/.年년] ?(?P<month>\d\d?) ?[-/.月월] ?(?P<day>\d\d?)"
    r"(?: ?[日号일]|(?=\d\d:\d\d)|(?!\d))",
    "day first": rf"(?<![\d:])(?P<day>\d\d?){_ORDINAL}[ -]?(?:de |of )?(?P<month>{_WORD})\.?,?[ -]?(?:del? )?"
    rf"(?P<year>{_YEAR}|(?<= )\d\d(?= \d\d:))",
    "month first": rf"\b(?P<month>{_WORD})\.? ?(?P<day>\d\d?){_ORDINAL}(?: ?, ?| )(?P<year>{_YEAR})",
    "numbers": rf"(?<![\d./-])(?P<day>\d\d?)(?P<between>[-/.]) ?(?P<month>\d\d?)(?P=between) ?"
    rf"(?P<year>{_YEAR}|\d\d(?![\d./:-]))",
    "no year": r"(?<![\d年/.-])(?P<month>\d\d?)(?:月|-(?=\d\d \d\d:))(?P<day>\d\d?)日?",
    "ago": rf"(?P<before>\b(?:vor|il y a|hace) )?(?<![\d.])(?P<count>\d{{1,3}}|\ban?\b|半) ?个?"
    rf"(?P<unit>{_UNIT})[sn]?(?(before)\b|(?: ago\b| ?前))",
    "named day": rf"(?<![^\W\d])(?P<name>{'|'.join(_DAYS_BACK)}|刚刚|just now)(?![^\W\d])",
}
_PATTERNS = {form: re.compile(pattern, re.IGNORECASE) for form, pattern in _FORMS.items()}
# A quick test for each form, since most lines hold none.
_HAS_NUMBERS = re.compile(r"\d\d")
_MAY_BE_RELATIVE = re.compile(rf"ago|前|刚刚|vor |il y a|hace |just now|{'|'.join(_DAYS_BACK)}")
_TIME = re.compile(
    r"(?:T|[\s,|·@–-]{0,4}(?:(?:at|um|à|a las|às|om|ore) |(?:星期|周)\w )?)(?P<half>[上下]午)? ?"
    r"(?P<hour>\d\d?)[:：时](?P<minute>\d\d)分?(?::(?P<second>\d\d)(?:[.,]\d+)?)?"
    r"(?: ?(?P<m>[ap])\.?m\b\.?)?"
    r"(?: ?(?:(?:GMT|UTC)?(?P<offset>[+-](?:[01]\d:?[0-5]\d|[01]\d(?![\d:])))"
    r"|(?-i:(?P<zone>[A-Z]{1,4})\b)))?",
    re.IGNORECASE,
)
# CST and IST are left out: each stands for several zones.
_ZONE_HOURS = {"Z": 0, "UT": 0, "UTC": 0, "GMT": 0, "BST": 1, "CET": 1, "MEZ": 1, "CEST": 2, "MESZ": 2}
_ZONE_HOURS |= {"EDT": -4, "EST": -5, "CDT": -5, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8, "JST": 9}
_WIDE_DIGITS = str.maketrans("０１２３４５６７８９／－", "0123456789/-")
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:T[\d:.]+(?:Z|[+-]\d\d:?\d\d))?")
_COMPACT = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)(?:T?(\d\d):?(\d\d):?(\d\d)(.*))?")
_EPOCH = re.compile(r"(1\d{9}|[6-9]\d{8})(?:\d{3}|\.\d+)?")
_UNIX_DATE = re.compile(r"(\w{3} \d\d?) (\d\d:\d\d:\d\d(?: \S+)?) (\d{4})$")


def parse_date(text: str, clock: Clock) -> Published | None:
    """The date in a field that holds one, such as a meta tag, a feed's entry or what a selector found."""
    text = " ".join(text[:MAX_TEXT_CHARS].split())
    if _ISO.fullmatch(text):  # The usual case, and far quicker this way.
        with suppress(ValueError):
            value = datetime.fromisoformat(text) if "T" in text else date.fromisoformat(text)
            return value if _is_plausible(value, clock) else None
    if epoch := _EPOCH.fullmatch(text):
        moment = datetime.fromtimestamp(int(epoch[1]), clock.zone or UTC)
        return moment if _is_plausible(moment, clock) else None
    if compact := _COMPACT.fullmatch(text):
        text = compact.expand(r"\1-\2-\3T\4:\5:\6\7")
    found = find_dates(_UNIX_DATE.sub(r"\1 \3 \2", text), clock)
    return found[0].value if found else None


def find_dates(text: str, clock: Clock) -> list[Written]:
    """The dates in a line of text, in their order. One that lies after the fetch is left out."""
    text = text[:MAX_TEXT_CHARS].replace("\t", " ")
    text = text.translate(_WIDE_DIGITS) if "０" in text or "２" in text else text
    found: list[Written] = []
    for form in _possible_forms(text, clock):
        for match in _PATTERNS[form].finditer(text):
            if any(match.start() < other.end and other.start < match.end() for other in found):
                continue
            try:
                value, end = _value(match, form, clock)
            except ValueError:
                continue  # There is no such month, day or hour.
            if _is_plausible(value, clock):
                found.append(Written(value, form, match.start(), end))
    return sorted(found, key=lambda each: each.start)


def day_of(value: Published) -> date:
    """The day as the page gives it, in the page's own offset."""
    return value.date() if isinstance(value, datetime) else value


def _possible_forms(text: str, clock: Clock) -> Iterator[str]:
    if _HAS_NUMBERS.search(text):
        yield from ("year first", "day first", "month first", "numbers")
    if clock.now and ("月" in text or ":" in text):
        yield "no year"
    if clock.now and _MAY_BE_RELATIVE.search(text.lower()):
        yield from ("ago", "named day")


def _is_plausible(value: Published, clock: Clock) -> bool:
    # The day's grace is for the zones that are ahead of the clock.
    is_future = clock.now is not None and day_of(value) > clock.now.date() + timedelta(days=1)
    return FIRST_YEAR <= value.year <= LAST_YEAR and not is_future


def _value(match: re.Match[str], form: str, clock: Clock) -> tuple[Published, int]:
    """The date with any time that follows it, and where the two end. Raises `ValueError`."""
    if form in ("no year", "ago", "named day"):
        assert clock.now
        value = _relative(match, form, clock.now.astimezone(clock.zone or clock.now.tzinfo))
    else:
        value = _absolute(match, form, clock)
    clock_time = _TIME.match(match.string, match.end())
    if clock_time is None or isinstance(value, datetime):
        return value, match.end()
    return _at_time(value, clock_time, clock.zone), clock_time.end()


def _absolute(match: re.Match[str], form: str, clock: Clock) -> date:
    year, day = int(match["year"]), int(match["day"])
    month = int(match["month"]) if match["month"].isdecimal() else MONTHS.get(match["month"].lower(), 0)
    if form == "numbers":
        is_day_first = day > 12 or (month <= 12 and (clock.day_first or match["between"] == "."))
        if not is_day_first:
            day, month = month, day
    if year < 100:
        year += 2000 if year < 70 else 1900
    return date(year, month, day)


def _relative(match: re.Match[str], form: str, now: datetime) -> Published:
    if form == "no year":  # Sites leave out the year while it is less than one ago.
        month, day = int(match["month"]), int(match["day"])
        is_ahead = (month, day) > (now.month, now.day + 1)
        return date(now.year - is_ahead, month, day)
    if form == "named day":
        days = _DAYS_BACK.get(match["name"].lower())
        return now.replace(microsecond=0) if days is None else now.date() - timedelta(days=days)
    count = {"a": 1, "an": 1, "半": 0.5}.get(match["count"].lower()) or float(match["count"])
    unit = _UNIT_SECONDS.get(match["unit"].lower())
    if unit is None:
        raise ValueError("A letter that only matches when case is ignored.")
    # The sum is made in UTC, since a local clock jumps when summer time starts.
    moment = (now.astimezone(UTC) - timedelta(seconds=count * unit)).astimezone(now.tzinfo)
    return moment.date() if unit == 86_400 else moment.replace(microsecond=0)


def _at_time(day: date, match: re.Match[str], zone: tzinfo | None) -> Published:
    hour, minute, second = int(match["hour"]), int(match["minute"]), int(match["second"] or 0)
    half = (match["m"] or match["half"] or "").lower()
    if half and hour <= 12:
        hour = hour % 12 + (12 if half in ("p", "下午") else 0)
    if offset := match["offset"]:
        digits = offset[1:].replace(":", "")
        shift = timedelta(hours=int(digits[:2]), minutes=int(digits[2:] or 0))
        zone = timezone(-shift if offset[0] == "-" else shift)
    elif match["zone"] in _ZONE_HOURS:
        zone = timezone(timedelta(hours=_ZONE_HOURS[match["zone"]]))
    if zone is None or hour > 23 or minute > 59 or second > 59:
        return day
    return datetime.combine(day, time(hour, minute, second), zone)
