import pytest

from shardcrawl.crawler.extract import extract

TEXT = "<p>The water came in slowly, and went out again before evening, as it always does.</p>"
正文 = "<p>海水慢慢地涨上来，到傍晚又退了下去，天天都是这样，年年也是这样。</p>"

CASES = {
    "suffix": ("<title>Tides | Shore Notes</title>", "Tides"),
    "Chinese suffixes": ("<title>潮汐的成因_科学频道_海滨网</title>", "潮汐的成因"),
    "Chinese dashes": ("<title>潮汐的成因--科学--海滨网</title>", "潮汐的成因"),
    "a hyphen inside a word": ("<title>COVID-19疫苗的新进展-海滨网</title>", "COVID-19疫苗的新进展"),
    "a Chinese dash of its own": ("<title>潮汐——月亮的力量_海滨网</title>", "潮汐——月亮的力量"),
    "site name first": ('<title>Shore Notes - Tides</title><a href="/">Shore Notes</a>', "Tides"),
    "site name first, by guillemets": ("<title>Shore Notes » Archive » Spring tides</title>", "Spring tides"),
    "a dash of its own": (
        "<title>Tides - a primer - Notes</title><h1>Tides - a primer</h1>",
        "Tides - a primer",
    ),
    "SEO title": (
        "<title>Best tide tables 2024 | Notes</title>"
        '<meta property="og:title" content="Best tide tables 2024">'
        f"<article><h1>When the sea goes out</h1>{TEXT}</article>",
        "When the sea goes out",
    ),
    "logo in h1": (
        f'<title>Tides | Notes</title><h1 class="logo">Notes</h1><h2>Tides</h2>{TEXT}',
        "Tides",
    ),
    "section name in h1": (
        "<title>潮汐的成因_科学频道_海滨网</title><h1>科学频道</h1>"
        f'<div class="title">潮汐的成因</div>{正文}',
        "潮汐的成因",
    ),
    "kicker": (
        '<title>Sea: Tides turn | Notes</title><h1><span class="kicker">Sea</span>'
        "<span>Tides turn</span></h1>",
        "Tides turn",
    ),
    "permalink sign": (
        '<title>Tides — Docs</title><h1>Tides<a class="headerlink" href="#t">¶</a></h1>',
        "Tides",
    ),
    "line break": ("<h1>Spring<br>tides</h1>", "Spring tides"),
    "inline markup": ("<h1>The <em>real</em> <code>&lt;tide&gt;</code>s</h1>", "The real <tide>s"),
    "entities are decoded once": ("<title>x</title><h1>Write &amp;amp; for it</h1>", "Write &amp; for it"),
    "a script in the heading": ("<h1>Tides<script>count()</script></h1>", "Tides"),
    "a pop-up's heading": (f'<div class="modal"><h1>We use cookies</h1></div><h1>Tides</h1>{TEXT}', "Tides"),
    "a government page": (
        '<title>海滨市人民政府</title><meta name="ArticleTitle" content="关于潮汐观测的通知">',
        "关于潮汐观测的通知",
    ),
    "Discuz": (
        "<title>今天的潮水真大 - 闲聊 - 海滨论坛 - Powered by Discuz!</title>"
        '<h1 class="ts"><a href="forum.php?typeid=3">[讨论]</a> '
        '<span id="thread_subject">今天的潮水真大</span></h1>',
        "今天的潮水真大",
    ),
    "bold type in a table": (
        f"<title>海滨网 潮汐的成因与规律</title><table><tr><td><b>潮汐的成因与规律</b><tr><td>{正文}</table>",
        "潮汐的成因与规律",
    ),
    "a short headline before a long site name": (
        f'<title>Queues — The Shore Library 3 documentation</title><div role="main"><h1>Queues</h1>{TEXT}'
        f"<section><h1>Priority queues</h1>{TEXT}</section></div>",
        "Queues",
    ),
    "a press release": (
        f"<title>Press release | Shore AG</title><h1>Press release</h1><h2>Tidal plant joins the grid</h2>"
        f"<p>3 May 2024</p>{TEXT}",
        "Tidal plant joins the grid",
    ),
    "site name after a colon": (
        '<title>Tides: Notes</title><meta property="og:site_name" content="Notes">',
        "Tides",
    ),
    "a numbered press release": (
        f"<h1>Pressemitteilung Nr. 12/2024</h1><h2>Gezeitenkraftwerk am Netz</h2>{TEXT}",
        "Gezeitenkraftwerk am Netz",
    ),
    "a date in the heading": (f"<h1><time>03.05.2024</time>Spring tides</h1>{TEXT}", "Spring tides"),
    "a thread's state": (
        "<title>Why two tides? - Ask</title><h1>Why two tides? [closed]</h1>",
        "Why two tides?",
    ),
    "the headline in the page's header": (
        f"<title>Tides - Example</title><header><h1>Tides</h1></header><main><h2>Why?</h2>{TEXT}</main>",
        "Tides",
    ),
    "a wrapper named after its sidebar": (
        '<meta property="og:title" content="Best tide tables 2024"><div class="layout-sidebar"><div><div>'
        "<h1>The sea goes out</h1></div></div></div>",
        "The sea goes out",
    ),
    "a school's name first": ("<title>海滨大学物理学院-潮汐的成因与规律</title>", "潮汐的成因与规律"),
    "a school's name in h1": (f"<h1>海滨大学</h1><h2>潮汐的成因与规律</h2>{正文}", "潮汐的成因与规律"),
    "above the count of views": (
        f"<title>海滨网-新闻中心</title><p><b>潮汐的成因与规律</b></p><p>2024-05-03 浏览：12</p>{正文}",
        "潮汐的成因与规律",
    ),
    "a path that repeats the start of the heading": (
        '<title>Index — Shore 3 documentation</title><ul class="related"><li><a href="">Index</a></ul>'
        '<h1>Index – A</h1><a href="/b">B</a>',
        "Index – A",
    ),
    "a permalink's sign in a link": (
        f'<h2>Tides in C#<span><a href="#c">#</a></span></h2>{TEXT}',
        "Tides in C#",
    ),
    "a pop-up before the page": (
        '<title>Spring tides - The Sea Book</title><div id="help-popup">'
        '<h2 class="help-title">Keyboard shortcuts</h2><p>Press Esc to hide this help.</p></div>'
        '<h1 class="menu-title">The Sea Book</h1>'
        f"<main><h1>Spring tides</h1><p><b>Tier: 3</b></p><h2>Needs</h2>{TEXT}</main>",
        "Spring tides",
    ),
    "a newsletter's issue": (
        f'<title>Shore Notes</title><div class="newsletter"><h2>When the sea goes out</h2>{TEXT}</div>',
        "When the sea goes out",
    ),
    "only an emoji": ("<title>🌊</title><h1>🌊</h1>", "🌊"),
    "the title of an image": ("<svg><title>Menu</title></svg>", ""),
}


@pytest.mark.parametrize(("html", "title"), CASES.values(), ids=CASES)
def test_title(html, title):
    assert extract(html, "https://example.org/a/1.html").title == title


@pytest.mark.parametrize("site", ["Shore Notes", "Shore Notes - all about the sea", "海边笔记"])
@pytest.mark.parametrize(
    "body",
    [
        "<h1>{title}</h1>{text}",
        "<h2>{title}</h2>{text}",
        '<h3>{title}</h3><p class="meta">By Ann Lee</p>{text}',
        '<div class="post-title">{title}</div>{text}',
        '<div class="title">{title}</div><div>作者：张三</div>{text}',
        "<h1>{site}</h1><h1>{title}</h1>{text}",
        "<h1>{site}</h1><article><h2>{title}</h2>{text}</article>",
        "<header><h1>{site}</h1></header><main><h2>{title}</h2>{text}</main>",
        "<header><h1>{site}</h1><p>A motto</p></header><article><h1>{title}</h1>{text}</article>",
        '<h1><a href="/">{site}</a></h1><h2>{title}</h2>{text}',
        '<div id="header"><h1>{site}</h1></div><h2>{title}</h2><p>By Ann Lee</p>{text}',
    ],
)
def test_the_headline_wins_where_every_page_has_the_same_title(site, body):
    for title in ("Post 7", "When the sea goes out", "潮汐的成因"):
        html = f"<title>{site}</title>" + body.format(site=site, title=title, text=TEXT)
        assert extract(html, "https://example.org/p/7").title == title


@pytest.mark.parametrize(
    ("html", "title"),
    [
        (
            '<title>tide add - The Tide Book</title><h1 class="menu-title">The Tide Book</h1>'
            f"<main><h1>tide-add(1)</h1><h2>NAME</h2>{TEXT}</main>",
            "tide-add(1)",
        ),
        (
            '<title>tide-add</title><header class="title"><h1>tide-add</h1><span>Adds one</span></header>'
            f'<h2>Index</h2><a href="#u">Usage</a><div id="content"><h3>Usage notes</h3>{TEXT}</div>',
            "tide-add",
        ),
    ],
)
def test_a_heading_that_the_url_spells_wins_over_those_that_every_page_has(html, title):
    assert extract(html, "https://example.org/commands/tide-add.html").title == title


@pytest.mark.parametrize("path", ["/stories?id=7", "/news"])
def test_a_url_that_serves_many_posts_spells_no_title(path):
    name = path.strip("/").partition("?")[0].title()
    html = f"<title>{name}</title><h1>{name}</h1><article><h2>When the sea goes out</h2>{TEXT}</article>"
    assert extract(html, f"https://example.org{path}").title == "When the sea goes out"


@pytest.mark.parametrize("host", ["kuestenblatt.example", "kustenblatt.example"])
def test_a_host_spells_the_sites_name_in_ascii(host):
    html = f"<title>Küstenblatt</title><h1>Küstenblatt</h1><h2>Die Flut kommt</h2>{TEXT}"
    assert extract(html, f"https://{host}/a/1").title == "Die Flut kommt"


def test_a_subtitle_does_not_displace_the_headline():
    html = f"<title>Tides</title><h1>Tides</h1><h2>Why the sea goes out</h2><p>By Ann Lee</p>{TEXT}"
    assert extract(html, "https://example.org/p/7").title == "Tides"


def test_candidates_say_why_the_first_won():
    found = extract(
        '<title>Tides | Notes</title><h1 class="logo">Notes</h1><h2>Tides</h2>', "http://a.example/t"
    )
    reasons = {each.text: each.reasons for each in reversed(found.title_candidates)}
    assert "matches <title>" in reasons["Tides"]
    assert any("the site" in reason for reason in reasons["Notes"])


def test_the_name_of_a_series_does_not_displace_the_headline_that_goes_on():
    headline = "Diary – What the sea left behind in May"
    html = f"<title>Diary — Shore Notes documentation</title><h1>{headline}</h1>{'<br>' * 500}"
    assert extract(html, "https://example.org/diary").title == headline
