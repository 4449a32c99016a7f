"""The HTTP client on its own: resends, slow names, proxies, TLS and header bytes."""

import asyncio
import gzip
import socket
import ssl
import threading

import pytest
import uvloop
from scrapy import Request
from scrapy.exceptions import DownloadFailedError
from scrapy.settings import Settings

from shardcrawl.crawler.download.client import HttpClient
from shardcrawl.crawler.download.cookies import LazyCookiesMiddleware
from shardcrawl.crawler.download.limits import Skipped
from shardcrawl.crawler.download.single import Fetched, fetch_page, fetch_pages
from shardcrawl.pipelines.addresses import PrivateAddressError, require_public
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import ShardcrawlError
from tests.support.servers import make_certificate
from tests.support.site import Reply, Site, post, redirect

QUICK = {"DOWNLOAD_DELAY": 0}


def with_client(work):
    async def run():
        client = HttpClient(Settings({"DOWNLOAD_TIMEOUT": 60}))
        try:
            return await work(client)
        finally:
            await client.close()

    return uvloop.run(run())


@pytest.fixture
def names(monkeypatch):
    """A resolver that gives every name the address 127.0.0.1. Names that begin with `slow` hang."""
    released, real = threading.Event(), socket.getaddrinfo

    def look_up(host, port, *_, **__):
        if host.startswith("slow"):
            released.wait()
            raise socket.gaierror(socket.EAI_AGAIN, "no answer")
        return real("127.0.0.1", port, socket.AF_INET, socket.SOCK_STREAM)

    yield lambda: monkeypatch.setattr(socket, "getaddrinfo", look_up)
    released.set()


def test_a_request_is_not_sent_again_when_a_kept_connection_is_dropped():
    async def work(client):
        await client.fetch(Request(site.url("/first")), allow_private=True)
        with pytest.raises(DownloadFailedError):
            await client.fetch(Request(site.url("/second")), allow_private=True)

    with Site({"/first": "hello", "/second": Reply(reset=True)}) as site:
        with_client(work)
    assert site.paths() == {"/first": 1, "/second": 1}


def test_fifty_names_that_hang_do_not_hold_up_fifty_that_answer(names):
    async def work(client):
        def fetch(name):
            return client.fetch(Request(f"http://{name}.test:{site.port}/"), allow_private=True)

        slow = [asyncio.create_task(fetch(f"slow{n}")) for n in range(50)]
        answers = await asyncio.gather(*(fetch(f"quick{n}") for n in range(50)))
        assert not any(task.done() for task in slow)
        for task in slow:
            task.cancel()
        return answers

    with Site({"/": "hello"}) as site:
        names()
        assert [answer.body for answer in with_client(work)] == [b"hello"] * 50


def test_a_name_that_resolves_to_a_private_address_is_refused(names):
    with Site({"/": "hello"}) as site:
        names()
        url = f"http://blog.test:{site.port}/"
        with pytest.raises(Skipped, match="private address"):
            with_client(lambda client: client.fetch(Request(url), allow_private=False))
        with pytest.raises(PrivateAddressError, match="ALLOW_PRIVATE_HOSTS"):
            require_public(Config(), url)
        require_public(Config({"ALLOW_PRIVATE_HOSTS": 1}), url)
    assert not site.hits


def test_a_cookie_in_gbk_goes_back_unchanged():
    cookie, heads = b"name=" + "张三".encode("gbk") + "; city=北京".encode(), []

    async def serve(reader, writer):
        for _ in range(3):
            heads.append(await reader.readuntil(b"\r\n\r\n"))
            fields = b"".join(b"Set-Cookie: %s\r\n" % pair for pair in cookie.split(b"; "))
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n%s\r\n" % fields)
        writer.close()

    async def work(client):
        jar = LazyCookiesMiddleware()
        async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
            for _ in range(3):
                request = Request(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/")
                jar.process_request(request)
                jar.process_response(request, await client.fetch(request, allow_private=True))

    with_client(work)
    assert [b"Cookie: %s\r\n" % cookie in head for head in heads] == [False, True, True]


@pytest.fixture
def no_proxies(monkeypatch):
    for scheme in ("http", "https", "all", "no"):
        monkeypatch.delenv(f"{scheme}_proxy", raising=False)
        monkeypatch.delenv(f"{scheme.upper()}_PROXY", raising=False)


def test_all_proxy_is_used_and_socks_is_refused_by_name(no_proxies, monkeypatch):
    with Site({"/1": post(1)}) as site, Site(lambda hit: post(2)) as proxy:
        monkeypatch.setenv("all_proxy", f"127.0.0.1:{proxy.port}")
        assert b"Post number 2" in fetch_page(Config(QUICK), site.url("/1"), trusted=True).body
        monkeypatch.setenv("all_proxy", f"socks5://me:hush@127.0.0.1:{proxy.port}")
        [error] = fetch_pages(Config(QUICK), [site.url("/1")], trusted=True)
    assert "SOCKS" in str(error) and "hush" not in str(error)
    assert not site.hits and len(proxy.hits) == 2


def test_a_proxys_407_is_not_taken_for_a_missing_robots_txt(no_proxies, monkeypatch):
    with Site() as site, Site(lambda hit: Reply(status=407)) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url(""))
        with pytest.raises(ShardcrawlError, match=r"407.*user name and password"):
            fetch_page(Config(QUICK), site.url("/1"), trusted=True)
    assert [hit.path for hit in proxy.hits] == [site.url("/robots.txt")]


@pytest.mark.filterwarnings("ignore:ssl.TLSVersion")
def test_a_server_with_only_old_tls_is_named_and_the_fix_works(tmp_path):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.set_ciphers("DEFAULT:@SECLEVEL=0")
    context.minimum_version = context.maximum_version = ssl.TLSVersion.TLSv1
    context.load_cert_chain(make_certificate(tmp_path / "site.pem"))
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def serve():
            for _ in range(2):
                try:
                    with context.wrap_socket(listener.accept()[0], server_side=True) as connection:
                        connection.recv(65536)
                        connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi")
                except ssl.SSLError:
                    pass

        threading.Thread(target=serve, daemon=True).start()
        url, settings = f"https://127.0.0.1:{listener.getsockname()[1]}/", {"ROBOTSTXT_OBEY": 0}
        [error] = fetch_pages(Config(settings), [url], trusted=True)
        assert "only old TLS" in str(error)
        settings |= dict(word.split("=", 1) for word in str(error).rstrip(".").split() if "=" in word)
        assert fetch_page(Config(settings), url, trusted=True).body == b"hi"


def test_single_fetches_keep_a_crawls_guards():
    pages = {
        "/robots.txt": "User-agent: *\nDisallow: /secret".encode("utf-16"),
        "/old": redirect("/post", **{"Set-Cookie": "visit=1"}),
        "/post": Reply(gzip.compress(post(1).encode()), headers={"Content-Encoding": "gzip"}),
        "/bomb": Reply(gzip.compress(b" " * 20_000_000), headers={"Content-Encoding": "gzip"}),
    }
    with Site(pages) as site:
        urls = [site.url(path) for path in ("/old", "/secret", "/bomb")]
        assert all("private address" in str(error) for error in fetch_pages(Config(QUICK), urls))
        assert not site.hits
        config = Config({"DOWNLOAD_DELAY": 0.1, "DOWNLOAD_MAXSIZE": 100_000})
        page, secret, bomb = fetch_pages(config, urls, trusted=True)
    assert isinstance(page, Fetched) and (page.request.url, page.body) == (
        site.url("/post"),
        post(1).encode(),
    )
    assert "robots.txt" in str(secret) and "DOWNLOAD_MAXSIZE" in str(bomb)
    assert [hit.path for hit in site.hits] == ["/robots.txt", "/old", "/post", "/bomb"]
    assert site.hits[2].headers["cookie"] == "visit=1" and min(site.gaps()) >= 0.1


def sent_and_answered(make_request, answer=b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi"):
    """The bytes that a server gets, with its address as HOST, and the response to its `answer`."""
    sent = []

    async def serve(reader, writer):
        sent.append(await reader.read(65536))
        writer.write(answer)
        writer.close()

    async def work(client):
        async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
            host = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
            response = await client.fetch(make_request(host), allow_private=True)
        return sent[0].replace(host.encode(), b"HOST"), response

    return with_client(work)


@pytest.mark.parametrize(
    ("url", "options", "sent"),
    [
        ("http://{}?a=1#part", {}, b"GET /?a=1 HTTP/1.1|Host: HOST||"),
        ("http://me:pw@{}//a;b", {}, b"GET //a;b HTTP/1.1|Host: HOST|Authorization: Basic bWU6cHc=||"),
        ("http://{}/", {"method": "POST"}, b"POST / HTTP/1.1|Host: HOST|Content-Length: 0||"),
        (
            "http://{}/",
            {"method": "PUT", "body": "a|b", "headers": {"content-length": 1}},
            b"PUT / HTTP/1.1|Host: HOST|Content-Length: 3||a|b",
        ),
        (
            "http://{}/",
            {"headers": {"host": "a.test", "X": ["1", "2"], "Y": None, "Proxy-Authorization": "hush"}},
            b"GET / HTTP/1.1|Host: a.test|X: 1|X: 2||",
        ),
    ],
)
def test_what_is_sent(url, options, sent):
    got, response = sent_and_answered(lambda host: Request(url.format(host), **options))
    assert (got.replace(b"\r\n", b"|"), response.body) == (sent, b"hi")


@pytest.mark.parametrize(
    ("path", "options"),
    [
        ("/", {"headers": {"X": "1\r\nY: 2"}}),
        ("/", {"headers": {"X\nY": "2"}}),
        ("/", {"method": "GET /other"}),
        ("/a\r\nY: 2", {"meta": {"verbatim_url": True}}),
    ],
)
def test_a_request_cannot_smuggle_a_line(path, options):
    with pytest.raises(ValueError, match="control character"):
        sent_and_answered(lambda host: Request(f"http://{host}{path}", **options))


@pytest.mark.parametrize(
    ("method", "answer", "body"),
    [
        ("GET", b"HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200 OK\r\nx-a: 1\r\nX-A: 2\r\n\r\nhi", b"hi"),
        ("HEAD", b"HTTP/1.1 200 OK\r\nx-a: 1\r\nX-A: 2\r\nContent-Length: 9\r\n\r\n", b""),
    ],
)
def test_early_hints_are_passed_over_and_head_waits_for_no_body(method, answer, body):
    _, response = sent_and_answered(lambda host: Request(f"http://{host}/", method=method), answer)
    assert (response.status, response.headers.getlist("x-A"), response.body) == (200, [b"1", b"2"], body)
