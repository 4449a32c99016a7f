import json
from datetime import UTC, datetime

import pytest

from shardcrawl.crawler.extract import extract

NOW = datetime(2024, 5, 3, 4, 0, tzinfo=UTC)  # Noon in China.
TEXT = f"<p>{'The water came in slowly, and went out again before evening. ' * 4}</p>"
正文 = f"<p>{'海水慢慢地涨上来，到傍晚又退了下去。' * 8}</p>"
COMMENT = '<div id="comments"><div class="comment"><b>Bo</b> <time>2024-05-02</time><p>Yes.</p></div></div>'


def published(below="", *, head="", above="", end="", path="/a/1.html", title="Tides", now=NOW):
    text = TEXT if title.isascii() else 正文
    html = f"{head}<title>{title} - Notes</title>{above}<article><h1>{title}</h1>{below}{text}</article>{end}"
    found = extract(html, f"https://example.org{path}", now).published_at
    return found and found.isoformat()


def meta(name, content):
    return f'<meta property="{name}" content="{content}">'


@pytest.mark.parametrize(
    ("written", "time"),
    [
        ("2024年5月1日 10:00", "2024-05-01T10:00:00+08:00"),
        ("发布时间：2024-05-01 10:00:30 来源：海滨网", "2024-05-01T10:00:30+08:00"),
        ("2024/5/1 下午3:05", "2024-05-01T15:05:00+08:00"),
        ("2024.05.01", "2024-05-01"),
        ("２０２４年５月１日", "2024-05-01"),
        ("3小时前", "2024-05-03T09:00:00+08:00"),
        ("5分钟前", "2024-05-03T11:55:00+08:00"),
        ("昨天", "2024-05-02"),
        ("昨天 21:30", "2024-05-02T21:30:00+08:00"),
        ("3天前", "2024-04-30"),
        ("12月30日 08:00", "2023-12-30T08:00:00+08:00"),
    ],
)
def test_chinese_times(written, time):
    assert published(f"<p>{written}</p>", title="潮汐的成因") == time


@pytest.mark.parametrize(
    "written",
    [
        "May 1, 2024",
        "Wednesday, 1st May 2024",
        "1. Mai 2024",
        "le 1er mai 2024",
        "1 de mayo de 2024",
        "1 maggio 2024",
        "1 de maio de 2024",
        "1 mei 2024",
        "1 maja 2024",
        "1 мая 2024 г.",
        "01.05.2024",
        "1.5.24",
        "Von Eva Maier am 1.5.24",
        "2 days ago",
        "vor 2 Tagen",
        "May 1, 2024 at 10:00",  # With no zone, the hour says nothing.
    ],
)
def test_european_days(written):
    assert published(f"<p>{written}</p>") == "2024-05-01"


@pytest.mark.parametrize(
    ("language", "day"), [("en-US", "2024-03-04"), ("en-GB", "2024-04-03"), ("fr", "2024-04-03")]
)
def test_the_language_says_which_number_is_the_month(language, day):
    assert published("<p>03/04/2024</p>", head=f'<html lang="{language}">') == day


@pytest.mark.parametrize(
    "page",
    [
        {"head": meta("article:published_time", "2024-05-01T23:00:00-07:00")},
        {"head": meta("article:published_time", "2024-05-01T23:00:00-07:00"), "below": "<p>May 1, 2024</p>"},
        {"below": '<time datetime="2024-05-01T23:00:00-07:00">2 days ago</time>'},
        {"below": "<p>May 1, 2024, 11:00 pm PDT</p>"},
        {
            "head": '<script type="application/ld+json">{}</script>'.format(
                json.dumps(
                    {
                        "@type": "Article",
                        "dateModified": "2024-05-03",
                        "datePublished": "2024-05-01T23:00-07:00",
                    }
                )
            )
        },
    ],
)
def test_a_time_keeps_the_pages_own_offset(page):
    assert published(**page) == "2024-05-01T23:00:00-07:00"


@pytest.mark.parametrize("path", ["/2024/05/01/tides/", "/news/20240501/7.html", "/2024-05-01-tides"])
def test_a_day_in_the_url(path):
    assert published(path=path) == "2024-05-01"


OTHER_TIMES = [
    {},
    {"head": meta("article:modified_time", "2024-05-02T10:00:00Z")},
    {"below": "<p>Last updated on May 2, 2024</p>"},
    {"below": "<p>更新时间：2024-05-02 10:00</p>", "title": "潮汐的成因"},
    {"end": COMMENT},
    {"above": '<header><span class="date">Friday, May 3, 2024</span><a href="/">Home</a></header>'},
    {"above": "<div>今天是：2024年5月3日 星期五</div>", "title": "潮汐的成因"},
    {"above": '<div class="top">2024年5月3日 星期五</div>', "title": "潮汐的成因"},
    {"end": '<aside><h3>Recent</h3><ul><li><a href="/b">Waves</a> 2024-05-02</ul></aside>'},
    {"end": "<footer>© Notes, 2 May 2024</footer>"},
    {"below": "<p>On 2 May 1998 the sea came over the wall, and the town has not forgotten it.</p>"},
    {"below": "<p>It needs Linux 2.6.11 or later.</p>"},
    {"below": "<p>RFC 7231, Section 6.5.10</p>"},
    {"below": "<p>本文基于 MySQL 5.7.21</p>", "title": "潮汐的成因"},
    {"head": meta("article:published_time", "0001-01-01T00:00:00Z")},
    {"head": meta("article:published_time", "2031-01-01T00:00:00Z")},
]


@pytest.mark.parametrize("page", OTHER_TIMES)
def test_another_time_is_not_the_published_one(page):
    assert published(**page) is None
    assert published(**page | {"below": f"<p>2024-04-20</p>{page.get('below', '')}"}) == "2024-04-20"


def test_a_relative_time_needs_the_time_of_the_fetch():
    assert published("<p>3 hours ago</p>", now=None) is None
    assert published("<p>3 hours ago</p>") == "2024-05-03T01:00:00+00:00"


@pytest.mark.parametrize("attribute", ["datetime", "dateTime", "DATETIME"])
def test_an_attribute_is_read_in_any_case(attribute):
    assert published(f'<time {attribute}="2024-05-01T10:00:00Z">Wed</time>') == "2024-05-01T10:00:00+00:00"
