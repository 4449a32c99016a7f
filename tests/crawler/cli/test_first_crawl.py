"""What a newcomer does first, and the mistakes that they make."""

import contextlib
import hashlib
import json
import os
import pty
import re
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urljoin

import pytest

from tests.support.crawl import crawl, frontier_status, post_titles, rows, start_crawl, titles
from tests.support.servers import MissingProgram, RedisServer, free_port, wait_until
from tests.support.site import Reply, Site, listing, post

MANUAL = Path("/usr/share/doc/python3.11/html")
POSTS = {"/": listing([f"/post/{n}" for n in range(5)])} | {f"/post/{n}": post(n) for n in range(5)}


@pytest.fixture
def manual():
    """The URL of Python's manual, and the paths that were asked for."""
    if not MANUAL.is_dir():
        raise MissingProgram(
            "Python's manual is not installed. Get it with: sudo apt-get install python3.11-doc"
        )
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

        def log_error(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=MANUAL)) as server:
        server.socket.listen(64)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/index.html", asked
        server.shutdown()


def reachable_pages():
    found, todo, tried = {"/index.html"}, ["/index.html"], set()
    while todo:
        path = todo.pop()
        hrefs = re.findall(r'<a [^>]*href="([^"#]+)', (MANUAL / path[1:]).read_text())
        untried = {(path.rpartition("/")[0], href) for href in hrefs} - tried
        tried |= untried
        for _, href in untried:
            link = urljoin(path, href)
            if link.endswith(".html") and link not in found and (MANUAL / link[1:]).is_file():
                found.add(link)
                todo.append(link)
    return found


def test_pythons_manual_on_sqlite_and_on_two_nodes(cli, manual, redis_url, mysql_server, mysql_url):
    url, asked = manual
    for _ in range(2):
        crawl(cli, url, "keep=all", "follow=/tutorial/")
    tutorial = [row.key for row in rows(cli)]
    assert len(tutorial) == 1 + len(list(MANUAL.glob("tutorial/*.html")))

    asked.clear()
    cli.settings = {"REDIS_URL": redis_url, "STORE_URL": mysql_url, "SHARD_SIZE": 100}
    for node in [start_crawl(cli, url, "keep=all") for _ in range(2)]:
        node.wait(240)
    assert reachable_pages() <= set(asked) and len(asked) == len(set(asked))
    keys = [row.key for row in rows(cli)]
    assert len(keys) > 500 and set(tutorial) < set(keys)
    query = partial(mysql_server.query, database=mysql_url.rpartition("/")[2])
    for number, first in enumerate(range(1, len(keys) + 1, 100), 1):
        ids = [row[0] for row in query(f"SELECT id FROM items_{number:04} ORDER BY id")]
        assert ids == list(range(first, min(first + 100, len(keys) + 1)))
    assert query("SELECT id FROM items WHERE SUBSTRING(MD5(CONCAT(title, author)), 9, 16) <> md5") == []
    plan = query("EXPLAIN SELECT id FROM items WHERE splitmd5 = %s AND md5 = %s", keys[0][:2])
    steps = [step for step in plan if str(step[2]).startswith("items_")]
    assert len(steps) >= 6 and not any("ALL" in step or "index" in step for step in steps)


def test_a_start_url_with_no_scheme_an_honest_agent_and_quiet_logs(cli):
    with Site(POSTS) as site:
        done = crawl(cli, f"127.0.0.1:{site.port}")
    assert site.hits[0].path == "/robots.txt"
    assert all(hit.headers["user-agent"].startswith("shardcrawl/") for hit in site.hits)
    assert done.stdout == "" and "\x1b" not in done.stderr and len(done.stderr.splitlines()) == 3
    assert "5 new, 0 duplicate, 0 errors" in done.stderr and str(cli.folder / "data") in done.stderr
    first = json.loads(cli.run("export").stdout.splitlines()[0])
    assert first["md5"] == hashlib.md5((first["title"] + first["author"]).encode()).hexdigest()[8:24]
    state = json.loads(cli.run("status", "--json").stdout)
    assert (state["rows"], state["queued"], state["shards"][0]["name"]) == (5, 0, "items_0001")


def test_a_terminal_shows_live_progress(cli):
    screen, terminal = pty.openpty()
    with Site(POSTS) as site:
        command = [
            sys.executable,
            "-m",
            "shardcrawl.crawler.cli",
            "crawl",
            "site",
            "-a",
            f"start={site.url()}",
        ]
        environment = cli.env | {"TERM": "xterm", "SHARDCRAWL_DOWNLOAD_DELAY": "0.3"}
        with subprocess.Popen(command, cwd=cli.folder, env=environment, stderr=terminal) as process:
            os.close(terminal)
            shown = b""
            with contextlib.suppress(OSError):
                while chunk := os.read(screen, 65536):
                    shown += chunk
    os.close(screen)
    assert process.returncode == 0
    assert re.search(rb"pages/s, \d new, 0 duplicate, [1-9] queued, 0 errors", shown)
    assert b"Finished: 7 pages" in shown and b"Rows are in" in shown


def test_the_tour_crawls_its_sample_and_says_how_to_open_the_page(cli):
    shown = cli.start(module="shardcrawl.crawler.cli.tour").wait().stdout
    assert len(rows(cli)) == 9 and "示例作者" in shown
    assert "serve" in shown.splitlines()[-1]


def test_one_command_runs_several_processes(cli):
    posts = {f"/post/{n}": Reply(post(n), wait_s=0.4) for n in range(24)}
    with Site({"/": listing(posts)} | posts) as site:
        log = crawl(cli, site.url(), PROCESSES=3, CONCURRENT_REQUESTS=1).stderr
    assert titles(cli) == post_titles(range(24))
    assert site.most_at_once() > 1 and log.count("Finished") == 1 and "24 new" in log


def test_processes_end_with_their_command(cli):
    command = start_crawl(cli, PROCESSES=2, WORKER=1)
    wait_until(lambda: command.stderr.count("Waiting for work") == 2 and len(frontier_status(cli).nodes) == 2)
    command.kill()
    wait_until(lambda: not frontier_status(cli).nodes)


def test_a_signal_while_the_spider_opens_stops_the_crawl(cli):
    (cli.folder / "theirs.py").write_text("""
import asyncio, os, signal

class Slow:
    async def open_spider(self):
        os.kill(os.getpid(), signal.SIGTERM)
        await asyncio.sleep(0.5)
""")
    assert "Stopped" in crawl(cli, WORKER=1, ITEM_PIPELINES='{"theirs.Slow": 1}').stderr


def test_reset_forgets_marks_and_keeps_items(cli):
    with Site(POSTS) as site:
        crawl(cli, site.url())
        cli.run("reset")
        assert "0 new, 5 duplicate" in crawl(cli, site.url()).stderr
    assert site.paths()["/post/0"] == 2


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ("site", "-a start=URL"),
        ("site -a start=http://", "http://"),
        ("site -a start=ftp://example.org/", "http"),
        ("site -a strat=127.0.0.1", "-a strat is not known"),
        ("site -a start_file=missing.txt", "missing.txt"),
        ("site -a start=127.0.0.1 -a follow=(", "follow"),
        ("site -a start=127.0.0.1 -a keep=some", "keep=all"),
        ("site -a start=127.0.0.1 -s DOWNLOAD_DELAY=fast", "DOWNLOAD_DELAY"),
        ("site -a start=127.0.0.1 -s SEEN_TTL=-1", "SEEN_TTL"),
        ("site -a start=127.0.0.1 -s REDIS_URL=redis://:hush-hush@127.0.0.1:{port}", "REDIS_URL"),
        ("site -a start=127.0.0.1 -s STORE_URL=mysql://me:hush-hush@127.0.0.1:{port}/db", "STORE_URL"),
        ("site -a start=127.0.0.1 -s DOWNLOAD_FAIL_ON_DATALOSS=maybe", "DATALOSS"),
        ("site -a start=127.0.0.1 -s PROCESSES=2 --logfile=missing/log", "LOG_FILE"),
        ("sight", "site, watch"),
    ],
)
def test_bad_input_gets_one_line(cli, options, says):
    options = options.replace("start=127.0.0.1", "start=127.0.0.1:{port}").format(port=free_port())
    log = cli.run("crawl", *options.split(), code=1).stderr
    assert len(log.splitlines()) == 1 and says in log and "hush" not in log


def test_a_wrong_password_is_named_and_never_shown(cli, mysql_url):
    with RedisServer("--requirepass", "right") as redis:
        for setting in (
            {"REDIS_URL": redis.url.replace("//", "//:hush-hush@")},
            {"STORE_URL": mysql_url.replace("s3cret-pw", "hush-hush")},
        ):
            log = crawl(cli, f"127.0.0.1:{free_port()}", code=1, LOG_LEVEL="DEBUG", **setting).stderr
            assert "password" in log.splitlines()[-1] and "hush" not in log and "Traceback" not in log


def test_a_crawl_fails_only_if_every_start_url_does(cli):
    nowhere = f"http://127.0.0.1:{free_port()}/"
    with Site(POSTS | {"/robots.txt": "User-agent: *\nDisallow: /secret"}) as site:
        for start, says in (
            (nowhere, "cannot connect"),
            (site.url("/secret"), "forbidden by robots.txt"),
            (f"{site.url('/gone')} {site.url('/secret')}", "Every start URL failed"),
        ):
            log = crawl(cli, start, code=1).stderr
            assert says in log.splitlines()[-1] and "Traceback" not in log
        crawl(cli, f"{nowhere} {site.url()}")
    assert len(rows(cli)) == 5
