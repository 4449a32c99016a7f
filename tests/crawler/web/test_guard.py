import pytest

from shardcrawl.crawler.web.guard import Access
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


def test_the_app_only_reads_and_every_answer_has_the_policy(open_app):
    client = open_app()
    replies = [client.request(method, "/api/items") for method in ("GET", "HEAD", "POST", "PUT", "DELETE")]
    replies += [client.get("/"), client.get("/static/..%2Fguard.py")]
    assert [reply.status_code for reply in replies] == [200, 200, 405, 405, 405, 200, 404]
    for reply in replies:
        policy = reply.headers["content-security-policy"]
        assert "default-src 'none'" in policy and "unsafe" not in policy
