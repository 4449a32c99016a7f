from datetime import UTC, date, datetime, timedelta, timezone

import pytest

from shardcrawl.pipelines.clean import split_authors
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.items import ItemReader
from shardcrawl.pipelines.key import make_key, url_hash
from shardcrawl.pipelines.store import Record, open_store

TEN = datetime(2024, 5, 1, 10, tzinfo=UTC)
NOW = datetime.now(UTC)


def reader(**settings):
    return ItemReader.from_config(Config(settings))


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("2024-05-01T10:00:00Z", TEN),
        ("2024-05-01 18:00:00 +08:00", TEN),
        ("Wed, 01 May 2024 10:00:00 GMT", TEN),
        (1714557600, TEN),
        (["1714557600000"], TEN),
        ("2024/5/1 9:05", datetime.fromisoformat("2024-05-01T09:05")),
        ("2024年5月1日", date(2024, 5, 1)),
        ("20240501", date(2024, 5, 1)),
        ("2024-02-31", None),
        ("last week", None),
        (float("nan"), None),
    ],
)
def test_published_times_as_items_give_them(given, expected):
    record = Record.from_item({"title": "T", "published_at": given})
    assert (record.published_at, record.published_dropped) == (expected, False)
    assert "published_at" in record.extra


def test_a_time_in_the_future_or_before_1990_is_dropped():
    in_shanghai = NOW.astimezone(timezone(timedelta(hours=8))).replace(tzinfo=None)
    for given in (
        NOW + timedelta(hours=1),
        NOW.date() + timedelta(days=2),
        "1989-12-31",
        "9999-12-31T23:59:59-12:00",
        date.min,
    ):
        record = Record.create("T", published_at=given)
        assert (record.published_at, record.published_dropped) == (None, True)
    for given in (NOW, in_shanghai, in_shanghai.date(), date(1990, 1, 1)):
        assert Record.create("T", published_at=given).published_at == given


def test_the_stored_hashes_never_change():
    assert (
        url_hash("https://example.org/茶")
        == url_hash("http://WWW.example.org:80/%E8%8C%B6/")
        == 4416964796990382363
    )
    assert url_hash("https://example.org/log#1") != url_hash("https://example.org/log#2")
    assert make_key("Links", "Ann", "", "2024-05-01").sha1 == 1114063622992341755


def test_an_entity_does_not_part_two_names():
    assert split_authors("Tom &amp; Jerry; AT&T; O&#39; Bo") == ["Tom &amp; Jerry", "AT&T", "O&#39; Bo"]


def test_a_mapped_field_displaces_nothing():
    record = reader(DEDUP_FIELDS={"title": "name"}).read({"name": "Ann", "title": "Dr"})
    assert (record.title, record.extra) == ("Ann", {"item_title": "Dr"})


@pytest.mark.parametrize("key", [["shop", "sku"], ("sku", "shop"), "shop, sku", '["shop", "sku"]'])
def test_an_identity_has_versions_and_needs_no_title(tmp_path, key):
    read = reader(DEDUP_KEY=key).read
    assert read({"shop": "a", "sku": None}) is None
    items = [
        {"shop": "a", "sku": 0, "price": 5, "url": "http://a.example/1"},
        {"price": 5, "sku": 0, "shop": "a", "url": "http://a.example/sale/1"},
        {"shop": "a", "sku": "0", "price": 7, "url": "http://a.example/1"},
        {"shop": "a", "sku": 0, "price": 5, "url": "http://a.example/1"},
        {"shop": "b", "sku": 0, "price": 5, "url": "http://a.example/1"},
    ]
    with open_store(Config({"DATA_DIR": tmp_path})) as store:
        assert not store.has_variants()
        kinds = [store.save([read(item)])[0].kind for item in items]
        assert kinds == ["new", "sighting", "version", "revived", "new"] and store.has_variants()
        assert [(row.id, row.title) for row in store.scan(show="current")] == [(1, "a 0"), (3, "b 0")]


@pytest.mark.parametrize(
    "settings", [{"DEDUP_FIELDS": {"name": "title"}}, {"DEDUP_FIELDS": ["name"]}, {"DEDUP_KEY": {"sku": 1}}]
)
def test_a_wrong_setting_is_named(settings):
    with pytest.raises(ConfigError, match=next(iter(settings))):
        reader(**settings)
