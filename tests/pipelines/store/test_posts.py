"""One post, one current row: versions, sightings, series and reused URLs, on both backends."""

import random
import re
from datetime import UTC, date, datetime, timedelta
from itertools import permutations
from zoneinfo import ZoneInfo

import pytest

from shardcrawl.pipelines.items import PageItem
from shardcrawl.pipelines.store import Check, Position, Record, Restored, selection
from shardcrawl.pipelines.store.verify import verify
from tests.support.store import Backup, in_threads, page, post, posts

A, B = "https://a.example", "https://b.example"
MONDAY, TUESDAY, NEXT_WEEK = "2024-05-06T09:00:00Z", "2024-05-07T09:00:00Z", "2024-05-13T09:00:00Z"
EARLY = datetime(2024, 6, 1, tzinfo=UTC)


def entry(title, path, published=None, site=A, **fields):
    """An item from a listing or a feed."""
    return Record.create(title, "Ann", site + path, published_at=published, **fields)


def shown(store):
    """Each current post's title and URLs."""
    rows = sorted(store.scan(show="current"), key=lambda row: row.post_id)
    urls = store.urls(row.post_id for row in rows)
    return [" ".join([row.title, *(url.removeprefix(A) for url in urls[row.post_id])]) for row in rows]


def at(minutes):
    return EARLY + timedelta(minutes=minutes)


# Each story: the records in order, what became of each, and the posts at the end.
STORIES = {
    "a typo is fixed, and then the fix is undone": (
        lambda: [page("Tdies", "/1"), page("Tides", "/1"), page("Tides", "/1"), page("Tdies", "/1")],
        "new version duplicate revived",
        ["Tdies /1"],
    ),
    "a post moves, is reposted, and is edited where it is now": (
        lambda: [
            page("Tides", "/p/12"),
            page("Tides", "/2024/tides"),
            page("Tides", "/x", site=B),
            page("Tides", "/x/", site="http://www.b.example"),
            page("On the moon's pull", "/2024/tides"),
            page("Tides", "/x", site=B),
            page("Their own headline", "/x", site=B),
        ],
        "new sighting sighting duplicate version duplicate new",
        [f"On the moon's pull /2024/tides /p/12 {B}/x", f"Their own headline {B}/x"],
    ),
    "a weekly column, with a repost and a mistyped week": (
        lambda: [
            page("Links", "/w1", MONDAY),
            page("Links", "/w2", NEXT_WEEK),
            page("Links", "/w2", NEXT_WEEK),
            page("Links", "/w2/amp", "2024-05-13T20:00:00Z"),
            page("Links", "/copy", "2024-05-15", site=B),
            page("Lniks", "/w3", "2024-05-20"),
            page("Links", "/w3", "2024-05-20"),
            entry("Links", "/w1"),
        ],
        "new new duplicate sighting sighting new version duplicate",
        ["Links /w1", f"Links /w2 /w2/amp {B}/copy", "Links /w3"],
    ),
    "a column whose first week was met as a repost": (
        lambda: [page("Links", "/c", MONDAY, B), page("Links", "/1", MONDAY), page("Links", "/2", NEXT_WEEK)],
        "new sighting new",
        [f"Links {B}/c /1", "Links /2"],
    ),
    "with a time unknown, a repeat is a sighting, unless it is newer than the crawl": (
        lambda: [
            entry("Links", "/1", crawled_at=EARLY),
            page("Links", "/2"),
            page("Links", "/3", "2024-07-01"),
            entry("Notes", "/4"),
            page("Notes", "/5", MONDAY),
        ],
        "new sighting new new sighting",
        ["Links /1 /2", "Links /3", "Notes /4 /5"],
    ),
    "a week that was taken for a sighting is parted from it once both have their dates": (
        lambda: [
            entry("Links", "/1"),
            page("Links", "/2", NEXT_WEEK),
            page("Links", "/1", MONDAY),
            page("Links", "/2", NEXT_WEEK),
            page("Links", "/2", NEXT_WEEK),
            page("Links!", "/2", NEXT_WEEK),
        ],
        "new sighting duplicate new duplicate version",
        ["Links /1", "Links! /2"],
    ),
    "another post has the title that this one had at first": (
        lambda: [page("Untitled", "/1"), page("Tides", "/1"), page("Untitled", "/2"), page("Moon", "/2")],
        "new version sighting new",
        ["Tides /1", "Moon /2"],
    ),
    "a URL is reused": (
        lambda: [
            page("News of 6 May", "/today", MONDAY),
            page("News of 7 May", "/today", TUESDAY),
            page("Storm warning", "/today", TUESDAY),
            page("Storm warnings", "/today", NEXT_WEEK),
        ],
        "new new version version",
        ["News of 6 May /today", "Storm warnings /today"],
    ),
    "entries share a link, and only a page makes versions": (
        lambda: [
            entry("Apples", "/log"),
            entry("Pears", "/log"),
            page("Changes", "/log"),
            page("Plums", "/log#3"),
            entry("A long headline, cut sh…", "/5"),
            page("A long headline, cut short", "/5"),
            entry("A long headline, cut sh…", "/5"),
        ],
        "new new new new new version duplicate",
        ["Apples /log", "Pears /log", "Changes /log", "Plums /log#3", "A long headline, cut short /5"],
    ),
    "a mended rule parts the pages that were misread as one": (
        lambda: [
            *(page("My blog", path) for path in ("/1", "/2", "/3")),
            page("Second", "/2"),
            page("First", "/1"),
            page("Third", "/3"),
        ],
        "new sighting sighting new version new",
        ["First /1", "Second /2", "Third /3"],
    ),
    "a thread is reached by its replies' links": (
        lambda: [
            page("Kettle will not boil", "/t/9", fetched="/t/9?post=36"),
            page("Kettle will not boil", "/t/9", fetched="/t/9?post=37"),
            page("Solved: a fuse", "/t/9"),
        ],
        "new duplicate version",
        ["Solved: a fuse /t/9"],
    ),
    "every page names one canonical link": (
        lambda: [
            *(page(f"Post {n}", "/", fetched=f"/{n}") for n in range(4)),
            page("Post 2", "/", fetched="/2"),
            page("Renamed", "/", fetched="/0"),
            page("Reworded", "/", fetched="/3"),
        ],
        "new new new new duplicate version version",
        ["Renamed /0", "Post 1 /1", "Post 2 /2", "Reworded /3"],
    ),
    "a page names another post as its canonical link": (
        lambda: [page("Pears", "/apples", fetched="/pears"), page("Quinces", "/apples")],
        "new new",
        ["Pears /pears", "Quinces /apples"],
    ),
}


@pytest.mark.parametrize("batch", [1, 100], ids=["one by one", "in one batch"])
def test_stories(connect, batch):
    store = connect(SHARD_SIZE=7)
    for name, (records, kinds, posts_at_end) in STORIES.items():
        # Each story gets an author and hosts of its own, so that they can share a store.
        tag = f"s{store.last_id()}"
        told = [
            record.changed(author=tag, url=_on(tag, record.url), fetched_url=_on(tag, record.fetched_url))
            for record in records()
        ]
        known = len(shown(store))
        outcomes = [one for at in range(0, len(told), batch) for one in store.save(told[at : at + batch])]
        assert " ".join(outcome.kind for outcome in outcomes) == kinds, name
        found = [line.replace(f"//{tag}.", "//").replace(A, "") for line in shown(store)[known:]]
        assert found == posts_at_end, name
        assert not any(store.add(told)), name  # As after a commit whose answer was lost.
    assert verify(store).problems == []


def test_an_edit_finds_its_post_in_a_batch_of_strangers(store):
    store.add([page("Tides", "/1"), post(1)])
    outcomes = store.save([page("Dunes", "/2"), page("Tides, revised", "/1"), post(2), page("Tides", "/3")])
    assert [outcome.kind for outcome in outcomes] == ["new", "version", "new", "sighting"]
    rows = store.rows()
    assert store.save([page("Dunes, revised", "/2"), page("Dunes, revised", "/4")])[0].kind == "version"
    post_ids = {row.post_id for row in rows}
    assert store.urls(post_ids, rows) == store.urls(post_ids)
    assert verify(store).problems == []


def _on(tag, url):
    return re.sub(r"//(www\.)?", rf"//\g<1>{tag}.", url)


def test_the_later_fetch_is_current_in_whatever_order_they_arrive(connect):
    store = connect(SHARD_SIZE=100)
    for number, order in enumerate(permutations([("One", 1), ("Two", 2), ("One", 3)])):
        for title, minute in order:
            store.add([page(f"{title} {number}", f"/{number}", fetched_at=at(minute))])
    assert shown(store) == [f"One {number} /{number}" for number in range(6)]


def test_a_refused_link_to_another_site_leaves_a_post_with_no_author_findable(store):
    copy = PageItem({"title": "About", "url": f"{A}/1"}, fetched_url=f"{B}/about")
    store.add([page("Tides", "/1")])
    assert [store.add([Record.from_item(copy)]) for _ in range(2)] == [[2], [None]]
    assert shown(store) == ["Tides /1", f"About {B}/about"]


def test_racing_writers_leave_one_current_row_a_post(connect):
    records = [page(f"{n} v{v}", f"/{n}", fetched_at=at(v)) for n in range(30) for v in range(4)]

    def write(seed):
        store, shuffled = connect(SHARD_SIZE=50), random.Random(seed).sample(records, len(records))
        for start in range(0, len(shuffled), 10):
            store.add(shuffled[start : start + 10])

    in_threads(write, 4)
    store = connect()
    assert sorted(shown(store)) == sorted(f"{n} v3 /{n}" for n in range(30))
    assert (store.last_id(), store.count_posts(), verify(store).problems) == (120, 30, [])


def test_the_log_the_view_and_lookups_follow_each_change(store, tmp_path):
    store.add([page("Tdies", "/1"), *posts(2, 12)])
    store.add([page("Tides", "/1", MONDAY), page("Tides", "/moved"), page("Tides", "/x", site=B)])
    backup, before = Backup(store, tmp_path), store.head()
    assert (store.hide([1, 99]), store.hide([1])) == (1, 0)
    store.add([page("Tides!", "/1")])
    assert [row.id for row in store.scan(show="hidden")] == [14] and store.count_posts() == 11
    assert store.unhide([1, 2]) == 1
    store.record_checks([Check(14, at(1), False), Check(2, at(1), True)])
    store.record_checks([Check(14, at(2), False)])
    assert [(change.number, change.kind, change.row_id) for change in store.changes()] == list(
        zip(
            range(1, 10),
            ["supersede", "url", "url", "hide", "supersede", "hide", "unhide", "dead"],
            [1, 13, 13, 13, 13, 14, 14, 14],
            strict=False,
        )
    )
    assert [(row.id, row.state) for row in store.versions(1)] == [
        (1, "superseded"),
        (13, "superseded"),
        (14, "current"),
    ]
    assert [row.id for row in store.posts_at("http://www.b.example/x/")] == [14]
    assert [row.id for row in store.posts_at(post(5).url)] == [5] and store.posts_at(f"{A}/none") == []
    assert [row.id for row in store.scan(host="b.example", sighted=True, show="current")] == [14]
    assert store.rows(host="b.example") == []
    assert 1 not in [row.id for row in store.due_for_check(at(9))]
    view = "SELECT post_id, id, title, published_at FROM current_posts WHERE host = 'a.example'"
    assert store.database.query(view) == [(1, 14, "Tides!", MONDAY)]
    after = Position.parse(str(store.position(before.id, store.last_change())))
    backup.restore()
    store.hide(range(2, 9))
    assert store.holds(before) and not store.holds(after)


def test_a_scan_shows_a_post_once_though_it_is_edited_meanwhile(store, monkeypatch):
    monkeypatch.setattr("shardcrawl.pipelines.store.store._PAGE", 1)
    store.add([page("Old", "/1"), page("New", "/1"), page("Other", "/2")])
    rows = store.scan(show="current")
    assert next(rows).title == "New"
    store.add([page("Another", "/2")])
    assert [row.title for row in rows] == ["Other"]


def test_published_times_are_filled_in_mended_and_filtered_by_zone(store, monkeypatch):
    monkeypatch.setattr(selection, "_IDS_A_LIST", 2)
    times = [
        "2024-05-05T15:59:59Z",
        "2024-05-06T00:00:00+08:00",
        "2024-05-06",
        "2024-05-07",
        None,
        "2024-05-06",
    ]
    store.add([page(f"T{n}", f"/{n}", time) for n, time in enumerate(times, 1)])
    zone = ZoneInfo("Asia/Shanghai")
    day = {
        "published_since": datetime(2024, 5, 6, tzinfo=zone),
        "published_until": datetime(2024, 5, 7, tzinfo=zone),
        "zone": zone,
    }
    assert [row.id for row in store.rows(**day)] == [2, 3, 6]
    store.add([page("T5", "/5", MONDAY), page("T3", "/3", NEXT_WEEK), page("T6", "/6", TUESDAY, reread_of=6)])
    assert [row.id for row in store.rows(descending=True, **day)] == [5, 3, 2]
    assert [row.published_at for row in store.get([2, 3])] == [
        datetime(2024, 5, 5, 16, tzinfo=UTC),
        date(2024, 5, 6),
    ]
    assert [(change.kind, change.row_id) for change in store.changes()] == [("date", 5), ("date", 6)]


def test_a_files_rows_become_its_posts_in_any_order(connect):
    store = connect(SHARD_SIZE=100)
    for number, states in enumerate(permutations(["superseded", "current", "superseded"])):
        urls = [f"{A}/{number}", f"{B}/{number}"]
        for line, state in enumerate(states):
            restored = Restored(f"file {number}", urls, state)
            title = f"{state} {number} {line}"
            store.add([entry(title, f"/{number}", source="file", crawled_at=at(line), restored=restored)])
        [row] = store.posts_at(urls[1])
        assert row.title.startswith("current") and len(store.versions(row.post_id)) == 3
        assert store.urls([row.post_id]) == {row.post_id: urls}
