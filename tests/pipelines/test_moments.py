from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from shardcrawl.pipelines.moments import WHOLE_DAY, iso, parse_moment, parse_span, parse_zone


@pytest.mark.parametrize(
    ("text", "end"),
    [
        ("2025-01-31", "2025-01-31T16:00:00Z"),
        ("2025/1/31", "2025-01-31T16:00:00Z"),
        ("2025年1月31日", "2025-01-31T16:00:00Z"),
        ("20250131", "2025-01-31T16:00:00Z"),
        ("2025-01-31 08", "2025-01-31T00:00:00Z"),
        ("2025-01-31T08:00Z", "2025-01-31T08:00:00Z"),
        ("2025-01-31T08:00 02:00", "2025-01-31T06:00:00Z"),
        ("0001-01-01T00:00", "0001-01-01T00:00:00Z"),
        ("9999-12-31", "9999-12-31T23:59:59.999999Z"),
    ],
)
def test_a_date_covers_its_day_and_a_time_is_exact(text, end):
    assert iso(parse_moment(text, into_day=WHOLE_DAY, zone=ZoneInfo("Asia/Shanghai"))) == end


@pytest.mark.parametrize("text", ["", "never", "0", "01/02/2024", "2025-02-30"])
def test_anything_else_is_refused(text):
    with pytest.raises(ValueError):
        parse_moment(text)


@pytest.mark.parametrize("name", ["+14:00", "-11:00"])  # At any moment, one of them has another day than UTC.
def test_yesterday_is_the_whole_day_before_in_the_named_zone(name):
    zone = parse_zone(name)
    first, end = parse_span("Yesterday", "昨天", zone)
    assert end - first == WHOLE_DAY and end == parse_moment("today", zone=zone)
    assert end <= datetime.now(UTC) < end + WHOLE_DAY and end.astimezone(zone).hour == 0
