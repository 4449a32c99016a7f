"""A lesson from one page must hold on pages of its site that were not at hand."""

import json
from datetime import UTC, date, datetime, timedelta, timezone

import pytest

from shardcrawl.crawler.download.single import Fetched
from shardcrawl.crawler.extract import Headers, NextRequest
from shardcrawl.crawler.extract.rules import SiteRule
from shardcrawl.crawler.teach import Example, Examples
from shardcrawl.pipelines.errors import ConfigError

SITE = "https://example.org"
RULE = SiteRule([f"{SITE}/"])
TEXT = f"<p>{'The water came in slowly, and went out again before evening. ' * 8}</p>"
TITLES = ["Tides", "Waves & foam", "It's “late”", "潮汐的成因", "Dunes"]
NAMES = ["Ann Lee", "Bo Chen", "José de la Cruz", "张三", "Eva O'Neil"]
# The first post's values stand in the sidebar too, on every page.
SIDEBAR = '<aside><a class="new" href="/p/0">Tides</a><b class="top">Ann Lee</b><i>2024-05-01</i></aside>'
MISLEADING = '<h1>Notes</h1><p class="byline">By Carl Reader</p>'


def example(path, html):
    fetched = Fetched(html.encode(), Headers("text/html"), NextRequest(SITE + path))
    return Example(fetched, datetime(2025, 1, 1, tzinfo=UTC))


def posts(template, head=""):
    def post(n):
        values = {
            "n": 1000 + n,
            "title": TITLES[n],
            "name": NAMES[n],
            "day": n + 1,
            "extra": "<p>Hot</p>" * (n % 2),
        }
        values["ld"] = json.dumps(
            {"by": {"kind": "staff", "name": NAMES[n]}, "at": f"2024-05-0{n + 1}"}, ensure_ascii=False
        )
        html = f"{head}{SIDEBAR}<article>{MISLEADING}{template}{TEXT}</article>"
        return example(f"/p/{n}", html.format(**values))

    return [post(n) for n in range(5)]


def taught(pages, field, text, at_hand):
    """What each page gives under the rule that was learned with only some of them."""
    lesson = Examples(tuple(pages[:at_hand]), RULE).learn(field, text)
    rule = SiteRule.from_json(lesson.applied_to(RULE).to_json())
    assert [preview.after for preview in lesson.previews] == [page.item(rule) for page in pages[:at_hand]]
    return [page.item(rule) for page in pages]


@pytest.mark.parametrize("at_hand", [1, 3])
@pytest.mark.parametrize(
    "template",
    [
        '{extra}<div class="x{n} lead" id="post-{n}">{title}</div>',
        '{extra}<div class="box"><span>New</span><b>{title}</b></div>',
        '<h2 class="lead"><span class="badge">Hot</span> {title}</h2>',
        '<p class="path">Notes » {title} (draft)</p>',
        '<meta name="shown-as" content="{title}">',
    ],
)
def test_a_title(template, at_hand):
    assert [item.title for item in taught(posts(template), "title", "tides", at_hand)] == TITLES


@pytest.mark.parametrize("at_hand", [1, 3])
@pytest.mark.parametrize(
    "template",
    [
        '{extra}<span class="css-1x2y3z who">{name}</span>',
        '{extra}<p><a href="/tag/sea">Sea</a> <a href="/folk/{n}">{name}</a></p>',
        '<div class="info">2024-05-0{day} 来源：海滨网 整理：{name} 点击：{n}</div>',
        "<dl>{extra}<dt>Place</dt><dd>Kiel</dd><dt>Pen</dt><dd>{name}</dd></dl>",
        '<script type="application/json">{ld}</script>',
    ],
)
def test_an_author(template, at_hand):
    assert [item.authors for item in taught(posts(template), "author", "Ann Lee", at_hand)] == [
        [n] for n in NAMES
    ]


@pytest.mark.parametrize(
    "template",
    [
        '<p class="pens">{name} and Dora Finch</p>',
        '<p class="pens"><a>{name}</a><i>Editor</i><a>Dora Finch</a></p>',
    ],
)
@pytest.mark.parametrize("text", ["Ann Lee; Dora Finch", "Ann Lee and Dora Finch"])
def test_two_authors(template, text):
    found = taught(posts(template), "author", text, 3)
    assert [item.authors for item in found] == [[name, "Dora Finch"] for name in NAMES]


@pytest.mark.parametrize("at_hand", [1, 3])
@pytest.mark.parametrize("text", ["2024-05-01", "May 1, 2024"])
@pytest.mark.parametrize(
    "template",
    [
        '<p>2020-01-01</p>{extra}<p class="when">May {day}, 2024</p>',
        '<p class="when">Seen 2020-01-01, first on 2024年5月{day}日</p>',
        '<p>2020-01-01</p><span class="when" title="2024-05-0{day}">long ago</span>',
        '<script type="application/json">{ld}</script>',
    ],
)
def test_a_published_day(template, text, at_hand):
    found = taught(posts(template), "published", text, at_hand)
    assert [item.published_at for item in found] == [date(2024, 5, day) for day in range(1, 6)]


def test_a_taught_time_is_in_the_zone_of_the_pages_language():
    pages = posts('<p class="when">2024-05-0{day} 10:00</p>', head='<html lang="zh-CN">')
    found = taught(pages, "published", "2024-05-01 10:00", 2)
    assert found[4].published_at == datetime(2024, 5, 5, 10, tzinfo=timezone(timedelta(hours=8)))


def test_each_choice_can_be_taught():
    examples = Examples(
        tuple(posts('<h2>{title}</h2><p class="author">{name}</p><p>2024-06-0{day}</p>')), RULE
    )
    choices = examples.choices()
    assert {"Tides", "Ann Lee", "2024-06-01"} <= {text for texts in choices.values() for text in texts}
    for field, texts in choices.items():
        for text in texts:
            item = examples.learn(field, text).previews[0].after
            assert text in (item.title, "; ".join(item.authors), str(item.published_at))


@pytest.mark.parametrize(
    ("path", "body", "alike", "spared"),
    [
        ("/people/ann", "<body>", "/people/bo", "/p/9"),
        ("/about", '<body class="page page-id-7">', "/contact", "/tides"),
        ("/glossary/tide", "<body>", "/glossary/wave", "/p/9"),
        ("/about", "<body>", "/about", "/about-tides"),
        ("/p/about", "<body>", "/p/about", "/p/9"),
        ("/2024/05/about", "<body>", "/2024/05/about", "/2024/05/tides"),
        ("/?id=7", "<body>", "/?id=7", "/?id=70"),
    ],
)
def test_not_a_post(path, body, alike, spared):
    html = f'<article><h1>Tides</h1><p class="byline">By Ann Lee</p>{TEXT}</article>'
    lesson = Examples((example(path, body + html), *posts("")), RULE).learn("not_a_post")
    assert [bool(preview.after) for preview in lesson.previews] == [False] + [True] * 5
    rule = SiteRule.from_json(lesson.applied_to(RULE).to_json())
    assert example(alike, body + html).item(RULE) and example(alike, body + html).item(rule) is None
    assert example(spared, html).item(rule)


def test_with_no_post_at_hand_only_the_page_itself_is_left_out():
    page = example("/notes/about", f'<body class="page"><h1>About</h1>{TEXT}')
    assert Examples((page,), RULE).learn("not_a_post").value == "url-matches:^/notes/about$"


@pytest.mark.parametrize(
    ("field", "text", "cause"),
    [
        ("title", "Nowhere", "No part of the page"),
        ("author", ";", "No part of the page"),
        ("title", " ", "Pick a value"),
        ("title", "x" * 501, "over 500"),
        ("published", "soon", "no date"),
        ("url", "x", "cannot be taught"),
    ],
)
def test_what_cannot_be_learned_is_refused(field, text, cause):
    with pytest.raises(ConfigError, match=cause):
        Examples(tuple(posts("")), RULE).learn(field, text)
