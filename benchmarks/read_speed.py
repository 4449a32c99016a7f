"""CPU time of `read`, and how it grows with a page's size and depth.

python -m benchmarks.read_speed [--size 2000] [--pages FOLDER] [--release CHECKOUT]

`--pages` is a folder of labelled pages. With `--release`, that checkout reads each page in turn too.
"""

import argparse
import gzip
import importlib
import sys
import time
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks.crawl.blog import Blog
from shardcrawl.crawler.extract import Headers, read
from training.pages import load

HTML = Headers("text/html")
HEAD = "<title>Tides - Notes</title><h1>Tides</h1>"

# Each makes a reply of n repeats. Most are quadratic for a standard parser or a careless pattern.
SHAPES: dict[str, Callable[[int], str | bytes]] = {
    "paragraphs": lambda n: HEAD + "<p>Some words about the sea, and <b>more</b> of them.</p>" * n,
    "links": lambda n: HEAD + "".join(f'<li><a href="/p/{i}">Post {i}</a></li>' for i in range(n)),
    "headings": lambda n: "".join(f"<h1>Heading {i}</h1>" for i in range(n)),
    "bylines": lambda n: HEAD + "".join(f'<p class="author">By Ann Lee{i}</p>' for i in range(n)),
    "dates": lambda n: HEAD + '<p><time datetime="2024-05-01">1 May 2024</time> 3小时前</p>' * n,
    "nested paragraphs": lambda n: HEAD + "<p>Some words.<object>" * n,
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


def milliseconds(page: tuple[bytes, str], reader: Callable[..., object] = read) -> float:
    start = time.process_time()
    reader(*page, HTML)
    return 1000 * (time.process_time() - start)


def compare(name: str, pages: list[tuple[bytes, str]], readers: dict[str, Callable[..., object]]) -> None:
    """The readers take each page in turn, so a busy machine slows them alike."""
    totals = dict.fromkeys(readers, 0.0)
    for number, page in enumerate(pages):
        for label in list(readers)[:: 1 if number % 2 else -1]:
            totals[label] += milliseconds(page, readers[label])
    means = (f"{label} {total / len(pages):.2f}" for label, total in totals.items())
    print(f"{len(pages)} {name}, in ms a page: {', '.join(means)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--size", type=int, default=2000, help="repeats in the smaller page of each shape")
    parser.add_argument("--pages", type=Path)
    parser.add_argument("--release", type=Path)
    args = parser.parse_args()
    readers: dict[str, Callable[..., object]] = {"now": read}
    if args.release:
        sys.path.insert(0, str(args.release))
        readers["release"] = importlib.import_module("crawler.extract").read
    blog = Blog(pages=2000, hosts=4, port=80)
    addresses = [(url, urlsplit(url)) for url in blog.urls()]
    posts = [((blog.page(parts.hostname or "", parts.path) or "").encode(), url) for url, parts in addresses]
    compare("pages of the crawl benchmark's blogs", posts, readers)
    if args.pages:
        compare("labelled pages", [(page.body, page.url) for page in load(args.pages)], readers)
    if not args.size:
        return
    print(f"\n{'shape':22}{args.size:>10}{args.size * 10:>10}  ratio")
    for name, make in SHAPES.items():
        times = []
        for size in (args.size, args.size * 10):
            made = make(size)
            page = (made if isinstance(made, bytes) else made.encode(), "http://a.example/p/1")
            times.append(min(milliseconds(page) for _ in range(3)))
        print(f"{name:22}{times[0]:7.1f} ms{times[1]:7.1f} ms{times[1] / times[0]:7.1f}")


if __name__ == "__main__":
    main()
