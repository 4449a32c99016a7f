import json
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import pytest

from shardcrawl.pipelines.record import Record, RecordError


@pytest.mark.parametrize("title", [None, "", " \u3000\0", [], [""]])
def test_an_item_without_a_title_gives_no_record(title):
    assert Record.from_item({"title": title, "author": "Ann"}) is None


def test_username_stands_in_for_a_missing_author():
    record = Record.from_item(
        {"title": ["T"], "author": [], "username": ["a", "b"], "url": ["http://a.org/"]}
    )
    assert (record.title, record.author, record.url, record.extra) == ("T", "a; b", "http://a.org/", {})
    both = Record.from_item({"title": "T", "author": "Ann", "username": "ann99"})
    assert (both.author, both.extra) == ("Ann", {"username": "ann99"})


def test_other_fields_are_no_part_of_the_key():
    assert (
        Record.from_item({"title": "T", "views": 1}).key == Record.from_item({"title": "T", "views": 2}).key
    )


def test_what_json_cannot_hold_becomes_text():
    class Broken:
        def __str__(self):
            raise RuntimeError

    loop, deep = [], []
    loop.append(loop)
    for _ in range(100_000):
        deep = [deep]
    fields = {
        "day": date(2026, 1, 2),
        "price": Decimal("1.10"),
        "raw": b"ok\xff",
        "tags": {"b", "a"},
        "nan": float("nan"),
        "half": "\ud83c\0",
        "pairs": {(1, 2): None},
        "broken": Broken(),
        "loop": loop,
        "kept": [1, 2.5, True],
    }
    assert Record.from_item({"title": "T", **fields}).extra == {
        "day": "2026-01-02",
        "price": "1.10",
        "raw": "ok\\xff",
        "tags": ["a", "b"],
        "nan": "nan",
        "half": "\ufffd\0",
        "pairs": {"(1, 2)": None},
        "broken": "<Broken>",
        "loop": ["..."],
        "kept": [1, 2.5, True],
    }
    assert Record.create("T", extra={"deep": json.loads("[" * 200 + "]" * 200)}).extra_json.count("[") == 29
    assert '["..."]' in Record.from_item({"title": "T", "deep": deep, "huge": 10**5000}).extra_json


def test_times_are_kept_in_utc():
    beijing = datetime(2020, 1, 1, 8, tzinfo=timezone(timedelta(hours=8)))
    record = Record.create("T", crawled_at=beijing, checked_at=datetime.fromisoformat("2020-01-01"))
    assert record.crawled_at == record.checked_at == datetime(2020, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    "fields",
    [
        {"url": "x" * 1_000_001},
        {"crawled_at": datetime(1, 1, 1, tzinfo=UTC)},
        {"checked_at": datetime(9999, 12, 31, 23, tzinfo=timezone(timedelta(hours=-5)))},
    ],
)
def test_what_would_fail_a_batch_is_refused_alone(fields):
    with pytest.raises(RecordError):
        Record.create("T", **fields)
