"""No input makes the readers raise."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import fuzz_pages, read_speed
from shardcrawl.crawler.extract import Headers, extract, read

URL = "https://example.org/p/1"
STARTS = [b"", b"<html>", b"<h1>", b"<rss>", b"<urlset><loc>", b"{", b"\x1f\x8b", b"\xff\xfe", b"http://"]


@given(
    st.sampled_from(STARTS),
    st.binary(),
    st.builds(Headers, st.just("text/html") | st.text(), st.text(), st.text(), st.text()),
)
def test_any_bytes_and_headers(start, body, headers):
    fuzz_pages.check(read(start + body, URL, headers, keep_all=True), URL)


@given(st.text(st.characters()), st.text(st.characters()))
def test_any_text_and_url(text, url):
    found = extract(f"<title>{text}</title><h1>{text}</h1><p class=author>{text}", url)
    assert found.title == found.title.strip()
    assert all(name.encode() for name in found.authors)


def test_mutated_pages_feeds_and_rules():
    assert fuzz_pages.fuzz(seed=0, rounds=300, seconds=math.inf, slow_seconds=math.inf) == (300, {})


@pytest.mark.parametrize("shape", read_speed.SHAPES)
def test_hostile_shapes(shape):
    made = read_speed.SHAPES[shape](3000)
    fuzz_pages.check(read(made if isinstance(made, bytes) else made.encode(), URL, Headers("text/html")), URL)
