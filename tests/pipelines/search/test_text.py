import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardcrawl.pipelines.search.text import Clause, highlight, parse, tokens


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("数据库", "数据 据库 库"),
        ("Python入门，第3章", "python 入门 门 第 3 章"),
        ("ＭｙＳＱＬ　８", "mysql 8"),
        ("Café STRASSE Straße", "cafe strasse strasse"),
        ("C++11, C# and C", "c++ 11 c# and c"),
        ("Python3教程 2nd", "python 3 教程 程 2 nd"),
        ("snake_case node.js", "snake case node js"),
        ("𠮷野 🍵", "𠮷野 野 🍵"),
        ("ｶﾞｲﾄﾞ", "ガイ イド ド"),
        ("हिन्दी भाषा", "हिन्दी भाषा"),
        ("soft\u00adhyphen", "softhyphen"),
        ("?! …", ""),
    ],
)
def test_tokens(text, expected):
    assert tokens(text) == expected.split()


def test_a_query_is_words_runs_and_quoted_phrases():
    assert parse('Redis数据库 猫 “big data” redis "') == [
        Clause(("redis",), open_end=False),
        Clause(("数据", "据库"), open_end=False),
        Clause(("猫",), open_end=True),
        Clause(("big", "data"), open_end=False),
    ]


@pytest.mark.parametrize(
    ("text", "query", "expected"),
    [
        ("分布式数据库入门", "数据库", "分布式[数据库]入门"),
        ("数据和据库", "数据库", "数据和据库"),
        ("小猫和熊猫", "猫", "小[猫]和熊[猫]"),
        ("ＭｙＳＱＬ, mysqld", "mysql", "[ＭｙＳＱＬ], mysqld"),
        ("Straße ﬁne Cafe\u0301!", "strasse fine cafe", "[Straße] [ﬁne] [Cafe\u0301]!"),
        ("ｶﾞｲﾄﾞ本", "ガイド", "[ｶﾞｲﾄﾞ]本"),
        ("big, data; data", '"big data"', "[big, data]; data"),
    ],
)
def test_highlight_marks_the_original_text(text, query, expected):
    pieces = highlight(text, parse(query))
    assert "".join(f"[{piece}]" if hit else piece for piece, hit in pieces) == expected


@given(st.text())
def test_any_text_is_highlighted_without_change(text):
    assert "".join(piece for piece, _ in highlight(text, parse(text))) == text
