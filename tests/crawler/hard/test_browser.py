"""Crawls in real Chromium."""

import json

import psutil
import pytest

from shardcrawl.crawler.download.single import fetch_pages
from shardcrawl.pipelines.config import Config
from tests.support import scripted
from tests.support.crawl import crawl, post_titles, rows, start_crawl, titles
from tests.support.scripted import script, shell
from tests.support.servers import find_program, wait_until
from tests.support.site import Reply, Site, listing, post

DRAW = f"app.innerHTML = {json.dumps(post(1))};"


@pytest.fixture(autouse=True)
def _chromium():
    find_program("chromium", "chromium")


def browser_of(running):
    return psutil.Process(running.process.pid).children(recursive=True)


def test_every_kind_of_scripted_list_gives_all_its_posts(cli):
    pages = (
        scripted.load_more("/more", range(7), "加载更多")
        | scripted.scrolling("/scroll", range(10, 17))
        | scripted.script_pager("/pager", range(20, 27))
        | scripted.form_pager("/posted", range(30, 37))
        | scripted.form_pager("/asked", range(40, 47), "get")
        | scripted.select_pager("/select", range(60, 67))
        | scripted.hash_app("/cards", [50, 51], cards=True)
    )
    roots = ["/more/", "/scroll/", "/pager/", "/posted/", "/asked/", "/select/", "/cards/"]
    with Site(pages | {"/": listing(roots)}) as site:
        crawl(cli, site.url())
    assert titles(cli) == post_titles(
        [*(ten + n for ten in (0, 10, 20, 30, 40, 60) for n in range(7)), 50, 51]
    )
    assert set(site.paths("/more/post/").values()) == {1}


def test_an_app_is_drawn_within_the_rules_and_a_crashed_browser_is_replaced(cli):
    with Site(hosts=2) as site:
        others = f"""<img src="/photo.png"><link rel="stylesheet" href="/a.css">
        <script src="/gtag/js"></script><script src="/secret.js"></script>
        <script src="{site.url("/private.js", host=2)}"></script>
        <script>new WebSocket("ws://127.0.0.1:{site.port}/socket");
        window.open("/popup"); alert("Hello")</script>"""
        site.pages = scripted.hash_app("", range(2)) | {"/robots.txt": "User-agent: *\nDisallow: /secret"}
        site.pages["/"] = Reply(site.pages["/"] + others, headers={"Set-Cookie": "visit=1"})
        second = site.pages["/api/1"]

        def crash_once(hit):
            if site.paths()["/api/1"] == 1:
                next(each for each in browser_of(node) if each.name() == "chromium").kill()
            return second

        site.pages["/api/1"] = crash_once
        node = start_crawl(cli, site.url(), DOWNLOAD_DELAY=0.2)
        node.wait()
    assert sorted((row.title, row.url) for row in rows(cli)) == [
        (f"Post number {n}", site.url(f"/#/post/{n}")) for n in range(2)
    ]
    assert {path for path in site.paths() if not path.startswith("/api/")} == {
        "/robots.txt", "/sitemap.xml", "/", "/app.js"
    }  # fmt: skip
    assert site.paths()["/app.js"] == 1 and min(site.gaps()) >= 0.2
    assert {hit.headers.get("cookie") for hit in site.hits if hit.path.startswith("/api/")} == {"visit=1"}


def test_an_api_on_another_host_keeps_that_hosts_delay_and_a_killed_node_leaves_no_browser(cli):
    with Site(hosts=2) as site:
        app = scripted.path_app([1], api=site.url("", host=2))

        def answer(hit):
            if hit.host == "127.0.0.1":
                return app.get(hit.path)
            if hit.path == "/api/posts":
                return Reply(app[hit.path].body, headers={"Access-Control-Allow-Origin": "*"})
            # This host is being crawled too, without end.
            return Reply(wait_s=600) if hit.path == "/api/1" else post(len(site.hits), [f"/{len(site.hits)}"])

        site.pages = answer
        starts = f"{site.url()} {site.url('/post/2', host=2)}"
        node = start_crawl(cli, starts, DOWNLOAD_DELAY=0.2, ALLOW_PRIVATE_HOSTS=1)
        wait_until(lambda: site.paths("/api/1"), 120)
        processes = browser_of(node)
        assert any(each.name() == "chromium" for each in processes)
        node.kill()
        wait_until(lambda: not any(map(is_alive, processes)))
    assert min(site.gaps(host=2)) >= 0.2


def test_a_page_that_spins_leaks_or_downloads_is_cut_off_and_the_next_is_drawn():
    pages = {
        "/leaks": shell("const kept = []; while (true) kept.push(new Uint8Array(2 ** 24).fill(1));"),
        "/downloads": shell(
            DRAW + "Object.assign(document.createElement('a'), {href: '/f', download: 'f'}).click()"
        ),
        "/fine": shell(body='<my-post></my-post><script src="/draw.js"></script>'),
    }
    in_shadow = "const app = document.querySelector('my-post').attachShadow({mode: 'closed'});"
    settings = {"DOWNLOAD_DELAY": 0, "RENDER_TIMEOUT": 60, "RENDER_MAX_MEMORY_MB": 300}
    with Site(pages | {"/draw.js": script(in_shadow + DRAW)}) as site:
        site.pages["/spins"] = shell("while (true) {}")
        [spins] = fetch_pages(Config(settings | {"RENDER_TIMEOUT": 1}), [site.url("/spins")], trusted=True)
        leaks, downloads, fine = fetch_pages(Config(settings), map(site.url, pages), trusted=True)
    assert "RENDER_TIMEOUT" in spins.drawing.trouble and "RENDER_MAX_MEMORY_MB" in leaks.drawing.trouble
    assert b"<h1>Post number 1" in downloads.body and b"<h1>Post number 1" in fine.body
    assert "/f" not in site.paths()


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_extract_watch_and_recheck_draw_pages_too(cli):
    cli.settings = {"DOWNLOAD_DELAY": 0, "ALLOW_PRIVATE_HOSTS": 1}
    with Site(scripted.hash_app("", [1])) as site:
        shown = cli.run("extract", site.url("/#/post/1")).stdout
        assert "as a browser draws it" in shown and "title   Post number 1" in shown
        cli.run("sites", "add", site.url())
        cli.run("crawl", "watch", "-a", "once=1")
        assert titles(cli) == post_titles([1])
        recheck = ("crawl", "recheck", "-a", "older_than=0")
        assert "1 not proven" in cli.run(*recheck, RENDER="never").stderr
        assert "1 alive" in cli.run(*recheck).stderr
