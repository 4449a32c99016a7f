import json

import pytest

from shardcrawl.crawler.extract import extract
from shardcrawl.crawler.extract.byline.names import split_names

TEXT = "<p>The water came in slowly, and went out again before evening, as it always does.</p>"
LONG_TEXT = f"<p>{'The water came in slowly, and went out again before evening. ' * 6}</p>"
正文 = f"<p>{'海水慢慢地涨上来，到傍晚又退了下去。' * 12}</p>"


def authors(body, head="", title="Tides", url="https://example.org/a/1.html"):
    return extract(
        f"<title>{title} | Notes</title>{head}<article><h1>{title}</h1>{body}</article>", url
    ).authors


def json_ld(**fields):
    return f'<script type="application/ld+json">{json.dumps(fields)}</script>'


@pytest.mark.parametrize(
    ("byline", "names"),
    [
        ("By Ann Lee", "Ann Lee"),
        ("By Ann Lee and Bo Chen", "Ann Lee;Bo Chen"),
        ("Ann Lee, Bo Chen & José de la Cruz", "Ann Lee;Bo Chen;José de la Cruz"),
        ("Ann Lee, Senior Editor, and Bo Chen, Staff Writer", "Ann Lee;Bo Chen"),
        ("Ann Lee Senior Political Correspondent", "Ann Lee"),
        ("Staff Writer Ann Lee", "Ann Lee"),
        ("Ann Lee (Head of Research) and Bo Chen", "Ann Lee;Bo Chen"),
        ("Ann Lee, Head of Research", "Ann Lee"),
        ("Ann Lee, Berlin", "Ann Lee"),
        ("Ann Lee, The Shore Times", "Ann Lee"),
        ("Ann Lee | May 3, 2024", "Ann Lee"),
        ("Posted by ann_lee on 3 May 2024", "ann_lee"),
        ("Von Jörg Müller und Eva Maier", "Jörg Müller;Eva Maier"),
        ("Martin King, Jr.", "Martin King Jr."),
        ("April May", "April May"),
        ("J. R. O'Neil-Smith", "J. R. O'Neil-Smith"),
        ("Ann Writer and Bo Author", "Ann Writer;Bo Author"),
        ("Staff Writer", ""),
        ("No Author", ""),
        ("May 3, 2024 — Ann Lee", "Ann Lee"),
        ("Ann Lee / Bo Chen", "Ann Lee;Bo Chen"),
        ("时间旅人", "时间旅人"),
        ("【作者】张三", "张三"),
        ("Author 7", "Author 7"),
        ("Writer B", "Writer B"),
        ("author-12", "author-12"),
        ("作者3", "作者3"),
        ("admin", "admin"),
        ("作者：张三 来源：海滨网", "张三"),
        ("本报记者 张三 李四 通讯员 王五", "张三;李四;王五"),
        ("文/张三 图/李四", "张三"),
        ("张三、欧阳小明", "张三;欧阳小明"),
        ("张　三", "张三"),
        ("𠮷野", "𠮷野"),
        ("山田 太郎", "山田 太郎"),
        ("海边的卡夫卡", "海边的卡夫卡"),
        ("作者：佚名", ""),
        ("https://example.org/ann", ""),
        ("ann@example.org", ""),
        ("2024-05-03", ""),
        ("Ann Lee 3 May 2024", "Ann Lee"),
        ("Ann Lee 3rd May", "Ann Lee"),
        ("Von Eva Maier 12. März 2021", "Eva Maier"),
        ("Von unserem Redaktionsmitglied Eva Maier", "Eva Maier"),
        ("Eva Maier, NDR Info", "Eva Maier"),
        ("Eva Maier und dpa", "Eva Maier"),
        ("Eva Maier im Gespräch mit Karl Berg", "Eva Maier;Karl Berg"),
        ("Ann Lee, Public Affairs", "Ann Lee"),
        ("Ann Lee, San Francisco", "Ann Lee"),
        ("Ann Lee of the Shore Times", "Ann Lee"),
        ("Ann Lee ann@example.org", "Ann Lee"),
        ("Ann Lee (reporting) and Bo Chen (photography)", "Ann Lee"),
        ("Ann Lee Medically reviewed by Bo Chen", "Ann Lee"),
        ("相关文章", ""),
    ],
)
def test_names_in_a_byline(byline, names):
    assert ";".join(split_names(byline)) == names


@pytest.mark.parametrize(
    ("body", "names"),
    [
        ("<div>2024-05-03 来源：海滨网 作者：张三 责任编辑：李四</div>", "张三"),
        ("<div><span>作者：</span><span>张三</span><span>点击：12</span></div>", "张三"),
        ("<div>作者：小海螺 时间：2024-05-03</div>", "小海螺"),
        ("<div>作者： 来源：海滨网</div>", ""),
        ("<div>作者：<span></span> 发布时间：2024-05-03</div>", ""),
        ("<div>来源：海滨网 编辑：李四</div>", ""),
        ("<p>海滨网5月3日电（记者 张三、王五）今天的潮水很大。</p>", "张三;王五"),
        ("<p>本报讯（记者张三 通讯员王五）今天的潮水很大。</p>", "张三;王五"),
        ("<p>【海滨时报记者 张三】今天的潮水很大。</p>", "张三"),
        ("<p>〔記者張小明／台北報導〕今天的潮水很大。</p>", "張小明"),
        ("<p>海滨晚报记者 张三</p>", "张三"),
        ("<p>文/张三</p>", "张三"),
        ("<p>□本报记者 张三 文/图</p>", "张三"),
        ("<p>海滨网5月3日电(张三 王五)今天的潮水很大。</p>", "张三;王五"),
        (f"{正文}<p>明天还会涨潮。记者张三</p>", "张三"),
        ("<p>文｜张三</p><p>编辑｜李四</p>", "张三"),
        ("<p>图为今天的潮水。海滨晚报记者 李四 摄</p>", ""),
        ("<p>记者从海洋局了解到，今天的潮水很大。</p>", ""),
        (f"{正文}<p>（责任编辑：李四）</p>", ""),
        (f"{正文}<p>（作者：张三）</p>", "张三"),
        (f"{正文}<p>（作者单位：海滨大学）</p>", ""),
        (f"{正文}<p>明天还会涨潮。（张三 王五）</p>", "张三;王五"),
        (f"{正文}<p>明天还会涨潮。（完）</p>", ""),
        ("<div>张三 发表于 2024-05-03</div>", "张三"),
        ("<div>本文 发表于 2024-05-03</div>", ""),
        ("<p>文︱张三</p>", "张三"),
        ("<p>海滨网讯（张三）今天的潮水很大。</p>", "张三"),
        (f"{正文}<p>明天还会涨潮。(文/图 张三 王五)</p>", "张三;王五"),
        (f"{正文}<p>（作者张三系海滨大学教授）</p>", "张三"),
        ('<ul><li><a href="/b"><span class="author">王五：</span>今天的风也很大</a></ul>', ""),
        ('<span class="rich_media_meta_nickname"><a id="js_name">海边观察</a></span>', "海边观察"),
        ('<div><a href="/member/tide9">tide9</a> · 3 天前</div>', "tide9"),
    ],
)
def test_chinese_bylines(body, names):
    assert ";".join(authors(body + 正文, title="潮汐的成因")) == names


@pytest.mark.parametrize(
    ("body", "head", "names"),
    [
        ("", '<meta name="author" content="Ann Lee">', "Ann Lee"),
        (
            "",
            '<meta name="citation_author" content="Lee, Ann">'
            '<meta name="citation_author" content="Chen, Bo">',
            "Ann Lee;Bo Chen",
        ),
        ("", '<meta property="article:author" content="https://example.org/ann">', ""),
        ("", '<meta name="author" content="Notes">', ""),
        (
            "",
            json_ld(**{"@type": "BlogPosting", "author": [{"name": "Ann Lee"}, "Bo Chen"]}),
            "Ann Lee;Bo Chen",
        ),
        (
            "",
            json_ld(
                **{"@graph": [{"@type": "Article", "author": {"@id": "#a"}}, {"@id": "#a", "name": "Ann"}]}
            ),
            "Ann",
        ),
        ('<span itemprop="author"><span itemprop="name">Ann Lee</span> <i>Oceans</i></span>', "", "Ann Lee"),
        (
            '<a rel="author" href="/a">Ann Lee</a>, <a rel="author" href="/b">Bo Chen</a>',
            "",
            "Ann Lee;Bo Chen",
        ),
        ("<p>By Ann Lee</p>", '<meta name="author" content="Shore Media">', "Ann Lee"),
        ("<p>3 May 2024 · Ann Lee</p>", "", "Ann Lee"),
        ("<p>by ann</p>", "", "ann"),
        ("<p>Posted 3 days ago by Ann Lee</p>", "", "Ann Lee"),
        ("<p>Aus Hamburg berichtet Eva Maier</p>", "", "Eva Maier"),
        ('<p><a href="/p/7">Eva Maier</a> und Karl Berg</p>', "", "Eva Maier;Karl Berg"),
        ('<p><a href="/tag/7">Eva Maier</a></p>', "", ""),
        ("<p>03.05.2024 | Homburg | Sport</p>", "", ""),
        ("<p>Pressekontakt</p><p>Karl Berg</p>", "", ""),
        ('<div class="author"><span>AL</span><span>Ann Lee</span></div>', "", "Ann Lee"),
        ('<div class="author-bio footer"><h3>Ann Lee</h3></div>', "", "Ann Lee"),
        ('<blockquote><p>Time and tide.</p><cite class="author">Carl Reader</cite></blockquote>', "", ""),
        ("", '<meta name="author" content="Möwe Webdesign GmbH">', ""),
        ("<p>Die Flut kommt früher. Von Eva Maier</p>", "", "Eva Maier"),
        ("<p>Die Flut kommt früher. Von Sankt Peter aus sieht man sie.</p>", "", ""),
        ("<p>By Monday the river had risen.</p>", "", ""),
        ("<p>Photo by Carl Reader</p>", "", ""),
        ("<p>Edited by Carl Reader</p>", "", ""),
        ('<figure><figcaption class="author">Carl Reader</figcaption></figure>', "", ""),
        ('<div id="comments"><b class="author">Carl Reader</b></div>', "", ""),
        ('<aside><span class="author">Carl Reader</span></aside>', "", ""),
        ('<ul><li><h3><a href="/b">Another</a></h3><span class="author">Carl Reader</span></ul>', "", ""),
    ],
)
def test_sources(body, head, names):
    assert ";".join(authors(body + TEXT, head)) == names


@pytest.mark.parametrize(
    "byline",
    [
        '<p class="byline">By <a href="/a">Ann Lee</a>, Senior Editor, and <a href="/b">Bo Chen</a></p>',
        '<p class="byline">By Ann Lee and Bo Chen, Staff Writers</p>',
        '<p class="byline">By Ann Lee, Marine Biologist, and Bo Chen</p>',
        '<p>By <span class="author">Ann Lee</span> <span class="role">Tide Watcher</span> and '
        '<span class="author">Bo Chen</span></p>',
        '<div class="authors"><div class="author"><b class="name">Ann Lee</b><i class="job">Editor</i></div>'
        '<div class="author"><b class="name">Bo Chen</b><i class="job">Reporter</i></div></div>',
        '<div class="byline"><a href="/a">Ann Lee</a><span>Science Correspondent</span>'
        '<a href="/b">Bo Chen</a></div>',
    ],
)
def test_two_authors_stay_the_same_while_the_sidebar_changes(byline):
    for popular in ("Carl Reader", "Dora Writer"):
        html = (
            "<title>Tides | Notes</title>"
            '<div class="popular"><h2>Popular</h2><a href="/x">Waves</a> '
            f'<span class="author">{popular}</span></div>'
            f"<article><h1>Tides</h1>{byline}{TEXT}"
            '<section class="comments"><p class="author">Eve Poster</p><p>By Jove!</p></section></article>'
        )
        found = extract(html, "https://example.org/tides")
        assert (found.title, found.authors) == ("Tides", ["Ann Lee", "Bo Chen"])


@pytest.mark.parametrize(
    ("byline", "names"), [("Ann Lee", ["Ann Lee"]), ("Ann Lee and Bo Chen", ["Ann Lee", "Bo Chen"])]
)
def test_metadata_that_agrees_with_itself_does_not_hide_a_co_author(byline, names):
    head = json_ld(**{"@type": "Article", "headline": "Tides", "author": "Ann Lee"})
    assert authors(f"<p>By {byline}</p>{TEXT}", f'{head}<meta name="author" content="Ann Lee">') == names


@pytest.mark.parametrize(
    ("path", "post"),
    [
        (
            "thread-5-1-1.html",
            '<div class="pi"><div class="authi"><a class="xw1" href="space-uid-1.html">{}</a></div></div>',
        ),
        (
            "viewtopic.php?t=5",
            '<div class="post"><dl class="postprofile"><dt><a class="username">{}</a></dl></div>',
        ),
        ("threads/tides.5/", '<article class="message" data-author="{}"></article>'),
        ("t/tides/5", '<div class="crawler-post"><span class="creator"><a><span>{}</span></a></span></div>'),
        ("5", '<div class="post"><span class="author">{}</span><p>Some words.</p></div>'),
    ],
)
def test_a_thread_belongs_to_its_starter(path, post):
    head = '<meta name="author" content="Discuz! Team and Comsenz UI Team">'
    body = post.format("tide9") + post.format("wave2") + post.format("foam7")
    assert authors(body, head, url=f"https://example.org/{path}") == ["tide9"]


@pytest.mark.parametrize(
    ("ending", "names"),
    [
        ("<p><em>Eva Maier</em></p>", "Eva Maier"),
        ("<p>Von Eva Maier</p>", "Eva Maier"),
        ("<p>(Reporting by Ann Lee; Editing by Bo Chen)</p>", "Ann Lee"),
        ("<h3>Über die Autorin</h3><p>Eva Maier ist Biologin.</p>", "Eva Maier"),
        ('<p>This entry was posted in <a href="/c">Sea</a> by <a href="/p">ann</a>.</p>', "ann"),
        ("<p>Spring Tides</p>", ""),
        ("<p>Kontakt</p><p>Eva Maier</p>", ""),
        (f"<p>Eva Maier</p>{LONG_TEXT}", ""),
    ],
)
def test_signatures(ending, names):
    assert ";".join(authors(LONG_TEXT * 3 + ending)) == names


@pytest.mark.parametrize(
    "part",
    [
        "<p>The depth is passed <em>by value</em> to the gauge, and never changes.</p>",
        "<p>It shifts <em>a</em> by <em>b2</em> and gives the result.</p>",
        "<p>By default, <em>depth</em> is measured from the lowest tide.</p>",
        "<p>It keeps a <code>Gauge</code> open. By default the <em>limit</em> is ten.</p>",
        "<p>You could empty a <code>Gauge</code> by writing:</p>",
        "<p>There is more on this in <cite>Spring Tides</cite>, by Bo Chen.</p>",
        f"{LONG_TEXT * 3}<p>(Contributed by Bo Chen.)</p>{TEXT}<p>(Contributed by Eva Maier.)</p>",
        '<dl><dt>int <span class="sig-name"><span>Gauge_Read</span></span>(void)</dt><dd>Reads.</dd></dl>',
        '<h2>Spring Tides <a href="#spring-tides">¶</a></h2>',
        "<ul><li>Spring Tides</li><li>Neap Tides</li></ul>",
    ],
)
def test_the_words_of_a_manual_are_no_byline(part):
    assert authors(part + TEXT) == authors(TEXT + part) == []


@pytest.mark.parametrize(
    ("byline", "name"),
    [
        ("<p>By ann_lee.</p>", "ann_lee"),
        ("<p>By ann_lee on 3 May 2024.</p>", "ann_lee"),
        ('<p>A note in <a href="/c">Sea</a> by <a href="/author/ann">ann_lee</a>.</p>', "ann_lee"),
        ("<p>A night on the shore, in pictures. | By Ann Lee.</p>", "Ann Lee"),
        ("<ul><li>Ann Lee</li><li>3 May 2024</li></ul>", "Ann Lee"),
    ],
)
def test_a_byline_may_be_a_sentence_or_a_list(byline, name):
    assert authors(byline + TEXT) == [name]


@pytest.mark.parametrize(
    ("name", "more", "names"),
    [
        ("webteam3", "", ""),
        ("webteam3", "<b>webteam3</b>", "webteam3"),
        ("webteam3", '<meta name="generator" content="Hugo 0.140">', "webteam3"),
        ("Ann Lee", "", "Ann Lee"),
    ],
)
def test_a_login_that_only_a_plug_in_declares_is_no_author(name, more, names):
    head = "".join(f'<meta property="og:field{n}" content="x">' for n in range(10))
    assert ";".join(authors(TEXT + more, f'{head}<meta name="author" content="{name}">')) == names


@pytest.mark.parametrize(
    ("site", "name", "body", "names"),
    [
        ("潮声财经", "潮声", "", ""),
        ("小海螺的博客", "小海螺", "", "小海螺"),
        ("新闻中心", "潮声", "<p>来源：<a>潮声</a></p>", ""),
        ("海滨网", "海滨网", "<p>来源：海滨网</p><p>作者：张三</p>", "张三"),
        ("Shore Notes", "Shore Notes", "<p>Shore Notes</p><p>By Ann Lee</p>", "Ann Lee"),
        ("Ann Lee", "Ann Lee", "", "Ann Lee"),
        ("Shore News", "Shore News", "", ""),
    ],
)
def test_the_site_and_the_source_are_no_authors(site, name, body, names):
    html = f'<title>潮汐的成因_{site}</title><meta name="author" content="{name}"><h1>潮汐的成因</h1>'
    assert ";".join(extract(html + body + 正文, "https://example.org/a/1.html").authors) == names
