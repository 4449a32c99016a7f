"""Feeds mutated pages, feeds, sitemaps, API replies and site rules to their parsers, under a memory cap.

    python -m benchmarks.fuzz_pages [--seconds 30] [--seed 1] [--keep FOLDER]

A fault is an exception (for a rule: any but `ConfigError`), a slow read, or a result that breaks a promise.
"""

import argparse
import gzip
import json
import random
import re
import resource
import sys
import tempfile
import time
import traceback
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from shardcrawl.crawler.extract import Headers, Item, Page, explain, extract, read, traps
from shardcrawl.crawler.extract.rules import SiteRule, load_rules
from shardcrawl.crawler.extract.urls import canonical, skip_cause, start_url
from shardcrawl.pipelines.errors import ConfigError

EXAMPLES = sorted((Path(__file__).resolve().parents[1] / "examples").glob("*.toml"))
MEMORY_BYTES = 2 * 1024**3
SLOW_SECONDS = 1.0
FETCHED_AT = datetime(2024, 5, 3, tzinfo=UTC)
URLS = [
    "https://example.org/",
    "http://bbs.example.org/thread-5-1-1.html?page=2",
    "http://[::1]:8/a%ff/b-c-d",
]
TYPES = ["text/html", "", "application/json", "text/xml; charset=gbk", "text/html; charset=idna"]

_LINKED = {
    "@graph": [
        {"@type": "Article", "headline": "Tides", "author": [{"@id": "a"}], "publisher": {"name": "N"}}
    ]
}
_ROWS = [{"id": 1, "title": "T", "subject": "S", "author": {"name": "A"}, "url": "/1", "link": "/1"}]
SEEDS = [
    f"""<!doctype html><meta charset="utf-8"><base href="/b/"><title>Tides - Sea | Notes</title>
    <meta name="author" content="Ann Lee"><meta property="og:title" content="Tides">
    <meta name="robots" content="index">
    <meta http-equiv="refresh" content="9;url=/a"><link rel="canonical" href="/t?utm_source=a&amp;b=%e6">
    <script type="application/ld+json">{json.dumps(_LINKED)}</script><header><h1>
    <a href="/">Notes</a></h1></header>
    <article><h1><span class="kicker">Sea</span>Tides</h1>
    <p class="byline">By <a href="/u/a">Ann Lee</a>, Editor,
    and Bo Chen (Berlin) on May 3, 2024</p><p>Some words.</p><h2><a href="2">Next</a></h2></article>""",
    """<title>潮汐的成因_频道_海滨网</title><table><tr><td><b>潮汐的成因</b><tr>
    <td>2024-05-03 来源：海滨网 作者：张三</table>
    <p>本报讯（记者 张三、王五）今天的潮水很大。（张三）</p><div class="authi">
    <a class="xw1" href="?q=潮">楼主</a></div>
    <table><tbody id="normalthread_1"><tr><th><a class="xst" href="t">潮</a></table>
    <a class="nxt" href="2">下</a>""",
    """<html lang="de"><title>Tides | Notes</title><meta property="og:type" content="article">
    <meta property="og:title" content="Tides"><meta name="author" content="Ann Lee">
    <meta property="article:published_time" content="2024-05-01T10:00:00+08:00"><h1>Tides</h1>
    <p>Von Ann Lee, 1. Mai 2024, 10:00 CEST | 昨天 下午3:05 | 3小时前 | 5月1日 | 03/04/24</p>
    <time datetime="1714528800">2 days ago</time><script>x = {"publishedAt": "20240501T100000Z"}</script>""",
    """<?xml version="1.0"?><rss><channel><item><title><![CDATA[T]]></title><link>/1</link><guid>x</guid>
    <author>a@b.example (Ann)</author></item></channel></rss>""",
    """<feed xml:base="/a/"><link rel="next" href="2"/><entry><title type="html">&lt;b>T&#38;</title>
    <link href="1"/>
    <author><name>Ann</name></author></entry></feed>""",
    "<urlset><url><loc>https://example.org/a?b=1&amp;c</loc></url></urlset>",
    '<?xml version="1.0"?><rows xmlns:a="b"><a:row><title>T</title></a:row></rows>',
    "https://example.org/a\nhttps://example.org/b\n",
    json.dumps({"version": "https://jsonfeed.org/version/1", "items": _ROWS, "next_url": "2"}),
    json.dumps(
        {"data": {"list": _ROWS}, "results": _ROWS, "items": _ROWS, "has_more": 1, "cursor": 5, "next": "2"}
    ),
]
ODD = [
    *"<>&\"'/\\{}[]:,;%#@ \t\n\0\x1b\u3000\ufeff（）İß²٣",
    *(
        "\\ud800",
        "\\u0000",
        "&#xD800;",
        "&#99999999;",
        "null",
        "[]",
        "{}",
        "true",
        "1e999",
        "NaN",
        "9" * 5000,
    ),
    *(
        "<!--",
        "<svg>",
        "<template>",
        "<frameset>",
        "<plaintext>",
        "<pre>",
        "<a>",
        "${",
        "=",
        '""',
        "http://[",
    ),
]
_TOKEN = re.compile(r'"[^"\n]*"|</?\w+>?|\w+|.', re.DOTALL)


def mutate(text: str, rng: random.Random) -> str:
    tokens = _TOKEN.findall(text)
    for _ in range(rng.randint(1, 6)):
        at, length = rng.randrange(len(tokens) + 1), rng.choice((0, 1, 1, 1, 3, 30))
        odd = rng.choice(ODD)
        tokens[at : at + length] = rng.choice(
            (
                [],
                [odd],
                [odd, *tokens[at : at + length]],
                [f'"{odd}"'],
                rng.sample(tokens, min(len(tokens), 2)),
                ["".join(tokens[at : at + length])[:60] * rng.choice((2, 2, 50, 2000))],
            )
        )
    return "".join(tokens)


def check(page: Page, url: str) -> None:
    """The promises that the spider relies on."""
    urls = [item.url for item in page.items[:50] + page.entries[:50]] + [request.url for request in page.next]
    for link in page.links[:50] + urls:
        assert canonical(link) == link, f"not canonical: {link!r}"
        skip_cause(link, 8000)
    assert len(set(page.links)) == len(page.links), "a link is repeated"
    assert all(item.title.strip() and all(item.authors) for item in page.items), "an empty field"
    json.dumps(explain.as_json(page, url), ensure_ascii=False).encode()
    traps.onward(None, url, page, page.links, 10)


def try_reply(body: bytes, rng: random.Random, rules: list[SiteRule]) -> None:
    url, rule = rng.choice(URLS), rng.choice([None, rng.choice(rules)])
    extras = [
        mutate(text, rng) if rng.random() < 0.1 else ""
        for text in ("bot: none", "0;url=/a", "</a>; rel=next")
    ]
    hint = Item("Hint", ["Ann"], url) if rng.random() < 0.1 else None
    method, sent = (rule.method, rule.body) if rule else ("GET", "")
    headers = Headers(rng.choice(TYPES), *extras)
    options: dict[str, Any] = {"hint": hint, "method": method, "request_body": sent}
    check(read(body, url, headers, rule, rng.random() < 0.5, fetched_at=FETCHED_AT, **options), url)


def try_rule(body: bytes, rng: random.Random, path: Path) -> None:
    path.write_bytes(body)
    try:
        for rule in load_rules(path):
            assert SiteRule.from_json(rule.to_json()) == rule, "it changes in the frontier"
            rule.refusal("https://a.example.org/")
            try_reply(rng.choice(SEEDS).encode(), rng, [rule])
            rule.access({})
        start_url(mutate(URLS[1], rng))
    except ConfigError as refusal:
        assert "\n" not in str(refusal), "a message of several lines"


def fuzz(
    seed: int, rounds: int, seconds: float, slow_seconds: float = SLOW_SECONDS
) -> tuple[int, dict[str, bytes]]:
    """How many inputs were tried, and one for each kind of fault."""
    rules = [rule for path in EXAMPLES for rule in load_rules(path)]
    rule_files = [path.read_text(encoding="utf-8") for path in EXAMPLES]
    faults: dict[str, bytes] = {}
    deadline = time.monotonic() + seconds
    with tempfile.TemporaryDirectory() as folder:
        for done in range(rounds):
            if time.monotonic() > deadline:
                return done, faults
            rng = random.Random(f"{seed}/{done}")
            is_rule = rng.random() < 0.2
            text = mutate(rng.choice(rule_files if is_rule else SEEDS[:3] * 4 + SEEDS), rng)
            body = text.encode(rng.choice(["utf-8"] * 6 + ["gb18030", "utf-16"]))
            if rng.random() < 0.1:
                body = gzip.compress(body) if rng.random() < 0.5 else body
                at = rng.randrange(len(body) + 1)
                body = body[:at] + rng.randbytes(3) + body[at + rng.choice((0, 3, 9999)) :]
            start = time.process_time()
            try:
                if is_rule:
                    try_rule(body, rng, Path(folder) / "sites.toml")
                else:
                    try_reply(body, rng, rules)
                    extract(text, rng.choice([*URLS, text[:50]]))
            except Exception as error:
                frames = traceback.extract_tb(error.__traceback__)
                place = [frame for frame in frames if "site-packages" not in frame.filename][-1]
                kind = f"{type(error).__name__} at {Path(place.filename).name}:{place.lineno}"
                if not any(known.startswith(kind) for known in faults):
                    faults[f"{kind}, round {done}: {str(error)[:150]!r}"] = body
            if time.process_time() - start > slow_seconds * (1 + len(body) / 500_000):
                faults[f"slow, round {done}"] = body
    return rounds, faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="write each faulty input to this folder")
    args = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    done, faults = fuzz(args.seed, sys.maxsize, args.seconds)
    for number, (fault, body) in enumerate(faults.items()):
        print(number, fault)
        if args.keep:
            args.keep.mkdir(parents=True, exist_ok=True)
            (args.keep / str(number)).write_bytes(body)
    print(f"{done} inputs, {len(faults)} kinds of fault")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
