from shardcrawl.crawler.cli.tables import table


def test_columns_line_up_in_chinese_too_and_a_cell_stays_on_its_line():
    assert table(("host", "rows"), [("例子.cn", 1200), ("a\nb", 7)]) == [
        "host      rows",
        "例子.cn  1,200",
        "a b          7",
    ]
    assert table(("host",), []) == []
