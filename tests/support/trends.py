"""Made-up posts, and their counts worked out without the counters."""

import random
from collections import Counter
from datetime import UTC, datetime, timedelta

from shardcrawl.pipelines import trends
from shardcrawl.pipelines.store import Check, Record
from shardcrawl.pipelines.store.database import marks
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
    from shardcrawl.pipelines import corrections

    corrections.erase(store, config, corrections.Choice(**filters))


def group_by(store, start=None, end=None):
    """The right counts of each kind, from the current rows. None of them may have only a day."""
    counts = {by: Counter() for by in trends.KINDS}
    for row in store.scan(show="current"):
        if start is None or start <= (row.published_at or row.crawled_at).timestamp() / 3600 < end:
            counts["host"].update(filter(None, [row.host.removeprefix("www.")]))
            counts["author"].update(filter(None, row.author.split("; ")))
            counts["title"].update([row.title])
            counts["term"].update(terms(row.title))
    return {by: dict(values) for by, values in counts.items()}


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
    saved = {table: database.query(f"SELECT * FROM {table}") for table in database.tables() - VIEWS}

    def restore(wanted=lambda table: True):
        with database.transaction():
            for table in filter(wanted, database.tables() - VIEWS):
                database.execute(f"DELETE FROM {table}")
                if rows := saved.get(table):
                    database.executemany(f"INSERT INTO {table} VALUES ({marks(len(rows[0]))})", rows)

    return restore
