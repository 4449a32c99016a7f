import pytest

from shardcrawl.crawler.extract import Headers, Item, read

TEXT = "<p>The water came in slowly, and went out again before evening.</p>"
META = '<meta name="author" content="Ann Lee">'
LINKS = "<ul>" + "".join(f'<li><a href="/p/{n}">Post {n}</a>' for n in range(100)) + "</ul>"
TEASERS = "".join(
    f'<article><h2><a href="/p/{n}">Post {n}</a></h2><p class="byline">By Bo Chen</p>{TEXT}</article>'
    for n in range(5)
)


def page_at(path, html, **options):
    return read(html.encode(), f"https://example.org{path}", Headers("text/html"), **options)


@pytest.mark.parametrize(
    "path", ["/p/700", "/tides", "/tides.html", "/?p=700", "/page/700", "/2024/05/tides/"]
)
@pytest.mark.parametrize("after", ["", LINKS, LINKS.replace("<li>", " "), f"<aside>{TEASERS}</aside>"])
@pytest.mark.parametrize(
    "post",
    [
        f"{META}<h1>Tides</h1>{TEXT}",
        f"{META}<title>Tides</title><h1>Tides</h1><p>Words.</p>",
        f'<h1>Tides</h1><p class="byline">By Ann Lee</p>{TEXT}',
        '<title>Tides</title><h1>Tides</h1><span class="author">Ann Lee</span>',
        f"<title>Tides - Notes</title><h1>Tides</h1><p>作者：Ann Lee</p>{TEXT}",
    ],
)
def test_a_minimal_post_is_a_post(path, post, after):
    page = page_at(path, post + after)
    assert page.items == [Item("Tides", ["Ann Lee"], f"https://example.org{path}")], page.why


@pytest.mark.parametrize(
    ("path", "html"),
    [
        ("/p/700", f"{META}<title>Post 700</title><h1>Post 700</h1>{LINKS}"),
        ("/p/700", f"{META}<title>Post 700</title>{LINKS}"),
        ("/p/700", f"<title>Post 700</title><article><h1>Post 700</h1>{TEXT}</article>{LINKS}"),
        ("/about", f"<h1>About us</h1>{TEXT}"),
        ("/p/700", f'<h1>Tides</h1><p class="byline">By Ann Lee</p>{TEXT}{TEASERS}'),
        ("/p/700", f"<h1>Why 404 errors happen</h1>{TEXT}"),
        ("/p/700", f'<h1>Not found</h1><p class="byline">By Ann Lee</p>{TEXT}'),
        ("/p/700", f'<h1>Tides</h1>{TEXT}<aside><input type="password"></aside>'),
        ("/category/sea/700.html", f'<h1>Tides</h1><p class="byline">By Ann Lee</p>{TEXT}'),
        ("/archives/700/", f"{META}<h1>Tides</h1>{TEXT}"),
        ("/", f'<title>Tides</title><article><h1>Tides</h1><p class="byline">By Ann Lee</p>{TEXT}</article>'),
    ],
)
def test_other_posts(path, html):
    page = page_at(path, html)
    assert page.kind == "post", page.why


@pytest.mark.parametrize(
    "path",
    ["/", "/tag/sea/", "/category/sea", "/author/ann-lee/", "/2024/05/", "/page/2/", "/?s=sea", "/sea/"],
)
@pytest.mark.parametrize("head", ["", META])
@pytest.mark.parametrize("body", [f"<h1>The sea</h1>{TEASERS}", TEASERS, f"<h1>Archive</h1>{LINKS}"])
def test_a_listing_is_followed_and_not_stored(path, head, body):
    html = f"<title>Shore Notes</title>{head}{body}"
    page = page_at(path, html)
    assert (page.kind, page.items) == ("listing", []), page.why
    assert "https://example.org/p/4" in page.links
    assert len(page_at(path, html, keep_all=True).items) == 1


@pytest.mark.parametrize(
    ("kind", "path", "html"),
    [
        ("listing", "/", f"{META}<h1>Shore Notes</h1>{TEXT}{LINKS}"),
        ("listing", "/?page=7", f"<h1>Page 7</h1>{LINKS}"),
        ("listing", "/list/7", f"<h1>List 7</h1>{LINKS}"),
        ("listing", "/tags/sea/", f"{META}<h1>Sea</h1>{TEXT}{LINKS}"),
        ("listing", "/thread-5-2-1.html", '<h1>潮水</h1><div class="authi"><a class="xw1">wave2</a></div>'),
        ("error", "/p/7", f"{META}<title>404 Not Found</title><h1>Not Found</h1>{TEXT}"),
        ("error", "/p/7", "<h1>Oops! That page can’t be found.</h1>"),
        ("error", "/p/7", "<h1>Page not found</h1>"),
        ("error", "/p/7", "<title>Just a moment...</title>"),
        ("error", "/p/7", "<title>提示信息 - 海滨论坛</title>"),
        ("error", "/p/7", "<h1>抱歉，您访问的页面不存在</h1>"),
        ("login", "/p/7", f'<h1>Sign in</h1>{TEXT}<form><input type="password"></form>'),
        ("login", "/p/7", '<title>用户登录</title><input type="password">'),
        ("other", "/p/7", '<frameset><frame src="a.html"></frameset>'),
    ],
)
def test_pages_that_are_not_stored(kind, path, html):
    page = page_at(path, html)
    assert (page.kind, page.items) == (kind, []), page.why


def test_a_listing_that_calls_itself_an_article_does_not_borrow_a_teasers_byline_and_date():
    head = f'{META}<meta property="og:type" content="article"><meta property="og:title" content="Tides">'
    teasers = "".join(
        f'<div><h2><a href="/p/{n}">Post {n} of the sea</a></h2><p>By Ann Lee</p><time>May {n}, 2024</time>'
        "<p>The water came.</p></div>"
        for n in range(1, 10)
    )
    assert page_at("/tides/", f"{head}<h1>Tides</h1>{teasers}").items == []
