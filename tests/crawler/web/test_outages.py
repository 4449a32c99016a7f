import signal
import socket
from concurrent.futures import ThreadPoolExecutor

from shardcrawl.crawler.web import export, pool
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.store import open_store
from tests.support.items import numbered
from tests.support.servers import MysqlServer, RedisServer, wait_until


def test_with_mysql_frozen_or_down_the_pages_say_so_and_recover(settings, open_app, caplog, monkeypatch):
    with MysqlServer() as server:
        settings["STORE_URL"] = server.new_database()
        with open_store(Config(settings)) as store:
            store.add(numbered("post", range(3)))
        running = open_app()
        assert running.get("/api/items?q=post").json()["total"] == 3

        with monkeypatch.context() as patched:
            patched.setattr(pool, "ANSWER_SECONDS", 0.2)
            server.process.send_signal(signal.SIGSTOP)
            # More pages than there are connections.
            for path in ("/", "/?q=post", "/author?name=a", "/trends", "/api/items", "/api/export") * 2:
                reply = running.get(path)
                assert reply.status_code == 503 and "does not answer" in reply.text, path
            assert "does not answer" in running.get("/api/status").json()["store_error"]

        server.crash()
        started_in_the_outage = open_app()
        for client in (running, started_in_the_outage):
            for path in ("/", "/?q=post", "/author?name=a", "/trends", "/api/items", "/api/export"):
                reply = client.get(path)
                assert reply.status_code == 503 and f"127.0.0.1:{server.port}" in reply.text, path
                assert server.PASSWORD not in reply.text
            dashboard = client.get("/dashboard").text
            assert "The store cannot be read" in dashboard and "No node is running" in dashboard

        server.start()
        with open_store(Config(settings)) as store:
            store.add(numbered("post", [3]))
        for client in (running, started_in_the_outage):
            wait_until(lambda client=client: client.get("/api/items?q=post").json()["total"] == 4)
            wait_until(lambda client=client: 'role="alert"><strong>' not in client.get("/dashboard").text)
    assert server.PASSWORD not in caplog.text


def test_with_redis_down_the_dashboard_says_so_and_search_goes_on(store, open_app):
    store.add(numbered("post", range(3)))
    with RedisServer() as server:
        client = open_app(REDIS_URL=server.url)
        server.crash()
        status = client.get("/api/status").json()
        assert status["frontier"] is None and str(server.port) in status["frontier_error"]
        assert status["store"]["rows"] == 3
        assert "The frontier cannot be read" in client.get("/dashboard").text
        assert client.get("/api/items?q=post").json()["total"] == 3
        server.start()
        wait_until(lambda: client.get("/api/status").json()["frontier"])


def test_many_clients_share_a_few_connections(settings, mysql_server, mysql_url, open_app):
    settings["STORE_URL"] = mysql_url
    with open_store(Config(settings)) as store:
        store.add(numbered("post", range(60)))
    client = open_app()
    paths = ["/?q=post", "/api/items?valid=1", "/dashboard", "/trends", "/api/export"] * 20
    with ThreadPoolExecutor(100) as clients:
        assert {reply.status_code for reply in clients.map(client.get, paths)} == {200}
    sql = "SELECT COUNT(*) FROM information_schema.processlist WHERE db = %s"
    assert 2 <= mysql_server.query(sql, [mysql_url.rpartition("/")[2]])[0][0] <= 10


def test_an_export_that_is_not_read_loses_its_turn_and_holds_up_no_search(
    store, open_app, monkeypatch, caplog
):
    caplog.set_level("INFO", export.logger.name)
    store.add(numbered("post", range(50), extra={"text": "x" * 200_000}))
    client = open_app(WEB_EXPORTS=1, WEB_IDLE_SECONDS=1)
    with socket.create_connection(("127.0.0.1", client.base_url.port)) as idle:
        idle.sendall(b"GET /api/export HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert idle.recv(12) == b"HTTP/1.1 200"
        with monkeypatch.context() as patched:
            patched.setattr(export, "_TURN_SECONDS", 0.01)
            assert "WEB_EXPORTS" in client.get("/api/export").json()["detail"]
        assert client.get("/api/items?q=post&limit=1").json()["total"] == 50
        assert len(client.get("/api/export?q=post").text.splitlines()) == 50
        assert "stopped reading" in caplog.text
