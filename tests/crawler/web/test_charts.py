import re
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


def test_a_slot_names_its_values_as_text_and_an_empty_one_has_no_bar():
    times = [datetime(2025, 3, day, tzinfo=UTC) for day in (1, 2)]
    chart = Chart.of(times, [("<b>", [1000, 0]), ("x" * 50, [None, 2.5])])
    assert re.findall("<title>(.*?)</title>", chart.slots("%"), re.DOTALL) == [
        "2025-03-01\n&lt;b&gt;: 1,000%",
        f"2025-03-02\n&lt;b&gt;: 0%\n{'x' * 39}…: 2.5%",
    ]
    assert chart.bars([1000, 0]) == '<rect x="6.00" y="0.0" width="38.00" height="100.00"/>'
