import dataclasses
import json
from collections import Counter, OrderedDict, defaultdict
from decimal import Decimal
from http import HTTPStatus

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scrapy import Request, Spider
from scrapy.http import JsonRequest

from shardcrawl.crawler.frontier.naming import clock_of, url_of
from shardcrawl.crawler.node import codec
from shardcrawl.crawler.node.seen import SeenCache
from shardcrawl.pipelines.hosts import origin_of, site_of


class Mine(Spider):
    name = "mine"

    def other(self, response):
        pass


SPIDER = Mine()
URL = "http://example.org/"
KEYS = st.text() | st.sampled_from(["$", "v"]) | st.integers() | st.tuples(st.integers(), st.binary())
VALUES = st.recursive(
    st.none() | st.booleans() | KEYS | st.floats(allow_nan=False) | st.datetimes() | st.dates() | st.uuids(),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(KEYS, inner) | st.sets(KEYS),
    max_leaves=8,
)


def round_trip(request):
    return codec.decode(codec.encode(request, SPIDER), request.priority, SPIDER)


@given(VALUES, st.binary(), st.binary())
def test_a_request_comes_back_as_it_went(value, body, header):
    request = Request(
        URL, SPIDER.other, "PUT", {"X": header}, body, meta={"a": value}, cb_kwargs={"b": value}
    )
    assert round_trip(request).to_dict(spider=SPIDER) == request.to_dict(spider=SPIDER)


def test_a_request_keeps_its_class_and_its_own_attributes():
    request = JsonRequest(URL, data={"茶": 1}, dumps_kwargs={"indent": 1}, meta={"price": Decimal("1.10")})
    assert round_trip(request).to_dict(spider=SPIDER) == request.to_dict(spider=SPIDER)


@pytest.mark.parametrize("value", [HTTPStatus.OK, Counter("aab"), OrderedDict({1: "a"})])
def test_a_value_keeps_its_type(value):
    back = round_trip(Request(URL, meta={"value": value})).meta["value"]
    assert (type(back), back) == (type(value), value)


def test_what_could_not_be_read_back_is_refused_when_it_is_written():
    @dataclasses.dataclass
    class Hidden:
        title: str

    loop = []
    loop.append(loop)
    for value in (object(), Hidden("t"), loop, defaultdict(list)):
        with pytest.raises(codec.NotShareableError):
            codec.encode(Request(URL, meta={"value": value}), SPIDER)


@pytest.mark.parametrize("name", ["os:system", "subprocess:Popen", "not_imported_module:Thing"])
def test_a_payload_can_name_only_request_and_item_classes(name):
    for fields in ({"class": name}, *({"meta": {"$": tag, "v": [name, {}]}} for tag in ("item", "enum"))):
        with pytest.raises(codec.NotShareableError):
            codec.decode(json.dumps({"url": URL} | fields), 0, SPIDER)


def test_a_link_is_fetched_exactly_as_it_is_spelled():
    url = "http://example.org/a%7Cb|c?x=%E8%8C%B6&y=[1]"
    task = codec.link_task(url, '{"t":[1]}')
    request = codec.decode(task.payload, 0, SPIDER)
    assert (request.url, url_of(task.payload), request.meta["t"]) == (url, url, [1])


@pytest.mark.parametrize(
    ("url", "names"),
    [
        ("https://WWW.Example.org./a?b", ("example.org", "example.org", "https://www.example.org.")),
        ("http://u:pw@example.org:8080?x=/", ("example.org", "example.org:8080", "http://example.org:8080")),
        ("http://[::1]:81/", ("::1", "[::1]:81", "http://[::1]:81")),
    ],
)
def test_names_of_a_url(url, names):
    assert (clock_of(url), site_of(url), origin_of(url)) == names


def test_the_seen_cache_is_bounded_and_keeps_what_is_in_use():
    cache = SeenCache(10)
    cache.add(["menu"])
    for number in range(100):
        cache.add([number])
        assert cache.unseen(["menu", "new"]) == ["new"]
    assert len(cache.unseen(range(100))) >= 80
