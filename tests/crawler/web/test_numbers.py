"""A number on a page agrees with the list behind it, and a list that is cut short says so."""

from datetime import UTC, datetime, timedelta

from shardcrawl.crawler.frontier import open_frontier
from shardcrawl.crawler.frontier.base import NodeStatus, Task
from shardcrawl.crawler.report import status
from shardcrawl.crawler.sites import NewSite, Sites
from shardcrawl.pipelines.config import Config
from tests.support.items import numbered, record, set_validity
from tests.support.pages import parse, texts
from tests.support.servers import RedisServer


def test_valid_only_counts_no_dead_link(store, open_app):
    store.add(numbered("post", range(30)))
    set_validity(store, [1, 2, 3], False)
    assert texts(open_app().get("/?q=post&valid=1"), "#total") == ["1–20 of 27"]


def test_an_authors_count_agrees_with_both_of_its_links(store, open_app):
    counts = {"Admin": 5, "admin": 4, "Lü Wei": 3, "Lu Wei": 2}
    for name, count in counts.items():
        store.add(numbered(name, range(count), author=name))
    client = open_app()
    ranking = parse(client.get("/trends?by=author&window=all")).css("#ranking tr:has(a)")
    assert {row.css_first("a").text(): int(row.css_first(".number").text()) for row in ranking} == counts
    for row, (name, count) in zip(ranking, counts.items(), strict=True):
        for path in (row.css_first("a").attributes["href"], f"/author?name={name}"):
            assert texts(client.get(path), "#total") == [f"{count} posts"]


def test_mixed_scripts_are_found_an_entity_splits_no_name_and_hosts_are_readable(store, open_app):
    store.add([record("Python3教程", "Tom &amp; Jerry", "https://xn--fsqu00a.example/1")])
    found = open_app().get("/?q=Python&host=例子.example")
    assert texts(found, ".results a") == ["Python3教程", "Tom &amp; Jerry", "例子.example ↗"]


def test_a_states_count_agrees_with_its_list_of_sites(store, open_app):
    Sites(store).add([NewSite.at("a.example"), NewSite.at("b.example", paused=True)])
    page = open_app().get("/sites?state=new")
    assert texts(page, ".tabs [aria-current] small") == ["1"] and texts(page, "#total") == ["1–1 of 1"]


def test_all_time_charts_every_post_and_rising_draws_the_gain(store, open_app):
    now = datetime.now(UTC)
    for author, hours, count in [("Ann", 24 * 400, 2), ("Ann", 30, 7), ("Ann", 0, 8), ("Bo", 0, 4)]:
        store.add(numbered(hours, range(count), author=author, published_at=now - timedelta(hours=hours)))
    store.add([record("Last", "Cy", published_at=now - timedelta(hours=30))])
    client = open_app()
    report = client.get("/api/trends?by=author&window=all").json()
    assert sum(point["count"] for point in report["items"]) == 22
    assert sum(point["count"] for point in report["trends"][0]["series"]) == 17

    rising = client.get("/trends?by=author&window=24h&order=rising&timezone=Asia/Shanghai")
    assert [bar.attributes["width"] for bar in parse(rising).css(".meter :not(.track)")] == [
        "100.0%",
        "25.0%",
    ]
    assert texts(rising, "#since")[0].endswith(":00 UTC+8")


def test_an_empty_rising_list_says_that_nothing_gained(store, open_app):
    store.add([record("Old")])
    assert "Nothing has gained" in open_app().get("/trends?window=24h&order=rising").text


def test_the_dashboard_has_warnings_errors_and_notes_on_short_lists(settings, open_app, monkeypatch):
    monkeypatch.setattr(status, "SILENT_AFTER_S", 0)
    with RedisServer() as server:
        server.client().config_set("maxmemory-policy", "allkeys-lru")
        settings["REDIS_URL"] = server.url
        frontier = open_frontier(Config(settings))
        frontier.start("site", "a", [Task(number, f"{number}.example", "{}") for number in range(25)])
        frontier.heartbeat(NodeStatus("node-1", "node", "site", 9.0, {"pages": 12, "errors": 7}))
        frontier.close()
        client = open_app()
        page = client.get("/dashboard")
        assert "Set maxmemory-policy to noeviction." in texts(page, "#problems")[0]
        assert texts(page, "#nodes td")[:6] == ["node-1 silent", "0", "12", "0", "0", "7"]
        assert texts(page, "#state .badge") == ["work waits, but no node runs"]
        assert texts(page, "#hosts p") == ["20 of 25 are shown. Show more"]
        longer = client.get(parse(page).css_first("#hosts p a").attributes["href"] + "&lang=zh")
        assert len(texts(longer, "#hosts td.name")) == 25 and "请把" in texts(longer, "#problems")[0]
