import gzip
import json
import tracemalloc
from datetime import datetime

import pytest

from shardcrawl.crawler.extract import Headers, Item, Limits, read

URL = "https://example.org/blog/tides"
POST = '<h1>Tides</h1><p class="byline">By Ann Lee</p><p>The water came in slowly.</p>'
HTML = Headers("text/html")


def page_of(text, headers=HTML, url=URL, **options):
    return read(text if isinstance(text, bytes) else text.encode(), url, headers, **options)


def paths(page):
    return [link.removeprefix("https://example.org") for link in page.links]


def test_links_are_resolved_as_a_browser_does():
    page = page_of(
        '<base href="/docs/"><base href="/no/"><link rel="next" href="2"><link rel="stylesheet" href="s.css">'
        '<a href=" a\n#x">1</a><a href="a?utm_source=x">2</a><A HREF=..\\b>3</A>'
        '<a href="mailto:a@b">4</a><a>5</a>'
        '<a href="?x=1&amp;copy=2">6</a><!-- <a href="no"> --><script>"<a href=no>"</script>'
        '<iframe src="frame"></iframe><map><area href="//example.org/area"></map>'
        '<a href="/blog/tides">self</a>'
    )
    assert paths(page) == ["/docs/a", "/b", "/docs/?x=1&copy=2", "/docs/frame", "/area", "/docs/2"]


def test_cached_links_never_leak_between_pages():
    html = '<a href="x"></a><a href="/x"></a><a href="?q=1"></a><a href=" ?q=2"></a><a href="http:y"></a>'
    for base in (
        "http://a.example/1/a",
        "http://a.example/1/b",
        "http://a.example/2/",
        "http://b.example/1/a",
    ):
        folder = base.rpartition("/")[0]
        expected = [f"{folder}/x", f"{base[:16]}/x", f"{base}?q=1", f"{base}?q=2", f"{folder}/y"]
        assert page_of(html, url=base).links == expected


@pytest.mark.parametrize(
    "paragraphs", [1, 1000, 20_000], ids=["one tree", "a short tree", "too large a tree"]
)
@pytest.mark.parametrize("tail", ["", '<p class="author-note"></p>'])
def test_the_end_of_a_long_page_gives_the_same_links(paragraphs, tail):
    end = (
        "<a class='x' href='/a#top'>1</a><A\nHREF=/b>2</A>"
        '<a title="href=\'/no\'>" href="/c?x=1&#38;y=2&amp;z">3</a>'
        '<!-- <a href="/no"> --><script>"<a href=/no>"</script><a data-href="/no"></a>'
        '<iframe src="/d"></iframe>'
    )
    page = page_of(
        f"<title>Tides | Notes</title>{POST}{'<p>More words about the tide.</p>' * paragraphs}{end}{tail}"
    )
    assert paths(page) == ["/a", "/b", "/c?x=1&y=2&z", "/d"]
    assert page.items == [Item("Tides", ["Ann Lee"], URL)]


def test_a_byline_at_the_end_of_a_long_page_is_found():
    text = "<p>More words about the tide.</p>" * 2000
    assert page_of(f'<title>Tides | Notes</title><h1>Tides</h1>{text}<p class="author">Bo</p>').authors == [
        "Bo"
    ]


def test_a_page_nested_too_deep_keeps_its_post_and_links():
    page = page_of("<div>" * 5000 + POST + '<a href="/a">1</a>')
    assert (page.items, paths(page)) == ([Item("Tides", ["Ann Lee"], URL)], ["/a"])


def test_links_past_the_limit_are_counted():
    page = page_of("".join(f'<a href="/{n}">x</a>' for n in range(30)), limits=Limits(links=10))
    assert (len(page.links), page.skipped) == (10, {"too_many_links": 20})


@pytest.mark.parametrize(
    ("href", "url"),
    [
        ("/p/7?utm_medium=x", "https://example.org/p/7"),
        ("http://www.example.org/p/7", "http://www.example.org/p/7"),
        ("https://other.example/p/7", URL),
        ("/", URL),
    ],
)
def test_rel_canonical_holds_on_the_same_site(href, url):
    assert page_of(f'<link rel="canonical" href="{href}">{POST}').items[0].url == url
    assert page_of(POST, Headers("text/html", link=f'<{href}>; rel="canonical"')).items[0].url == url


@pytest.mark.parametrize(
    ("meta", "header", "stored", "followed"),
    [
        ("NOINDEX, follow", "", False, True),
        ("index,nofollow", "", True, False),
        ("none", "", False, False),
        ("max-image-preview: none", "max-image-preview:none", True, True),
        ("", "noindex", False, True),
        ("", "otherbot: noindex, nofollow", True, True),
        ("", "otherbot: noindex\nnofollow", True, False),
        ("", "shardcrawl: none", False, False),
    ],
)
def test_robots_directives(meta, header, stored, followed):
    page = page_of(
        f'<meta name="Robots" content="{meta}">{POST}<a href="/a">1</a>', Headers("text/html", header)
    )
    assert (bool(page.items), bool(page.links)) == (stored, followed)


@pytest.mark.parametrize("content", ["0;url=/new", "0; URL='/new'", "3,/new", "0 ; url = /new"])
def test_a_prompt_refresh_is_a_redirect(content):
    by_meta = page_of(f'<meta http-equiv="Refresh" content="{content}">{POST}')
    for page in (by_meta, page_of(POST, Headers("text/html", refresh=content))):
        assert (page.redirect, paths(page), page.items) == ("https://example.org/new", ["/new"], [])


@pytest.mark.parametrize(
    "tag",
    [
        '<meta http-equiv="refresh" content="3">',
        '<meta http-equiv="refresh" content="600;url=/new">',
        '<noscript><meta http-equiv="refresh" content="0;url=/new"></noscript>',
    ],
)
def test_other_refreshes_leave_the_post(tag):
    page = page_of(tag + POST)
    assert page.items and not page.redirect


def test_feeds_of_posts_are_found_and_feeds_of_comments_are_not():
    links = "".join(
        f'<link rel="alternate" type="application/rss+xml" href="{href}">'
        for href in ("/feed/", "/comments/feed/")
    )
    assert paths(page_of(f"{links}<h1>Notes</h1>", url="https://example.org/")) == ["/feed/"]
    post = page_of(links + POST)
    assert (post.feeds, post.links) == (["https://example.org/feed/"], [])


SITEMAP = (
    '<?xml version="1.0"?><!-- <html> --><urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">'
    "<url><loc> https://example.org/a?x=1&amp;y=2 </loc><image:image><image:loc>https://example.org/i</image:loc>"
    "</image:image></url><url><loc><![CDATA[https://example.org/b]]></loc></url></urlset>"
)


@pytest.mark.parametrize("content_type", ["", "text/html", "text/plain", "application/octet-stream"])
@pytest.mark.parametrize(
    "body",
    [
        SITEMAP.encode(),
        SITEMAP.encode("utf-16"),
        gzip.compress(SITEMAP.encode()),
        gzip.compress(SITEMAP[:150].encode()) + gzip.compress(SITEMAP[150:].encode()) + b"junk",
        SITEMAP.replace("urlset", "sitemapindex").encode(),
        SITEMAP.replace("<loc", "<s:loc").replace("<urlset", "<s:urlset").encode(),
        b"\xef\xbb\xbfhttps://example.org/a?x=1&y=2\r\n\r\nhttps://example.org/b",
    ],
)
def test_sitemaps(body, content_type):
    page = page_of(body, Headers(content_type, "noindex"))
    assert (page.kind, paths(page)) == ("sitemap", ["/a?x=1&y=2", "/b"])


def test_a_zipped_sitemap_is_cut_at_the_limit():
    page = page_of(gzip.compress(SITEMAP.encode() + b" " * 5_000_000), limits=Limits(unzipped_bytes=1000))
    assert (len(page.links), page.skipped) == (2, {"too_large_unzipped": 1})


FEEDS = {
    "Atom with a default namespace": """<?xml version="1.0"?>
    <feed xmlns="http://www.w3.org/2005/Atom" xml:base="/p/">
        <title>Notes</title><author><name>张三</name></author>
        <entry><title type="html">Salt &amp;amp; &lt;b>sea&lt;/b></title><link rel="replies" href="no"/>
        <link href="1"/>
        <author><name>Ann Lee</name><uri>http://a.example/</uri></author><author>
        <name>Bo Chen</name></author></entry>
        <entry><source><title>No</title></source><title type="xhtml"><div>潮<b>汐</b></div></title>
        <link rel="alternate" href="2"/></entry></feed>""",
    "RSS with an unusual prefix": """<rss xmlns:who="http://purl.org/dc/elements/1.1/"><channel><title>Notes</title>
        <item><media:title>No</media:title><title>Salt &amp; sea</title><link>/p/1?utm_source=rss</link>
        <who:creator><![CDATA[Ann Lee]]></who:creator><who:creator><![CDATA[Bo Chen]]></who:creator></item>
        <item><title><![CDATA[潮汐]]></title><guid>https://example.org/p/2</guid>
        <author>z@example.org (张三)</author></item></channel></rss>""",
    "RSS that is not well-formed": """\n<?xml version="1.0"?><rss><channel><item><title>Salt & sea</title>
        <description>a<br>b</description><link>/p/1</link><author>Ann Lee and Bo Chen</author>
        <item><title>潮汐&nbsp;</title><link>/p/2</link><author>张三</author>""",
    "RSS 1.0": """<rdf:RDF><channel><title>Notes</title></channel>
        <item><title>Salt &#38; sea</title><link>/p/1</link><dc:creator>Ann Lee, Bo Chen</dc:creator></item>
        <item><title>潮汐</title><link>/p/2</link><dc:creator>张三</dc:creator></item></rdf:RDF>""",
    "JSON Feed": json.dumps(
        {
            "version": "https://jsonfeed.org/version/1.1",
            "author": {"name": "张三"},
            "items": [
                {"url": "/p/1", "title": "Salt & sea", "authors": [{"name": "Ann Lee"}, {"name": "Bo Chen"}]},
                {"id": "https://example.org/p/2", "title": "潮汐"},
                {"id": 3},
            ],
        }
    ),
}


@pytest.mark.parametrize("content_type", ["", "text/html", "application/xml"])
@pytest.mark.parametrize("feed", FEEDS.values(), ids=FEEDS)
def test_feeds(feed, content_type):
    page = page_of(feed, Headers(content_type))
    assert page.entries == [
        Item("Salt & sea", ["Ann Lee", "Bo Chen"], "https://example.org/p/1"),
        Item("潮汐", ["张三"], "https://example.org/p/2"),
    ]
    assert (page.kind, page.items, paths(page)) == ("feed", [], ["/p/1", "/p/2"])


def test_a_feed_cannot_define_entities():
    feed = '<!DOCTYPE rss [<!ENTITY a "boom">]><rss><item><title>&a;</title><link>/1</link></item>'
    assert page_of(feed, Headers()).entries[0].title == "&a;"


def test_a_hint_only_fills_in():
    hint = Item("Tides (updated)", ["Feed Writer"], URL)
    assert page_of(POST, hint=hint).items == page_of(POST).items
    assert page_of("<h1>Tides</h1>", hint=hint).items == [Item("Tides", ["Feed Writer"], URL)]
    assert page_of('<div id="app"></div>', hint=hint).items == [hint]
    assert page_of('<title>Example.org</title><div id="app"></div>', hint=hint).items == [hint]
    assert page_of("<h1>Page not found</h1>", hint=hint).items == []
    assert page_of("<h1>Sea</h1>", url="https://example.org/tags/sea/", hint=hint).items == []


@pytest.mark.parametrize(
    ("shown", "stored"),
    [
        ("May 1, 2024", "2024-05-01T23:30:00-04:00"),
        ("April 2, 2024", "2024-04-02"),
        ("2024-05-01T08:00:00Z", "2024-05-01T08:00:00+00:00"),
    ],
)
def test_a_feed_gives_the_hour_of_the_day_that_a_page_shows(shown, stored):
    hint = Item("Tides", [], URL, datetime.fromisoformat("2024-05-01T23:30:00-04:00"))
    page = page_of(POST.replace("</h1>", f"</h1><p>Published {shown}</p>"), hint=hint)
    assert page.items[0].published_at.isoformat() == stored


@pytest.mark.parametrize("body", [b"%PDF-1.7 <h1>x</h1>", b"\x89PNG\r\n", b"just words", b""])
def test_what_is_no_page(body):
    page = page_of(body, Headers("application/octet-stream"))
    assert (page.kind, page.items, page.skipped) == ("other", [], {"not_a_page": 1})


TEXTS = {
    "gbk": "潮汐的成因与规律，朱镕基也在看",
    "gb18030": "𠮷野的潮汐笔记：今天的海水很大",
    "big5": "潮汐的成因與規律，我們在這裡說明",
    "cp932": "潮の満ち引きはなぜ起こるのか①",
    "euc_jp": "潮の満ち引きはなぜ起こるのか",
    "euc_kr": "밀물과 썰물은 왜 일어나는 것일까 하는 이야기입니다",
    "cp1251": "Почему на море бывают приливы и отливы, и как их можно предсказать заранее",
    "cp1252": "Gezeiten für Anfänger – „schön“ erklärt",
    "utf-8": "潮汐 🌊 für alle",
}


CHINESE_TITLES = ["潮汐", "张三", "联通", "第7篇 潮汐的成因", "海水慢慢地涨上来，到傍晚又退了下去"]


@pytest.mark.parametrize("encoding", TEXTS)
def test_text_is_read_by_its_label_or_else_by_its_bytes(encoding):
    html = f"<h1>{TEXTS[encoding]}</h1><p>{TEXTS[encoding]}</p>"
    label = {"cp932": "shift_jis"}.get(encoding, encoding.replace("_", "-"))
    for meta, header in ((label, ""), ("latin2", label), ("", ""), ("nonsense", "base64")):
        body = f'<meta charset="{meta}">{html}'.encode(encoding)
        assert page_of(body, Headers(f"text/html; charset={header}")).title == TEXTS[encoding]


@pytest.mark.parametrize(
    ("body", "label", "title"),
    [
        ("\ufeff<h1>潮汐</h1>".encode(), "gbk", "潮汐"),
        ("<h1>潮汐</h1>".encode("utf-16"), "utf-8", "潮汐"),
        (b"<h1>\x80" + "①镕𠮷</h1>".encode("gb18030"), "gb2312", "€①镕𠮷"),
        (b"<h1>\xa3\xe1\xc6\xa1\xf9\xd6\x9d\xef</h1>", "big5", "€①碁嘅"),
        ("<h1>„Café“</h1>".encode("cp1252"), "iso-8859-1", "„Café“"),
        ("<h1>Łódź</h1>".encode("iso8859-2"), "iso-8859-2", "Łódź"),
        ("<h1>潮汐的成因</h1><p>海水".encode()[:-1], "utf-8", "潮汐的成因"),
    ],
)
def test_a_label_means_what_it_means_to_a_browser(body, label, title):
    assert page_of(body, Headers(f"text/html; charset={label}")).title == title


@pytest.mark.parametrize("header", ["", "gb2312", "utf-8", "iso-8859-1"])
@pytest.mark.parametrize("meta", ["", "gbk", "utf-8", "iso-8859-1"])
@pytest.mark.parametrize(
    ("encoding", "titles"), [("gbk", CHINESE_TITLES), ("utf-8", [*CHINESE_TITLES, "Café"])]
)
def test_no_label_or_a_wrong_one_does_not_garble_a_page(header, meta, encoding, titles):
    for title in titles:
        body = f'<meta charset="{meta}"><title>{title}</title><h1>{title}</h1>'.encode(encoding)
        assert page_of(body, Headers(f"text/html; charset={header}")).title == title


def test_a_query_is_sent_in_the_encoding_of_its_page():
    page = page_of('<meta charset="gbk"><a href="/潮?q=潮">潮汐的成因</a>'.encode("gbk"))
    assert paths(page) == ["/%E6%BD%AE?q=%B3%B1"]


def test_a_gzip_bomb_is_stopped_in_little_memory_and_the_limit_is_named():
    bomb = gzip.compress(POST.encode()) + gzip.compress(b" " * 10_000_000) * 30
    tracemalloc.start()
    try:
        page = page_of(bomb)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (page.items, page.skipped) == ([], {"too_large_unzipped": 1}) and "SITEMAP_MAXSIZE" in page.why
    assert peak_bytes < 40_000_000
