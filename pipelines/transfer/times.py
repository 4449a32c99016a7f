"""Times as people, spreadsheets and databases write them."""

import re
import unicodedata
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, tzinfo

from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.moments import parse_zone

DATE_ORDERS = ("dmy", "mdy", "ymd")

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (name, name[:3], name[:4])
}
_NO_TIME = re.compile(r"|-+|0|null|none|nil|nan|nat|n/?a|never|\\n|无|未检测|0000[-/]00[-/]00[ t0:.]*")
_NUMBER = re.compile(r"[0-9]{1,19}(?:[.,][0-9]+)?")
_WEEKDAY = re.compile(r"\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\b|(?:星期|周)[一二三四五六日天]")
_CLOCK = re.compile(
    r"(?:(?P<before>上午|中午|下午|凌晨|清晨|早上|晚上) ?|(?<=\d)t|\bat )?"
    r"(?<!\d)(?P<hour>\d\d?)[:时時点](?P<minute>\d\d?)"
    r"(?:[:分](?P<second>\d\d?)(?:[.,](?P<fraction>\d+))?秒?|分)?"
    r" ?(?P<after>[ap]\.?m\b\.?)?"
    r" ?(?P<zone>(?:utc|gmt)?[+-]\d\d?(?::?\d\d)?(?!\d)|(?:z|utc|gmt)\b)?"
    r"(?(zone)(?: [a-z]{3,4}$)?)(?: \([^()]*\))?"  # After an offset, the zone's letters add nothing.
)
_DATE_FILLER = re.compile(r"(?<=\d)(?:st|nd|rd|th)\b|\bof\b|[-/.,年月日号]")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)  # noqa: DTZ001
_SPREADSHEET_DAYS = range(25_569, 73_051)  # 1970 to 2099.
_YEARS = range(1970, 2200)
_LONGEST = 80


class AmbiguousDate(ValueError):
    """More than one order of day, month and year fits."""


class TimeReader:
    """Reads the times of one source."""

    def __init__(self, zone: tzinfo | None = None, order: str | None = None) -> None:
        self.zone = zone or UTC
        self.orders = {order} if order else set(DATE_ORDERS)  # How a date such as 01/02/03 may be read.
        self.fitting = set(self.orders)  # Those that fit every date so far.
        self.met_zoneless = False

    def read(self, value: object) -> datetime | None:
        """The time in UTC, or None if the value says that there is none. Raises `ValueError`."""
        moment = self.read_day_or_time(value)
        if moment is None or isinstance(moment, datetime):
            return moment
        return self.read(datetime.combine(moment, datetime.min.time()))

    def read_day_or_time(self, value: object) -> date | None:
        """Like `read`, but a value that gives only a day stays a day."""
        try:
            moment = self._from_text(value) if isinstance(value, str) else self._from_typed(value)
            if not isinstance(moment, datetime):
                return moment
            if moment.tzinfo is None:
                self.met_zoneless = True
                moment = moment.replace(tzinfo=self.zone)
            moment = moment.astimezone(UTC)
        except (OverflowError, OSError, ConfigError) as error:
            raise ValueError(value) from error
        if moment.year not in _YEARS:
            # An unset time is often written as the Unix epoch in local time, or as the year 1.
            if moment.year == 1 or moment.date() == date(1969, 12, 31):
                return None
            raise ValueError(value)
        return moment

    def _from_typed(self, value: object) -> date | None:
        if value is None or isinstance(value, date):
            return value
        if isinstance(value, dict) and len(value) == 1:  # mongoexport: {"$date": ...}
            return self._from_text(str(value.get("$date", value)))
        return self._from_text(str(value))

    def _from_text(self, text: str) -> date | None:
        if text[4:5] == "-" == text[7:8]:
            try:
                return (date if len(text) == 10 else datetime).fromisoformat(text)
            except ValueError:
                pass
        text = " ".join(unicodedata.normalize("NFKC", text).lower().split()).removeprefix("'")
        if _NO_TIME.fullmatch(text):
            return None
        if len(text) > _LONGEST:
            raise ValueError(text)
        if _NUMBER.fullmatch(text):
            return _from_number(text.replace(",", "."))
        if re.fullmatch(r"\d{8}t\d{4}.*", text):
            return datetime.fromisoformat(text.upper())
        clock = _CLOCK.search(text)
        day = self._date(f"{text[: clock.start()]} {text[clock.end() :]}" if clock else text)
        return _at(day, clock) if clock else day

    def _date(self, text: str) -> date:
        first, second, third = _DATE_FILLER.sub(" ", _WEEKDAY.sub(" ", text)).split()
        if first in _MONTHS:
            return date(_year(third), _MONTHS[first], int(second))
        if second in _MONTHS:
            year, day = (first, third) if len(first) == 4 else (third, first)
            return date(_year(year), _MONTHS[second], int(day))
        if len(first) == 4 or "年" in text:
            return date(_year(first), int(second), int(third))
        spellings = {
            "dmy": (third, second, first),
            "mdy": (third, first, second),
            "ymd": (first, second, third),
        }
        dates = {}
        for order in self.orders:
            year, month, day = spellings[order]
            with suppress(ValueError):
                dates[order] = date(_year(year), int(month), int(day))
        if len(self.orders) > 1:
            if "." in text and "dmy" in dates:  # No country writes the month first with dots.
                dates.pop("mdy", None)
            if "ymd" in dates and dates["ymd"].year > datetime.now(UTC).year:
                del dates["ymd"]
        if not dates:
            raise ValueError(text)
        self.fitting &= dates.keys()
        if len(set(dates.values())) > 1:
            raise AmbiguousDate(text)
        return next(iter(dates.values()))


def _year(text: str) -> int:
    if len(text) not in (2, 4):
        raise ValueError(text)
    year = int(text)
    return year if len(text) == 4 else year + (2000 if year < 70 else 1900)


def _at(day: date, clock: re.Match[str]) -> datetime:
    hour = int(clock["hour"])
    half = clock["before"] or clock["after"]
    if half == "晚上" and hour == 12:  # Midnight, but of which day?
        raise ValueError(clock[0])
    if half and hour <= 12 and (half, hour) != ("中午", 11):
        hour = hour % 12 + (12 if half[0] in "p中下晚" else 0)
    microsecond = int((clock["fraction"] or "").ljust(6, "0")[:6])
    zone = parse_zone(clock["zone"]) if clock["zone"] else None
    minute, second = int(clock["minute"]), int(clock["second"] or 0)
    return datetime(day.year, day.month, day.day, hour, minute, second, microsecond, zone)


def _from_number(text: str) -> date | None:
    """`20240131`, `20240131083000`, a spreadsheet's day count, or Unix time in s, ms, µs or ns."""
    whole = text.partition(".")[0]
    if not float(text):
        return None
    if len(whole) in (8, 12, 14) and whole.startswith(("19", "20")):
        return datetime.fromisoformat(f"{whole[:8]}T{whole[8:]}") if whole[8:] else date.fromisoformat(whole)
    if int(whole) in _SPREADSHEET_DAYS:
        moment = _SPREADSHEET_EPOCH + timedelta(seconds=round(float(text) * 86_400))
        return moment.date() if text == whole else moment
    for digits, per_second in ((10, 1), (13, 10**3), (16, 10**6), (19, 10**9)):
        if len(whole) in (digits - 1, digits):
            return datetime.fromtimestamp(float(text) / per_second, UTC)
    raise ValueError(text)
