import pytest
from starlette.datastructures import Headers

from shardcrawl.crawler.web.guard import Access, refuse_misspelt_token
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import ConfigError


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.1", "crawler.example", ""])
def test_beyond_loopback_needs_a_token_or_an_opt_out(host):
    with pytest.raises(ConfigError, match=r"WEB_TOKEN.*WEB_PUBLIC"):
        Access.from_config(Config(), host)
    assert not Access.from_config(Config({"WEB_TOKEN": "t"}), host).admits("")
    assert Access.from_config(Config({"WEB_PUBLIC": 1}), host).admits("")


def test_on_loopback_only_its_own_names_are_answered(open_app):
    client = open_app(WEB_ALLOWED_HOSTS="Search.example, b.example")

    def status(host):
        return client.get("/api/items", headers={"Host": host}).status_code

    assert set(map(status, ["localhost:80", "127.0.0.1", "[::1]:8000", "[::1]", "search.example.:443"])) == {
        200
    }
    assert set(map(status, ["other.example", "localhost.other.example", "127.0.0.1.other.example", ""])) == {
        421
    }


def test_a_token_covers_every_route(open_app):
    client = open_app(WEB_TOKEN="s3:cret")
    for path in ("/", "/api/items", "/openapi.json", "/static/app.js"):
        assert client.get(path).headers["www-authenticate"].startswith("Basic")
        assert client.get(path, headers={"Authorization": "Bearer s3:cret"}).status_code == 200
        assert client.get(path, auth=("anyone", "s3:cret")).status_code == 200
    for wrong in (b"Bearer s3", b"Bearer", b"Basic !", b"Basic a", b"Basic \xff", b"Bearer \xff"):
        assert client.get("/", headers={b"Authorization": wrong}).status_code == 401


def test_every_answer_has_the_policy(open_app):
    client = open_app()
    replies = [client.request(method, "/api/items") for method in ("GET", "HEAD", "POST", "PUT", "DELETE")]
    replies += [client.get("/"), client.get("/static/..%2Fguard.py")]
    assert [reply.status_code for reply in replies] == [200, 200, 405, 405, 405, 200, 404]
    for reply in replies:
        policy = reply.headers["content-security-policy"]
        assert "default-src 'none'" in policy and "unsafe" not in policy


@pytest.mark.parametrize(
    ("host", "settings", "headers", "allowed"),
    [
        ("127.0.0.1", {}, {}, True),
        ("127.0.0.1", {}, {"x-forwarded-for": "192.0.2.7"}, False),
        ("127.0.0.1", {"WEB_WRITE": 0}, {}, False),
        ("127.0.0.1", {"WEB_ALLOWED_HOSTS": "search.example"}, {}, False),
        ("127.0.0.1", {"WEB_ALLOWED_HOSTS": "search.example", "WEB_WRITE": 1}, {"via": "proxy"}, True),
        ("127.0.0.1", {"WEB_TOKEN": "old"}, {"authorization": "Bearer old"}, False),
        ("0.0.0.0", {"WEB_TOKEN": "old"}, {"authorization": "Bearer old"}, False),
        ("0.0.0.0", {"WEB_PUBLIC": 1}, {}, False),
        ("0.0.0.0", {"WEB_TOKEN": "new", "WEB_WRITE": 1}, {"authorization": "Bearer new"}, True),
        (
            "::",
            {"WEB_TOKEN": "new", "WEB_READ_TOKEN": "old", "WEB_WRITE": 1},
            {"authorization": "Bearer old"},
            False,
        ),
    ],
)
def test_who_may_make_changes(host, settings, headers, allowed):
    access = Access.from_config(Config(settings), host)
    assert access.admits(headers.get("authorization", ""))
    assert access.lets_write(Headers(headers)) == allowed


@pytest.mark.parametrize(("host", "settings"), [("::", {"WEB_PUBLIC": 1}), ("::1", {"WEB_READ_TOKEN": "t"})])
def test_changes_by_others_need_a_token(host, settings):
    with pytest.raises(ConfigError, match="WEB_WRITE needs WEB_TOKEN"):
        Access.from_config(Config(settings | {"WEB_WRITE": 1}), host)


def test_a_change_must_come_from_the_app_or_a_script(open_app):
    client = open_app()
    own = str(client.base_url).rstrip("/")

    def statuses(headers):
        as_json = client.post("/api/requeue", json={}, headers=headers)
        return as_json.status_code, client.post("/requeue", headers=headers).status_code

    for headers in ({}, {"Origin": own}, {"Sec-Fetch-Site": "same-origin"}):
        assert statuses(headers) == (200, 303)
    for origin in ("null", "http://other.example", "http://127.0.0.1:1"):
        assert statuses({"Origin": origin}) == (403, 403)
    assert statuses({"Sec-Fetch-Site": "same-site", "Origin": own}) == (403, 403)
    assert statuses({"Host": "rebound.example", "Origin": "http://rebound.example"}) == (421, 421)
    assert statuses({"X-Forwarded-For": "192.0.2.7"}) == (403, 403)
    assert client.get("/requeue").status_code == 405
    for elsewhere in ("https://other.example/", "////other.example", "/\\other.example", "/%2fother.example"):
        target = client.post("/requeue", data={"next": elsewhere}).headers["location"]
        assert target[0] == "/" and target[1] not in "/\\"


def test_a_name_that_is_nearly_the_tokens_is_refused():
    near = ["SHARDCRAWL_WEB_TOKN", "SHARDCRAWL_TOKEN", "SHARDCRAWL_WEBTOKEN", "shardcrawl_web_token"]
    for name in [*near, "SHARDCRAW_WEB_TOKEN", "WEB_TOKEN"]:
        with pytest.raises(ConfigError, match=f"^{name} .* SHARDCRAWL_WEB_TOKEN"):
            refuse_misspelt_token(Config(), [name], [])
        refuse_misspelt_token(Config({"WEB_TOKEN": "t"}), [name], [])
    with pytest.raises(ConfigError, match="WEB_TOKENS"):
        refuse_misspelt_token(Config(), [], ["WEB_TOKENS"])
    others = [
        "GITHUB_TOKEN",
        "HF_TOKEN",
        "TOKEN",
        "WEBHOOK_TOKEN",
        "SHARDCRAWL_WEB_PORT",
        "SHARDCRAWL_WEB_TOKEN",
    ]
    refuse_misspelt_token(Config(), others, ["WEB_TOKEN", "WEB_READ_TOKEN"])
