"""Files as people save them give the same rows, or a message that names the cause."""

import codecs
import csv
import gzip
import io
import json
import sys
import zipfile
from datetime import UTC, datetime
from xml.sax.saxutils import escape

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
import xlwt

from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.moments import parse_zone
from shardcrawl.pipelines.transfer.columns import Naming

HEADER = ("title", "author", "url")
POSTS = [
    ("数据库分表的实践", "张三", "http://example.org/1"),
    ('He said "yes, go; now"', "李四", "http://example.org/2"),
    ("没有作者的文章", "", "http://example.org/3"),
]


def table(rows=(HEADER, *POSTS), **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def workbook(**sheets):
    book, output = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(output)
    return output.getvalue()


def old_workbook(rows):
    book, output = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("posts")
    for number, row in enumerate(rows):
        for column, cell in enumerate(row):
            style = "yyyy-mm-dd hh:mm" if isinstance(cell, datetime) else "general"
            sheet.write(number, column, cell, xlwt.easyxf(num_format_str=style))
    book.save(output)
    return output.getvalue()


def open_document(rows):
    """As LibreOffice saves it, with the sheet's empty columns and rows written as repeats."""

    def cell(value):
        if isinstance(value, datetime):
            return f'<table:table-cell office:value-type="date" office:date-value="{value.isoformat()}"/>'
        if isinstance(value, int):
            return f'<table:table-cell office:value-type="float" office:value="{value}"/>'
        text = f"<text:p>{escape(value)}</text:p>"
        return f'<table:table-cell office:value-type="string">{text}</table:table-cell>'

    blanks = '<table:table-cell table:number-columns-repeated="1000"/>'
    body = "".join(f"<table:table-row>{''.join(map(cell, row))}{blanks}</table:table-row>" for row in rows)
    body += f'<table:table-row table:number-rows-repeated="1048000">{blanks}</table:table-row>'
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text", "manifest")
    )
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", f"<manifest:manifest {spaces}/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="posts">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    return output.getvalue()


def parquet(**columns):
    output = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table(columns), output)
    return output.getvalue()


OBJECTS = [dict(zip(HEADER, post, strict=True)) for post in POSTS]
JSONL = "".join(json.dumps(item, ensure_ascii=False) + "\n" for item in OBJECTS)
SAME = {
    "plain": table(),
    "semicolons": table(delimiter=";"),
    "tabs": table(delimiter="\t"),
    "bars": table(delimiter="|"),
    "declared separator": "sep=~\n" + table(delimiter="~"),
    "all quoted": table(quoting=csv.QUOTE_ALL),
    "backslash escapes": table(doublequote=False, escapechar="\\", quoting=csv.QUOTE_ALL),
    "padded cells": table(quoting=csv.QUOTE_ALL).replace('","', '" , "'),
    "crlf": table(lineterminator="\r\n"),
    "cr": table(lineterminator="\r"),
    "no last line end": table().rstrip(),
    "bom": table().encode("utf-8-sig"),
    "gbk": table().encode("gbk"),
    "gbk after much ascii": (table([HEADER]) + " " * 300_000 + "\n" + table(POSTS)).encode("gbk"),
    "utf-16": table(delimiter="\t").encode("utf-16"),
    "utf-16 big end": codecs.BOM_UTF16_BE + table().encode("utf-16-be"),
    "utf-16 with no bom": table().encode("utf-16-le"),
    "gzip": gzip.compress(table().encode("gbk")),
    "letter case": table([(" Title", "AUTHOR ", "Url"), *POSTS]),
    "chinese names": table([("标题", "作者", "链接"), *POSTS]),
    "username": table([("title", "user_name", "link"), *POSTS]),
    "username beside an empty author": table([(*HEADER, "username"), *((t, "", u, a) for t, a, u in POSTS)]),
    "other order": table(row[::-1] for row in (HEADER, *POSTS)),
    "empty rows": table([(), HEADER, (), POSTS[0], ("", "", ""), *POSTS[1:], (" ",)]),
    "title above": table([("Title",), ("Posts, 2024",), (), HEADER, *POSTS]),
    "trailing separators": table((*row, "") for row in (HEADER, *POSTS)),
    "joined files": table([HEADER, POSTS[0]]) + "\ufeff" + table([HEADER, *POSTS[1:]]),
    "mysql nulls": table().replace(",,", ",\\N,"),
    "jsonl": JSONL,
    "jsonl in utf-16 with gaps": JSONL.replace("\n", "\r\n\r\n").encode("utf-16"),
    "jsonl joined on a line": JSONL.replace("\n", "", 1),
    "jsonl with lists": "\n".join(
        json.dumps({key: [value] for key, value in item.items()}) for item in OBJECTS
    ),
    "json array": json.dumps(OBJECTS),
    "json array, indented": json.dumps(OBJECTS, indent=2),
    "xlsx": workbook(posts=[HEADER, *POSTS]),
    "xls": old_workbook([("Report",), (), HEADER, *POSTS]),
    "ods": open_document([("Report",), (), HEADER, *POSTS]),
    "xlsx with a title": workbook(posts=[("Report",), (), *((None, *row) for row in (HEADER, *POSTS))]),
    "xlsx over sheets": workbook(notes=[("Read me",)], a=[HEADER, POSTS[0]], b=[HEADER, *POSTS[1:]], c=[]),
    "parquet": parquet(**dict(zip(HEADER, zip(*POSTS, strict=True), strict=True))),
}


@pytest.mark.parametrize("kind", SAME)
def test_every_form_gives_the_same_rows(place, kind):
    report = place.load(place.write(SAME[kind]))
    assert place.posts() == POSTS
    assert (report.new, report.duplicate, report.rejected) == (3, 0, 0)
    assert [row.extra for row in place.rows()] == [{}] * 3


@pytest.mark.parametrize(
    ("title", "encoding"),
    [
        ("Café crème à Paris", "cp1252"),
        ("資料庫分表的實踐與心得", "big5"),
        ("資料庫的實踐", "gbk"),
        ("こんにちは", "shift_jis"),
    ],
)
def test_other_encodings_are_told_apart(place, title, encoding):
    place.load(place.write(table([HEADER, (title, "", "http://example.org/")]).encode(encoding)))
    assert place.rows()[0].title == title


@pytest.mark.parametrize(
    ("title", "encoding"), [("Привет, это новая статья", "cp1251"), ("Καλημέρα κόσμε", "cp1253")]
)
def test_an_unclear_encoding_is_asked_for(place, title, encoding):
    path = place.write(table([HEADER, (title, "", "http://example.org/")]).encode(encoding))
    with pytest.raises(ConfigError, match="--encoding"):
        place.load(path)
    place.load(path, encoding=encoding)
    assert place.rows()[0].title == title


def test_times_validity_old_id_and_other_columns_are_kept(place):
    rows = [
        ("ID", "标题", "username", "链接", "采集时间", "是否有效", "检测时间", "views", "splitmd5", "md5"),
        (
            "7.0",
            "ad",
            "min",
            "example.org/1",
            "2024/3/25 8:00",
            "否",
            "2024年4月1日",
            " 12",
            8483,
            "7a57a5a743894a0e",
        ),
        ("007", "b", "", "http://example.org/2", "", "１", "0000-00-00 00:00:00", "", "", "of-the-body"),
    ]
    began = datetime.now(UTC).replace(microsecond=0)
    place.load(place.write(table(rows)), zone=parse_zone("Asia/Shanghai"))
    first, second = place.rows()
    assert (first.url, first.is_valid, first.extra) == (
        "http://example.org/1",
        False,
        {"id": 7, "views": "12"},
    )
    assert first.crawled_at == datetime(2024, 3, 25, tzinfo=UTC)
    assert first.checked_at == datetime(2024, 3, 31, 16, tzinfo=UTC)
    assert (second.is_valid, second.checked_at, second.extra) == (
        True,
        None,
        {"id": "007", "md5": "of-the-body"},
    )
    assert second.crawled_at >= began


def test_typed_cells(place):
    moment = datetime(2024, 3, 25, 8, tzinfo=UTC)
    header = (*HEADER, "crawled_at", "is_valid", "id")
    place.load(
        place.write(
            workbook(a=[header, (1984, 7, "http://a.example/", moment.replace(tzinfo=None), False, 3)])
        )
    )
    nanoseconds = pyarrow.array(
        [int(moment.timestamp()) * 10**9 + 1], pyarrow.timestamp("ns", "Asia/Shanghai")
    )
    columns = [b"bytes"], [["Ann", "Bo"]], ["http://a.example/"], nanoseconds, [0], [4]
    place.load(place.write(parquet(**dict(zip(header, columns, strict=True)))))
    assert [(row.title, row.author, row.crawled_at, row.is_valid, row.extra) for row in place.rows()] == [
        ("1984", "7", moment, False, {"id": 3}),
        ("bytes", "Ann; Bo", moment, False, {"id": 4}),
    ]


def test_bad_rows_are_rejected_with_line_and_cause_and_take_no_others_along(place):
    lines = [
        "title,author,url,is_valid,crawled_at",
        '"two\nlines",甲乙丙丁,http://a.example/1,1,',
        ",a,http://a.example/2,1,",
        "no link,a,,1,",
        '"open,a,http://a.example/3,1,',
        "after the open quote,a,http://a.example/4,1,",
        'closing",a,http://a.example/5,1,',
        "un,quoted,comma,http://a.example/6,1,2024-01-01",
        "maybe,a,http://a.example/7,perhaps,",
        "when,a,http://a.example/8,1,yesterday",
        "cut \udce4,a,http://a.example/9,1,",
        "two lines,甲乙丙丁,http://a.example/10,1,",
    ]
    report = place.load(place.write("\n".join(lines).encode(errors="surrogateescape")))
    assert [row.title for row in place.rows()] == ["two lines", "after the open quote", 'closing"']
    assert (report.new, report.duplicate, report.rejected) == (3, 1, 7)
    causes = {
        4: "no title",
        5: "no URL",
        6: "quotation",
        9: "6 cells",
        10: "perhaps",
        11: "yesterday",
        12: "utf-8",
    }
    for (where, cause), (line, words) in zip(place.rejected(report), causes.items(), strict=True):
        assert where == f"line {line}" and words in cause


def test_bad_json_lines(place):
    lines = [
        '{"title": "a", "url": "u"}',
        '{"title": "cut',
        "7",
        '{"title": {"x": 1}, "url": "u"}',
        "[" * 100_000,
    ]
    report = place.load(
        place.write("\n".join([*lines, '{"title": "b\\ud83c", "url": "u", "n": NaN}'])), {"author": ""}
    )
    assert [row.title for row in place.rows()] == ["a", "b\ufffd"]
    assert [where for where, _ in place.rejected(report)] == ["line 2", "line 3", "line 4", "line 5"]


def test_tabs_with_no_quoting(place):
    place.load(
        place.write(
            'title\tauthor\turl\n"Hi" there\ta\thttp://a/1\n"Open\ta\thttp://a/2\n5" disk\ta\thttp://a/3'
        )
    )
    assert [row.title for row in place.rows()] == ['"Hi" there', '"Open', '5" disk']


def dated(*dates):
    return table([(*HEADER, "crawled_at"), *((f"t{n}", "", "http://a/", day) for n, day in enumerate(dates))])


@pytest.mark.parametrize(
    ("first", "later", "month"),
    [("01/02/2024", "25/02/2024", 2), ("01/02/2024", "01/25/2024", 1), ("1/2/24", "1/25/24", 1)],
)
def test_a_later_date_settles_day_and_month(place, first, later, month):
    place.load(place.write(dated(*[first] * 5, later)), batch_rows=2)
    assert [row.crawled_at.month for row in place.rows()] == [month] * 6


@pytest.mark.parametrize("dates", [("01/02/2024", "03/04/2024"), ("01/02/2024", "25/02/2024", "02/25/2024")])
def test_dates_that_stay_ambiguous_stop_the_load(place, dates):
    with pytest.raises(ConfigError, match=r"line 2: the date '01/02/2024' is ambiguous.*--date-order"):
        place.load(place.write(dated(*dates)))
    assert place.rows() == []
    place.load(place.write(dated(*dates)), date_order="dmy")
    assert place.rows()[0].crawled_at.month == 2


def test_mapping_and_files_with_no_header(place):
    mapping = Naming.parse(["title=Name, full,author=title", "url=where"]).mapping
    place.load(place.write(table([("name, FULL", "title", "where"), POSTS[0]])), mapping)
    place.load(place.write(table(POSTS[1:], delimiter=";")), columns=HEADER)
    assert place.posts() == POSTS


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (table(POSTS), {}, "no header.*--columns"),
        (table([("title", "pen name", "url"), *POSTS]), {}, "No author column.*'pen name'.*--map author="),
        (table([("标题", "撰稿人", "链接"), *POSTS]), {}, "No author column"),
        (table([("title", "posted_by", "url"), *POSTS]), {}, "No author column"),
        (table([("title", "author"), ("a", "b")]), {}, "No url column"),
        (
            table([("title", "作者", "authors", "url"), "abcd"]),
            {},
            "'作者' and 'authors' could both be the author",
        ),
        (table([("title", "title", "url"), "abc"]), {}, "could both be the title"),
        (table(), {"mapping": {"author": "by"}}, "--map author=by names no column"),
        (table(), {"mapping": {"by": "author"}}, "names no field 'by'"),
        (table(), {"encoding": "rot13"}, "Unknown encoding"),
        (table(), {"delimiter": "::"}, "one character"),
        (table(), {"sheet": "a"}, "--sheet does not apply"),
        ('{"name": "a"}', {}, "No title column"),
        ('[\n{"title": "a", "url": "u"},\n{"title": ', {}, "line 3: it is not valid JSON"),
        (SAME["xlsx"], {"sheet": "a"}, "no sheet 'a'. It has: 'posts'"),
        (SAME["xlsx"][:-40], {}, "as a spreadsheet"),
        (SAME["xls"][:1000], {}, "as a spreadsheet"),
        (SAME["ods"][:-40], {}, "as a spreadsheet"),
        (SAME["parquet"][:-40], {}, "not a whole Parquet file"),
        (SAME["gzip"][:-12], {}, "Cannot read"),
        ("-- MySQL dump 10.13", {}, "SQL dump"),
        (b"SQLite format 3\0", {}, "SQLite database"),
    ],
    ids=lambda value: "file" if isinstance(value, bytes) else None,
)
def test_what_cannot_be_read_gets_one_line(place, content, options, message):
    with pytest.raises(ConfigError, match=message) as refusal:
        place.load(place.write(content), **options)
    assert "\n" not in str(refusal.value)
    assert place.rows() == []


@pytest.mark.parametrize("name", ["absent.csv", ".", "~$absent.xlsx"])
def test_no_such_file(place, name, monkeypatch):
    monkeypatch.chdir(place.folder)
    with pytest.raises(ConfigError, match="Cannot read"):
        place.load(name)


def test_with_no_author_and_no_column_like_one_the_rows_load_with_a_warning(place, caplog):
    place.load(place.write(table([("title", "url", "views", "分类"), ("a", "http://a/1", 7, "新闻")])))
    assert [(row.author, row.extra) for row in place.rows()] == [("", {"views": "7", "分类": "新闻"})]
    assert "--map author=COLUMN" in caplog.text


@pytest.mark.parametrize("save", [old_workbook, open_document])
def test_other_spreadsheets_keep_numbers_and_times(place, save):
    moment = datetime(2024, 3, 25, 14, 5, tzinfo=UTC)
    rows = [
        (*HEADER, "采集时间", "是否有效", "id"),
        (1984, "a", "http://a/1", moment.replace(tzinfo=None), 0, 7),
    ]
    place.load(place.write(save(rows)))
    [row] = place.rows()
    assert (row.title, row.crawled_at, row.is_valid, row.extra) == ("1984", moment, False, {"id": 7})


@pytest.mark.parametrize(("module", "kind"), [("pyarrow", "parquet"), ("python_calamine", "xlsx")])
def test_a_missing_extra_is_named(place, monkeypatch, module, kind):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ConfigError, match=r"pip install -e '\.\[files\]'"):
        place.load(place.write(SAME[kind]))
