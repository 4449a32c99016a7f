"""Backup and restore by the manual's own commands. Set TEST_MYSQLD to run those for MySQL."""

import json
import os
import re
import secrets
import subprocess
from pathlib import Path

import pytest

from shardcrawl.pipelines.store import open_store
from shardcrawl.pipelines.store.verify import verify
from tests.support.cli import ROOT
from tests.support.crawl import config_of, crawl, post_titles, rows, titles
from tests.support.servers import find_program
from tests.support.site import Site, listing, post
from tests.support.store import Backup, page, posts

MANUAL = (ROOT / "docs/sizing.md").read_text()


@pytest.fixture
def documented_user(cli, mysql_server):
    """Logs in with only the rights that the manual names, for the store and in the manual's login file."""
    needs = re.search(r"Writers need `(.*?)`; a backup needs `(.*?)`", (ROOT / "docs/store.md").read_text())
    password = secrets.token_hex(8)
    mysql_server.query(f"CREATE USER modest IDENTIFIED BY '{password}'")
    mysql_server.query(f"GRANT {needs[1]}, {needs[2]} ON posts.* TO modest")
    login = {"host": "127.0.0.1", "port": mysql_server.port, "user": "modest", "password": password}
    template = re.search(r"```ini\n(.*?)```", MANUAL, re.DOTALL)[1]
    (cli.folder / "backup.cnf").write_text(re.sub(r"(\w+)=.*", lambda m: f"{m[1]}={login[m[1]]}", template))
    cli.settings["STORE_URL"] = f"mysql://modest:{password}@127.0.0.1:{mysql_server.port}/posts"
    yield
    mysql_server.query("DROP USER modest")
    mysql_server.query("DROP DATABASE IF EXISTS posts")


@pytest.mark.parametrize("on_server", [False, True], ids=["sqlite", "mysql"])
def test_the_manuals_commands_bring_everything_back(cli, request, on_server):
    system, path = "SQLite", os.environ["PATH"]
    if on_server:
        request.getfixturevalue("documented_user")
        system = "MariaDB"
        if mysqld := os.environ.get("TEST_MYSQLD"):
            system, path = "MySQL", f"{Path(mysqld).parent}{os.pathsep}{path}"
    else:
        find_program("sqlite3", "sqlite3")
    back_up, restore = re.findall(rf"```sh\n *# {system}\n(.*?)```", MANUAL, re.DOTALL)

    def run(commands):
        options = {
            "cwd": cli.folder,
            "env": os.environ | {"PATH": path},
            "capture_output": True,
            "text": True,
        }
        done = subprocess.run(["sh", "-c", commands], **options)
        assert (done.returncode, done.stderr) == (0, "")

    def contents(store):
        tables = store.database.tables()
        return {name: sorted(store.database.query(f"SELECT * FROM {name}"), key=repr) for name in tables}

    cli.settings["SHARD_SIZE"] = 10
    with open_store(config_of(cli)) as store:
        store.database.migrate("guest", [lambda database: database.create_table("guest", "name {text}")])
        store.database.execute("INSERT INTO guest VALUES ('茶 🍵')")
        store.add(
            [*posts(1, 12), page("Tdies", "/1"), page("Tides", "/1", "2024-05-06"), page("Tides", "/2")]
        )
        run(back_up)
        run(back_up)
        before = contents(store)
        store.add(posts(13, 40))
    run(restore)
    with open_store(config_of(cli)) as store:
        assert contents(store) == before and len(before["current_posts"]) == 13
        assert verify(store).problems == []


def show(site, numbers):
    site.pages = {f"/p/{n}": post(n) for n in numbers}
    site.pages["/"] = listing(site.pages)


def test_the_next_commands_notice_and_repair(cli, mysql_server, mysql_url, redis_url):
    """The store is yesterday's backup. Redis, the cached filters and the search index are today's."""
    cli.settings |= {"STORE_URL": mysql_url, "REDIS_URL": redis_url, "SHARD_SIZE": 10}
    database = mysql_url.rpartition("/")[2]

    def found():
        hits = json.loads(cli.run("search", "number", "--json", "--limit", "100").stdout)["items"]
        return sorted(hit["title"] for hit in hits)

    with Site() as site:
        show(site, range(14))
        crawl(cli, site.url())
        with open_store(config_of(cli)) as store:
            backup = Backup(store, cli.folder)
        show(site, range(35))
        crawl(cli, site.url())
        assert len(found()) == 35 and list(cli.folder.glob("data/filters/**/*.*"))

        # Over the live database: the tables of today's shards stay behind, as they would for a user.
        backup.restore(over=True)
        # Other posts now get the ids and the shards that the lost ones had.
        show(site, [*range(100, 125), *range(35)])
        refused = crawl(cli, site.url(), code=1).stderr
        assert "items_0003" in refused.splitlines()[-1] and "Traceback" not in refused
        for table in ("items_0003", "items_0004", "items_0005"):
            mysql_server.query(f"DROP TABLE IF EXISTS {table}", database=database)
        repaired = crawl(cli, site.url()).stderr
    assert "restored from a backup" in refused + repaired
    assert titles(cli) == post_titles([*range(35), *range(100, 125)])
    assert [row.id for row in rows(cli)] == list(range(1, 61))
    assert found() == titles(cli)
    cli.run("verify")
