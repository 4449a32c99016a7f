"""CPU time of `read`, and how it grows with a page's size and depth.

python -m benchmarks.read_speed [--size 2000] [--manual /usr/share/doc/python3.11/html]
"""

import argparse
import gzip
import time
from collections.abc import Callable
from pathlib import Path

from shardcrawl.crawler.extract import Headers, read

HTML = Headers("text/html")
HEAD = "<title>Tides - Notes</title><h1>Tides</h1>"

# Each makes a reply of n repeats. Most are quadratic for a standard parser or a careless pattern.
SHAPES: dict[str, Callable[[int], str | bytes]] = {
    "paragraphs": lambda n: HEAD + "<p>Some words about the sea, and <b>more</b> of them.</p>" * n,
    "links": lambda n: HEAD + "".join(f'<li><a href="/p/{i}">Post {i}</a></li>' for i in range(n)),
    "headings": lambda n: "".join(f"<h1>Heading {i}</h1>" for i in range(n)),
    "bylines": lambda n: HEAD + "".join(f'<p class="author">By Ann Lee{i}</p>' for i in range(n)),
    "nested divs": lambda n: "<div>" * n + HEAD + "</div>" * n,
    "nested, with classes": lambda n: (
        '<div class="some rather long list of class names">' * n + HEAD + "</div>" * n
    ),
    "nested bylines": lambda n: HEAD + '<div class="author">Ann ' * n,
    "nested lists": lambda n: HEAD + "<ul><li>" * n,
    "nested tables": lambda n: HEAD + "<table><tr><td>" * n,
    "nested headings": lambda n: "<h1><div>x" * n,
    "stray end tags": lambda n: "<span>" * n + "</x>" * n,
    "open formatting": lambda n: "<p>" + "".join(f"<b id={i}>" for i in range(n)) + "<p>x" * n,
    "attributes": lambda n: "<a " + " ".join(f"data-{i}=1" for i in range(n)) + ">",
    "options": lambda n: "<select>" + "<option selected>x" * n,
    "long title": lambda n: f"<title>{'a - b_' * n}</title><h1>{'记者 ' * n}</h1><p>{'作者：' * n}",
    "starts of signatures": lambda n: HEAD + ">Publi>By A" * n,
    "scripts": lambda n: HEAD + "<script>count()</script>" * n,
    "open tags": lambda n: "<a " * n + "<!--" * n,
    "nested JSON-LD": lambda n: f'<script type="application/ld+json">{"[{},[" * n}</script>',
    "meta tags": lambda n: "".join(f'<meta name="author" content="A B{i}">' for i in range(n)),
    "sitemap": lambda n: (
        "<urlset>" + "".join(f"<url><loc>http://a.example/{i}</loc></url>" for i in range(n))
    ),
    "feed": lambda n: "<rss><channel>" + "<item><title>T</title><link>/1</link></item>" * n,
    "nested feed": lambda n: "<feed>" + "<a>text" * n + "</b>" * n,
    "gzip members": lambda n: gzip.compress(b"<p>x") * n,
    "not UTF-8": lambda n: ("<p>潮汐是海水的涨落。</p>" * n).encode("gbk"),
}


def blog_post(number: int) -> bytes:
    links = "".join(f'<li><a href="/post/{(number * 7 + i * 13) % 5000}">Post</a></li>' for i in range(100))
    return (
        f'<!doctype html><meta charset="utf-8"><title>Post {number} - Notes</title>'
        f'<meta name="author" content="Ann Lee"><article><h1>Post {number}</h1>'
        '<p class="byline">By Ann Lee</p>'
        f"<p>{'Some words about the sea. ' * 40}</p></article><ul>{links}</ul>"
    ).encode()


def milliseconds(pages: list[tuple[bytes, str]], keep_all: bool = False) -> float:
    start = time.process_time()
    for body, url in pages:
        read(body, url, HTML, keep_all=keep_all)
    return 1000 * (time.process_time() - start) / len(pages)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--size", type=int, default=2000, help="repeats in the smaller page of each shape")
    parser.add_argument("--manual", type=Path, default=Path("/usr/share/doc/python3.11/html"))
    args = parser.parse_args()
    posts = [(blog_post(n), f"http://blog.example/post/{n}") for n in range(2000)]
    print(f"blog posts with 100 links: {milliseconds(posts):.2f} ms a page")
    paths = sorted(args.manual.rglob("*.html"))
    if paths:
        manual = [
            (path.read_bytes(), f"http://docs.example/{path.relative_to(args.manual)}") for path in paths
        ]
        print(f"{len(manual)} pages of {args.manual}: {milliseconds(manual, keep_all=True):.2f} ms a page")
    print(f"\n{'shape':22}{args.size:>10}{args.size * 10:>10}  ratio")
    for name, make in SHAPES.items():
        times = []
        for size in (args.size, args.size * 10):
            made = make(size)
            page = (made if isinstance(made, bytes) else made.encode(), "http://a.example/p/1")
            times.append(min(milliseconds([page]) for _ in range(3)))
        print(f"{name:22}{times[0]:7.1f} ms{times[1]:7.1f} ms{times[1] / times[0]:7.1f}")


if __name__ == "__main__":
    main()
