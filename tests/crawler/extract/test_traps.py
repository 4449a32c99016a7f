"""Whole crawls in memory: `read`, `skip_cause` and `onward`, joined as the spider joins them."""

import itertools
import json
import re
from collections import Counter, deque

import pytest

from shardcrawl.crawler.extract import Headers, read
from shardcrawl.crawler.extract.traps import FULL_CREDIT, onward
from shardcrawl.crawler.extract.urls import skip_cause

ROOT = "http://a.example"
LONG = FULL_CREDIT + 50  # More steps than a trap is given.


def crawl(site, most, max_depth=100_000):
    """The titles stored, the skips by cause, and the number of pages."""
    queue, seen = deque([(f"{ROOT}/", None)]), {f"{ROOT}/"}
    titles, skipped = set(), Counter()
    while queue:
        assert len(seen) <= most, f"still going at {queue[-1][0]}"
        url, trail = queue.popleft()
        page = read(site(url.removeprefix(ROOT)).encode(), url, Headers("text/html"))
        titles |= {item.title for item in page.items}
        causes = {link: skip_cause(link, 8000) for link in page.links if link not in seen}
        step = onward(trail, url, page, [link for link, cause in causes.items() if not cause], max_depth)
        skipped += Counter(filter(None, causes.values())) + Counter(step.skipped)
        seen.update(step.links)
        queue += [(link, json.loads(json.dumps(step.trail))) for link in step.links]
    return titles, skipped, len(seen)


def anchors(*hrefs):
    return "".join(f'<li><a href="{href}">{href}</a></li>' for href in hrefs)


def post(title, *hrefs):
    return f'<h1>{title}</h1><p class="byline">By Ann Lee</p><p>Some words.</p>{anchors(*hrefs)}'


def number(path, name):
    return int((re.findall(rf"{name}[=/](-?\d+)", path) or [0])[0])


@pytest.mark.parametrize(
    "filler",
    [
        lambda path: "<h1>Calendar</h1>",
        lambda path: f"<h1>Month {number(path, 'month')}</h1>",
        lambda path: f"<title>{path}</title><p>Nothing here.</p>",
        lambda path: post("The same post"),
        lambda path: post(f"Events of {path}"),
    ],
)
def test_every_path_answers_and_links_to_more_and_to_the_next_month(filler):
    def site(path):
        trap = anchors("more/", f"?month={number(path, 'month') + 1}", "/p/1", "/p/2")
        return (post(f"Real {path[3]}") if path[:4] in ("/p/1", "/p/2") else filler(path)) + trap

    titles, skipped, _ = crawl(site, most=400)
    assert {"Real 1", "Real 2"} <= titles
    assert skipped["endless"] and skipped["repeating_path"]


def test_other_endless_spaces_end():
    tokens = itertools.count()
    sites = [
        lambda path: f"<h1>Page {number(path, 'page')}</h1>" + anchors(f"/?page={number(path, 'page') + 1}"),
        lambda path: "<h1>Shop</h1>" + anchors(*(f"/?token=t{next(tokens):x}" for _ in range(2))),
        lambda path: "<h1>Deeper</h1>" + anchors("a/", "b/", "c/"),
        lambda path: "<h1>Days</h1>" + anchors(*(f"/cal/{number(path, 'cal') + step}/" for step in (-1, 1))),
        lambda path: (
            "<h1>Days</h1>" + anchors(f"/?month={number(path, 'month') + 1}", f"/view?day={next(tokens)}")
        ),
    ]
    for site in sites:
        assert crawl(site, most=1500)[1]["endless"]


def test_a_long_archive_is_crawled_whole():
    def site(path):
        if path.startswith("/?p="):
            return post(f"Post {number(path, 'p')}")
        page = number(path, "page")
        return "<h1>Archive</h1>" + anchors(f"/?p={page}", f"/?page={min(page + 1, LONG - 1)}")

    titles, skipped, _ = crawl(site, most=2 * LONG + 1)
    assert (len(titles), skipped) == (LONG, {})


@pytest.mark.parametrize("pattern", ["/?p={}", "/p/{}", "/{}.html"])
def test_a_chain_of_posts_is_crawled_whole(pattern):
    def site(path):
        n = int(re.sub(r"\D", "", path) or 0)
        return post(f"Post {n}", pattern.format(min(n + 1, LONG)))

    assert {f"Post {n}" for n in range(1, LONG + 1)} <= crawl(site, most=LONG + 1)[0]


def test_a_calendar_is_crossed_through_an_empty_year():
    def site(path):
        month = number(path, "month")
        if path.startswith("/p/"):
            return post(f"Post {path[3:]}")
        posts = [f"/p/{month}"] if month % 14 == 0 and month < 50 else []
        return "<h1>Calendar</h1>" + anchors(f"/?month={month + 1}", f"/?month={max(0, month - 1)}", *posts)

    assert crawl(site, most=200)[0] == {"Post 0", "Post 14", "Post 28", "Post 42"}


def test_depth_ends_what_looks_real_for_ever():
    _, skipped, pages = crawl(
        lambda path: post(f"Post {path}", f"/p/{number(path, 'p') + 1}"), 100, max_depth=20
    )
    assert (pages, skipped) == (21, {"too_deep": 1})
