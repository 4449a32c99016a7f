"""Each kind of damage is found, and nothing else is reported."""

from contextlib import suppress

import pytest

from shardcrawl.pipelines.errors import FormatError
from shardcrawl.pipelines.store import filters, schema
from shardcrawl.pipelines.store.verify import rebuild_filters, verify
from tests.support.store import page, post, posts

COPY = "INSERT INTO {} SELECT {}, " + schema.COLUMNS.removeprefix("id, ") + " FROM {} WHERE id = {}"

DAMAGE = {
    "gaps": (["DELETE FROM items_0002 WHERE id IN (11, 13, 14, 20)"], [("gap", "items_0002", 4)]),
    "lost tail": (["DELETE FROM items_0003 WHERE id > 23"], [("gap", "items_0003", 2)]),
    "row in the wrong shard": (
        [COPY.format("items_0001", 15, "items_0002", 15), "DELETE FROM items_0002 WHERE id = 15"],
        [("range", "items_0001", 1), ("gap", "items_0002", 1)],
    ),
    "row past the last id": (
        ["UPDATE items_0003 SET id = 28 WHERE id = 25"],
        [("range", "items_0003", 1), ("gap", "items_0003", 1)],
    ),
    "edited title": (["UPDATE items_0001 SET title = 'x' WHERE id = 2"], [("key", "items_0001", 1)]),
    "wrong splitmd5": (["UPDATE items_0003 SET splitmd5 = 1 WHERE id = 22"], [("key", "items_0003", 1)]),
    "wrong md5": (["UPDATE items_0001 SET md5 = 'no hex' WHERE id = 2"], [("key", "items_0001", 1)]),
    "wrong sha1": (["UPDATE items_0002 SET sha1 = 0"], [("key", "items_0002", 10)]),
    "bad extra": (["UPDATE items_0001 SET extra = '{' WHERE id = 2"], [("value", "items_0001", 1)]),
    "duplicate across shards": (
        ["DELETE FROM items_0003 WHERE id = 24", COPY.format("items_0003", 24, "items_0001", 4)],
        [("alias", "items_0003", 1), ("duplicate", "items_0003", 1)],
    ),
    "lost alias": (["DELETE FROM store_aliases WHERE id = 12"], [("alias", "items_0002", 1)]),
    "changed filter": (
        ["UPDATE store_filters SET bits = 'x' WHERE shard = 2"],
        [("filter", "items_0002", 1)],
    ),
    "lost filter": (["DELETE FROM store_filters WHERE shard = 1"], [("filter", "items_0001", 1)]),
    "lost table": (["DROP TABLE items_0002"], [("table", "items_0002", 1)]),
    "lost catalog row": (["DELETE FROM store_shards WHERE number = 2"], [("catalog", "items_0003", 1)]),
    "last id too high": (
        ["UPDATE store_head SET last_id = 31"],
        [("catalog", "items_0003", 1), ("catalog", "", 1), ("gap", "items_0003", 5)],
    ),
}


@pytest.fixture
def store(store):
    store.add(posts(1, 25))
    return store


def test_a_sound_store_passes_while_a_crawl_goes_on(store, connect):
    numbers = iter(range(26, 1000))
    report = verify(connect(read_only=True), lambda *_: store.add([post(next(numbers)) for _ in range(3)]))
    assert (report.rows, report.shards, report.problems, report.notes) == (25, 3, [], [])
    assert store.last_id() > 30


@pytest.mark.parametrize("name", DAMAGE)
def test_damage(store, connect, name):
    statements, expected = DAMAGE[name]
    for statement in statements:
        store.database.execute(statement)
    problems = verify(connect(read_only=True)).problems
    assert [(problem.kind, problem.shard, problem.count) for problem in problems] == expected


def test_a_problem_names_its_ids_and_the_fix(store):
    store.database.execute("DELETE FROM items_0002 WHERE id IN (11, 13, 14)")
    [problem] = verify(store).problems
    assert str(problem).startswith("items_0002: ids have no row (3: id 11, ids 13 to 14). Restore from")


def test_a_filter_that_lacks_keys_is_found_and_rebuilt(store, connect):
    first, second, _ = store.shards()
    filters.publish(store.catalog, first, filters.build(store.catalog, second))
    store.database.execute("DELETE FROM store_filters WHERE shard = 2")
    assert [(problem.kind, problem.count) for problem in verify(store).problems] == [
        ("filter", 10),
        ("filter", 1),
    ]
    assert rebuild_filters(store) == 2
    assert verify(store).problems == []
    assert connect().add(posts(1, 25)) == [None] * 25


def test_a_writer_stops_at_a_lost_table_or_a_wrong_last_id(store):
    store.database.execute("DROP TABLE items_0001")
    with pytest.raises(FormatError, match="items_0001"):
        store.add([post(1)])
    store.database.execute("UPDATE store_head SET last_id = 31")
    with pytest.raises(FormatError, match="shardcrawl verify"):
        store.add([post(26)])


def test_damage_to_posts_and_the_log(store):
    store.add([page("Tdies", "/1"), page("Tides", "/1"), page("Tides", "/2")])
    damage = {
        "UPDATE store_details SET state = 'current' WHERE id = 26": {"post", "log"},
        "UPDATE store_details SET state = 'superseded' WHERE id = 27": {"post", "log"},
        "DELETE FROM store_details WHERE id = 26": {"post", "log"},
        "UPDATE store_details SET post_id = 99 WHERE id = 27": {"post", "sighting"},
        "UPDATE store_sightings SET url = 'https://c.example/'": {"sighting"},
        "DELETE FROM store_changes WHERE number = 1": {"log"},
    }
    for statement, kinds in damage.items():
        with suppress(InterruptedError), store.database.transaction():
            store.database.execute(statement)
            assert {problem.kind for problem in verify(store).problems} == kinds, statement
            raise InterruptedError  # Rolls the damage back.
    assert verify(store).problems == []
