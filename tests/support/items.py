"""Sample rows for the tests of search and the web app."""

from datetime import UTC, datetime, timedelta

from shardcrawl.pipelines.store import Check, Record

DAY_ONE = datetime(2025, 3, 1, 12, tzinfo=UTC)


def record(title, author="sample_fox", url="https://blog.example.org/post", day=0, **options):
    options.setdefault("crawled_at", DAY_ONE + timedelta(days=day))
    return Record.create(title, author, url, **options)


def numbered(word, numbers, **options):
    return [record(f"{word} {number}", **options) for number in numbers]


def set_validity(store, ids, is_valid):
    store.record_checks([Check(row_id, datetime.now(UTC), is_valid) for row_id in ids])
