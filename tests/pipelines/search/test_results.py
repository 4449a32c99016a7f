import random
from datetime import UTC, datetime

import pytest

from shardcrawl.pipelines.search import results
from shardcrawl.pipelines.search.query import MAX_TEXT, Query, QueryError
from shardcrawl.pipelines.search.results import Finder
from tests.support.items import numbered, record, set_validity


def test_chinese_matches_exactly_where_it_is_a_substring(store, titles):
    draw = random.Random(1)
    stored = {"".join(draw.choices("数据库𠮷猫，", k=draw.randint(1, 12))) for _ in range(150)}
    store.add([record(title) for title in stored])
    for size in [1, 2, 3, 4, 5] * 12:
        word = "".join(draw.choices("数据库𠮷猫", k=size))
        assert set(titles(word)) == {title for title in stored if word in title}, word


def test_a_whole_title_of_the_greatest_length_matches(store, titles):
    title = "".join(chr(0x4E00 + number) for number in range(1000))
    store.add([record(title), record(title[:-1] + "猫")])
    assert titles(f'"{title}"') == [title]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("mysql", {"ＭｙＳＱＬ分库分表", "MySQL or Redis"}),
        ("ＲＥＤＩＳ ＭＹＳＱＬ", {"MySQL or Redis"}),
        ("mysql分表", {"ＭｙＳＱＬ分库分表"}),
        ("mysql 示例", {"ＭｙＳＱＬ分库分表"}),
        ('"mysql 分"', {"ＭｙＳＱＬ分库分表"}),
        ('"redis or mysql"', set()),
        ("mysql OR tea", set()),
        ("title:mysql", set()),
        ("my*", set()),
        ("???", set()),
        ("🍵", {"Tea 🍵"}),
        ("c++", {"C++ in short"}),
        ("python", {"Python3教程", "3 books on Python"}),
        ("python3", {"Python3教程"}),
    ],
)
def test_what_matches(store, titles, query, expected):
    store.add([record("ＭｙＳＱＬ分库分表", "示例作者")])
    store.add(
        [
            record(title)
            for title in (
                "MySQL or Redis",
                "Tea 🍵",
                "Tea 🍰",
                "C++ in short",
                "C in short",
                "Python3教程",
                "3 books on Python",
            )
        ]
    )
    assert set(titles(query)) == expected


def test_relevance_is_side_by_side_then_title_then_author_and_short_before_long(store, titles):
    ranked = [
        record("Red fox"),
        record("A red fox in the snow"),
        record("Fox, red"),
        record("Red is the colour of a fox"),
        record("Red", "the fox"),
        record("Untitled", "red fox"),
    ]
    store.add(random.Random(1).sample(ranked, len(ranked)))
    assert titles("red fox") == [each.title for each in ranked]


def test_time_is_the_crawls_and_no_query_lists_the_last_stored(store, titles):
    ancient, distant = datetime(1000, 1, 1, tzinfo=UTC), datetime(9999, 1, 1, tzinfo=UTC)
    store.add(
        [record("d", crawled_at=distant), record("c", day=2), record("a", crawled_at=ancient), record("b")]
    )
    assert titles() == list("bacd")
    assert titles(sort="oldest") == list("abcd")
    assert titles(sort="newest") == list("dcba")


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ({"author": "ANN"}, "ab"),
        ({"author": "bo"}, "b"),
        ({"author": "Ann; Bo"}, "b"),
        ({"author": "An"}, ""),
        ({"author": "\x01"}, ""),
        ({"author": "x" * 900}, "d"),
        ({"host": "Example.org"}, "a"),
        ({"host": "https://www.example.org/some/page"}, "a"),
        ({"host": "*.example.org"}, "ab"),
        ({"host": "*." + "a." * 400}, ""),
        ({"host": "例子.example"}, "d"),
        ({"since": "2025-03-02"}, "bcd"),
        ({"until": "2025/3/2"}, "ab"),
        ({"since": "2025年3月2日", "until": "2025-03-03T12:00Z"}, "b"),
        ({"since": "2025-03-03T20:00 08:00"}, "cd"),
        ({"since": "0001-01-01", "until": "9999-12-31"}, "abcd"),
        ({"since": "2025-03-04", "until": "2025-03-01"}, ""),
        ({"author": "ann", "host": "*.example.org", "since": "2025-03-02"}, "b"),
    ],
)
def test_filters(store, titles, parts, expected):
    store.add(
        [
            record("a", "Ann", "https://www.example.org/1"),
            record("b", ["Ann", "Bo"], "https://blog.example.org/2", day=1),
            record("c", "Ann Other", "https://notexample.org/3", day=2),
            record("d", "x" * 900, "https://例子.example/4", day=3),
        ]
    )
    assert "".join(sorted(titles(**parts))) == expected


ORDERS = [
    {},
    {"sort": "newest"},
    {"sort": "oldest"},
    {"sort": "published"},
    {"host": "blog.example.org"},
    {"q": "red fox"},
]


def mixed(numbers):
    """Rows of all three groups of relevance, with many ties in length and time."""
    shapes = [("red fox {}", "x"), ("fox red {}", "x"), ("red {}", "fox")]
    return [record(shapes[n % 3][0].format(n), shapes[n % 3][1], day=n % 4) for n in numbers]


@pytest.mark.parametrize("valid", [False, True])
@pytest.mark.parametrize("parts", ORDERS)
def test_paging_gives_every_row_once_in_both_directions(store, search, titles, parts, valid):
    store.add(mixed(range(80)))
    set_validity(store, [*range(1, 81, 3), *range(30, 55)], False)
    whole = titles(valid=valid, **parts)
    assert set(whole) == {row.title for row in store.scan() if row.is_valid or not valid}

    pages = [search(limit=7, valid=valid, **parts)]
    while pages[-1].next_cursor:
        pages.append(search(cursor=pages[-1].next_cursor, limit=7, valid=valid, **parts))
    assert [item.title for page in pages for item in page.items] == whole
    assert {len(page.items) for page in pages[:-1]} == {7} and pages[-1].items
    assert {(page.total, page.total_is_exact) for page in pages} == {(len(whole), True)}

    page = pages.pop()
    while pages:
        page = search(cursor=page.previous_cursor, limit=7, valid=valid, **parts)
        assert page.items == pages.pop().items
    assert page.previous_cursor is None
    assert titles(cursor=page.next_cursor, valid=valid, **parts) == whole[7:]


@pytest.mark.parametrize("parts", ORDERS)
def test_rows_that_arrive_between_pages_push_none_out_and_repeat_none(store, search, parts):
    store.add(mixed(range(40)))
    seen, cursor = [], ""
    while cursor is not None:
        page = search(cursor=cursor, limit=9, **parts)
        seen += [item.title for item in page.items]
        cursor = page.next_cursor
        store.add(mixed(range(store.last_id(), store.last_id() + 4)))
    assert len(seen) == len(set(seen))
    assert set(seen) >= {each.title for each in mixed(range(40))}


def test_validity_follows_the_checks(store, search, titles):
    store.add(numbered("post", [1, 2]))
    assert titles("post", valid=True) == ["post 2", "post 1"]
    set_validity(store, [2], False)
    assert titles("post", valid=True) == ["post 1"]
    assert [item.is_valid for item in search("post").items] == [False, True]
    set_validity(store, [2], True)
    assert titles("post", valid=True) == ["post 2", "post 1"]


def test_a_long_run_of_links_that_just_died_ends_a_page_early_and_loses_nothing(store, indexer, monkeypatch):
    monkeypatch.setattr(results, "MAX_PASSED", 20)
    store.add(numbered("post", range(1, 91)))
    indexer.catch_up(store)
    set_validity(store, range(2, 90), False)
    finder, query = Finder(store, indexer.snapshot), Query("post", valid_only=True, sort="oldest")
    pages = [finder.page(query, limit=5)]
    while pages[-1].next_cursor:
        pages.append(finder.page(query, pages[-1].next_cursor, limit=5))
    assert not pages[0].total_is_exact
    assert len(pages) > 2
    assert [item.title for page in pages for item in page.items] == ["post 1", "post 90"]


def test_a_cursor_of_another_order_is_refused(store, search):
    store.add(numbered("post", range(3)))
    cursor = search("post", limit=1, sort="oldest").next_cursor
    for parts in ({"q": "post"}, {}, {"sort": "newest"}):
        with pytest.raises(QueryError, match="first page"):
            search(cursor=cursor, **parts)


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"q": "a" * (MAX_TEXT + 1)}, "limit is 1024"),
        ({"q": " ".join(f"w{n}" for n in range(33))}, "limit is 32"),
        ({"since": "01/02/2025"}, "since must be a date"),
        ({"until": "2025-02-30"}, "until must be a date"),
        ({"timezone": "Beijing"}, "Unknown time zone"),
        ({"published_since": "soon"}, "published_since must be a date"),
        ({"sort": "best"}, "relevance, newest, oldest"),
    ],
)
def test_a_bad_query_names_its_fault(parts, message):
    with pytest.raises(QueryError, match=message):
        Query.from_text(**parts)
