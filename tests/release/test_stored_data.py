"""What a release stored opens whole."""

import json
import re
import sys
from pathlib import Path

import httpx

from shardcrawl.pipelines import trends
from shardcrawl.pipelines.store import Record, open_store
from shardcrawl.pipelines.stream import messages
from tests.support.crawl import config_of, post_titles, start_crawl, titles
from tests.support.servers import wait_until
from tests.support.site import Site, listing, post
from tests.support.trends import counted


def make_data(old, destination=""):
    script = Path(__file__).with_name("make_data.py")
    return json.loads(
        old.spawn([sys.executable, script, json.dumps(old.settings), destination]).wait().stdout
    )


def released_fields(objects, like):
    return [{name: each[name] for name in like[0]} for each in objects]


def test_rows_counts_index_links_and_messages_are_whole(cli, old, store_url, request):
    cli.settings |= {"STORE_URL": store_url, "SHARD_SIZE": 10}
    other_database = store_url and request.getfixturevalue("mysql_server").new_database().rpartition("@")[2]
    held = make_data(old, other_database)

    def exported():
        return released_fields(map(json.loads, cli.run("export").stdout.splitlines()), held["rows"])

    assert len(held["rows"]) == len(held["found"]) == 35
    assert exported() == held["rows"]  # A command that only reads comes first, before any migration.
    config = config_of(cli)
    with open_store(config, read_only=True) as store:
        assert counted(store) == held["counts"]

    with open_store(config) as store:
        again = [
            Record.from_item({name: row[name] for name in ("title", "author", "url")}) for row in held["rows"]
        ]
        assert store.add(again) == [None] * 35
        assert [(row.failures, row.cause) for row in store.get([2, 33])] == [(3, "HTTP 404"), (1, "HTTP 500")]
        assert store.shards()[0].server == (other_database or store.shards()[1].server)
        trends.update(store, config)
        assert counted(store) == held["counts"]
        message = json.loads(held["message"])
        assert messages.decode(held["message"].encode()).title == message["title"] == store.get([5])[0].title
    assert exported() == held["rows"]
    cli.run("verify")

    server = cli.start("serve", "--port", "0")
    address = wait_until(lambda: re.search(r"(http://\S+)/ ", server.stdout), what="serve")[1]
    with httpx.Client(base_url=address, trust_env=False, timeout=60) as web:
        for item in held["found"][:3]:
            assert item["title"] in web.get(f"/items/{item['id']}").text

        def found():
            return web.get("/api/items", params={"q": "北京", "limit": 100}).json().get("items", [])

        wait_until(lambda: len(found()) == 35, what="the index")
        assert released_fields(found(), held["found"]) == held["found"]

    with open_store(config) as store:
        assert store.add([Record.create("After the upgrade", "Ann", "https://example.org/new")]) == [36]


def test_a_half_done_crawl_goes_on(cli, old, frontier_url):
    cli.settings |= {"REDIS_URL": frontier_url, "LEASE_SECONDS": 2}
    pages = {f"/post/{number}": post(number) + f"<em>Ruled {'ABC'[number % 3]}</em>" for number in range(30)}
    with Site(pages | {"/": listing(pages)}) as site:
        (cli.folder / "sites.toml").write_text(
            f'[[site]]\nstart = "{site.url()}"\nauthor = "em"\ndelay = 0.05\n'
        )
        first = start_crawl(old, None, "sites=sites.toml")
        wait_until(lambda: len(site.paths("/post/")) >= 8, what="the release's crawl", step=0.01)
        first.kill()
        assert len(site.paths("/post/")) < 30

        # A worker is given no rule and no start URL, so all that it knows comes from the frontier.
        worker = start_crawl(cli, WORKER=1)
        wait_until(lambda: len(titles(cli)) == 30 or worker.returncode is not None, what="the rest")
        assert titles(cli) == post_titles(range(30)), worker.stderr
        assert sum(site.paths("/post/").values()) <= 32  # Only pages that were in flight come twice.
        assert site.paths()["/robots.txt"] == 1 and min(site.gaps()) >= 0.05
    with open_store(config_of(cli), read_only=True) as store:
        assert {row.author for row in store.scan()} == {"Ruled A", "Ruled B", "Ruled C"}
