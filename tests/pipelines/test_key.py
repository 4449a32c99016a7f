import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardcrawl.pipelines.hosts import host_of
from shardcrawl.pipelines.key import make_key


def test_the_key_never_changes():
    # printf 'ad\nmin' | sha1sum
    assert make_key("ad", "min", "") == (8483, "7a57a5a743894a0e", 0x9C532F81446D2CA)
    # printf 'admin\n\nexample.org' | sha1sum
    assert make_key("admin", "", "http://example.org/") == (8483, "7a57a5a743894a0e", 0x388AF24CEABB7F7)


def test_the_url_counts_only_without_an_author():
    assert make_key("About", "Ann", "http://a.org/") == make_key("About", "Ann", "http://b.org/")
    here = make_key("About", "", "http://a.org/about")
    assert here == make_key("About", "", "https://WWW.A.org:443/other")
    assert here != make_key("About", "", "http://b.org/about")
    assert here != make_key("About", "", "http://a.org:8080/about")


@pytest.mark.parametrize(
    ("url", "host"),
    [
        ("HTTPS://user:p@ss@WWW.Example.ORG.:8080/a?b#c", "www.example.org"),
        ("http://例子.测试/", "xn--fsqu00a.xn--0zwm56d"),
        ("http://[::1]:8000/", "[::1]"),
        ("http://[::1]/", "[::1]"),
        ("//a.org?x", "a.org"),
        ("/relative", ""),
        ("", ""),
    ],
)
def test_hosts(url, host):
    assert host_of(url) == host


@given(st.text())
def test_any_text_has_a_storable_host(text):
    host = host_of("http://" + text * 40)
    assert host.isascii() and len(host) <= 255
