"""What a long list of sites costs: its import, a node's start, a poll, and the bytes that a site takes.

    python -m benchmarks.watch.scale [--sites 100000] [-s STORE_URL=...] [-s REDIS_URL=...]

One loopback server plays every site, as the nodes' HTTP proxy. One site is polled for real, and what was
learned of it is copied to the others, so that every measured poll is an ordinary one that gets a 304.
robots.txt is off: a site is asked for it once a day. Give an empty database and Redis, or neither.
"""

import argparse
import os
import tempfile
import time
import zlib
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from shardcrawl.pipelines.store import open_store
from tests.support.blogs import Blog
from tests.support.cli import Cli
from tests.support.crawl import FAST, config_of
from tests.support.servers import wait_until
from tests.support.site import Site

SMALL = 100


def cpu_seconds(running):
    fields = Path(f"/proc/{running.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def write_urls(cli, count):
    (cli.folder / "sites.txt").write_text("".join(f"http://s{number}.test/\n" for number in range(count)))


def time_to_first_request(cli, web, *arguments, **settings):
    web.hits, began = [], time.monotonic()
    node = cli.start("crawl", *arguments, **settings)
    wait_until(lambda: web.hits or node.returncode is not None, 300)
    assert web.hits, node.stderr
    return node, f"{web.hits[0].began - began:.1f} s ({cpu_seconds(node):.1f} s of CPU)"


def copy_first_site(database, interval_s):
    """Make every site one that has been polled before, and is due at some time within the interval."""
    (memory,) = database.query("SELECT memory FROM site_memories WHERE site = 's0.test'")[0]
    keys = [key for (key,) in database.query("SELECT site FROM sites")]
    saving = database.upsert_sql("site_memories", ["site"], replace=["memory"])
    text = zlib.decompress(memory)
    copies = ((key, zlib.compress(text.replace(b"s0.test", key.encode()), level=1)) for key in keys)
    with database.transaction():
        database.executemany(saving, copies)
    (appetite,) = database.query("SELECT appetite FROM sites WHERE site = 's0.test'")[0]
    database.execute("UPDATE site_lock SET interval_s = ?", [interval_s])
    now = time.time()
    with database.transaction():
        database.executemany(
            "UPDATE sites SET appetite = ?, polled_at = ?, due_at = ? WHERE site = ?",
            ((appetite, now, now + interval_s * index / len(keys), key) for index, key in enumerate(keys)),
        )


def measure_watch(cli, web, count, options):
    write_urls(cli, count)
    began, cpu_before = time.monotonic(), sum(os.times()[2:4])
    cli.run("sites", "import", "--no-archive", "sites.txt", timeout=600)
    took = f"{time.monotonic() - began:.1f} s ({sum(os.times()[2:4]) - cpu_before:.1f} s of CPU)"
    print(f"{count:,} sites\n  import: {took}")
    interval_s = count / options.rate
    with open_store(config_of(cli)) as store:
        copy_first_site(store.database, interval_s)
    node, took = time_to_first_request(cli, web, "watch", WATCH_INTERVAL=interval_s, WATCH_MIN_INTERVAL=0)
    print(f"  start, to the first poll: {took}")
    time.sleep(options.seconds / 3)
    cpu_before, polls_before = cpu_seconds(node), len(web.hits)
    time.sleep(options.seconds)
    polls, cpu = len(web.hits) - polls_before, cpu_seconds(node) - cpu_before
    resident = Path(f"/proc/{node.process.pid}/status").read_text().partition("VmRSS:")[2].split()[0]
    print(f"  {polls / cpu:.0f} polls a CPU second, over {polls:,} polls; {int(resident) // 1024} MB")
    node.process.terminate()
    node.wait()
    return polls / cpu


def site_bytes(database):
    if database.dialect == "sqlite":
        return database.query("SELECT SUM(pgsize) FROM dbstat WHERE name LIKE '%site%'")[0][0]
    database.query("ANALYZE TABLE sites, site_memories")
    return database.query(
        "SELECT SUM(data_length + index_length) FROM information_schema.tables "
        "WHERE table_schema = DATABASE() AND table_name LIKE 'site%'"
    )[0][0]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sites", type=int, default=100_000)
    parser.add_argument("--starts", type=int, default=20_000, help="start URLs for the `site` spider")
    parser.add_argument("--rate", type=float, default=100, help="polls a second that the budget asks for")
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("-s", action="append", default=[], metavar="NAME=VALUE", help="a setting")
    options = parser.parse_args()
    settings = (
        FAST | {"ROBOTSTXT_OBEY": 0, "WATCH_REVISITS": 0} | dict(each.split("=", 1) for each in options.s)
    )
    blog = Blog("Blog", 20, window=20)
    web = Site(lambda hit: blog(replace(hit, path=urlsplit(hit.path).path)))
    with tempfile.TemporaryDirectory() as folder, web, Cli(folder, **settings) as cli:
        cli.env |= {"http_proxy": web.url(), "no_proxy": ""}
        cli.run("sites", "add", "--no-archive", "http://s0.test/")
        cli.run("crawl", "watch", "-a", "once=1")
        small, large = (measure_watch(cli, web, count, options) for count in (SMALL, options.sites))
        print(f"A poll at {options.sites:,} sites costs {small / large:.2f} of one at {SMALL}.")
        with open_store(config_of(cli)) as store:
            print(f"{site_bytes(store.database) / options.sites:,.0f} bytes a site in the store.")
        write_urls(cli, options.starts)
        _, took = time_to_first_request(cli, web, "site", "-a", "start_file=sites.txt")
        print(f"`site` with {options.starts:,} start URLs, to the first request: {took}")


if __name__ == "__main__":
    main()
