import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardcrawl.pipelines.clean import clean_author, clean_title, clean_url

awkward = st.text(
    st.sampled_from("ae中 \t\n\0\x1b\x85\xa0\u0301\u0323\u1100\u1161\u2000\u200b\u3000\ud83c\udf75")
)
texts = awkward | st.text(st.characters())


@pytest.mark.parametrize(
    ("given_title", "cleaned"),
    [
        ("  你好\u3000\u3000世界\r\n", "你好 世界"),
        ("Cafe\u0301\xa0noir", "Café noir"),
        ("\ufeffa\0b\u200bc\x1b", "abc"),
        ("half \ud83c, whole \ud83c\udf75", "half \ufffd, whole 🍵"),
        ("&amp;lt; stays", "&amp;lt; stays"),
        ("Ｆｕｌｌ，👩\u200d💻", "Ｆｕｌｌ，👩\u200d💻"),
        (["Split ", " headline"], "Split headline"),
        ("标题".encode(), "标题"),
        (1984, "1984"),
        (float("nan"), ""),
        ("x" * 999 + " tail", "x" * 999),
        ("长" * 5000, "长" * 1000),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_titles(given_title, cleaned):
    assert clean_title(given_title) == cleaned


@pytest.mark.parametrize(
    ("author", "cleaned"),
    [
        (None, ""),
        ([], ""),
        ([" 张三", "", None, "Ann  Lee", "张三"], "张三; Ann Lee"),
        ({"b", "c", "a"}, "a; b; c"),
        ([{"@type": "Person", "name": "Ann"}], "Ann"),
    ],
)
def test_authors(author, cleaned):
    assert clean_author(author) == cleaned


def test_a_url_is_trimmed_and_otherwise_kept():
    assert clean_url(["", " http://a.org/Cafe\u0301 x?q=1\n", "second"]) == "http://a.org/Cafe\u0301 x?q=1"
    assert clean_url("http://a.org/a\0b\nc") == "http://a.org/a%00b%0Ac"


@given(texts, st.sampled_from([0, 997]))
def test_cleaning_twice_changes_nothing(text, padding):
    for clean in (clean_title, clean_author, clean_url):
        once = clean("x" * padding + text)
        assert clean(once) == once
        assert b"\0" not in once.encode()
    assert unicodedata.is_normalized("NFC", clean_title(text))
