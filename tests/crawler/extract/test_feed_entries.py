import json
from datetime import date

import pytest

from shardcrawl.crawler.extract import Headers, Item, read
from shardcrawl.crawler.extract.rules import SiteRule, load_rules
from shardcrawl.pipelines.errors import ConfigError

SITE = "https://example.org"


def rss(*entries):
    items = "".join(f"<item><title>{title}</title><link>{link}</link></item>" for title, link in entries)
    return read(f"<rss><channel>{items}</channel></rss>".encode(), f"{SITE}/feed")


def times(items):
    return [item.published_at and item.published_at.isoformat() for item in items]


@pytest.mark.parametrize(
    "text",
    [
        "<rss><item><link>/1</link><pubDate>Wed, 01 May 2024 10:00:00 +0800</pubDate></item></rss>",
        "<rdf:RDF><item><link>/1</link><dc:date>2024-05-01T10:00+08:00</dc:date></item></rdf:RDF>",
        '<feed><entry><link href="/1"/><updated>2024-06-01T00:00:00Z</updated>'
        "<published>2024-05-01T10:00:00+08:00</published></entry></feed>",
        '{"version": "jsonfeed.org", "items": [{"url": "/1", "date_published": "2024-05-01T10:00+08:00"}]}',
        "<urlset><url><loc>/2</loc><lastmod>2024-06-01</lastmod></url><url><loc>/1</loc><news:news>"
        "<news:publication_date>2024-05-01T10:00:00+08:00</news:publication_date></news:news></url></urlset>",
    ],
)
def test_an_entry_has_its_published_time(text):
    assert times(read(text.encode(), f"{SITE}/feed").entries) == ["2024-05-01T10:00:00+08:00"]


def test_an_entrys_date_fills_in_for_a_page_that_has_none():
    hint = Item("Tides", [], f"{SITE}/1", date(2024, 5, 1))
    dated = b'<meta property="article:published_time" content="2024-04-30"><h1>Tides</h1>'
    assert times(read(b"<h1>Tides</h1>", hint.url, hint=hint).items) == ["2024-05-01"]
    assert times(read(dated, hint.url, hint=hint).items) == ["2024-04-30"]


def test_a_copied_entry_has_the_author_of_its_source():
    feed = (
        '<feed><author><name>Planet</name></author><entry><link href="/1"/>'
        "<source><author><name>Ann Lee</name></author></source></entry></feed>"
    )
    assert read(feed.encode(), f"{SITE}/feed").entries[0].authors == ["Ann Lee"]


@pytest.mark.parametrize("links", [("/log", "/log"), ("/log#v1", "/log#v2")])
def test_entries_that_share_a_page_are_items(links):
    page = rss(("One", links[0]), ("Two", links[1]), ("Two", links[1]), ("Own", "/own#ref=rss"))
    assert page.items == [Item("One", [], SITE + links[0]), Item("Two", [], SITE + links[1])]
    assert (page.entries, page.links) == ([Item("Own", [], f"{SITE}/own")], [f"{SITE}/own"])


def test_comments_are_no_posts():
    page = rss(("Comment by Bo", "/tides#comment-1"), ("Comment by Eve", "/tides#comment-2"))
    assert (page.items, page.entries) == ([], [Item("", [], f"{SITE}/tides")])


def rule_of(tmp_path, lines):
    (tmp_path / "sites.toml").write_text(f'[[site]]\nstart = "{SITE}"\n{lines}')
    return SiteRule.from_json(load_rules(tmp_path / "sites.toml")[0].to_json())


@pytest.mark.parametrize(("zone", "offset"), [("Europe/Berlin", "+02:00"), ("-03:30", "-03:30")])
@pytest.mark.parametrize("shown", ["<b>Up: 1.5.2024, 10:00</b>", '<b datetime="2024-05-01T10:00">May</b>'])
def test_a_rule_names_the_published_time_and_its_zone(tmp_path, shown, zone, offset):
    rule = rule_of(tmp_path, f'published = "b"\ntimezone = "{zone}"')
    html = f"<h1>Tides</h1><p>By Ann Lee, 2020-01-01</p>{shown}"
    page = read(html.encode(), f"{SITE}/p/1", Headers("text/html"), rule)
    assert (times(page.items), page.matched) == ([f"2024-05-01T10:00:00{offset}"], ["published"])


def test_an_api_gives_seconds_or_milliseconds(tmp_path):
    rows = [{"title": "T", "at": at} for at in (1714528800, 1714528800000, None)]
    page = read(json.dumps(rows).encode(), SITE, rule=rule_of(tmp_path, 'item = "$[*]"\npublished = "at"'))
    assert times(page.items) == ["2024-05-01T02:00:00+00:00", "2024-05-01T02:00:00+00:00", None]


@pytest.mark.parametrize("zone", ["Mars/Olympus", "+25:00", "../etc", "Asia"])
def test_an_unknown_zone_is_refused(tmp_path, zone):
    with pytest.raises(ConfigError, match="Asia/Shanghai"):
        rule_of(tmp_path, f'timezone = "{zone}"')
