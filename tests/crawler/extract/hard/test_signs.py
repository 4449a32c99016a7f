"""Which pages get a browser, or count as walls. Above all, an ordinary page does neither."""

import json
from datetime import UTC, datetime

import pytest

from shardcrawl.crawler.extract import Headers, read
from shardcrawl.crawler.extract.model import Wall
from tests.support.scripted import form_pager, hash_app, load_more, script_pager, scrolling
from tests.support.site import Hit, post

SITE = "https://example.org"
HEADER = "".join(f'<a href="/{word}">{word}</a> ' for word in ("Home", "About", "Tags", "Links"))
ROWS = "".join(f'<li><a href="/post/{n}">On tides and marshes, part {n}</a></li>' for n in range(3))
LIST = f"<h1>Latest</h1><ul>{ROWS}</ul>"
NOW = datetime(2025, 3, 1, 12, tzinfo=UTC)


def read_at(path, body, head=""):
    """Like nearly every page, it has a header and a script."""
    html = f'<title>Notes</title>{head}<body><div>{HEADER}</div>{body}<script src="/main.js"></script>'
    return read(html.encode(), SITE + path, Headers("text/html"), fetched_at=NOW)


@pytest.mark.parametrize("make", [load_more, scrolling, script_pager, form_pager, hash_app])
def test_the_sites_of_the_browsers_tests_show_a_sign(make):
    html = make("", range(9))["/"]
    html = html(Hit("", "GET", "/", {}, b"", 0)) if callable(html) else html
    assert read(html.encode(), SITE, Headers("text/html")).scripted


@pytest.mark.parametrize(
    "below",
    [
        '<div class="btn">点击加载更多</div>',
        "<div><span>上一页</span><span>下一页</span></div>",
        "<button>More</button>",
        '<a href="javascript:;">更多 ↓</a>',
        '<button class="js-load-more">Keep them coming</button>',
        '<nav><button aria-label="Next page"><svg></svg></button></nav>',
        '<ul class="pager"><li>1</li><li>2</li><li>3</li></ul>',
        "<select onchange='go(this.value)'><option>第1页<option>第2页</select>",
        "<table><tr><td>1<td><a href=\"javascript:__doPostBack('g','Page$2')\">2</a></table>",
        '<form method="post"><input type="submit" value="Next page"></form>',
        '<script>createPageHTML(3, 0, "index", "html")</script>',
        '<div class="loading">加载中...</div>',
        '<div hx-get="/more" hx-trigger="revealed"></div>',
        '<script src="/js/infinite-scroll.min.js"></script>',
        "<script>onscroll = () => atEnd() && loadMore()</script>",
        "<div id='news-list'></div><script>$.get('/api', rows => $('#news-list').html(rows))</script>",
        "".join(f'<p><a href="javascript:show({n})">On harbours, part {n}</a>' for n in range(3)),
    ],
)
def test_a_list_that_only_a_script_continues_shows_a_sign(below):
    assert read_at("/", LIST + below).scripted


@pytest.mark.parametrize(
    "body",
    [
        '<div id="app">Loading posts, one moment…</div>',
        '<img src="logo.png"><div id="app"><svg></svg></div>',
        '<div id="root"><p>You need to enable JavaScript to run this app.</p></div>',
        '<h1>Notes</h1><p>A blog about the coast.</p><section><div class="spinner"></div></section>',
        '<div id="app"></div><div class="cookie-bar">We use cookies. <button>Accept</button></div>',
        '<div class="wrap"><h1 id="title"></h1><div id="text"></div></div>',
    ],
)
def test_a_shell_inside_the_sites_frame_is_one(body):
    found = read_at("/post/1", body)
    assert found.is_shell and found.scripted and not (found.items or found.wall)


@pytest.mark.parametrize(
    "body",
    [
        f'<nav><a href="javascript:;">更多</a><button>More</button></nav>{LIST}',
        f'{LIST}<div class="carousel"><button>Next</button></div><a href="#">Top</a><button>Dark</button>',
        f'{LIST}<div class="tags"><a href="/tag/sea">sea</a><button>Show more</button></div>',
        f'{LIST}<button>Load more</button><a href="/page/2">Older posts</a>',
        f'{LIST}<button>Load more</button><a href="/">1</a> <a href="/page/2">2</a>',
        f'{LIST}<div class="pager"><a href="/page/8">上一页</a><span class="disabled">下一页</span></div>',
        f'{LIST}<div class="pager"><a href="/page/8">上一页</a> 9 <span>下一页</span></div>',
        f'{LIST}<div class="pager">共1页 <span>上一页</span> <b>1</b> <span>下一页</span></div>',
        f'{LIST}<div class="pagination"></div><div id="app"></div>',
        f"{LIST}<div id=search-list></div><script>fetch('/index.json', 'search-list')</script>",
        f"{LIST}<script>addEventListener('scroll', shrinkHeader); fetch('/count')</script>",
        LIST.replace("</a>", "</a><p>It begins so.</p><button>Show more</button>"),
        "<main><img src=photo.png></main>",
        "<h1>Search</h1><form><input name=q></form><div id=content></div>",
        "<h1>Map</h1><div id=map></div>",
        post(1) + "<button>Load more</button>",
    ],
)
def test_an_ordinary_page_shows_none(body):
    found = read_at("/notes/1", body)
    assert not (found.scripted or found.wall or found.redirect)


@pytest.mark.parametrize(
    ("body", "wall"),
    [
        ("<h1>Take a breather</h1><p>Please try again in a minute.</p>", Wall.THROTTLE),
        ("<h1>访问受限</h1><p>访问次数过多，请稍后再试。</p><p>时间：2025-03-01 20:00:05</p>", Wall.THROTTLE),
        ("<h1>Too many visits</h1><meta http-equiv=refresh content='3;url=/'>", Wall.THROTTLE),
        ("<h1>Too many visits</h1><div id=content></div>", Wall.THROTTLE),
        (
            f"<h1>Your choices</h1><p>{'We and our partners use cookies, with your consent. ' * 12}</p>"
            "<a href='/agree'>I agree</a>",
            Wall.CONSENT,
        ),
        ("<h1>Rate limits</h1><time>2021-04-05</time><p>They are no fun.</p>", None),
        ("<article><h1>Sunset</h1><p>A photo.</p></article><p>We use cookies. <a>Accept</a></p>", None),
        (f"{LIST}<p>We use cookies. <button>Accept</button></p>", None),
    ],
)
def test_a_wall_inside_the_sites_frame(body, wall):
    found = read_at("/2024/05/sunset-at-sea", body)
    assert found.wall is wall and not (wall and (found.items or found.redirect or found.scripted))


def test_a_page_that_is_not_written_yet_is_neither_post_nor_wall():
    found = read_at("/team", "<h1>Coming soon</h1><p>We are working on this part of the site.</p>")
    assert (found.items, found.wall, found.notice) == ([], None, None)


def test_the_state_of_a_listing_is_not_its_own_post():
    state = {"posts": [{"title": "On tides and marshes, part 1", "author": "Ann Lee", "content": "Words."}]}
    assert not read_at("/tag/sea", f"{LIST}<script>var state = {json.dumps(state)}</script>").items
