import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardcrawl.crawler.extract.urls import canonical, skip_cause, start_url
from shardcrawl.pipelines.errors import ConfigError


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("HTTP://Example.ORG:80/a/../b#c", "http://example.org/b"),
        ("https://例子.测试/潮", "https://xn--fsqu00a.xn--0zwm56d/%E6%BD%AE"),
        ("http://a.example/%e6%bd%ae%7e%2f", "http://a.example/%E6%BD%AE~%2F"),
        ("http://a.example/?b=2&utm_source=x&a=1&fbclid=y&spm=1.2", "http://a.example/?b=2&a=1"),
        (f"http://a.example/?sid={'0f' * 16}", "http://a.example/"),
        ("http://a.example/?sid=7&s=tides&from=2020", "http://a.example/?sid=7&s=tides&from=2020"),
        ("http://a.example/a;jsessionid=1F?PHPSESSID=x", "http://a.example/a"),
        ("http://ann:secret@a.example/@ann", "http://a.example/@ann"),
        ("http://0x7f.1/", "http://127.0.0.1/"),
        ("ftp://a.example/", None),
        ("javascript:void(0)", None),
        ("http://", None),
        ("/relative", None),
    ],
)
def test_canonical(url, expected):
    assert canonical(url) == expected


PARTS = [
    "/",
    ".",
    "..",
    "?",
    "&",
    "#",
    "%",
    "%2e",
    "%41",
    "%25",
    "4",
    "a",
    " ",
    "@",
    "潮",
    ";sid=1",
    "utm_a=1",
    "\\",
]


@given(st.lists(st.sampled_from(PARTS) | st.text(max_size=2), max_size=12).map("".join))
def test_canonical_twice_changes_nothing(href):
    url = canonical(href, "http://a.example/b/c")
    assert url is None or canonical(url) == url


@pytest.mark.parametrize(
    ("typed", "url"),
    [
        (" example.org/blog ", "https://example.org/blog"),
        ("example.org:443", "https://example.org/"),
        ("example.org:8080", "http://example.org:8080/"),
        ("localhost", "http://localhost/"),
        ("127.0.0.1:8000/a", "http://127.0.0.1:8000/a"),
        ("[::1]", "http://[::1]/"),
        ("http://example.org", "http://example.org/"),
    ],
)
def test_start_url(typed, url):
    assert start_url(typed) == url


@pytest.mark.parametrize(
    "typed",
    ["", "/blog", "./a.html", "htp://a.example", "http//a.example", "file:///a", "a b",
     "http://a:99999", "a,b", "http://ann:secret@a.example/", "ann:secret@a.example"],
)  # fmt: skip
def test_a_bad_start_url_is_refused_without_its_password(typed):
    with pytest.raises(ConfigError) as refusal:
        start_url(typed)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("/" + "a" * 200, "url_too_long"),
        ("/a.PDF?x=1", "not_a_page"),
        ("/src.tar.gz", "not_a_page"),
        ("/static/app.js", "not_a_page"),
        ("/wp-login.php?redirect_to=x", "action"),
        ("/account/logout", "action"),
        ("/post/?replytocom=5", "action"),
        ("/member.php?mod=logging&action=logout", "action"),
        ("/posts/5/edit", "action"),
        ("/a/more/more/more/more/", "repeating_path"),
        ("/a/b/a/b/a/b/a/b/", "repeating_path"),
        ("/?a=1&a=1&a=1&a=1", "repeating_query"),
        ("/sitemap.xml.gz", None),
        ("/blog/learning-vue.js", None),
        ("/blog/how-to-login", None),
        ("/2024/05/report/", None),
        ("/01/01/01/01/", None),
        ("/forum.php?mod=viewthread&tid=5", None),
    ],
)
def test_skip_cause(path, cause):
    assert skip_cause(f"http://example.zip{path}", 200) == cause
