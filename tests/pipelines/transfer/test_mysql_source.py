from datetime import UTC, datetime

import pytest

from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.moments import parse_zone
from tests.pipelines.transfer.test_resume import stop_after

pytestmark = pytest.mark.usefixtures("always_resume")

COLUMNS = "title VARCHAR(99), username VARCHAR(99), url TEXT"


@pytest.fixture
def sql(mysql_server, mysql_url):
    return lambda text, values=None: mysql_server.query(text, values, mysql_url.rpartition("/")[2])


def fill(sql, ids):
    sql(
        "INSERT INTO old (id, title, username, url) VALUES "
        + ",".join(f"({n},'t{n}','a','http://a/{n}')" for n in ids)
    )


def test_a_table_keeps_its_times_validity_and_columns(place, sql, mysql_url):
    sql(
        "CREATE TABLE `old posts` (id INT AUTO_INCREMENT PRIMARY KEY, `标题` TEXT, `作者` TEXT, `链接` TEXT, "
        "`采集时间` DATETIME, `是否有效` BIT(1), `检测时间` TIMESTAMP NULL, "
        "`100%` DECIMAL(4,2)) CHARSET utf8mb4"
    )
    sql(
        "INSERT IGNORE INTO `old posts` VALUES "
        "(5, 'Tea 🍵', '𠮷野', 'http://a/1', '2024-03-25 08:00', 0, FROM_UNIXTIME(1711375500), 1.50), "
        "(6, NULL, 'a', 'http://a/2', NULL, 1, NULL, NULL), "
        "(9, 'b', NULL, 'http://a/3', '0000-00-00', 1, '0000-00-00', NULL)"
    )
    report = place.load(mysql_url, table="old posts", zone=parse_zone("+08:00"))
    first, second = place.rows()
    assert (first.title, first.author, first.is_valid) == ("Tea 🍵", "𠮷野", False)
    assert first.crawled_at == datetime(2024, 3, 25, tzinfo=UTC)
    assert first.checked_at == datetime(2024, 3, 25, 14, 5, tzinfo=UTC)
    assert first.extra == {"id": 5, "100%": "1.50"}
    assert (second.author, second.is_valid, second.checked_at) == ("", True, None)
    assert place.rejected(report) == [("id 6", "it has no title")]


@pytest.mark.parametrize("key", ["PRIMARY KEY (id)", "PRIMARY KEY (id, title)"])
def test_a_load_resumes_and_a_rerun_finds_added_and_late_rows(place, sql, mysql_url, key):
    sql(f"CREATE TABLE old (id BIGINT NOT NULL AUTO_INCREMENT, {COLUMNS}, {key})")
    fill(sql, range(2, 61, 2))
    with pytest.raises(KeyboardInterrupt):
        place.load(mysql_url, table="old", batch_rows=10, on_progress=stop_after(10))
    report = place.load(mysql_url, table="old", batch_rows=7)
    assert (report.skipped, report.new, report.duplicate) == (10, 20, 0)
    fill(sql, [57, 61, 62])  # 57 was committed after 60.
    report = place.load(mysql_url, table="old")
    assert (report.skipped, report.new, report.duplicate) == (30, 3, 0)


def test_rows_that_share_an_id_are_not_cut_by_a_batch(place, sql, mysql_url):
    sql(f"CREATE TABLE old (id INT NOT NULL AUTO_INCREMENT, {COLUMNS}, KEY (id))")
    sql("INSERT INTO old VALUES " + ",".join(f"({n // 3 + 1},'t{n}','a','u')" for n in range(12)))
    assert place.load(mysql_url, table="old", batch_rows=2).new == 12


def test_an_emptied_and_refilled_table_is_read_again(place, sql, mysql_url):
    sql(f"CREATE TABLE old (id INT PRIMARY KEY, {COLUMNS})")
    assert place.load(mysql_url, table="old").new == 0
    fill(sql, [1, 50_000])
    place.load(mysql_url, table="old")
    sql("UPDATE old SET title = CONCAT('other ', title)")
    assert place.load(mysql_url, table="old").new == 2


def test_a_table_with_no_growing_key_is_streamed(place, sql, mysql_url):
    sql(f"CREATE TABLE old (id VARCHAR(9), {COLUMNS})")
    fill(sql, range(1, 31))
    with pytest.raises(KeyboardInterrupt):
        place.load(mysql_url, table="old", batch_rows=4, on_progress=stop_after(4))
    report = place.load(mysql_url, table="old", batch_rows=4)
    assert (report.new, report.duplicate) == (26, 4)


def test_utf8_and_gbk_bytes_in_latin1_columns(place, sql, mysql_url):
    sql(f"CREATE TABLE old (id INT PRIMARY KEY, {COLUMNS}) CHARSET latin1")
    for n, title in enumerate(["Café €".encode("cp1252"), "你好".encode(), "世界和平".encode("gbk")], 1):
        sql(f"INSERT INTO old VALUES ({n}, _latin1 x'{title.hex()}', 'a', 'u')")
    report = place.load(mysql_url, table="old")
    assert [row.title for row in place.rows()] == ["Café €", "你好"]
    assert "--encoding gbk" in place.rejected(report)[0][1]
    place.load(mysql_url, table="old", encoding="gbk")
    assert place.rows()[-1].title == "世界和平"


def test_refusals_name_the_fix_and_no_password(place, sql, mysql_url, mysql_server):
    sql(f"CREATE TABLE old ({COLUMNS})")
    for url, table, message in [
        (mysql_url, None, "needs --table. Its tables are: 'old'"),
        (mysql_url, "x`; DROP TABLE old", "has no table"),
        (mysql_url.replace(mysql_server.PASSWORD, "wrong-pw"), "old", "Check the user and password"),
    ]:
        with pytest.raises(ConfigError, match=message) as refusal:
            place.load(url, table=table)
        assert "-pw" not in str(refusal.value)
