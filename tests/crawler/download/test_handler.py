"""Downloads: limits, private addresses, and what ordinary Scrapy users rely on."""

import asyncio
import base64
import gzip
import ssl

import pytest
from scrapy.settings import Settings

from shardcrawl.crawler.download.limits import start_is_not_a_page, type_is_not_a_page
from shardcrawl.crawler.download.tls import context_from
from shardcrawl.pipelines.addresses import is_private
from tests.support.crawl import crawl, frontier_status, post_titles, rows, titles
from tests.support.servers import make_certificate
from tests.support.site import Reply, Site, listing, post, redirect


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    """A server context with a self-signed certificate, and that certificate's file."""
    pem = make_certificate(tmp_path_factory.mktemp("tls") / "site.pem")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    return context, pem


class Proxy(Site):
    """Answers plain requests itself, from `pages` by full URL, and tunnels CONNECT to loopback."""

    async def _answer(self, hit, writer):
        if hit.method != "CONNECT":
            return await super()._answer(hit, writer)
        client = writer._reader
        server, upstream = await asyncio.open_connection("127.0.0.1", int(hit.path.rpartition(":")[2]))
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")

        async def copy(source, sink):
            while data := await source.read(65536):
                sink.write(data)
            sink.close()

        await asyncio.gather(copy(client, upstream), copy(server, writer))
        return False


def test_each_limit_stops_its_download_and_is_counted(cli):
    film = b"\x00\x01" * 20_000_000
    pages = {
        "/post/1": post(1),
        "/big": b"<p>" + b"x" * 2_000_000,
        "/bomb": Reply(gzip.compress(b"<p>" + b"x" * 50_000_000), headers={"Content-Encoding": "gzip"}),
        "/film": Reply(film, headers={"Content-Type": "video/mp4"}),
        "/blob": Reply(
            film[:900_000], headers={"Content-Type": "application/octet-stream"}, chunk=9000, drip_s=0.2
        ),
        "/drip": Reply(post(2), chunk=1, drip_s=1),
    }
    others = ["/long?" + "x" * 9000, "/photo.jpg", "file:///etc/hostname", "ftp://127.0.0.1/", "/to-file"]
    with Site(
        {"/": listing([*pages, *others]), "/to-file": redirect("file:///etc/hostname")} | pages
    ) as site:
        log = crawl(cli, site.url(), DOWNLOAD_MAXSIZE=1_000_000, DOWNLOAD_TIMEOUT=3, RETRY_TIMES=0).stderr
    assert titles(cli) == post_titles([1])
    assert "2 too large" in log and "3 not a page" in log and "1 url too long" in log
    assert [letter.cause for letter in frontier_status(cli).dead_letters] == ["no full answer within 3 s"]
    assert not any(hit.ended for hit in site.hits if hit.path in ("/film", "/blob"))
    assert not site.paths("/photo") and not site.paths("/long")


def test_private_addresses_are_fetched_only_if_a_start_url_names_them(cli):
    with Site(hosts=2) as site:
        by_name, by_number = f"http://localhost:{site.port}/post/1", site.url("/post/2", host=2)
        site.pages = {
            "/": listing([by_name, by_number, "/via"]),
            "/via": redirect(site.url("/post/3", host=2)),
        }
        site.pages |= {f"/post/{n}": post(n) for n in (1, 2, 3)}
        (cli.folder / "sites.toml").write_text(
            f'[[site]]\nstart = "{site.url()}"\nhosts = ["localhost", "127.0.0.2"]\n'
        )
        assert "3 private address" in crawl(cli, None, "sites=sites.toml").stderr
        assert {hit.headers["host"] for hit in site.hits} == {f"127.0.0.1:{site.port}"}
        crawl(cli, None, "sites=sites.toml", ALLOW_PRIVATE_HOSTS=1)
    assert titles(cli) == post_titles([1, 2, 3])


@pytest.mark.parametrize(
    "address",
    [
        "127.0.0.2",
        "10.1.2.3",
        "192.168.0.1",
        "169.254.1.1",
        "100.64.0.1",
        "0.0.0.0",
        "224.0.0.1",
        "::1",
        "fe80::1%eth0",
        "fd00::1",
        "::ffff:127.0.0.1",
        "64:ff9b::7f00:1",
        "2002:7f00:1::",
    ],
)
def test_what_counts_as_private(address):
    assert is_private(address)


def test_what_does_not():
    assert not any(map(is_private, ["1.2.3.4", "::ffff:1.2.3.4", "2a00::1", "example.org"]))
    for kind in ("", "text/html; charset=gbk", "application/xhtml+xml", "application/x-gzip", "text/plain"):
        assert not type_is_not_a_page(kind)
    assert not any(map(type_is_not_a_page, ["text/javascript", "application/x-javascript"]))  # JSON APIs.
    assert not start_is_not_a_page("<p>茶".encode("utf-16"), "http://example.org/")


def test_a_site_with_a_malformed_header_is_crawled_at_the_cost_of_one_retry(cli):
    pages = {"/robots.txt": "", "/": listing(["/post/1"]), "/post/1": post(1)}
    with Site(lambda hit: Reply(pages.get(hit.path, ""), headers={"Cache Control": "none"})) as site:
        crawl(cli, site.url())
    assert titles(cli) == post_titles([1])
    assert [site.paths()[path] for path in pages] == [2, 1, 1]


def test_scrapys_tls_settings_hold():
    context = context_from(Settings({"DOWNLOAD_TLS_MAX_VERSION": "TLSv1.2"}))
    assert context.maximum_version == ssl.TLSVersion.TLSv1_2


def test_https_with_and_without_a_certificate_check(cli, tls):
    with Site({"/post/1": post(1), "/post/2": post(2)}, tls=tls[0]) as site:
        crawl(cli, site.url("/post/1"))
        assert "TLS" in crawl(cli, site.url("/post/2"), code=1, DOWNLOAD_VERIFY_CERTIFICATES="yes").stderr
        cli.env["SSL_CERT_FILE"] = str(tls[1])
        crawl(cli, site.url("/post/2"), DOWNLOAD_VERIFY_CERTIFICATES=1)
    assert titles(cli) == post_titles([1, 2])


def test_a_proxy_with_a_password_from_the_environment(cli, tls):
    cli.env["PROXY_PASSWORD"] = "hush/hush"
    with Site({"/post/1": redirect("/post/one"), "/post/one": post(1)}, tls=tls[0]) as site, Proxy() as proxy:
        proxy.pages = {"http://blog.example/post/2": post(2), "http://blog.example/post/3": Reply(status=500)}
        starts = [site.url("/post/1"), *proxy.pages]
        rule = f'[[site]]\nstart = {starts}\nproxy = "http://me:${{PROXY_PASSWORD}}@127.0.0.1:{proxy.port}"\n'
        (cli.folder / "sites.toml").write_text(rule)
        log = crawl(cli, None, "sites=sites.toml", LOG_LEVEL="DEBUG").stderr
    secret = base64.b64encode(b"me:hush/hush")
    assert titles(cli) == post_titles([1, 2])
    assert {hit.headers["proxy-authorization"] for hit in proxy.hits} == {f"Basic {secret.decode()}"}
    assert not any("proxy-authorization" in hit.headers for hit in site.hits)
    stored = b"".join(path.read_bytes() for path in cli.folder.glob("data/frontier*")) + log.encode()
    assert b"hush" not in stored and secret not in stored


def test_cookies_compression_and_a_users_middlewares(cli):
    (cli.folder / "theirs.py").write_text("""
class Stamp:
    def process_request(self, request):
        request.headers["X-Stamp"] = "yes"

    def process_response(self, request, response):
        return response.replace(body=response.body.replace(b"Post number 1", b"Post number 7"))

class Tag:
    async def process_spider_output(self, response, result):
        async for item in result:
            yield item | {"tag": "theirs"}
""")

    def members_only(hit):
        welcome = hit.headers.get("cookie") == "visit=1"
        return (
            Reply(gzip.compress(post(1).encode()), headers={"Content-Encoding": "gzip"}) if welcome else None
        )

    home = Reply(listing(["/post/1"]), headers={"Set-Cookie": "visit=1"})
    with Site({"/": home, "/post/1": members_only}) as site:
        crawl(
            cli,
            site.url(),
            DOWNLOADER_MIDDLEWARES='{"theirs.Stamp": 543}',
            SPIDER_MIDDLEWARES='{"theirs.Tag": 543}',
        )
    assert [(row.title, row.extra) for row in rows(cli)] == [("Post number 7", {"tag": "theirs"})]
    assert {hit.headers["x-stamp"] for hit in site.hits} == {"yes"}
