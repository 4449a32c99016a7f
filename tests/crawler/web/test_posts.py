"""Published time, versions and sightings; feeds and alerts; and putting posts right."""

import io
import json
from datetime import UTC, date, datetime
from xml.etree import ElementTree

import openpyxl
import pytest

from shardcrawl.crawler.sites import NewSite, Sites
from shardcrawl.crawler.web import backend
from shardcrawl.pipelines.search.ids import Ids
from shardcrawl.pipelines.search.indexer import Indexer
from shardcrawl.pipelines.store import Check
from tests.support.items import record
from tests.support.pages import parse, texts
from tests.support.site import Site

ATOM = {"": "http://www.w3.org/2005/Atom"}


@pytest.fixture
def ids(store):
    """Stores three posts in four rows, and returns the rows' opaque ids."""
    late = datetime(2024, 5, 1, 20, tzinfo=UTC)
    for each in [
        record("Tide tabels", "Ann", "https://a.example/1", published_at=late, source="page"),
        record("Tide tables", "Ann", "https://a.example/1", day=1, published_at=late, source="page"),
        record(
            "Tide tables", "Ann", "https://xn--fsqu00a.example/re", day=2, published_at=late, source="page"
        ),
        record("Moon & <tide> \ufffe", "", "https://b.example/2", published_at=date(2024, 5, 3)),
        record("Old tide", "Bo", "javascript:void(0)", published_at=datetime(2024, 5, 1, 8, tzinfo=UTC)),
    ]:
        store.add([each])
    return [Ids(store.secret).item_text(number) for number in range(1, 5)]


def first_words(client, **params):
    return [item["title"].split()[0] for item in client.get("/api/items", params=params).json()["items"]]


def text(client, path, selector="main"):
    return texts(client.get(path), selector)[0]


def test_posts_are_found_by_published_time_in_a_zone_and_by_group(ids, store, open_app):
    Sites(store).add(
        [NewSite.at("例子.example", groups=["press"]), NewSite.at("b.example", groups=["press"])]
    )
    client = open_app()
    assert first_words(client, sort="published") == ["Moon", "Tide", "Old"]
    day = {"published_since": "2024-05-01", "published_until": "2024-05-01"}
    assert first_words(client, **day) == ["Old", "Tide"]
    assert first_words(client, **day, timezone="Asia/Shanghai") == ["Old"]
    assert first_words(client, group="press") == ["Moon"]
    assert first_words(client, group="press", sighted=1) == ["Moon", "Tide"]
    assert first_words(client, group="none") == []

    client.cookies["shardcrawl_zone"] = "Asia%2FShanghai"
    days = parse(client.get("/latest")).css("h2.day")
    assert [day.text().split() for day in days] == [[f"2024-05-0{n}", "UTC+8"] for n in (3, 2, 1)]
    assert text(client, "/latest?group=press", "#total") == "1 post"
    assert text(client, f"/items/{ids[1]}", "#published") == "2024-05-02 04:00 UTC+8"

    sheet = client.get("/api/export?format=xlsx&q=tables&timezone=Asia/Shanghai").content
    head, row = openpyxl.load_workbook(io.BytesIO(sheet)).active.values
    cells = dict(zip(head, row, strict=True))
    assert (cells["id"], cells["post_id"]) == (ids[1], ids[0]) and "04:00" in str(cells["published_at"])


def test_an_export_is_the_commands_but_for_its_ids(ids, store, open_app, cli):
    store.record_checks([Check(2, datetime.now(UTC), True, 1, datetime.now(UTC), "HTTP 404")])
    client = open_app()

    def both(*options, **params):
        written = cli.run("export", *options).stdout
        served = client.get("/api/export", params=params).text
        for number, item_id in enumerate(ids, 1):
            served = served.replace(f'"{item_id}"', str(number))
        assert served == written
        return [json.loads(line) for line in served.splitlines()]

    assert [row["cause"] for row in both("--failing", failing=1)] == ["HTTP 404"]
    assert len(both("--versions", "--sort=id", versions=1, order="id")) == 4
    options = {"columns": "title,published_at", "timezone": "Asia/Shanghai"}
    flags = [f"--{name}={value}" for name, value in options.items()]
    rows = both(
        *flags, "--sort=published_at", "--local-times", **options, order="published_at", local_times=1
    )
    assert rows[0] == {"title": "Old tide", "published_at": "2024-05-01T16:00:00+08:00"}


def test_a_posts_page_has_its_versions_urls_and_failed_checks(ids, store, open_app):
    store.record_checks([Check(2, datetime.now(UTC), True, 1, datetime.now(UTC), "HTTP 404")])
    client = open_app()
    versions = client.get(f"/api/items/{ids[0]}/versions").json()
    assert [(each["id"], each["state"]) for each in versions] == [(ids[0], "superseded"), (ids[1], "current")]
    assert text(client, f"/items/{ids[0]}", "#superseded").endswith("now reads: Tide tables")
    assert text(client, f"/items/{ids[1]}", "#urls") == "https://a.example/1https://例子.example/re"
    assert "Tide tabels" in text(client, f"/items/{ids[1]}", "#versions")
    assert text(client, f"/items/{ids[1]}", "#validity").startswith("failing, 1 of 3 HTTP 404")


def test_a_search_is_an_atom_feed(ids, open_app):
    client = open_app()
    reply = client.get("/feed.xml?q=tide")
    entries = ElementTree.fromstring(reply.content).findall("entry", ATOM)
    assert [
        [entry.findtext(name, namespaces=ATOM) for name in ("title", "author/name", "published")]
        for entry in entries
    ] == [
        ["Moon & <tide> \ufffd", "b.example", "2024-05-03T00:00:00Z"],
        ["Tide tables", "Ann", "2024-05-01T20:00:00Z"],
        ["Old tide", "Bo", "2024-05-01T08:00:00Z"],
    ]
    assert entries[1].findtext("id", namespaces=ATOM).endswith(ids[0])
    assert entries[2].find("link", ATOM).get("href").endswith(f"/items/{ids[3]}")
    assert client.get("/feed.xml?q=tide", headers={"If-None-Match": reply.headers["etag"]}).status_code == 304


def test_while_the_index_lags_no_answer_is_silently_short(ids, open_app, monkeypatch):
    monkeypatch.setattr(Indexer, "step", lambda *_: 0)
    monkeypatch.setattr(backend, "_LEVEL_SECONDS", 0)
    client = open_app()
    assert {client.get(path).status_code for path in ("/api/export?q=tide", "/author?name=Ann")} == {503}
    assert len(client.get("/api/export").text.splitlines()) == 3


def test_an_alert_is_saved_tested_and_removed_and_its_webhook_may_not_be_private(open_app):
    with Site({"/hook/secret": "ok"}) as site:
        order = {"name": "tides", "q": "tide", "target": site.url("/hook/secret")}
        assert "private address" in open_app().post("/api/alerts/add", json=order).json()["detail"]
        client = open_app(ALLOW_PRIVATE_HOSTS=1)
        page = client.post("/alerts/add", data=order | {"next": "/alerts"}, follow_redirects=True).text
        assert "The alert is saved" in page and "secret" not in page
        assert [alert["search"] for alert in client.get("/api/alerts").json()] == [{"q": "tide"}]
        assert client.post("/api/alerts/test", json={"name": "tides"}).status_code == 200
        assert "tides" in json.loads(site.hits[0].body).values()
    client.post("/api/alerts/remove", json={"name": "tides"})
    assert client.get("/api/alerts").json() == []


def test_hide_unhide_and_erase_show_what_they_touch_and_wait_for_a_yes(ids, open_app):
    client = open_app()

    def change(verb, **order):
        reply = client.post(f"/api/posts/{verb}", json=order)
        return reply.json().get("count", reply.status_code)

    assert [change("erase", yes=True), change("erase", host="c.example", yes=True)] == [400, 400]
    assert change("hide", id="made-up", host="a.example", yes=True) == 404
    assert change("hide", host="a.example") == 1 and first_words(client, q="tables") == ["Tide"]
    assert change("hide", id=ids[0], yes=True) == 1 and first_words(client, q="tables") == []
    assert [item["id"] for item in client.get("/api/hidden").json()] == [ids[1]]
    assert change("unhide", url="https://a.example/1", yes=True) == 1
    assert first_words(client, q="tables") == ["Tide"]

    assert "Tide tables" in text(client, "/posts?change=erase&author=Ann", "#preview")
    assert change("erase", author="Ann", yes=True) == 1
    assert {client.get(f"/items/{each}").status_code for each in ids[:2]} == {404}
    assert first_words(client, q="tide") == ["Old", "Moon"]


def test_a_reader_sees_no_form_and_makes_the_app_fetch_nothing(ids, open_app):
    client = open_app(WEB_WRITE=0)
    for path in ("/latest", "/sites", "/alerts", "/dashboard", f"/items/{ids[1]}"):
        assert 'method="post"' not in client.get(path).text
    for path in ("/posts", "/api/hidden", "/teach", "/api/choices"):
        assert client.get(path, params={"url": "https://a.example/1"}).status_code == 403
