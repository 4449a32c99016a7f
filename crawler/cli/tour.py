"""`make run`: crawl a site, or a small sample on loopback, then show a few rows and what to try next."""

import itertools
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.store import open_store
from shardcrawl.pipelines.words import printable

_SHOWN = 5
_PER_PAGE = 4
_POSTS = [
    ("Why a crawler should ack last", "sample-owl"),
    ("分库分表之后，如何去重", "示例作者甲"),
    ("A Bloom filter never says yes", "sample-fox"),
    ("爬虫的礼貌：每秒一次就够了", "示例作者乙"),
    ("What robots.txt can and cannot ask", "sample-owl"),
    ("用租约避免丢页", "示例作者甲"),
    ("Reading GBK pages that claim to be UTF-8", "sample-fox"),
    ("三千万行以后的写入速度", "示例作者乙"),
    ("Counting exactly once", "sample-owl"),
    ("A Bloom filter never says yes", "sample-fox"),  # Posted twice, stored once.
]


def _sample_pages() -> dict[str, str]:
    def page(title: str, body: str) -> str:
        head = f'<!doctype html><meta charset="utf-8"><title>{title} - Sample blog</title>'
        return f'{head}<a href="/">Home</a>{body}'

    pages = {}
    for number, (title, author) in enumerate(_POSTS):
        byline = f'<p class="byline">By <a rel="author">{author}</a></p>'
        pages[f"/posts/{number}"] = page(
            escape(title), f"<article><h1>{escape(title)}</h1>{byline}<p>A sample.</article>"
        )
    for index, first in enumerate(range(0, len(_POSTS), _PER_PAGE), 1):
        entries = list(enumerate(_POSTS))[first : first + _PER_PAGE]
        body = "".join(
            f'<h2><a href="/posts/{number}">{escape(title)}</a></h2>' for number, (title, _) in entries
        )
        older = f'<a href="/page/{index + 1}">Older</a>' if first + _PER_PAGE < len(_POSTS) else ""
        pages[f"/page/{index}" if first else "/"] = page("Posts", body + older)
    return pages


class _SampleHandler(BaseHTTPRequestHandler):
    pages = _sample_pages()

    def do_GET(self) -> None:
        body = self.pages.get(self.path, "").encode()
        self.send_response(200 if body else 404)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def _sample_site() -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), _SampleHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


def _crawl(url: str, options: list[str]) -> int:
    command = [
        sys.executable,
        "-m",
        "shardcrawl.crawler.cli",
        "crawl",
        "site",
        "-a",
        f"start={url}",
        *options,
    ]
    with subprocess.Popen(command) as crawl:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C stops the crawl, and the rows are still shown.
        return crawl.wait()


def main(url: str = "", *options: str) -> int:
    """`options` go to the `crawl` command."""
    if url:
        code = _crawl(url, list(options))
    else:
        # The sample never goes into a server that the environment names.
        options = ("-s", "STORE_URL=", "-s", "REDIS_URL=", "-s", "DOWNLOAD_DELAY=0.1", *options)
        with _sample_site() as sample:
            code = _crawl(sample, list(options))
    if code:
        return code
    given = [value.partition("=") for flag, value in itertools.pairwise(options) if flag == "-s"]
    config = Config({name: value for name, _, value in given})
    with open_store(config, read_only=True) as store:
        print(f"\nThe newest of {store.last_id():,} rows:")
        for row in store.rows(limit=_SHOWN, descending=True):
            print(printable(f"  {row.title} | {row.author or '(no author)'} | {row.url}"))
    script = os.path.relpath(Path(sys.executable).with_name("shardcrawl"))
    print(f"\nTo search them, run `{script} serve` and open http://127.0.0.1:{config.text('WEB_PORT')}/")
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
