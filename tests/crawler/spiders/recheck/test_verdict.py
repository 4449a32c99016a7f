import pytest

from shardcrawl.crawler.extract.page import markup
from shardcrawl.crawler.spiders.recheck.verdict import Finding, Reply, judge

ALIVE, FAILED, UNKNOWN = Finding
URL = "http://blog.example/2024/tea.html"
TITLE = "How to brew green tea"
LONG = "Some words about the matter, and then some more. " * 20


def html(title, body=""):
    return f"<title>{title}</title><script>var error = 'page not found'</script><body>{body}</body>"


POST = html(f"{TITLE} | Blog", LONG)
HOME = html("Blog", f"<a href=x>{TITLE}</a>{LONG}")


def finding(page=POST, status=200, final=None, url=URL, title=TITLE, **rules):
    return judge(url, title, Reply(final or url, status, page, **rules)).finding


@pytest.mark.parametrize("status", [404, 410])
def test_gone(status):
    assert judge(URL, TITLE, Reply(URL, status, POST)) == (FAILED, f"HTTP {status}")


@pytest.mark.parametrize("status", [202, 204, 302, 400, 401, 403, 405, 408, 429, 451, 500, 502, 503, 521])
def test_a_site_that_is_down_busy_or_blocking_proves_nothing(status):
    assert finding(html("Page not found"), status) is UNKNOWN


@pytest.mark.parametrize(
    "page",
    [
        html("404"),
        html("404 - Blog", LONG),
        html("Error 404 | Blog", LONG),
        html("Not Found"),
        html("Page not found – Blog", f"{LONG}<a>{TITLE}</a>"),
        html("Blog", f"<h1>Oops! That page can’t be found.</h1>{LONG}"),
        html("Blog", "Sorry, this post has been deleted."),
        html("Blog", "The article you are looking for is no longer available."),
        html("Blog", "We couldn't find that page."),
        html("Blog", "<a>Log in to comment</a><p>This post was removed by its author.</p>"),
        html("提示信息", "抱歉，指定的主题不存在或已被删除"),
        html("博客", "<nav>请登录</nav>该内容已被发布者删除"),
        html("页面没有找到_博客", LONG),
        html("blog.example", "This domain is for sale!"),
    ],
)
def test_a_200_that_says_the_post_is_gone(page):
    assert finding(page) is FAILED


@pytest.mark.parametrize(
    "page",
    [
        html("Just a moment...", "Checking your browser"),
        html("Sign in | Blog", LONG),
        html("Blog", "Down for maintenance. Page not found? Try again later."),
        html("安全验证", "请输入验证码"),
        html("博客", "内容不存在或需要登录后查看"),
        html("Blog", "<div id=app></div><noscript>Page not found without scripts</noscript>"),
        "",
    ],
)
def test_a_200_that_shows_nothing_proves_nothing(page):
    assert finding(page) is UNKNOWN


@pytest.mark.parametrize(
    ("title", "page"),
    [
        (TITLE, POST),
        (TITLE, html("Blog", f"<h2>HOW TO BREW “GREEN” TEA</h2>{LONG}")),
        (TITLE, html("Brewing green tea, revised", LONG)),
        (TITLE, html(TITLE, "A reply to: this post has been deleted")),
        (TITLE, html("Blog", f"{LONG} This comment's post was deleted.")),
        (TITLE, None),
        ("404 Not Found", html("404 Not Found | Blog", "What the status means.")),
        ("Fixing page not found errors", html("How to fix page not found errors", LONG)),
        ("文章被删除了怎么办", html("文章被删除了怎么办_博客", "先别急")),
        ("🍵", html("🍵", "x")),
    ],
)
def test_the_post_is_there(title, page):
    assert finding(page, title=title) is ALIVE


def test_a_short_title_inside_a_notice_is_not_the_post():
    assert finding(html("Page not found | Tea blog"), title="Tea") is FAILED
    assert finding(html("Blog", "Sorry, this post has been deleted."), title="Post") is FAILED


@pytest.mark.parametrize(
    ("final", "page", "expected"),
    [
        ("http://blog.example/", HOME, FAILED),
        ("https://other.example/index.php?from=old", HOME, FAILED),
        ("http://blog.example/zh-cn/", HOME, FAILED),
        ("http://blog.example/2024/", HOME, FAILED),
        ("http://blog.example/404.html", html("Blog", LONG), FAILED),
        ("https://www.blog.example/2024/tea.html?utm_source=x", HOME, ALIVE),
        ("http://new.example/green-tea", POST, ALIVE),
        ("http://tea.example/", POST, ALIVE),
        ("http://blog.example/?p=7", HOME, ALIVE),
        ("http://blog.example/users/login", html("Blog", LONG), UNKNOWN),
        ("http://blog.example/?next=/2024/tea.html", HOME, UNKNOWN),
        ("http://blog.example/?ReturnUrl=%2F2024%2Ftea.html", HOME, UNKNOWN),
        ("http://blog.example/coffee", html("Coffee", LONG), UNKNOWN),
    ],
)
def test_redirects(final, page, expected):
    assert finding(page, final=final) is expected


def test_a_post_that_lives_in_the_query_or_at_the_root():
    assert finding(HOME, url="http://blog.example/?p=7", final="http://blog.example/") is FAILED
    assert finding(HOME, url="http://blog.example/index.html", final="https://blog.example/") is ALIVE


def test_site_rules():
    assert finding(dead_if=True) is finding(status=403, dead_if=True) is FAILED
    assert finding(status=503, dead_if=True) is UNKNOWN
    assert finding(blocked_if=True) is finding(status=404, blocked_if=True) is UNKNOWN


def test_a_page_of_endless_nesting_gets_a_tree_of_bounded_depth(monkeypatch):
    """The parser's time grows with the square of the depth."""
    parsed, parser = [], markup.LexborHTMLParser
    monkeypatch.setattr(
        markup, "LexborHTMLParser", lambda html, **how: parsed.append(html) or parser(html, **how)
    )
    assert finding(html("Blog", "<div>" * 40_000 + "Sorry")) is not FAILED
    assert [each.count(b"<div>") for each in parsed] == [markup.MAX_DEPTH]
