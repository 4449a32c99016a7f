import json

import pytest

from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.store import open_store
from tests.support.store import posts


@pytest.fixture
def store(cli, mysql_url, tmp_path):
    cli.settings["STORE_URL"] = mysql_url
    with open_store(Config({"STORE_URL": mysql_url, "DATA_DIR": tmp_path, "SHARD_SIZE": 1000})) as store:
        store.add(posts(1, 1005))
        yield store


def test_shards_moves_and_lists(cli, store, mysql_url, mysql_server):
    place = mysql_url.rpartition("@")[2] + "_archive"
    moved = cli.run("shards", "move", "items_0001", mysql_url + "_archive", "--json")
    assert json.loads(moved.stdout) == [
        {
            "name": "items_0001",
            "first_id": 1,
            "last_id": 1000,
            "rows": 1000,
            "state": "sealed",
            "server": place,
        }
    ]
    assert "the view `items` no longer covers items_0001" in moved.stderr
    assert mysql_server.PASSWORD not in moved.stderr
    assert cli.run("shards").stdout.splitlines() == [
        "name        first_id  last_id   rows  state   server",
        f"items_0001         1    1,000  1,000  sealed  {place}",
        "items_0002     1,001    2,000      5  open    primary",
    ]
    assert "shards move items_0001" in cli.refused("shards", "move", "first")


def test_verify_fails_on_damage_and_rebuilds_filters(cli, store):
    store.database.execute("DELETE FROM store_filters")
    failed = cli.run("verify", code=1)
    assert "items_0001: the filter is damaged" in failed.stdout and "--rebuild-filters" in failed.stdout
    report = json.loads(cli.run("verify", "--rebuild-filters", "--json").stdout)
    assert report == {"rows": 1005, "shards": 2, "problems": [], "notes": [], "rebuilt_filters": 1}


def test_verify_does_not_pass_or_make_an_absent_store(cli, tmp_path):
    assert "There is no store at" in cli.refused("verify", "--rebuild-filters")
    assert not (tmp_path / "data").exists()
