"""Made-up posts, and their counts worked out without the counters."""

import random
from collections import Counter
from datetime import UTC, datetime, timedelta

from shardcrawl.pipelines import trends
from shardcrawl.pipelines.store import Record
from shardcrawl.pipelines.store.database import marks
from shardcrawl.pipelines.trends.terms import terms

WORDS = ["北京", "天气", "数据库", "高考", "手机", "音乐", "python", "Kafka", "spark", "🍵", "the", "的"]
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


def group_by(store, start=None, end=None):
    """The right counts of each kind, from a GROUP BY over the shards."""
    where, values = "", []
    if start is not None:
        where = "WHERE crawled_at >= ? AND crawled_at < ?"
        values = [f"{datetime.fromtimestamp(hour * 3600, UTC):%Y-%m-%d %H:%M:%S}" for hour in (start, end)]

    def grouped(column, split):
        counts = Counter()
        sql = f"SELECT {column}, COUNT(*) FROM items {where} GROUP BY {column}"
        for text, items in store.database.query(sql, values):
            counts.update({value: items for value in split(text) if value})
        return dict(counts)

    return {
        "host": grouped("host", lambda host: [host.removeprefix("www.")]),
        "author": grouped("author", lambda author: author.split("; ")),
        "title": grouped("title", lambda title: [title]),
        "term": grouped("title", terms),
    }


def counted(store, window=None):
    """The same, as the tables have it."""
    return {by: {one.value: one.count for one in trends.top(store, by, window, 10**6)} for by in trends.KINDS}


def tables(store):
    return [
        store.database.query(f"SELECT * FROM {table} ORDER BY 1, 2, 3")
        for table in ("trend_totals", "trend_hours")
    ]


def back_up(store):
    """A function that puts every table, or those that a filter picks, back as it is now."""
    database = store.database
    saved = {table: database.query(f"SELECT * FROM {table}") for table in database.tables() - {"items"}}

    def restore(wanted=lambda table: True):
        with database.transaction():
            for table in filter(wanted, database.tables() - {"items"}):
                database.execute(f"DELETE FROM {table}")
                if rows := saved.get(table):
                    database.executemany(f"INSERT INTO {table} VALUES ({marks(len(rows[0]))})", rows)

    return restore
