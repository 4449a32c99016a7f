from zoneinfo import ZoneInfo

import pytest

from shardcrawl.pipelines.moments import WHOLE_DAY, iso, parse_moment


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
