import csv
import io
import json
import os
import threading
from datetime import UTC, datetime, timedelta

import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.store import Record, open_store
from shardcrawl.pipelines.transfer import export as exporting
from shardcrawl.pipelines.transfer import writers
from shardcrawl.pipelines.transfer.columns import EXPORT_FIELDS

FORMATS = ("jsonl", "csv", "csv-bom", "parquet")
DAY = datetime(2024, 3, 1, 8, 30, 0, 123456, UTC)
AWKWARD = [
    "=1+1",
    "'=1",
    "+a",
    "-1",
    "@a",
    "a;=b",
    "NULL",
    "\\N",
    '"',
    "title",
    "007",
    "茶 🍵",
    "www.a.example/",
]


def fill(place, records):
    with open_store(place.config) as store:
        store.add([record for record in records if record])


def numbered(count):
    return [
        Record.create(
            f"t{n}",
            ["Ann", "Bo"] if n % 3 == 0 else "Anna",
            f"http://{'www.a' if n % 2 else 'b'}.example/{n}",
            crawled_at=DAY + timedelta(days=n),
            is_valid=n % 5 != 0,
        )
        for n in range(1, count + 1)
    ]


@pytest.mark.parametrize("format", FORMATS)
def test_export_then_load_gives_the_same_rows(place, new_place, store_url, format):
    extra = {"id": 9, "note": "a\u2028b\n;=c\x9b", "tags": [1.5, None, {"a": True}]}
    awkward = [Record.create(text, text, text, extra, checked_at=DAY) for text in AWKWARD]
    fill(place, [*awkward, Record.create("no link"), Record.create("a", url="u" * 200_000), *numbered(60)])
    other = new_place(store_url)
    report = other.load(other.write(place.export(format)))
    assert report.new == 75
    assert other.export() == place.export()


TEXT = st.text(
    st.sampled_from("'\"=;,\t\r\n\\ -a中\x00\x85\u2028\ufeff") | st.characters(codec="utf-8"), max_size=8
)


@settings(max_examples=15)
@given(
    st.lists(
        st.tuples(TEXT, TEXT, TEXT, st.dictionaries(TEXT, TEXT | st.integers(), max_size=2)), max_size=30
    )
)
def test_any_text_survives_the_round_trip(new_place, items):
    place = new_place()
    fill(place, [Record.create(*item) for item in items])
    for format in ("jsonl", "csv", "parquet"):
        other = new_place()
        other.load(other.write(place.export(format)))
        assert other.export() == place.export()


def test_no_csv_cell_is_a_formula(place):
    fill(place, [Record.create(text, text, text) for text in AWKWARD])
    cells = [cell for row in csv.reader(io.StringIO(place.export("csv").decode())) for cell in row]
    assert "'=1+1" in cells
    assert not [cell for cell in cells if cell.startswith(tuple("=+-@"))]


def test_an_empty_store_exports_no_rows_and_stays_absent(place):
    assert place.export("jsonl") == b""
    assert place.export("csv").decode().strip() == ",".join(EXPORT_FIELDS)
    table = pyarrow.parquet.read_table(io.BytesIO(place.export("parquet")))
    assert (table.num_rows, tuple(table.column_names)) == (0, EXPORT_FIELDS)
    assert not (place.folder / "data").exists()


def test_filters_across_shards_and_pages(new_place, store_url, monkeypatch):
    monkeypatch.setattr(exporting, "_PAGE", 7)
    place = new_place(store_url)
    fill(place, numbered(120))

    def ids(**filters):
        return [json.loads(line)["id"] for line in place.export(**filters).splitlines()]

    assert ids() == list(range(1, 121))
    assert ids(from_id=49, to_id=52) == [49, 50, 51, 52]
    assert ids(from_id=10**30) == ids(from_id=121, to_id=10**30) == []
    assert ids(since=DAY + timedelta(days=99), until=DAY + timedelta(days=102)) == [99, 100, 101]
    assert ids(host="A.example") == list(range(1, 121, 2))
    assert ids(author="Ann") == list(range(3, 121, 3))
    assert ids(is_valid=False, host="b.example", author="Bo") == [30, 60, 90, 120]


def test_parquet_has_its_footer_only_when_it_is_whole(monkeypatch):
    monkeypatch.setattr(writers, "_ROW_GROUP_BYTES", 1)
    batch = [(1, "t", "a", "u", DAY, True, None, 7, "md5", {}, None, 1, ["u"])]

    def failing():
        yield batch
        raise KeyboardInterrupt

    whole, half = io.BytesIO(), io.BytesIO()
    writers.write_parquet([batch] * 3, whole)
    assert pyarrow.parquet.ParquetFile(whole).read().num_rows == 3
    with pytest.raises(KeyboardInterrupt):
        writers.write_parquet(failing(), half)
    assert half.tell() > 4 and not half.getvalue().endswith(b"PAR1")


def test_a_failed_export_leaves_the_old_file(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    path.chmod(0o600)
    with pytest.raises(KeyboardInterrupt), exporting.open_output(path) as output:
        output.write(b"half")
        raise KeyboardInterrupt
    assert (path.read_text(), os.listdir(tmp_path)) == ("old", ["out.csv"])
    with exporting.open_output(path) as output:
        output.write(b"new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


def test_a_pipe_is_written_and_not_replaced(tmp_path):
    path, got = tmp_path / "pipe", []
    os.mkfifo(path)
    reader = threading.Thread(target=lambda: got.append(path.read_bytes()), daemon=True)
    reader.start()
    with exporting.open_output(path) as output:
        output.write(b"rows")
    reader.join(60)
    assert got == [b"rows"] and path.is_fifo()


def test_a_missing_folder_is_named(tmp_path):
    with (
        pytest.raises(ConfigError, match=r"Cannot write .*absent"),
        exporting.open_output(tmp_path / "absent/a"),
    ):
        pass
