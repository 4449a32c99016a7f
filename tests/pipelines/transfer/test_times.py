from datetime import UTC, date, datetime

import pytest

from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.transfer.times import AmbiguousDate, TimeReader, parse_zone

MOMENT = datetime(2024, 3, 25, 14, 5, tzinfo=UTC)


@pytest.mark.parametrize(
    "value",
    [
        "2024-03-25T14:05:00Z",
        "2024-03-25 22:05:00+08:00",
        "2024-03-25 14:05:00 UTC",
        "2024-03-25 22:05:00 +0800 CST",
        "2024年3月25日 中午2:05",
        " 2024-03-25  14:05 ",
        "2024/3/25 14:05",
        "2024.03.25 14:05:00",
        "2024年3月25日 14时05分",
        "2024年03月25日 星期一 下午2:05",
        "2024/3/25 下午 02:05:00",
        "２０２４／０３／２５ １４：０５",
        "25/03/2024 14:05",
        "25.03.2024 14:05",
        "3/25/2024 2:05 PM",
        "25-Mar-24 14:05",
        "March 25th, 2024 at 2:05 p.m.",
        "Mon, 25 Mar 2024 09:05:00 -0500",
        "Mon Mar 25 22:05:00 +0800 2024",
        "Mon Mar 25 2024 22:05:00 GMT+0800 (中国标准时间)",
        "20240325140500",
        "20240325T140500Z",
        "1711375500",
        1711375500,
        1711375500000,
        1711375500.0,
        45376.586805555555,
        {"$date": "2024-03-25T14:05:00Z"},
        MOMENT,
    ],
)
def test_spellings_of_one_moment(value):
    assert TimeReader().read(value) == MOMENT


@pytest.mark.parametrize("value", [date(2024, 3, 25), "20240325", 45376, "25 March 2024", "24年3月25日"])
def test_a_date_is_its_midnight(value):
    assert TimeReader().read(value) == MOMENT.replace(hour=0, minute=0)


@pytest.mark.parametrize(
    "value", [None, "", "NULL", "\\N", "0000-00-00 00:00:00", 0, "-", "0001-01-01T00:00:00Z"]
)
def test_spellings_of_no_time(value):
    assert TimeReader().read(value) is None


@pytest.mark.parametrize(
    "value",
    [
        "yesterday",
        "2024-02-30",
        "13/13/2024",
        "2024",
        "12:30",
        "2024-03-25 14:05 CST",
        "2024年3月25日 晚上12:30",
        True,
        [],
        "9999-12-31",
    ],
)
def test_what_is_no_time_is_refused(value):
    with pytest.raises(ValueError) as refusal:
        TimeReader().read(value)
    assert not isinstance(refusal.value, AmbiguousDate)


@pytest.mark.parametrize("value", ["01/02/2024", "01-02-2024 10:00", "24/03/25"])
def test_day_and_month_are_never_guessed(value):
    with pytest.raises(AmbiguousDate):
        TimeReader().read(value)


def test_the_given_order_settles_it():
    assert TimeReader(order="dmy").read("01/02/2024").month == 2
    assert TimeReader(order="mdy").read("01/02/24").month == 1
    assert TimeReader(order="ymd").read("24/03/25").date() == MOMENT.date()


def test_the_zone_applies_only_to_times_without_one():
    reader = TimeReader(parse_zone("Asia/Shanghai"))
    assert reader.read("2024-03-25T14:05:00Z") == reader.read(1711375500) == MOMENT
    assert not reader.met_zoneless
    assert reader.read("2024-03-25 22:05") == MOMENT
    assert reader.met_zoneless


@pytest.mark.parametrize("name", ["Mars/Olympus", "../etc", "+25:00", "Asia", ""])
def test_unknown_zone(name):
    with pytest.raises(ConfigError, match="Asia/Shanghai"):
        parse_zone(name)
