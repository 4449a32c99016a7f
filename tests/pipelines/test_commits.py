import asyncio

from shardcrawl.pipelines.commits import Committer
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.store import Record, open_store


def records(*numbers):
    return [Record.create(f"Title {number}", "Writer", f"http://example.org/{number}") for number in numbers]


async def add(committer, *numbers):
    return await asyncio.gather(*map(committer.add, records(*numbers)))


def test_items_that_arrive_together_share_a_commit(tmp_path):
    store, batches = open_store(Config({"DATA_DIR": tmp_path})), []
    real_save = store.save
    store.save = lambda batch: batches.append(len(batch)) or real_save(batch)
    with store:
        assert asyncio.run(add(Committer(store, 0), *range(50), 0)) == [*range(1, 51), None]
    assert batches == [51]


def test_a_restore_is_noticed_even_when_another_writer_has_passed_the_old_ids(
    mysql_server, mysql_url, tmp_path
):
    config, name = Config({"STORE_URL": mysql_url, "DATA_DIR": tmp_path}), mysql_url.rpartition("/")[2]
    steps_back = []

    async def story(store, other):
        committer = Committer(store, 0)
        committer.on_step_back = lambda: steps_back.append(True)
        await add(committer, 1)
        tables = [row[0] for row in mysql_server.query("SHOW FULL TABLES", database=name) if row[1] != "VIEW"]
        for table in tables:
            mysql_server.query(f"CREATE TABLE kept_{table} AS SELECT * FROM {table}", database=name)
        await add(committer, 2, 3)
        assert not steps_back
        for table in tables:
            mysql_server.query(f"DELETE FROM {table}", database=name)
            mysql_server.query(f"INSERT INTO {table} SELECT * FROM kept_{table}", database=name)
        other.add(records(4, 5, 6))
        assert await add(committer, 7) == [5]

    with open_store(config) as store, open_store(config) as other:
        asyncio.run(story(store, other))
    assert steps_back == [True]


def test_a_check_leaves_a_closing_store_alone(tmp_path):
    async def story(store):
        committer = Committer(store, 0)
        await add(committer, 1)
        connections = store.database.connections
        await asyncio.gather(committer.close(), committer.check())
        await committer.check()
        assert store.database.connections == connections

    with open_store(Config({"DATA_DIR": tmp_path})) as store:
        asyncio.run(story(store))
