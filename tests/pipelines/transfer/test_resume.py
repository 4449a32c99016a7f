import json
import shutil

import pytest

from shardcrawl.pipelines.errors import FormatError
from tests.pipelines.transfer.test_files import HEADER, parquet, table, workbook

pytestmark = pytest.mark.usefixtures("always_resume")

# Every tenth row has no title.
ROWS = [(f"标题\n{n}" if n % 10 else "", "a", f"http://a.example/{n}") for n in range(1, 61)]
OBJECTS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
FILES = {
    "csv": table([HEADER, *ROWS]),
    "utf-16": table([HEADER, *ROWS]).encode("utf-16"),
    "jsonl": "\n".join(map(json.dumps, OBJECTS)),
    "json": json.dumps(OBJECTS, indent=1),
    "xlsx": workbook(a=[HEADER, *ROWS[:8]], b=[HEADER, *ROWS[8:]]),
    "parquet": parquet(**dict(zip(HEADER, zip(*ROWS, strict=True), strict=True))),
}
URLS = [url for title, _, url in ROWS if title]


def stop_after(rows):
    def on_progress(report):
        if report.new + report.rejected >= rows:
            raise KeyboardInterrupt

    return on_progress


@pytest.mark.parametrize("kind", FILES)
def test_a_stopped_load_goes_on_where_it_was(place, kind):
    path = place.write(FILES[kind])
    with pytest.raises(KeyboardInterrupt):
        place.load(path, on_progress=stop_after(24), batch_rows=8)
    report = place.load(path, batch_rows=7)
    assert (report.skipped, report.new, report.duplicate, report.rejected) == (24, 32, 0, 4)
    assert [row.url for row in place.rows()] == URLS
    assert len(place.rejected(report)) == 6


def test_urls_are_marked_again_after_a_stop_between_commit_and_mark(place):
    path, marked = place.write(FILES["csv"]), []

    def dies(urls):
        if marked:
            raise KeyboardInterrupt
        marked.extend(urls)

    with pytest.raises(KeyboardInterrupt):
        place.load(path, mark_seen=dies, batch_rows=8)
    place.load(path, mark_seen=marked.extend)
    assert marked == URLS


def test_a_rerun_reads_only_appended_rows(place):
    place.load(place.write(table([HEADER, *ROWS[:25]]).rstrip()))
    report = place.load(place.write(FILES["csv"]))
    assert (report.skipped, report.new, report.duplicate) == (25, 31, 0)
    assert place.load(place.write(FILES["csv"]), restart=True).duplicate == 54


@pytest.mark.parametrize(
    "changed", [FILES["csv"].replace("标题\n3", "改了 3", 1), table([HEADER, ("改了 3", "", "u")])]
)
def test_an_edited_file_is_read_again(place, changed):
    place.load(place.write(FILES["csv"]))
    report = place.load(place.write(changed))
    assert (report.skipped, report.new) == (0, 1)


def test_other_options_read_the_file_again(place):
    path, marked = place.write(FILES["csv"]), []
    place.load(path)
    place.load(path, mark_seen=marked.extend)
    assert marked == URLS


def test_rows_that_a_restore_took_away_are_loaded_again(place):
    place.load(place.write(table([HEADER, *ROWS[:5]])))
    backup = shutil.copytree(place.folder / "data", place.folder / "backup", ignore=lambda *_: ["loads"])
    path = place.write(FILES["csv"])
    place.load(path)
    shutil.copytree(backup, place.folder / "data", dirs_exist_ok=True)
    assert len(place.rows()) == 5
    assert place.load(path).new == 49


def test_a_damaged_journal_is_ignored_and_a_newer_one_refused(place):
    path = place.write(FILES["csv"])
    place.load(path)
    (journal,) = (place.folder / "data/loads").glob("*.json")
    journal.write_text('{"version": 1, "curs')
    assert place.load(path).duplicate == 54
    journal.write_text('{"version": 2}')
    with pytest.raises(FormatError, match="newer release"):
        place.load(path)
