"""Made-up posts, and their counts worked out without the counters."""

import random
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from shardcrawl.pipelines import corrections, trends
from shardcrawl.pipelines.errors import UnavailableError
from shardcrawl.pipelines.store import Check, Record, open_store
from shardcrawl.pipelines.store.database import placeholders
from shardcrawl.pipelines.trends.blocks import unpack
from shardcrawl.pipelines.trends.sheets import Sheets
from shardcrawl.pipelines.trends.terms import terms

WORDS = ["北京", "天气", "数据库", "高考", "手机", "音乐", "python", "Kafka", "spark", "🍵", "the", "的"]
VIEWS = {"items", "current_posts"}
AUTHORS = ["", "张三", "李四", "𠮷野", "Ann", "ann", "O'Neil \\", "张三; Ann"]


def posts(count, seed=0, hours=30, now=None):
    """Distinct items from the last `hours`, some of which share a title."""
    chance, now = random.Random(seed), now or datetime.now(UTC)
    records = {}
    while len(records) < count:
        title = (
            " ".join(chance.choices(WORDS, range(1, 13), k=3)) + f" {seed}.{chance.randrange(count // 9 + 2)}"
        )
        host = f"{chance.choice(['', 'www.'])}site{chance.randrange(5)}.example"
        moment = now - timedelta(hours=chance.random() * hours)
        record = Record.create(title, chance.choice(AUTHORS), f"https://{host}/p", crawled_at=moment)
        records[record.key] = record
    return list(records.values())


def page(title, url, author="Ann", **options):
    """A post as its own page gives it, so that another title at that URL is an edit."""
    return Record.create(title, author, url, source="page", **options)


def churn(store, seed, steps=40):
    """Store, edit, revert, date, repost, hide, show again and check a dozen posts, at random."""
    chance, now = random.Random(seed), datetime.now(UTC)
    for _ in range(steps):
        number, action = chance.randrange(12), chance.randrange(10)
        url = f"https://site{number % 3}.example/story/{number}"
        title = f"story {chance.choice(['北京', '天气', 'python'])} {number}"
        author = AUTHORS[1 + number % 7]
        published = now.replace(minute=0, second=0, microsecond=0) - timedelta(hours=5 * number)
        ids = [row.post_id for row in store.posts_at(url)]
        if action < 5:
            store.save([page(title, url, author, published_at=chance.choice([None, published]))])
        elif action == 5:
            store.save([page(title, f"https://mirror.example/{number}", author)])
        elif action == 6:
            store.hide(ids)
        elif action == 7:
            store.unhide(ids)
        else:
            store.record_checks(
                [Check(row.id, datetime.now(UTC), action == 8) for row in store.posts_at(url)]
            )


def erase(store, config, **filters):
    corrections.erase(store, config, corrections.Choice(**filters))


def group_by(store, start=None, end=None):
    """The right counts of each kind, from the current rows. None of them may have only a day."""
    counts = {by: Counter() for by in trends.KINDS}
    for row in store.scan(show="current"):
        moment = row.published_at or (None if row.is_archive else row.crawled_at)
        if start is None or (moment and start <= moment.timestamp() / 3600 < end):
            counts["host"].update(filter(None, [row.host.removeprefix("www.")]))
            counts["author"].update(filter(None, row.author.split("; ")))
            counts["title"].update([row.title])
            counts["term"].update(terms(row.title))
    return {by: dict(values) for by, values in counts.items()}


def counted(store, window=None):
    """The same, as the tables have it."""
    return {by: {one.value: one.count for one in trends.top(store, by, window, 10**6)} for by in trends.KINDS}


def tables(store):
    """Every stored count, by kind, hour and key."""
    found = {}
    for kind, hour in store.database.query("SELECT DISTINCT kind, hour FROM trend_tiers"):
        sheet = Sheets(store.database, kind, [hour])
        for tier in sheet.tiers:
            for _, counts in sheet.read(tier):
                found |= {(kind, hour, key): count for key, count in counts.items()}
    blocks = store.database.query("SELECT data FROM trend_blocks")
    assert sum(len(unpack(data)) for (data,) in blocks) == len(found)  # None is lost or doubled in a block.
    return found


def back_up(store):
    """A function that puts every table, or those that a filter picks, back as it is now."""
    database = store.database
    saved = {table: database.query(f"SELECT * FROM {table}") for table in database.tables() - VIEWS}

    def restore(wanted=lambda table: True):
        with database.transaction():
            for table in filter(wanted, database.tables() - VIEWS):
                database.execute(f"DELETE FROM {table}")
                if rows := saved.get(table):
                    database.executemany(f"INSERT INTO {table} VALUES ({placeholders(len(rows[0]))})", rows)

    return restore


class Failovers:
    """Between a follower's queries on MySQL, edits posts, and now and then fails over to a replica that lags.

    The replica is a copy of the tables as they were some queries ago. Posts must be `churn`'s.
    """

    def __init__(self, config, seed):
        self.count = 0
        self._chance = random.Random(seed)
        self._writer = open_store(config)
        self._fail_over = back_up(self._writer)

    def strike(self, follower, step, times):
        """Call `step` over and over, until the `follower` store has met so many more failovers."""
        database, goal = follower.database, self.count + times
        query = database.query

        def troubled(*arguments):
            draw = self._chance.random()
            if draw < 0.12:
                churn(self._writer, self._chance.random(), steps=1)
            elif draw < 0.18:
                self._fail_over = back_up(self._writer)
            elif draw < 0.21 and self.count < goal:
                database.close()
                self._fail_over()
                self.count += 1
            return query(*arguments)

        database.query = troubled
        while self.count < goal:
            with suppress(UnavailableError):
                step()
        del database.query

    def close(self):
        self._writer.close()
