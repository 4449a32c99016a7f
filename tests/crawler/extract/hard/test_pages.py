"""What `read` makes of pages that hide their post, lead away, or stand in for another."""

import json
from datetime import date
from urllib.parse import quote

import pytest

from shardcrawl.crawler.extract import Headers, read
from shardcrawl.crawler.extract.model import Wall
from shardcrawl.crawler.extract.rules import SiteRule
from shardcrawl.crawler.extract.urls import canonical, path_and_query
from tests.support.scripted import shell
from tests.support.site import listing, page, post

SITE = "https://example.org"
TIDES = {"title": "Salt &amp; tides", "slug": "tides", "author": {"name": "Ann Lee"}, "date": "2024-05-01"}


def read_at(path, html, encoding="utf-8", **options):
    return read(html.encode(encoding), SITE + path, Headers(f"text/html; charset={encoding}"), **options)


def json_script(name, value):
    return f'<div id="app"></div><script id="{name}" type="application/json">{json.dumps(value)}</script>'


STATES = {
    "Next.js": shell(body=json_script("__NEXT_DATA__", {"props": {"pageProps": {"post": TIDES}}})),
    "an assignment": shell(
        f'window.__INITIAL_STATE__ = {json.dumps({"a": [TIDES]})[:-1]}, "b": undefined}};'
    ),
    "JSON.parse": shell(f"window.__DATA__ = JSON.parse({json.dumps(json.dumps({'post': TIDES}))})"),
    "Nuxt": shell(
        body=json_script(
            "__NUXT_DATA__",
            [
                ["Reactive", 1],
                {"title": 2, "slug": 3, "author": 4, "date": 5, "self": 1},
                "Salt & tides",
                "tides",
                "Ann Lee",
                ["Date", "2024-05-01"],
            ],
        )
    ),
    "Apollo": shell(
        "window.__APOLLO_STATE__="
        + json.dumps({"Post:1": TIDES | {"author": {"__ref": "User:1"}}, "User:1": {"name": "Ann Lee"}})
    ),
    "a variable": shell(f"var pageData = {json.dumps({'post': TIDES})};"),
    "escaped": shell(body=f'<script type="application/json">{quote(json.dumps({"post": TIDES}))}</script>'),
    "Next.js, streamed": "".join(
        shell(f"self.__next_f.push([1,{json.dumps(piece)}])")
        for piece in ('1:I[5,[]]\n2:["$","$L1",nu', f"ll,{json.dumps({'post': TIDES})}]\n")
    ),
    "Inertia": shell(body=f"<div id='app' data-page='{json.dumps({'props': {'post': TIDES}})}'></div>"),
}


@pytest.mark.parametrize("name", STATES)
def test_a_post_is_read_from_embedded_state(name):
    found = read_at("/blog/tides", STATES[name])
    assert found.items == [("Salt & tides", ["Ann Lee"], f"{SITE}/blog/tides")]
    assert (found.items[0].published_at, found.scripted) == (date(2024, 5, 1), "")


def test_a_listings_state_gives_links_and_no_post():
    posts = [{"title": f"Post {n}", "id": n, "url": f"/p/{n}", "author": "Ann Lee"} for n in (1, 2)]
    found = read_at("/page/2", shell(body=json_script("state", {"posts": posts})))
    assert (found.items, found.links, found.scripted) == ([], [f"{SITE}/p/1", f"{SITE}/p/2"], "")
    assert read_at("/", shell(body=json_script("state", {"posts": posts, "hasMore": True}))).scripted
    slugs = json_script("state", [{"title": "A", "slug": "a"}, {"title": "B", "slug": "b"}])
    assert read_at("/", listing(["/blog/a/"]) + slugs).links == [f"{SITE}/blog/a/", f"{SITE}/blog/b/"]


def test_wordpress_and_discourse_list_their_posts():
    def listed(url, data, link=""):
        found = read(json.dumps(data).encode(), url, Headers("application/json", link=link))
        return found.links, [each.url for each in found.next], found.items

    api = read_at("/", page("Notes", head='<link rel="https://api.w.org/" href="/?rest_route=/">')).api
    assert api == f"{SITE}/?rest_route=/wp/v2/posts&per_page=100&_fields=link&page=1"
    assert listed(api, [{"link": f"{SITE}/a"}], "<x>; rel=next") == ([f"{SITE}/a"], [api[:-1] + "2"], [])
    assert listed(api, [{"link": f"{SITE}/a"}]) == ([f"{SITE}/a"], [], [])
    api = read_at("/", page("Forum", head='<meta name="generator" content="Discourse 3.2">')).api
    topics = {"topic_list": {"topics": [{"id": 7, "slug": "tides"}], "more_topics_url": "/latest?page=1"}}
    assert listed(api, topics) == ([f"{SITE}/t/tides/7"], [api[:-1] + "1"], [])


@pytest.mark.parametrize(
    ("code", "target"),
    [
        ("location.href = '/new?a=1&b=2'", "/new?a=1&b=2"),
        ('window.location.replace("\\/new")', "/new"),
        ("var to = '/new'; top.location = to;", "/new"),
        ("setTimeout(function () { location.assign('/new' + location.hash) }, 2000)", "/new"),
        ("window.onload = function () { document.location = '/new' }", "/new"),
        ("location = '/s?q=潮汐'", "/s?q=%B3%B1%CF%AB"),
        ("setTimeout(() => location = '/new', 60000)", None),
        ("if (isPhone) location.href = '/m/'", None),
        ("function go() { location.href = '/new' }", None),
        ("button.addEventListener('click', () => location.href = '/new')", None),
        ("location.href = '/new/' + id", None),
        ("// location.href = '/new'", None),
    ],
)
def test_a_script_that_leaves_at_load_is_a_redirect(code, target):
    assert read_at("/old", shell(code, body="<p>Moved.</p>"), "gbk").redirect == (target and SITE + target)


def test_a_refresh_is_encoded_as_a_browser_would():
    tag = '<meta http-equiv="refresh" content="0; url=/潮/it\'s?q=潮">'
    assert read_at("/", tag, "gbk").redirect == f"{SITE}/%E6%BD%AE/it's?q=%B3%B1"
    header = "0;url=/潮".encode("gbk").decode("latin-1")
    assert read(b"<p>", SITE, Headers("text/html", refresh=header)).redirect == f"{SITE}/%B3%B1"


@pytest.mark.parametrize(
    ("body", "wall"),
    [
        ("<h1>Easy there</h1><p>Too many visits, try later.</p>", Wall.THROTTLE),
        ("<h1>温馨提示</h1><p>您的访问过于频繁，请稍后再试。</p>", Wall.THROTTLE),
        ("<h1>Before you continue</h1><p>We use cookies.</p><button>Accept all</button>", Wall.CONSENT),
        ("<div id=cookie-wall>This site uses cookies. <button>OK</button></div>", Wall.CONSENT),
        ("<h1>Members</h1><p>Please log in to read this.</p>", Wall.LOGIN),
        ("<h1>Just a moment...</h1><script>window._cf_chl_opt = {}</script>", Wall.CHALLENGE),
        ("<script>document.cookie = 'ok=1'; location.reload()</script>", Wall.CHALLENGE),
        ("<h1>Sunset</h1><p>A photo.</p><div class=cookie-bar>We use cookies. <a>Accept</a></div>", None),
        ("<h1>Sunset</h1><p>A photo.</p><p>Please log in to comment.</p>", None),
        ("<h1>Page not found</h1><p>Try again later.</p>", None),
    ],
)
def test_a_wall_is_known_by_its_wording(body, wall):
    found = read_at("/2024/05/sunset-at-sea", f"<meta name=author content=Owner><body>{body}")
    assert found.wall is wall and not (wall and found.items)


def test_a_signed_post_is_no_wall_whatever_it_says():
    assert read_at("/a/1", page("Too many requests", "Ann Lee")).items


def test_one_short_page_has_one_checksum_at_any_url():
    def notice(path, text):
        return read_at(path, f"<h1>Hetkinen</h1><p>{text}</p><a href='/?back={path}'>Takaisin</a>").notice

    assert (
        notice("/a1", "Palaa myöhemmin, 10.1.1.1") == notice("/b2", "Palaa myöhemmin, 10.2.2.2") is not None
    )
    assert notice("/a1", "Palaa myöhemmin") != notice("/a1", "Jotain aivan muuta")
    assert notice("/a1", "This page does not exist") is None and read_at("/a", post(1)).notice is None


@pytest.mark.parametrize(
    ("path", "title", "pager", "first"),
    [
        ("/a/tides?page=2", "Tides (2)", "", "/a/tides"),
        ("/show.php?page=3&id=7", "Tides", "", "/show.php?id=7"),
        ("/a/1234_3.html", "潮汐的成因 第3页", "", "/a/1234.html"),
        ("/a/1234_2.html", "潮汐的成因(2)", "", "/a/1234.html"),
        ("/a/tides_2.html", "Tides", '<a href="tides.html">上一页</a>', "/a/tides.html"),
        ("/a/7_2.html", "Tides", '<a href="7_1.html">1</a>', "/a/7_1.html"),
        ("/2024/tides/2/", "Tides", '<a href="/2024/tides/">1</a>', "/2024/tides/"),
        ("/post/2", "Tides", '<a href="/post/1">Previous</a>', None),
        ("/diary-2.html", "Diary (2)", '<a href="/diary-1.html">Diary (1)</a>', None),
        ("/post/2", "Tides", '<a href="/post/1">上一页</a>', None),
        ("/view.php?page=2", "Tides", "", None),
        ("/index.php?page=2", "Tides", "", None),
    ],
)
def test_a_later_page_of_a_post_leads_to_its_first(path, title, pager, first):
    found = read_at(path, page(title, "Ann Lee") + pager)
    if first:
        assert not found.items and SITE + first in found.links
    else:
        assert found.items == [(title, ["Ann Lee"], SITE + path)]


def test_a_first_page_loses_its_number():
    found = read_at("/a/tides?page=1", page("Tides (1)", "Ann Lee") + '<a href="?page=2">2</a>')
    assert found.items == [("Tides", ["Ann Lee"], f"{SITE}/a/tides")]
    assert read_at("/diary", page("Diary (1)", "Ann Lee")).items[0].title == "Diary (1)"


@pytest.mark.parametrize(
    ("path", "own"),
    [
        ("/thread/7?post=36", "/thread/7"),
        ("/viewtopic.php?p=36&t=7", "/viewtopic.php?t=7"),
        ("/index.php?post=36", "/index.php?post=36"),
        ("/blog2/show?p=36", "/blog2/show?p=36"),
    ],
)
def test_a_thread_that_is_reached_through_a_reply_has_its_own_url(path, own):
    assert read_at(path, post(1)).items[0].url == SITE + own


def test_hash_routes_are_urls_of_their_own():
    assert [canonical(f"{SITE}/a#{end}") for end in ("/post/3", "!/p", "post/3", "/", "!", "top")] == [
        f"{SITE}/a#/post/3", f"{SITE}/a#!/p", f"{SITE}/a#post/3", *[f"{SITE}/a"] * 3
    ]  # fmt: skip
    assert path_and_query(f"{SITE}/app/index.html#/post/3?x=1") == ("/app/post/3", "x=1")
    html = listing(["#/post/3", "#top"])
    assert (read_at("/", html).links, read_at("/", html, drawn=True).links) == ([], [f"{SITE}/#/post/3"])


def test_a_rule_can_say_that_a_page_is_no_post():
    found = read_at("/post/1", post(1, ["/b"]), rule=SiteRule([f"{SITE}/"], listing_if=["css:.byline"]))
    assert (found.kind, found.items, found.links) == ("listing", [], [f"{SITE}/b"])


def test_robots_tags_go_by_the_crawlers_name():
    html = page("Tides", "Ann Lee", head='<meta name="tidebot" content="noindex">')
    assert read_at("/a/1", html).items and not read_at("/a/1", html, robot_name="tidebot").items
