"""`hide`, `unhide` and `erase`, and what an erase leaves."""

import pytest

from shardcrawl.pipelines import corrections, trends
from shardcrawl.pipelines.corrections import Choice
from shardcrawl.pipelines.store import Record, erasing, open_store
from shardcrawl.pipelines.store.move import move_shard
from shardcrawl.pipelines.store.verify import verify
from tests.support.crawl import config_of
from tests.support.store import page, posts

SECRETS = ("Zebulon", "zebulon", "Quokka", "quokka")


def crawled():
    """Posts with the secret words, alone and co-written, with versions, sightings and a weekly column."""
    shared = {"title": "Shared", "author": ["Zebulon", "Ann"], "url": "https://a.example/s"}
    return [
        page("Quokka facts", "/quokka", "2024-05-06", author="Zebulon", fetched="/quokka?by=zebulon"),
        page("Quokka facts!", "/quokka", author="Zebulon"),
        page("Quokka facts!", "/quokka-copy", site="https://b.example", author="Zebulon"),
        Record.from_item(shared | {"thanks": ["Zebulon"], "likes": 3}),
        page("Links", "/w1", "2024-05-06", author="Ann; Zebulon"),
        page("Links", "/w2", "2024-05-13", author="Ann; Zebulon"),
        *posts(1, 8),
    ]


@pytest.fixture
def store(cli, store_url, request):
    cli.settings |= {"STORE_URL": store_url, "SHARD_SIZE": 10}
    with open_store(config_of(cli)) as store:
        store.add(crawled())
        if store_url:
            move_shard(store, 1, request.getfixturevalue("mysql_server").new_database().rpartition("@")[2])
        yield store


def everything_kept(cli, store):
    """All tables of all servers, and the bytes of all files."""
    databases = {store.database, *map(store.catalog.database, store.shards())}
    rows = [database.query(f"SELECT * FROM {name}") for database in databases for name in database.tables()]
    files = [path.read_bytes() for path in cli.folder.glob("data/**/*") if path.is_file()]
    return repr(rows) + repr(files)


def test_an_author_is_erased_everywhere_for_good_though_each_step_is_killed_once(cli, store, monkeypatch):
    config, choice = config_of(cli), Choice(author="Zebulon")
    trends.update(store, config)
    assert "Quokka" in cli.run("search", "quokka").stdout
    for step in ("withdraw", "wipe", "finish"):
        with monkeypatch.context() as patch, pytest.raises(AttributeError):
            patch.delattr(erasing, step)
            corrections.erase(store, config, choice)
        assert verify(store).problems == []
    assert "Erased 5 rows." in cli.run("erase", "--author", "Zebulon", "--yes").stdout
    again = [*crawled(), page("Quokka", "/quokka"), page("New", "/new", author="Zebulon")]
    assert not any(store.add(again))
    assert [word for word in SECRETS if word in everything_kept(cli, store)] == []
    kept = [(row.post_id, row.title, row.extra) for row in store.scan(author="Ann", show="current")]
    assert kept == [(3, "Shared", {"likes": 3}), (4, "Links", {}), (5, "Links", {})]
    report = verify(store)
    assert (report.rows, report.problems, report.notes, store.count_posts()) == (16, [], [], 11)


def test_an_erased_week_stays_away_and_the_column_goes_on(cli, store):
    assert corrections.erase(store, config_of(cli), Choice(urls=["http://a.example/w1"])) == 1
    weeks = [("/w1", "2024-05-06"), ("/moved", "2024-05-06"), ("/w2", "2024-05-13"), ("/w3", "2024-05-20")]
    outcomes = store.save([page("Links", path, day, author="Ann; Zebulon") for path, day in weeks])
    assert [outcome.kind for outcome in outcomes] == ["erased", "erased", "duplicate", "new"]
    # Its shard comes back from an older backup than the primary.
    store.catalog.database(store.shards()[0]).execute("UPDATE items_0001 SET title = 'Links' WHERE id = 4")
    assert [problem.kind for problem in verify(store).problems] == ["erased"]
    assert corrections.erase(store, config_of(cli), Choice(ids=[4])) == 1
    assert verify(store).problems == []


@pytest.mark.parametrize("store_url", [""])
def test_the_commands_show_before_they_change(cli, store):
    assert "--id, --url, --host or --author" in cli.refused("erase", "--yes")
    assert "is empty" in cli.refused("erase", "--author", " ", "--yes")
    assert "No post matches" in cli.refused("hide", "--host", "a.example", "--author", "作者1", "--yes")
    shown = cli.run("hide", "--url", "https://b.example/quokka-copy", "--id", "3", "1").stdout
    assert "Quokka facts!" in shown and "Add --yes to hide 2 posts." in shown
    assert store.count_posts() == 12
    assert "Hid 4 posts." in cli.run("hide", "--host", "www.a.example", "--yes").stdout
    assert "1 post found, hidden already" in cli.run("hide", "--id", "2", "--yes").stdout
    assert "1 post shown again." in cli.run("unhide", "--id", "1", "--yes").stdout
    assert store.count_posts() == 9
