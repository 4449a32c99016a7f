"""Published times, versions and URLs, on their way out and in."""

import io
import json
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.store import Check, Record, open_store
from shardcrawl.pipelines.transfer import xlsx
from shardcrawl.pipelines.transfer.sorting import Order

MAY = datetime(2024, 5, 1, 17, 30, tzinfo=UTC)
SHANGHAI = ZoneInfo("Asia/Shanghai")


def page(title, url, published_at=None, author="Ann"):
    return Record.create(title, author, url, published_at=published_at, source="page")


def fill(place):
    """An edit that is taken back, an edit that stays, a repost, a weekly column and a hidden post."""
    records = [
        page("Tides", "https://a.example/1", MAY),
        page("Tides, again", "https://a.example/1", MAY),
        page("Tides", "https://a.example/1", MAY),
        page("=潮夕", "https://a.example/2", date(2024, 5, 1)),
        page("=潮汐", "https://a.example/2", date(2024, 5, 1)),
        page("=潮汐", "https://b.example/repost", date(2024, 5, 1)),
        page("Friday links", "https://a.example/week/1", MAY + timedelta(days=2)),
        page("Friday links", "https://a.example/week/2", MAY + timedelta(days=9)),
        page("'=undated", "https://b.example/3", author=""),
        page("Junk", "https://a.example/junk"),
    ]
    with open_store(place.config) as store:
        for record in records:
            store.add([record])
        store.hide([store.last_id()])


def exported(place, **options):
    return [json.loads(line) for line in place.export(**options).splitlines()]


def posts(place, **options):
    """Each post's rows, whatever their ids."""
    found = {}
    for row in exported(place, **options):
        cells = [row.get(name) for name in ("title", "author", "url", "published_at", "urls", "state")]
        found.setdefault(row["post_id"], []).append(cells)
    return list(found.values())


@pytest.mark.parametrize("versions", [False, True])
@pytest.mark.parametrize("format", ["jsonl", "csv", "parquet", "xlsx"])
def test_an_export_loads_as_the_same_posts_versions_and_urls(place, new_place, format, versions):
    fill(place)
    other = new_place()
    path = other.write(place.export(format, versions=versions))
    for _ in range(2):
        other.load(path)
        assert posts(other, versions=versions) == posts(place, versions=versions)
    assert [len(rows) for rows in posts(other, versions=True)] == (
        [2, 2, 1, 1, 1, 1] if versions else [1] * 5
    )


def test_posts_of_two_stores_that_share_an_id_stay_apart(place, new_place):
    for title in ("One", "Two"):
        source = new_place()
        with open_store(source.config) as store:
            store.add([page(title, f"https://a.example/{title}")])
        place.load(place.write(source.export()))
    assert [row["title"] for row in exported(place)] == ["One", "Two"]


def test_filters_by_published_day_site_and_failed_check(place):
    fill(place)

    def titles(**options):
        return [row["title"] for row in exported(place, **options)]

    def day(number, zone):
        first = datetime(2024, 5, number, tzinfo=zone)
        return titles(published_since=first, published_until=first + timedelta(days=1), zone=zone)

    assert day(1, UTC) == ["Tides", "=潮汐"]
    assert (day(1, SHANGHAI), day(2, SHANGHAI)) == (["=潮汐"], ["Tides"])
    assert titles(host="b.example") == ["'=undated"]
    assert titles(host="b.example", sighted=True) == ["=潮汐", "'=undated"]
    with open_store(place.config) as store:
        store.record_checks([Check(1, MAY, True, 1, MAY, "HTTP 404")])
    (failing,) = exported(place, failing=True)
    assert (failing["is_valid"], failing["failures"], failing["cause"]) == (True, 1, "HTTP 404")


def test_chosen_columns_come_sorted_in_local_time(place):
    fill(place)
    orders = [Order.parse("author"), Order.parse("published_at:desc")]
    layout = {"columns": ["published_at", "host"], "orders": orders, "zone": SHANGHAI}
    assert place.export("csv", layout).decode().split() == [
        "published_at,host",
        "2024-05-11T01:30:00+08:00,a.example",
        "2024-05-04T01:30:00+08:00,a.example",
        "2024-05-02T01:30:00+08:00,a.example",
        "2024-05-01,a.example",
        ",b.example",
    ]
    for text in ("colour", "title:up", "extra"):
        with pytest.raises(ConfigError, match=text):
            Order.parse(text)


def test_a_spreadsheet_has_dates_and_links_but_no_formula(place, monkeypatch):
    monkeypatch.setattr(xlsx, "_ROWS_A_SHEET", 3)
    fill(place)
    data = place.export("xlsx", {"columns": ["title", "published_at", "url"], "zone": SHANGHAI})
    first, second = openpyxl.load_workbook(io.BytesIO(data)).worksheets
    assert (first.max_row, second.max_row, second["A1"].value) == (4, 3, "title")
    assert (first["A3"].value, first["A3"].data_type) == ("=潮汐", "s")
    assert first["B2"].value.isoformat() == "2024-05-02T01:30:00" and "+0800" in first["B2"].number_format
    assert first["C2"].hyperlink.target == "https://a.example/1"


def test_load_reads_published_times_and_counts_those_that_it_drops(place, caplog):
    times = ["2024年5月1日 10:00", "2024/5/1", "", "soon", "1985-01-01", "2150-01-01"]
    lines = [f"Post {number},Ann,http://a.example/{number},{time},7" for number, time in enumerate(times)]
    report = place.load(place.write("\n".join(["标题,作者,链接,发布时间,post_id", *lines])), zone=SHANGHAI)
    rows = exported(place)
    assert [row["published_at"] for row in rows] == ["2024-05-01T02:00:00Z", "2024-05-01", *[None] * 4]
    assert rows[3]["extra"] == {"发布时间": "soon", "post_id": "7"} and report.new == 6
    assert "3 rows have no published time" in caplog.text


def test_parquet_with_nested_nanosecond_times_loads(place):
    time = pyarrow.timestamp("ns", "UTC")
    kind = pyarrow.struct(
        [("at", time), ("edits", pyarrow.list_(time)), ("by", pyarrow.map_("string", time))]
    )
    nanoseconds = int(MAY.timestamp()) * 10**9 + 1_234
    meta = pyarrow.array([{"at": nanoseconds, "edits": [nanoseconds], "by": [("a", nanoseconds)]}], kind)
    path = place.folder / "rows.parquet"
    pyarrow.parquet.write_table(
        pyarrow.table({"title": ["Tides"], "url": ["http://a.example/"], "meta": meta}), path
    )
    place.load(path)
    text = "2024-05-01T17:30:00.000001+00:00"
    assert place.rows()[0].extra == {"meta": {"at": text, "edits": [text], "by": [["a", text]]}}
