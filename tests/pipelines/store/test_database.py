"""The SQL layer that readers use for their own tables."""

from contextlib import suppress

import pytest

from shardcrawl.pipelines.errors import FormatError, ShardcrawlError, UnavailableError
from shardcrawl.pipelines.store import DatabaseError, MissingTableError


def create(database):
    database.execute(
        f"CREATE TABLE IF NOT EXISTS counts (name VARCHAR(20) PRIMARY KEY, n BIGINT) {database.table_options}"
    )


@pytest.fixture
def database(store):
    store.database.migrate("counts", [create])
    return store.database


def test_values_come_back_alike_on_both_backends(database):
    values = ("it's 100% \\ ?\0\n", "🍵", b"\0\xff'", -(2**63), 0.25, None)
    assert database.query("SELECT ?, ?, ?, ?, ?, ?", values) == [values]


def test_an_upsert_adds_or_replaces(database):
    add = database.upsert_sql("counts", ["name"], add=["n"])
    database.executemany(add, [("a", 1), ("A", 5), ("a", 2)])
    database.executemany(add, [])
    database.execute(database.upsert_sql("counts", ["name"], replace=["n"]), ["A", 7])
    assert database.query("SELECT * FROM counts ORDER BY name") == [("A", 7), ("a", 3)]
    assert repr(database.query("SELECT SUM(n) FROM counts")) == "[(10,)]"
    assert database.execute("UPDATE counts SET n = n") == 2


def test_a_transaction_reads_its_own_writes_and_is_all_or_nothing(database):
    with pytest.raises(DatabaseError), database.transaction():
        with database.transaction():
            database.executemany("INSERT INTO counts VALUES (?, ?)", [("a", 1)])
        assert database.query("SELECT n FROM counts") == [(1,)]
        database.executemany("INSERT INTO counts VALUES (?, ?)", [("a", 2)])
    assert database.query("SELECT * FROM counts") == []


def test_migrations_run_in_order_and_a_newer_format_is_refused(database):
    steps = [create, lambda database: database.execute("INSERT INTO counts VALUES ('v2', 2)")]
    for _ in range(2):
        database.migrate("counts", steps)
    assert database.query("SELECT name FROM counts") == [("v2",)]
    assert database.format_version("other", 1) == 0
    with pytest.raises(FormatError, match="counts tables"):
        database.migrate("counts", [create])
    with pytest.raises(MissingTableError):
        database.query("SELECT * FROM absent")


def test_a_lost_connection_is_made_again_but_never_inside_a_transaction_or_lock(
    open_at, mysql_url, mysql_server
):
    database = open_at(mysql_url).database
    create(database)

    def hang_up():
        mysql_server.query("KILL %s", database.query("SELECT CONNECTION_ID()")[0])

    hang_up()
    database.execute("INSERT INTO counts VALUES ('a', 1)")
    hang_up()
    database.executemany("UPDATE counts SET n = n + ?", [[1]])
    for scope in (database.transaction(), database.exclusive("job")):
        with pytest.raises(UnavailableError), scope:
            hang_up()
            with suppress(ShardcrawlError):
                database.query("SELECT 1")
            database.execute("DELETE FROM counts")
    assert database.query("SELECT n FROM counts") == [(2,)]
