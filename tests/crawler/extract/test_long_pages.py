"""A large page is read only in part, and nothing that matters may be lost by that."""

import gc

import pytest
from selectolax.lexbor import LexborHTMLParser

from shardcrawl.crawler.extract import Headers, read

URL = "https://example.org/2024/05/tides"
TEXT = f"<p>{'The water came in slowly, and went out again before evening. ' * 8}</p>"
SCRIPT = f"<script>{'count(1 < 2);' * 3000}</script>"
BYLINE = '<p class="byline">By Ann Lee</p>'


def page(head="", below=BYLINE, end=""):
    return (
        f'<title>Tides | Example</title>{head}<a href="/first">First</a>{SCRIPT}'
        f'<article><h1>Tides</h1>{below}{TEXT * 60}{end}</article><a href="/last">Last</a>'
    ).encode()


@pytest.mark.parametrize(
    "html",
    [
        page(head='<meta name="description" content="On <script> and <!-- in pages">'),
        page(head="<textarea><script></textarea>"),
        page(head="<script>old()</SCRIPT>"),
        page(head="<SCRIPT><!--\nold()</SCRIPT>"),
        page(head="<!-- <script> <h1>Old</h1> -->"),
        page(head="<!-->"),
        page(head='<script>write("<h1>Ad</h1><a href=/ad>")</script>'),
        page(below="", end=BYLINE),
        page(below="", end="<p>Posted by Ann Lee</p>"),
        page(below="", end="<p>Author: Ann Lee</p>"),
        page(below="", end='<p>An author wrote this.</p><span class="postAuthor">Ann Lee</span>'),
        page(below="", end='<div class="autor">Ann Lee</div>'),
        page(head='<link rel="author" href="/about">', below="", end='<b class="Author">Ann Lee</b>'),
        page(
            below="", end='<script type="application/ld+json">{"@type":"Article","author":"Ann Lee"}</script>'
        ),
        page(end="<script>never_closed("),
    ],
    ids=range(15),
)
def test_nothing_is_lost(html):
    found = read(html, URL, Headers("text/html"))
    assert (found.title, found.authors) == ("Tides", ["Ann Lee"])
    last = [] if b"never_closed" in html else ["https://example.org/last"]
    assert found.links == ["https://example.org/first", *last]


def test_a_late_robots_tag_holds():
    assert not read(page(end='<meta name="robots" content="noindex">'), URL, Headers("text/html")).items


def test_a_page_that_is_kept_does_not_keep_its_tree():
    def trees():
        return sum(isinstance(each, LexborHTMLParser) for each in gc.get_objects())

    gc.collect()
    gc.disable()
    try:
        before, held = trees(), LexborHTMLParser("<p>")
        found = read(page(), URL, Headers("text/html"))
        assert trees() == before + 1, held
    finally:
        gc.enable()
    assert found.title_candidates[0].text == "Tides"
