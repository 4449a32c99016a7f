"""Whole pages in the manner of common themes. None of them is in the training's grammar."""

# ruff: noqa: E501  (The pages read best with one element to a line.)

import pytest

from shardcrawl.crawler.extract import Headers, read

TEXT = "<p>The water came in slowly, and went out again before evening, as it always does.</p>" * 2
正文 = "<p>海水慢慢地涨上来，到傍晚又退了下去，天天都是这样，年年也是这样。</p>" * 2
MENU = '<nav><a href="/">Home</a> <a href="/archives/">Archives</a> <a href="/about/">About</a></nav>'
菜单 = '<div class="nav"><a href="/">首页</a> <a href="/news/">新闻</a> <a href="/gk/">公开</a></div>'


def each(template, count=12):
    return "".join(template.format(n=n) for n in range(1, count + 1))


POSTS = {
    "Hexo": (
        "/2024/05/01/tides/",
        f"""<title>潮汐的成因 | 海边笔记</title><meta name="generator" content="Hexo 7"><meta name="author" content="小海螺">
        <header><a href="/" class="brand"><p class="site-title">海边笔记</p></a>{菜单}</header><article class="post-content">
        <header class="post-header"><h1 class="post-title">潮汐的成因</h1><div class="post-meta"><span>发表于</span>
        <time title="创建时间：2024-05-01 10:00:00" datetime="2024-05-01T10:00:00+08:00">2024-05-01</time><span>更新于</span>
        <time>2024-06-01</time><span>分类于</span><a href="/categories/sea/">海洋</a></div></header>{正文}</article>""",
        "潮汐的成因;小海螺;2024-05-01",
    ),
    "Typecho": (
        "/index.php/archives/7/",
        f"""<title>潮汐的成因 - 海边笔记</title><header id="header"><a id="logo" href="/">海边笔记</a>{菜单}</header>
        <article class="post"><h1 class="post-title"><a href="/index.php/archives/7/">潮汐的成因</a></h1><ul class="post-meta">
        <li>作者: <a href="/index.php/author/1/" rel="author">admin</a><li>时间: <time>2024-05-01</time>
        <li>分类: <a href="/index.php/category/default/">默认分类</a></ul>{正文}</article>
        <div id="secondary"><h3>最近回复</h3><ul><li><a href="/c">路人甲</a>: 好文</ul></div>""",
        "潮汐的成因;admin;2024-05-01",
    ),
    "an agency's story": (
        "/c/2024-05/01/content_7.htm",
        f"""<title>今年最大潮今晨抵达_海滨网</title>{菜单}<h1>今年最大潮今晨抵达</h1><div class="info">2024-05-01 08:00
        来源：新华社</div><p>新华社杭州5月1日电（记者张三、李四）今年最大潮今晨抵达。</p>{正文}<p>责任编辑：王五</p>""",
        "今年最大潮今晨抵达;张三,李四;2024-05-01",
    ),
    "reporters in the last line": (
        "/news/7.html",
        f"""<title>今年最大潮今晨抵达</title><h1>今年最大潮今晨抵达</h1><p class="source">来源：新华社</p>{正文}
        <p>（记者 张三 李四）</p>""",
        "今年最大潮今晨抵达;张三,李四;",
    ),
    "a notice": (
        "/gk/202405/t20240501_7.html",
        f"""<title>海滨市人民政府</title>{菜单}<div class="wz">当前位置：首页 &gt; 通知公告</div><div class="xl">
        <h2>关于开展潮汐观测的通知</h2><div class="sj">发布日期：2024-05-01 浏览次数：12 【字体：大 中 小】</div>{正文}</div>""",
        "关于开展潮汐观测的通知;;2024-05-01",
    ),
    "Discuz": (
        "/thread-7-1-1.html",
        """<title>今天的潮水真大 - 闲聊 - 海滨论坛 - Powered by Discuz!</title><body class="pg_viewthread">
        <h1 class="ts"><span id="thread_subject">今天的潮水真大</span></h1>"""
        + each(
            """<table><tr><td class="pls"><div class="authi"><a href="space-uid-{n}.html" class="xw1">浪花{n}</a></div>
            <td class="plc"><em>发表于 2024-5-{n} 10:00</em><div class="t_f">是啊</div></table>""",
            4,
        ),
        "今天的潮水真大;浪花1;2024-05-01",
    ),
    "a thread that hides its starter": (
        "/forum/thread/7",
        f"""<title>Why two tides? - Shore Forum</title><h1>Why two tides?</h1><div class="first-post">{TEXT}</div>
        <div class="replies"><div class="reply"><a class="username" href="/u/bo">bo</a>{TEXT}</div></div>""",
        "Why two tides?;;",
    ),
    "Jekyll": (
        "/sea/tides.html",
        f"""<title>Tides | Shore Notes</title><header class="site-header"><a class="site-title" href="/">Shore Notes</a>
        {MENU}</header><main><article class="post"><header><h1 class="post-title">Tides</h1><p class="post-meta">
        <time datetime="2024-05-01T00:00:00+00:00">May 1, 2024</time> • <span class="p-author">Ann Lee</span></p></header>
        {TEXT}</article></main><footer><p>Carl Reader</p></footer>""",
        "Tides;Ann Lee;2024-05-01",
    ),
    "a note of one line": (
        "/note",
        "<h1>Tides</h1><p>by Ann Lee, 1 May 2024</p><p>High at six.</p>",
        "Tides;Ann Lee;2024-05-01",
    ),
    "a list of links": (
        "/friday-links-7",
        '<title>Friday links</title><h1>Friday links</h1><p class="byline">By Ann Lee</p><time>2024-05-01</time><ul>'
        + each('<li><a href="https://other.example/{n}">Something to read, part {n}</a>'),
        "Friday links;Ann Lee;2024-05-01",
    ),
    "ruby": (
        "/p/7",
        f"<h1><ruby>潮<rp>(</rp><rt>しお</rt><rp>)</rp></ruby>の<ruby><rb>満</rb><rt>み</rt></ruby>ち引き</h1>{正文}",
        "潮の満ち引き;;",
    ),
}


@pytest.mark.parametrize(("path", "html", "fields"), POSTS.values(), ids=POSTS)
def test_a_post(path, html, fields):
    page = read(html.encode(), f"https://example.org{path}", Headers("text/html"))
    assert page.kind == "post", page.why
    assert f"{page.title};{','.join(page.authors)};{str(page.published_at or '')[:10]}" == fields


LISTINGS = {
    "two whole posts": (
        "/page/2/",
        f"<title>Shore Notes</title>{MENU}"
        + each(
            '<article><h2><a href="/p/{n}">Post {n}</a></h2><p class="byline">By Ann Lee</p>'
            + TEXT * 5
            + "</article>",
            2,
        ),
    ),
    "two whole posts, by a parameter": (
        "/blog?start=2",
        "<title>Shore Notes</title>"
        + each('<h1><a href="/p/{n}">Post {n}</a></h1><p>By Ann Lee, 2024-05-0{n}</p>' + TEXT * 5, 2),
    ),
    "a board": (
        "/board/sea",
        "<title>The sea - Shore Forum</title><h1>The sea</h1><table>"
        + each(
            '<tr><td><a href="/t/{n}">Topic {n}</a><td>{n} replies<td>by <a class="author" href="/u/{n}">user{n}</a>'
        ),
    ),
    "a category with an introduction": (
        "/sea-and-shore/",
        f"<title>Sea and shore | Notes</title>{MENU}<h1>Sea and shore</h1>{TEXT}"
        + each(
            '<div><h3><a href="/p/{n}">Post {n}</a></h3><p>The water came in slowly.</p><span>By Ann Lee</span></div>',
            20,
        ),
    ),
    "a shop's collection": (
        "/boots",
        f"<title>Boots | Shore Shop</title>{MENU}<h1>Boots for the shore</h1>{TEXT}"
        + each(
            '<div class="card"><a href="/b/{n}"><img src="a.jpg">Boot {n}</a><span>${n}9.00</span></div>', 20
        ),
    ),
    "a product": (
        "/boot-7",
        f"<title>Boot 7 | Shore Shop</title>{MENU}<h1>Boot 7</h1><p>$79.00</p><button>Add to cart</button>{TEXT}",
    ),
    "a column of news": (
        "/xwzx/",
        f'<title>新闻中心_海滨网</title>{菜单}<h2>新闻中心</h2><ul class="list">'
        + each('<li><a href="/xwzx/{n}.html">海滨市召开第{n}次潮汐观测会议</a><span>2024-05-{n:02}</span>')
        + '</ul><a href="index_1.html">下一页</a>',
    ),
    "a Chinese blog's index": (
        "/",
        f'<title>海边笔记</title><meta name="author" content="小海螺">{菜单}'
        + each(
            '<article><h2><a href="/p/{n}">第{n}篇</a></h2><p>发表于 2024-05-0{n}</p>' + 正文 + "</article>",
            5,
        ),
    ),
    "an index of three": (
        "/notes",
        "<title>Notes</title><h1>My notes</h1><ul>" + each('<li><a href="/n/{n}">Note {n}</a>', 3),
    ),
    "a heading alone": ("/map", f'{MENU}<h1>Map</h1><div id="map"></div>'),
}


@pytest.mark.parametrize(("path", "html"), LISTINGS.values(), ids=LISTINGS)
def test_a_listing(path, html):
    page = read(html.encode(), f"https://example.org{path}", Headers("text/html"))
    assert (page.kind, page.items) == ("listing", []), page.why


THREE = "Ann Lee,Bo Chen,José de la Cruz"
BYLINES = [
    (
        '<a href="/a">Ann Lee</a>, Senior Editor; <a href="/b">Bo Chen</a>, Data Lead; '
        '<a href="/c">José de la Cruz</a>, Marine Biologist',
        THREE,
    ),
    (
        'By <a href="/a">Ann Lee</a> <span>Editor</span> <a href="/b">Bo Chen</a> <span>Tide Watcher</span> '
        '<a href="/c">José de la Cruz</a> <span>Staff Writer</span>',
        THREE,
    ),
    ("<span>A Post By</span><span>Ann Lee</span>", "Ann Lee"),
    ('<h4>Author Bio</h4><a href="/a">Ann Lee</a><span>Topics</span>', "Ann Lee"),
    ('<span class="avatar">A</span><a href="/a">Ann Lee</a><span>4m</span>', "Ann Lee"),
    ('<a href="/a">Ann Lee</a><span class="location">Bad Homburg</span>', "Ann Lee"),
    ("By Ann Lee in Cape Town", "Ann Lee"),
    ("赵六, Mary Smith", "赵六,Mary Smith"),
    ('<a href="/a">赵六</a>, <a href="/b">Mary Smith</a>', "赵六,Mary Smith"),
    ('<a href="/a">赵六</a> <a href="/b">Mary Smith</a>', "赵六,Mary Smith"),
]
NAMES = [
    "Von Miller", "Sunday Adelaja", "José Ortega y Gasset", "Jan op de Beeck", "May Lee", "Nguyễn Thị Minh Khai",
    "Ngozi Okonjo-Iweala", "محمد عبد الله", "Анна Каренина", "김민준", "阿依古丽·买买提", "Page Turner", "Ani Di Franco",
    "Per Olav Sund", "On Kawara", "Sukarno", "bell hooks", "Kim Min Jun", "Tom Read", "Mary Post", "प्रिया शर्मा",
]  # fmt: skip


@pytest.mark.parametrize(
    "head", ["", '<meta property="og:type" content="article"><meta name="author" content="{}">']
)
@pytest.mark.parametrize(("byline", "names"), BYLINES + [(f"By {name}", name) for name in NAMES])
def test_a_byline(head, byline, names):
    head = head.format(names.split(",")[0])
    html = (
        f'{head}<title>Tides | Notes</title><article><h1>Tides</h1><div class="byline">{byline}</div>{TEXT}'
    )
    assert ",".join(read(html.encode(), "https://example.org/p/7").authors) == names
