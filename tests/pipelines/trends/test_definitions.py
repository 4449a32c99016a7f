from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.store import Record
from shardcrawl.pipelines.trends.ids import IdSet
from shardcrawl.pipelines.trends.terms import terms
from shardcrawl.pipelines.trends.values import Kind, tally
from shardcrawl.pipelines.trends.windows import Window, hour_of, time_of


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("如何评价北京的天气？", {"评价", "北京", "天气"}),
        ("為什麼這個問題沒有答案", {"問題", "答案"}),
        ("The State of the State in 2026", {"state"}),
        ("Ｐｙｔｈｏｎ3教程：C++与Node.js、C#", {"python3", "教程", "c++", "node.js", "c#"}),
        ("Bob’s café isn't a GPT-4 demo.", {"bob", "café", "gpt-4", "demo"}),
        ("हिन्दी समाचार", {"हिन्दी", "समाचार"}),
        (f"3.12 🍵 --- {'f' * 41}", set()),
    ],
)
def test_terms(title, expected):
    assert terms(title) == expected


def test_an_item_counts_once_under_each_of_its_values():
    moment = datetime(2026, 1, 1, 8, 59, 59, tzinfo=timezone(timedelta(hours=8)))
    items = [
        Record.create("Tea, tea", "Ann; Bo; Ann", "https://WWW.example.org:8080/", crawled_at=moment),
        Record.create("Tea, tea", "", "", crawled_at=moment),
    ]
    hour = hour_of(datetime(2026, 1, 1, tzinfo=UTC))
    assert tally(items) == {
        (Kind.ITEM, hour): {"": 2},
        (Kind.HOST, hour): {"example.org": 1},
        (Kind.AUTHOR, hour): {"Ann": 1, "Bo": 1},
        (Kind.TITLE, hour): {"Tea, tea": 2},
        (Kind.TERM, hour): {"tea": 2},
    }


@pytest.mark.parametrize(
    ("text", "start", "end"),
    [
        ("1h", "03-10 14", "03-10 15"),
        (" 24H ", "03-09 15", "03-10 15"),
        ("2d", "03-09 00", "03-11 00"),
        ("1w", "03-04 00", "03-11 00"),
    ],
)
def test_a_window_ends_with_the_present_hour_or_day(text, start, end):
    window = Window.parse(text, datetime(2026, 3, 10, 14, 20, tzinfo=UTC))
    assert [f"{time_of(hour):%m-%d %H}" for hour in (window.start, window.end)] == [start, end]
    assert (window.before().end, window.before().end - window.before().start) == (
        window.start,
        window.end - window.start,
    )


@pytest.mark.parametrize("text", ["", "24", "0h", "-1d", "1.5h", "30m", "999999d", "99999w"])
def test_a_bad_window_is_refused(text):
    with pytest.raises(ConfigError, match="such as 24h or 7d"):
        Window.parse(text)


@given(st.sets(st.integers(1, 40)), st.sets(st.integers(1, 40)), st.integers(0, 45))
def test_an_id_set_acts_like_a_set(one, other, up_to):
    ids, plain = IdSet.of(one) | IdSet.of(other), one | other
    assert ids == IdSet.of(plain) and len(ids) == len(plain)
    assert {number for number in range(50) if number in ids} == plain
    missing = [number for first, last in ids.gaps(up_to) for number in range(first, last + 1)]
    assert missing == sorted(set(range(1, up_to + 1)) - plain)
