"""The packed counts and their ranking, against plain counters."""

import random
from collections import Counter, defaultdict

import pytest

from shardcrawl.pipelines import trends
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import FormatError
from shardcrawl.pipelines.store import open_store
from shardcrawl.pipelines.trends import Window, ranking, sheets, state
from shardcrawl.pipelines.trends.blocks import ALL_TIME, code_of, name_of, pack, tier_of, unpack
from shardcrawl.pipelines.trends.ranking import PackedCounts
from tests.support.trends import posts, tables


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    monkeypatch.setattr(sheets, "_BLOCK_WEIGHT", 200)
    monkeypatch.setattr(sheets, "_CHANGES_AT_ONCE", 500)


def test_the_stored_format_stays_as_it_is():
    stored = bytes.fromhex("7801636260606004e2e3405c929af8ff45cf360018c6052e")
    assert unpack(stored) == {b"tea": 1, "茶".encode(): 199} == unpack(pack(unpack(stored)))
    assert name_of(("茶" * 8).encode()).hex() == "fe398d1ff03ca1938270bb91c2"
    assert code_of(b"tea") == 2391201714
    assert [tier_of(count) for count in (1, 2, 3, 4, 15, 16)] == [0, 1, 1, 2, 2, 3]


def test_counts_that_rise_and_fall_equal_a_counter_and_leave_nothing_behind(store):
    chance, database, right = random.Random(1), store.database, Counter()
    state.prepare(database)
    keys = [b"", *(("茶" * (number % 12) + str(number)).encode() for number in range(400))]
    for size in (3, 900, 5, 200, 1, 300):
        changes = defaultdict(Counter)
        for _ in range(size):
            hour, key = chance.choice((ALL_TIME, -5, 480_000)), chance.choice(keys)
            amount = chance.choice((1, 1, 1, 6, 500, -right[4, hour, key], -(right[4, hour, key] // 2)))
            changes[hour][key] += amount
            right[4, hour, key] += amount
        with database.transaction():
            sheets.add(database, 4, changes)
        assert tables(store) == +right
    assert max(map(len, sheets.Sheets(database, 4, [-5]).block_ids())) > 8
    for (_, hour, key), count in right.items():
        changes[hour][key] = -count
    sheets.add(database, 4, changes)
    assert not database.query("SELECT 1 FROM trend_blocks UNION SELECT 1 FROM trend_tiers")


@pytest.mark.parametrize(
    ("values", "skew", "each_hour", "reads_singles"),
    [(3000, 1, 2000, False), (10**5, 0.5, 300, False), (10**12, 0, 100, False), (300, 0, 100, True)],
    ids=["like terms", "like titles", "all different", "flat"],
)
def test_a_short_list_is_exact_and_mostly_leaves_the_singles_unread(
    tmp_path, monkeypatch, values, skew, each_hour, reads_singles
):
    monkeypatch.setattr(ranking, "_SMALL_WEIGHT", 0)
    monkeypatch.setattr(ranking, "_LOOK_UP_WEIGHT", 1)
    chance = random.Random(2)

    def draw():
        number = int(values ** chance.random()) if chance.random() < skew else chance.randrange(values)
        return f"{'long ' * 5 * (number % 2)}{number}".encode()

    by_hour = {hour: Counter(draw() for _ in range(each_hour)) for hour in range(8)}

    def during(start, end):
        return sum((by_hour[hour] for hour in range(start, end)), Counter())

    whole_reads, read = [], sheets.Sheets.read_with

    def noted(self, opener, tier, first_blocks=None):
        whole_reads.append(tier == 0 and not first_blocks)
        return read(self, opener, tier, first_blocks)

    with open_store(Config({"DATA_DIR": tmp_path})) as store:
        state.prepare(store.database)
        named = {hour: {name_of(key): n for key, n in each.items()} for hour, each in by_hour.items()}
        with store.database.transaction():
            sheets.add(store.database, 4, named | {ALL_TIME: during(0, 8)})
        counts = PackedCounts(store.database, 4)
        for since, start, end in ((0, 0, 8), (0, 4, 8), (2, 4, 6), (6, 7, 8), (3, 3, 4)):
            now, before = during(start, end), during(since, start)
            right = sorted((before[value] - now[value], value, now[value], before[value]) for value in now)
            right = [score for score in right if score[0] < 0]
            for limit in (1, 3, 20, 10**6):
                found = counts.best(since, start, end, limit)
                assert [score.loss for score in found] == [score[0] for score in right[:limit]]
                assert set(found) <= set(right) and found == sorted(set(found))
            assert found == right
        assert [(each.value, each.items) for each in counts.largest(20)] == sorted(
            during(0, 8).items(), key=lambda pair: (-pair[1], pair[0])
        )[:20]
        monkeypatch.setattr(sheets.Sheets, "read_with", noted)
        counts.best(0, 4, 8, 3)
        assert reads_singles or not any(whole_reads)


def test_a_value_whose_items_lie_close_together_is_not_sought_in_every_hour(store, monkeypatch):
    monkeypatch.setattr(ranking, "_SMALL_WEIGHT", 0)
    by_hour = {hour: {b"%d-%d" % (hour, number): 1 for number in range(20)} for hour in range(100)}
    for value, hours in {b"near": {40: 5, 41: 1, 43: 1}, b"far": {10: 4, 11: 1, 90: 1}}.items():
        for hour, items in hours.items():
            by_hour[hour][value] = items
    state.prepare(store.database)
    with store.database.transaction():
        sheets.add(store.database, 3, by_hour | {ALL_TIME: sum(map(Counter, by_hour.values()), Counter())})
    counts, opened = PackedCounts(store.database, 3), []
    assert [(each.value, each.items) for each in counts.best(0, 0, 100, 2)] == [(b"near", 7), (b"far", 6)]
    monkeypatch.setattr(sheets, "unpack", lambda block: opened.append(block) or unpack(block))
    assert counts.best(0, 0, 100, 1) == [(-7, b"near", 7, 0)]
    assert 0 < len(opened) < 20


def test_a_list_sees_no_count_that_commits_while_it_is_read(store, config, monkeypatch):
    store.add(posts(200, hours=2))
    trends.update(store, config)
    day, read = Window.parse("24h"), sheets.Sheets._stored
    with open_store(config, read_only=True) as reader:
        right = trends.top(reader, "term", day)

        def interrupted(*arguments):
            monkeypatch.setattr(sheets.Sheets, "_stored", read)
            store.add(posts(300, seed=1, hours=2))
            trends.update(store, config)
            return read(*arguments)

        monkeypatch.setattr(sheets.Sheets, "_stored", interrupted)
        assert trends.top(reader, "term", day) == right != trends.top(reader, "term", day)


def test_a_damaged_block_is_named(store, config):
    store.add(posts(5))
    trends.update(store, config)
    store.database.execute("UPDATE trend_blocks SET data = ?", [b"junk"])
    with pytest.raises(FormatError, match="--rebuild"):
        trends.top(store, "term")
