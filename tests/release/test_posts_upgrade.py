"""A release's rows become posts, and its running nodes stop."""

import json
import os
import sys

from shardcrawl.pipelines.store import Record, open_store, upgrade
from shardcrawl.pipelines.store.verify import verify
from tests.support.crawl import config_of
from tests.support.servers import wait_until
from tests.support.store import page

OLD_NODE = """
import json, sys
from pipelines.config import Config
from pipelines.store import Record, open_store

store = open_store(Config(json.loads(sys.argv[1])))
store.add([Record.create(f"Post {n} - My blog", "", f"https://a.example/{n}") for n in range(1, 16)])
print("ready", flush=True)
open("go").read()
store.add([Record.create("Too late")])
"""


def test_a_reread_post_is_a_version_of_its_old_row_and_an_old_node_writes_nothing(
    cli, old, store_url, monkeypatch
):
    monkeypatch.setattr(upgrade, "QUICK_ROWS", 0)
    cli.settings |= {"STORE_URL": store_url, "SHARD_SIZE": 10}
    os.mkfifo(cli.folder / "go")
    node = old.spawn([sys.executable, "-c", OLD_NODE, json.dumps(old.settings)])
    wait_until(lambda: node.stdout or node.returncode)
    with open_store(config_of(cli), read_only=True) as store:
        assert [row.id for row in store.posts_at("https://a.example/3")] == [3]
        before = list(store.scan(show="current"))
        assert len(before) == 15 and verify(store).problems == []
    with open_store(config_of(cli)) as store:
        (cli.folder / "go").write_text("")
        assert "from a newer release; this one reads up to 1. Upgrade" in node.wait(code=1).stderr
        assert list(store.scan(show="current")) == before
        # The released filter serves until its shard is migrated.
        keys = [before[0].key, before[14].key]
        assert store.writer._cache.sealed().with_keys(keys) == {1: keys[:1]}
        assert store.add([Record.create(row.title, "", row.url) for row in before]) == [None] * 15
        upgrade.migrate(store.catalog)
        rows = store.get(store.add([page("Post 3", "/3", "2024-05-06"), page("Post 14", "/14")]))
        assert [row.post_id for row in rows] == [3, 14] and store.count_posts() == 15
        report = verify(store)
        assert (report.problems, report.notes) == ([], [])
