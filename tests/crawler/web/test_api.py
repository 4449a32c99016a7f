import csv
import io
import json
from datetime import UTC, datetime, timedelta

import pytest

from shardcrawl.crawler.frontier import open_frontier
from shardcrawl.crawler.frontier.base import Bury, DownloadEnd, NodeStatus, Report, Task
from shardcrawl.crawler.web import export
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.search.ids import Ids
from shardcrawl.pipelines.store import open_store
from tests.support.items import numbered, record, set_validity
from tests.support.pages import parse
from tests.support.servers import wait_until


def titles(client, path="/api/items", **params):
    reply = client.get(path, params=params or None)
    assert reply.status_code == 200, reply.text
    return [item["title"] for item in reply.json()["items"]]


def test_new_rows_become_searchable_and_counted(settings, store_url, open_app):
    settings["STORE_URL"] = store_url
    client = open_app()
    assert titles(client, q="猫") == []
    with open_store(Config(settings)) as store:
        store.add([record("小猫 🍵", ["示例作者", "sample_fox"], extra={"tags": ["a"]})])
    wait_until(lambda: titles(client, q="猫"))
    [item] = client.get("/api/items?q=猫").json()["items"]
    assert item == {
        "id": item["id"],
        "title": "小猫 🍵",
        "author": "示例作者; sample_fox",
        "authors": ["示例作者", "sample_fox"],
        "url": "https://blog.example.org/post",
        "host": "blog.example.org",
        "crawled_at": "2025-03-01T12:00:00Z",
        "is_valid": True,
        "checked_at": None,
        "extra": {"tags": ["a"]},
        "published_at": None,
        "post_id": item["id"],
        "urls": ["https://blog.example.org/post"],
        "state": "current",
        "failures": 0,
        "cause": "",
    }
    assert client.get(f"/api/items/{item['id']}").json() == item
    [trend] = wait_until(lambda: client.get("/api/trends?by=host").json()["trends"])
    assert (trend["value"], trend["count"]) == ("blog.example.org", 1)


def test_serving_makes_no_store_and_no_frontier(settings, open_app):
    client = open_app()
    for path in ("/", "/?q=a", "/dashboard", "/trends", "/api/export", "/api/lookup?title=a"):
        assert client.get(path).status_code == 200
    assert not settings["DATA_DIR"].exists()


def test_ids_are_opaque_and_made_up_ones_are_not_found(store, open_app):
    store.add(numbered("post", range(60)))
    client = open_app()
    ids = Ids(store.secret)
    assert [client.get(f"/api/items/{ids.item_text(n)}").json()["title"] for n in (1, 26, 60)] == [
        "post 0",
        "post 25",
        "post 59",
    ]
    for made_up in ("1", "a" * 26, "猫", ids.item_text(61), ids.item_text(0), Ids(b"other").item_text(1)):
        assert client.get(f"/api/items/{made_up}").status_code == 404
        assert client.get(f"/items/{made_up}").status_code == 404


def test_lookup_follows_the_stores_key(store, open_app):
    client = open_app()
    store.add([record("A title", ["Ann", "Bo"]), record("About us", "", "https://a.example/about")])

    def stored(**params):
        return client.get("/api/lookup", params=params).json()["stored"]

    assert stored(title=" A  title", author="Ann; Bo") and stored(title="A title", author=["Ann", "Bo"])
    assert not stored(title="A title", author="Ann") and not stored(title="")
    assert stored(title="About us", url="https://a.example/") and not stored(title="About us")


def test_an_authors_summary(store, open_app):
    store.add([record("b", "a/b ?", day=2), record("a", ["a/b ?", "Bo"]), record("c", "Bo", day=5)])
    client = open_app()
    assert client.get("/api/author", params={"name": "a/b ?"}).json() == {
        "name": "a/b ?",
        "count": 2,
        "first_crawled_at": "2025-03-01T12:00:00Z",
        "last_crawled_at": "2025-03-03T12:00:00Z",
    }
    assert {client.get("/api/author", params={"name": name}).status_code for name in ("a", "")} == {404}


def test_export_holds_every_result_once_and_no_formula(store, open_app, monkeypatch):
    monkeypatch.setattr(export, "_BATCH", 7)
    store.add([*numbered("=post", range(30), author="@猫"), record("other")])
    set_validity(store, [3], False)
    client = open_app()
    expected = client.get("/api/items?q=post&valid=1&limit=200").json()["items"]
    assert len(expected) == 29

    lines = client.get("/api/export?q=post&valid=1").text.splitlines()
    assert [(row["id"], row["title"]) for row in map(json.loads, lines)] == [
        (item["id"], item["title"]) for item in expected
    ]
    table = client.get("/api/export?q=post&valid=1&format=csv").content
    assert table.startswith(b"\xef\xbb\xbfid,")
    assert [
        (row["id"], row["title"], row["author"])
        for row in csv.DictReader(io.StringIO(table.decode("utf-8-sig")))
    ] == [(item["id"], f"'{item['title']}", "'@猫") for item in expected]


def test_status_shows_store_and_frontier(settings, frontier_url, store, open_app):
    settings["REDIS_URL"] = frontier_url
    store.add(numbered("post", [*range(30), *range(10)]))
    frontier = open_frontier(Config(settings))
    payload = json.dumps({"url": "https://me:secret@a.example/\ud800", "cookies": {"id": "secret"}})
    frontier.start("site", "a.example", [Task(number, "a.example", payload) for number in range(5)])
    [lease] = frontier.exchange("site", Report(want=1)).leases
    pause = DownloadEnd(lease.token, lease.host, 1000, 1, pause_ms=600_000, reason="HTTP 429")
    frontier.exchange("site", Report(ended=[pause], settled=[Bury(lease.token, cause="<b>gone</b>")]))
    frontier.heartbeat(NodeStatus("node-1", "machine", "site"))
    frontier.close()

    client = open_app()
    reply = client.get("/api/status")
    kept, queue = reply.json()["store"], reply.json()["frontier"]
    assert (kept["rows"], kept["duplicate_rate"], kept["unindexed"], kept["counts"]["behind"]) == (
        30,
        0.25,
        0,
        0,
    )
    assert [shard["rows"] for shard in kept["shards"]] == [25, 5]
    assert (queue["queued"], queue["dead"], queue["nodes"][0]["node"]) == (4, 1, "node-1")
    page = client.get("/dashboard").text
    assert "paused for" in page and "HTTP 429" in page and "&lt;b&gt;gone" in page
    assert "secret" not in reply.text + page
    assert client.post("/api/requeue", json={"host": "other.example"}).json() == {"count": 0}
    page = client.post("/requeue", headers={"Referer": "/dashboard"}, follow_redirects=True).text
    assert "1 request is queued again. A node" in " ".join(page.split())
    for period in ("24h", "7d", "30d"):
        assert (
            sum(
                step["new"] for step in client.get(f"/api/status?period={period}").json()["store"]["activity"]
            )
            == 30
        )


def test_the_counts_lag_when_serve_is_told_not_to_write(store, open_app):
    store.add(numbered("post", range(3)))
    tables = store.database.tables()
    client = open_app(WEB_UPDATE_TRENDS=0)
    assert "3 rows behind" in client.get("/dashboard").text
    assert store.database.tables() == tables


@pytest.mark.parametrize("window", ["24h", "7d", "all"])
def test_each_trend_links_to_a_search_that_finds_its_items(store, open_app, window):
    now = datetime.now(UTC)
    headlines = ['Why "node.js" & C++ 数据库', "Kafka's 数据库 第3章", "Kafka at home"]
    store.add(
        [
            record(title, author, f"https://www.{host}.example/", crawled_at=now - timedelta(hours=age))
            for title in headlines
            for author, host, age in (("Ann; Bo", "a", 0), ("Bo", "b", 30), ("Cy", "b", 2000))
        ]
    )
    client = open_app()
    for by in ("term", "author", "host", "title"):
        report = client.get("/api/trends", params={"by": by, "window": window}).json()
        assert report["trends"]
        for trend in report["trends"]:
            assert len(titles(client, f"/api/items{trend['search'][1:]}")) == trend["count"], trend
        first = report["trends"][0]
        series = client.get(
            "/api/trends/series", params={"by": by, "value": first["value"], "window": window}
        )
        assert series.json() == first["series"]
        if window != "all":
            assert sum(point["count"] for point in first["series"]) == first["count"]


def test_rising_compares_with_the_window_before(store, open_app):
    now = datetime.now(UTC)
    store.add(numbered("old", range(3), author="Ann", crawled_at=now - timedelta(hours=30)))
    store.add([*numbered("new", range(3), author="Ann", crawled_at=now), record("new", "Bo", crawled_at=now)])
    found = open_app().get("/api/trends?by=author&window=24h&order=rising").json()["trends"]
    assert [(trend["value"], trend["count"], trend["before"]) for trend in found] == [("Bo", 1, 0)]


def test_every_route_of_the_api_is_documented(open_app):
    client = open_app()
    spec, page = client.get("/openapi.json").json(), parse(client.get("/docs"))
    for path, methods in spec["paths"].items():
        [route] = methods.values()
        fields = {parameter["name"]: parameter for parameter in route.get("parameters", [])}
        if "requestBody" in route:
            body = route["requestBody"]["content"]["application/json"]["schema"]["$ref"].rpartition("/")[2]
            fields = spec["components"]["schemas"][body]["properties"]
        assert route["description"] and all(field["description"] for field in fields.values())
        assert {name.text() for name in page.css(f'form[action="{path}"] td.tight code')} == set(fields)
