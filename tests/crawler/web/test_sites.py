"""The list of sites, through the API and through forms."""

import pytest

from shardcrawl.crawler.sites import NewSite, Sites
from tests.support.pages import texts

OPML = """<?xml version="1.0" encoding="GBK"?><opml><body><outline text="科技">
<outline text="示例博客与技术周刊" xmlUrl="https://例子.example/feed" htmlUrl="https://例子.example/"/>
</outline></body></opml>"""


def keys(client, **params):
    return [site["key"] for site in client.get("/api/sites", params=params).json()["sites"]]


def test_a_form_takes_pasted_urls_and_a_file_and_names_each_bad_entry(open_app):
    client = open_app()
    pasted = "a.example\r\nhttps://www.a.example/\r\n\r\nnonsense\r\nhttp://10.0.0.1/\r\nlocalhost:8000"
    reply = client.post(
        "/sites/add",
        data={"urls": pasted, "group": "mine", "archive": "0", "next": "/sites"},
        files={"file": ("feeds.opml", OPML.encode("gbk"))},
        follow_redirects=True,
    )
    [said] = texts(reply, "#outcome")
    assert said.startswith("Added 2 sites. 1 was in the list already. 3 were left out: Line 4: 'nonsense'")
    assert "10.0.0.1 is a private address" in said and "localhost is a private address" in said
    assert "例子.example" in reply.text and "No node is running" in reply.text
    found = client.get("/api/sites?sort=url").json()
    assert [(site["name"], site["groups"], site["archive"]) for site in found["sites"]] == [
        ("", ["mine"], False),
        ("示例博客与技术周刊", ["mine", "科技"], False),
    ]
    assert "示例博客与技术周刊" in client.get("/api/sites/export").text
    assert client.post("/sites/add", data={"urls": " "}).status_code == 400


@pytest.mark.parametrize("line", ['headers = {X-Key = "${HOME}"}', 'proxy = "http://10.0.0.1:3128"'])
def test_a_rule_from_the_app_reaches_no_variable_and_no_proxy(open_app, store, line):
    client = open_app()
    rules = f'[[site]]\nstart = ["https://a.example/"]\n{line}\n[[site]]\nstart = ["https://b.example/"]'
    added = client.post("/api/sites/add", json={"file": rules}).json()
    assert added["new"] == 1 and "a proxy or a variable" in added["problems"][0]
    assert [(site.key, site.trusted) for site in Sites(store).scan()] == [("b.example", False)]


def test_a_rule_is_edited_and_dropped_by_those_who_may_write(open_app, store):
    Sites(store).add([NewSite.at("a.example")])
    client = open_app()

    def save(rule):
        return client.post("/api/sites/rule", json={"url": "a.example", "rule": rule})

    rule = 'cookies = "id=secret"\r\ndelay = 5'
    assert save(rule).json() == {"count": 1} and Sites(store).get("a.example").rule.delay == 5
    for mistake, named in [
        ("delay =", "TOML"),
        ("dealy = 1", "`delay`"),
        ('start = "b.example"', "`start`"),
        ('proxy = "http://127.0.0.1:1"', "proxy"),
        ('cookies = "a=${HOME}"', "variable"),
    ]:
        assert named in save(mistake).json()["detail"]
    shown = client.get("/api/site?url=a.example").json()["rule"]
    assert "secret" in shown and save(shown).status_code == 200
    for path in ("/api/site?url=a.example", "/sites/show?url=a.example"):
        assert "secret" not in client.get(path, headers={"Via": "a proxy"}).text
    assert save("").status_code == 200 and not Sites(store).get("a.example").has_rule


def test_sites_are_changed_by_name_or_all_that_match(settings, store_url, open_app):
    settings["STORE_URL"] = store_url
    client = open_app()
    client.post("/api/sites/add", json={"urls": [f"{kind}{n}.example" for kind in "ab" for n in range(3)]})

    def change(verb, **order):
        reply = client.post(f"/api/sites/{verb}", json=order)
        return reply.json().get("count", reply.status_code)

    assert change("join", all=True, search="a0 example", name="x") == 1
    assert change("join", urls=["https://www.b1.example/", "b2.example"], name="x") == 2
    assert change("leave", urls=["b2.example"], name="x") == 1
    assert change("pause", all=True, group="x") == 2
    assert keys(client, mode="paused") == ["a0.example", "b1.example"]
    assert (change("poll", all=True), change("resume", urls=["a0.example"])) == (4, 1)
    for mistake in ({}, {"group": "x"}, {"all": True, "grup": "x"}, {"urls": ["a1.example", "c.example"]}):
        assert change("remove", **mistake) == 400
    assert change("remove", all=True, mode="paused") == 1
    assert keys(client, sort="url", descending=1, offset=1, limit=2) == ["b0.example", "a2.example"]
    assert client.get("/api/site?url=b1.example").status_code == 404


def test_broken_sites_come_first_everywhere_with_cause_and_next_step(store, open_app, cli, settings):
    Sites(store).add(NewSite.at(f"site{number:02}.example") for number in range(60))
    store.database.execute(
        "UPDATE sites SET cause = ?, detail = ? WHERE site = ?",
        ["ERROR_STATUS", "HTTP 503", "site59.example"],
    )
    client = open_app()
    assert keys(client, limit=2) == ["site59.example", "site00.example"]
    assert client.get("/api/site?url=site59.example").json()["cause"] == "It answers with HTTP 503."
    for path in ("/sites?", "/sites/show?url=site59.example&", "/dashboard?"):
        assert "It answers with HTTP 503." in client.get(f"{path}lang=en").text
        assert "站点返回 HTTP 503。" in client.get(f"{path}lang=zh").text
    assert "51–60 of 60" in client.get("/sites?offset=50&lang=en").text
    told = cli.run("status", **settings).stdout
    assert "60 of 60 watched: 1 down, 59 new" in told and "HTTP 503. Check that" in told
