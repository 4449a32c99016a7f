from datetime import UTC, datetime, timedelta

from hypothesis import given
from hypothesis import strategies as st

from shardcrawl.crawler.web.charts import Chart, ticks


@given(st.integers(0, 10**10))
def test_ticks_are_few_and_cover_the_values(highest):
    found = ticks(highest)
    assert found[0] == 0 and 2 <= len(found) <= 6 and highest <= found[-1] <= max(2 * highest, 1)


def test_a_gap_breaks_the_line_and_labels_fall_on_round_times():
    times = [datetime(2025, 3, 1, 9, 57, tzinfo=UTC) + timedelta(minutes=n) for n in range(25)]
    chart = Chart.of(times, [("a", [10, 5, None, 0])])
    assert chart.strokes([10, 5, None, 0]) == ["2.0,0.0 2.0,0.0 6.0,50.0", "14.0,100.0 14.0,100.0"]
    assert [text for _, text in chart.labels()] == ["10:00", "10:05", "10:10", "10:15", "10:20"]
