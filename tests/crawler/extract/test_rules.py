import json

import pytest

from shardcrawl.crawler.extract import Headers, Item, NextRequest, read
from shardcrawl.crawler.extract.rules import SiteRule, load_rules
from shardcrawl.pipelines.errors import ConfigError, FormatError
from tests.support.cli import ROOT

EXAMPLES = ROOT / "examples"


@pytest.fixture
def rule_of(tmp_path):
    def load(fields, start="https://example.org/list"):
        (tmp_path / "sites.toml").write_text(f'[[site]]\nstart = "{start}"\n{fields}', encoding="utf-8")
        return load_rules(tmp_path / "sites.toml")[0]

    return load


def reply(rule, content, request=None):
    url, method, body = request or rule.start_requests()[0]
    is_html = isinstance(content, str)
    text = content if is_html else json.dumps(content)
    headers = Headers("text/html" if is_html else "application/json")
    return read(text.encode(), url, headers, rule, method=method, request_body=body)


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ('titel = "h1"', "Did you mean `title`"),
        ('title = "div["', "`title`"),
        ('author = "//a[@"', "`author`"),
        ('author = "//a[nosuch()]"', "`author`"),
        ('item = "$.a[?"', "`item`"),
        ('url = "/p/{a[}"', "`url`"),
        ("title = 5", "`title`"),
        ("follow = '('", "`follow`"),
        ("deny = [1]", "`deny`"),
        ("delay = -1", "`delay`"),
        ("delay = nan", "`delay`"),
        ('delay = "2s"', "`delay`"),
        ('hosts = ["https://a.example/"]', "`hosts`"),
        ('headers = { A = "b\\r\\nC: d" }', "`headers`"),
        ('cookies = { a = "${secret" }', "`cookies`"),
        ('proxy = "socks5://ann:secret@p.example"', "`proxy`"),
        ('method = "DELETE"', "`method`"),
        ('method = "GET"\nbody = "a=1"', "`body`"),
        ("body = { day = 2024-05-03 }", "`body`"),
        ("blocked_if = 'captcha|'", "`blocked_if`"),
        ('next = { parm = "page" }', "`next`"),
        ('next = { param = "page" }', "`item`"),
    ],
)
def test_a_bad_rule_is_refused_with_its_file_site_and_field(rule_of, fields, named):
    with pytest.raises(ConfigError) as refusal:
        rule_of(fields)
    message = str(refusal.value)
    assert "sites.toml, site 1 (https://example.org/list)" in message
    assert named in message
    assert "secret" not in message and "\n" not in message


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("", "no site"),
        ('start = "a.example"', "[[site]]"),
        ("[[site]]\ndelay = 1", "`start` is missing"),
        ('[[site]]\nfollow = "\\d"', "single quotes"),
        ("[[site]\n", "line 1"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, text, named):
    (tmp_path / "sites.toml").write_text(text)
    with pytest.raises(ConfigError, match=r"sites\.toml") as refusal:
        load_rules(tmp_path / "sites.toml")
    assert named in str(refusal.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk"])
def test_a_file_saved_on_windows(tmp_path, encoding):
    path = tmp_path / "sites.toml"
    path.write_text((EXAMPLES / "selectors.toml").read_text("utf-8"), encoding, newline="\r\n")
    assert load_rules(path) == load_rules(EXAMPLES / "selectors.toml")


def test_rules_survive_the_frontier_with_their_references(rule_of):
    rules = [rule for path in EXAMPLES.glob("*.toml") for rule in load_rules(path)]
    for rule in [
        *rules,
        rule_of('delay = 0\ncookies = "${ALL}"'),
        SiteRule.from_starts(["a.example"], "/p/"),
    ]:
        assert SiteRule.from_json(rule.to_json()) == rule
    assert "${API_TOKEN}" in "".join(rule.to_json() for rule in rules)


@pytest.mark.parametrize(
    ("text", "named"), [('{"version": 2}', "newer"), ("[]", "damaged"), ("{", "damaged")]
)
def test_a_stored_rule_that_cannot_be_read_is_refused(text, named):
    with pytest.raises(FormatError, match=named):
        SiteRule.from_json(text)


def test_secrets_come_from_the_environment(rule_of):
    (rule,) = load_rules(EXAMPLES / "forum-listing.toml")
    access = rule.access({"FORUM_SESSION": "s1", "PROXY_PASSWORD": "p@ss/word"})
    assert access.cookies == {"session": "s1"}
    assert access.proxy == "http://crawler:p%40ss%2Fword@proxy.example.org:3128"
    with pytest.raises(ConfigError, match="FORUM_SESSION"):
        rule.access({})
    assert rule_of('cookies = "${ALL}"').access({"ALL": "a=1; b=x=y"}).cookies == {"a": "1", "b": "x=y"}
    assert "secret" not in repr(rule_of('cookies = "a=secret"\nproxy = "http://a:secret@p.example"'))


@pytest.mark.parametrize(
    ("url", "refusal"),
    [
        ("http://www.example.org/p/1", None),
        ("https://example.org:8443/p/1", "offsite"),
        ("https://example.org.evil.example/p/1", "offsite"),
        ("https://notexample.org/p/1", "offsite"),
        ("https://blog.example.org/p/1", "subdomain"),
        ("https://a.b.friend.example/p/1", None),
        ("https://friend.example/p/1", None),
        ("https://unfriend.example/p/1", "offsite"),
        ("https://friend.example:81/p/1", "offsite"),
        ("https://xn--fsqu00a.example:81/p/1", None),
        ("https://example.org/p/1?print", "denied"),
        ("https://example.org/about", "not_followed"),
    ],
)
def test_scope(rule_of, url, refusal):
    rule = rule_of("hosts = ['*.friend.example', '例子.example:81']\nfollow = '/p/'\ndeny = 'print'")
    assert (rule.refusal(url), rule.in_scope(url)) == (refusal, refusal is None)
    assert rule.subdomain_pattern("https://a.b.example.org/") == "*.example.org"


def test_the_selectors_example():
    (rule,) = load_rules(EXAMPLES / "selectors.toml")
    request = NextRequest("https://news.example.org/2024/05/tides.html")
    story = '<div class="story"><div class="big">潮汐</div><span class="who">作者：张三</span></div>'
    page = reply(rule, story, request)
    assert (page.items, page.matched) == ([Item("潮汐", ["张三"], request.url)], ["title", "author"])
    assert reply(rule, '<h1>首页</h1><a href="/a">a</a>').unmatched == ["title", "author"]
    for mark, blocked in (("请输入验证码", True), ('<form id="captcha">', True), ("该文章已被删除", False)):
        page = reply(rule, story + mark, request)
        assert (page.blocked, page.dead, page.items) == (blocked, not blocked, [])


def test_a_wide_title_selector_does_not_make_a_listing_a_post(rule_of):
    rule = rule_of('title = "h1"', start="https://example.org/")
    assert reply(rule, '<h1>Notes</h1><a href="/p/1">One</a>').items == []
    assert reply(rule, "<h1>One</h1>", NextRequest("https://example.org/one")).items[0].title == "One"


def test_the_forum_example():
    (rule,) = load_rules(EXAMPLES / "forum-listing.toml")
    rows = "".join(
        f'<tbody id="normalthread_{n}"><tr><th><a class="xst" href="thread-{n}-1-1.html">潮 {n}</a></th>'
        f'<td class="by"><cite><a>楼主{n}</a></cite></td><td class="by"><cite>last</cite></td></tr></tbody>'
        for n in (1, 2)
    )
    page = reply(
        rule, f'<meta name="robots" content="noindex"><table>{rows}</table><a class="nxt" href="p2">»</a>'
    )
    assert page.items == [
        Item(f"潮 {n}", [f"楼主{n}"], f"https://bbs.example.org/thread-{n}-1-1.html") for n in (1, 2)
    ]
    assert (page.kind, page.next) == ("listing", [NextRequest("https://bbs.example.org/p2")])


@pytest.mark.parametrize(
    "fields",
    [
        'item = "li"\ntitle = "h2"\nauthor = "i"\nurl = "h2"',
        'item = "li"\ntitle = "h2 a::text"\nauthor = "css:i::text"\nurl = "h2 a::attr(href)"',
        'item = "//li"\ntitle = ".//h2"\nauthor = "xpath:i/text()"\nurl = ".//h2/a/@href"',
        'item = "//li"\ntitle = "//h2"\nauthor = "//i"\nurl = "h2/a/@href"',
        'item = "li"\nauthor = "i"',
        'item = "li"\ntitle = "h2\xa0a"\nauthor = "i"',
    ],
)
def test_ways_to_write_selectors(rule_of, fields):
    html = "".join(
        f'<li><a href="/tag">Sea</a><h2><a href="/{n}">Post {n}</a></h2><i>Ann</i><i>Bo {n}</i></li>'
        for n in (1, 2)
    )
    expected = [Item(f"Post {n}", ["Ann", f"Bo {n}"], f"https://example.org/{n}") for n in (1, 2)]
    assert reply(rule_of(fields), html).items == expected


def test_the_json_examples():
    by_number, by_url, by_cursor = load_rules(EXAMPLES / "json-api.toml")
    page = reply(
        by_number, {"data": {"list": [{"id": 7, "subject": "潮汐", "user": {"nickname": "张三"}}, {}]}}
    )
    assert page.items == [Item("潮汐", ["张三"], "https://www.example.org/post/7")]
    assert page.next == [NextRequest("https://api.example.org/posts?page=2")]
    assert reply(by_number, {"data": {"list": []}}, page.next[0]).next == []

    result = {
        "title": {"rendered": "Salt &amp; <em>sea</em>"},
        "authors": [{"name": "A"}, {"name": "B"}],
        "link": "/1",
    }
    page = reply(by_url, {"results": [result], "next": "?after=1"})
    assert page.items == [Item("Salt & sea", ["A", "B"], "https://blog.example.org/1")]
    assert page.next == [NextRequest("https://blog.example.org/api/articles?after=1")]
    assert reply(by_url, {"results": [result], "next": None}).next == []

    page = reply(by_cursor, {"items": [{"title": 2024, "url": "/1"}], "has_more": True, "cursor": "c/1"})
    assert page.items == [Item("2024", [], "https://app.example.org/1")]
    assert page.next == [NextRequest(by_cursor.start[0], "POST", '{"size": 50, "cursor": "c/1"}')]
    assert reply(by_cursor, {"items": [], "has_more": False, "cursor": "c/2"}, page.next[0]).next == []
    assert reply(by_cursor, {"items": [], "has_more": True, "cursor": "c/1"}, page.next[0]).next == []


@pytest.mark.parametrize(
    ("fields", "url", "body"),
    [
        ('next = { param = "p" }', "?p=2", ""),
        ('next = { param = "offset", step = 20 }', "?offset=20", ""),
        ('body = "q=%B3%B1&p=0"\nnext = { param = "p" }', "", "q=%B3%B1&p=1"),
        ('body = { v = { p = 3 } }\nnext = { param = "v.p" }', "", '{"v": {"p": 4}}'),
        ('body = { after = 0 }\nnext = { param = "after", from = "[-1].id" }', "", '{"after": 9}'),
    ],
)
def test_paging(rule_of, fields, url, body):
    page = reply(rule_of(f'item = "$"\n{fields}'), [{"id": 9, "title": "Tides"}])
    assert [(request.url, request.body) for request in page.next] == [
        (f"https://example.org/list{url}", body)
    ]


@pytest.mark.parametrize("item", ["data.帖子", "$.data.帖子[*]", "$['data']['帖子']", "json:data.帖子"])
@pytest.mark.parametrize(("wrapper", "content_type"), [("{}", "text/html"), ("cb_1({});", "text/javascript")])
def test_json_as_sites_really_serve_it(rule_of, item, wrapper, content_type):
    text = wrapper.format(
        json.dumps({"data": {"帖子": [{"title": "<b>潮汐</b>的成因", "url": "/1"}]}}, ensure_ascii=False)
    )
    rule = rule_of(f'item = "{item}"')
    page = read(text.encode("gbk"), rule.start[0], Headers(content_type), rule)
    assert page.items == [Item("潮汐的成因", [], "https://example.org/1")]


def test_an_xml_api(rule_of):
    rule = rule_of('item = "row"\ntitle = "name"\nurl = "href"')
    body = b'<?xml version="1.0"?><rows xmlns="urn:x"><row><name>Tides</name><href>/1</href></row></rows>'
    assert read(body, rule.start[0], Headers("text/xml"), rule).items == [
        Item("Tides", [], "https://example.org/1")
    ]
