"""The frontier's migrations, on state that the release wrote."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor

import redis

from shardcrawl.crawler.frontier.base import Ack, Added, Outcome
from shardcrawl.crawler.frontier.redis.keys import MIGRATIONS
from shardcrawl.crawler.frontier.redis.scripts import migration
from shardcrawl.crawler.frontier.rules import GONE_MS
from tests.support.cli import ROOT
from tests.support.frontiers import Backend, numbers, task

SITES = 1500  # More than one slice of the Redis migration.
WRITE = f"""
import sys
from crawler.frontier import open_frontier
from crawler.frontier.base import *
from pipelines.config import Config

frontier = open_frontier(Config({{"DATA_DIR": ".", "REDIS_URL": sys.argv[1], "LEASE_SECONDS": 900}}))
for number in range({SITES}):
    frontier.start("a:b", f"drained {{number}}", [])
    frontier.put_note(f"named:{{number}}", "1")
frontier.put_note("a user's own", "kept")
frontier.start("site", "s", [Task(number, "ab"[number // 3], f"page {{number}}") for number in range(1, 5)])
paused, held = frontier.exchange("site", Report(want=2)).leases
end = DownloadEnd(paused.token, "a", 0, 1, pause_ms=600_000)
frontier.exchange("site", Report(ended=[end], settled=[Ack(paused.token)]))
print(held.token)
"""


def test_a_half_done_frontier_goes_on_after_a_killed_migration_and_a_race(old, frontier_url, tmp_path):
    token = old.spawn([sys.executable, "-c", WRITE, frontier_url]).wait().stdout.strip()
    with Backend(frontier_url, tmp_path) as backend:
        backend.clock.ms = int(time.time() * 1000)
        before = backend.node(read_only=True).frontier.status()
        assert [(each.queued, each.leased) for each in before.spiders] == [(0, 0), (2, 1)]
        if frontier_url:
            with redis.Redis.from_url(frontier_url) as client:
                assert (
                    client.eval(migration(MIGRATIONS[0]), 2, "shardcrawl:meta", "shardcrawl:probe", "") == 1
                )
        with ThreadPoolExecutor(4) as pool:
            node, *_ = pool.map(lambda _: backend.node(), range(4))
        assert node.frontier.status() == before
        assert "Upgrade shardcrawl" in old.refused("reset", DATA_DIR=".", REDIS_URL=frontier_url)

        reply = node.send(settled=[Ack(token, [task(1), task(9, "b")])], want=5)
        assert reply.epoch and reply.settled == [(Outcome.DONE, [Added.SEEN, Added.QUEUED])]
        backend.clock.advance(1000)
        assert numbers([*reply.leases, *node.lease()]) == [4]  # The other host is still paused.
        backend.clock.advance(GONE_MS + 600_000)
        node.sweep()
        assert [site.site for site in node.frontier.status().sites] == ["s"]
        texts = node.frontier.notes(["a user's own", *(f"named:{number}" for number in range(SITES))])
        assert list(filter(None, texts)) == ["kept"]


def test_the_shipped_migrations_are_frozen(release):
    shipped = [
        *release.glob("crawler/frontier/sqlite/*.sql"),
        *release.glob("crawler/frontier/lua/migrations/*"),
    ]
    assert shipped
    for path in shipped:
        assert path.read_bytes() == (ROOT / path.relative_to(release)).read_bytes()
