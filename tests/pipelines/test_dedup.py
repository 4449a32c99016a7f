"""The pipeline in someone else's project, under Scrapy's own scheduler."""

import json

import pytest

from tests.support.crawl import rows
from tests.support.project import PIPELINE, Project
from tests.support.servers import free_port

SPIDER = """
import dataclasses

class Post(scrapy.Item):
    title = scrapy.Field()
    username = scrapy.Field()
    url = scrapy.Field()

@dataclasses.dataclass
class Note:
    title: str
    author: list
    url: str
    likes: int

class Mine(scrapy.Spider):
    name = "mine"
    start_urls = ["data:,"]

    def parse(self, response):
        yield {"title": " 茶  の本 ", "author": "甲", "url": "http://example.org/1"}
        yield Post(title="茶 の本", username="甲", url="http://example.org/2")
        yield Post(title="Second", username="乙", url="http://example.org/3")
        yield Note("Third", ["甲", "乙"], "http://example.org/4", likes=3)
        yield {"title": " ", "author": "丙", "url": "http://example.org/5"}
        for n in range(12):
            yield {"title": "Home", "url": f"http://example.net/{n}"}
"""
EXPECTED = [("茶 の本", "甲", {}), ("Second", "乙", {}), ("Third", "甲; 乙", {"likes": 3}), ("Home", "", {})]


def test_dicts_and_items_are_stored_once(cli, store_url):
    cli.settings = {"STORE_URL": store_url}
    log = Project(cli, SPIDER, **PIPELINE).start("-o", "new.jsonl").wait().stderr
    assert [(row.title, row.author, row.extra) for row in rows(cli)] == EXPECTED
    assert len([json.loads(line) for line in (cli.folder / "new.jsonl").read_text().splitlines()]) == 4
    assert "'shardcrawl/skipped/no title': 1" in log and "'shardcrawl/duplicate': 12" in log
    assert log.count("probably misread") == 1


@pytest.mark.parametrize(
    "settings",
    [{"TWISTED_REACTOR": "twisted.internet.selectreactor.SelectReactor"}, {"TWISTED_REACTOR_ENABLED": False}],
)
def test_it_works_with_any_reactor_or_none(cli, settings):
    Project(cli, SPIDER, **PIPELINE, **settings).start().wait()
    assert len(rows(cli)) == len(EXPECTED)


def test_an_unreachable_store_fails_their_crawl_too(cli):
    project = Project(cli, SPIDER, **PIPELINE, STORE_URL=f"mysql://me:hush-hush@127.0.0.1:{free_port()}/db")
    log = project.start().wait(code=1).stderr
    assert "STORE_URL" in log and "Traceback" not in log and "hush" not in log


SHOP = """
class Mine(scrapy.Spider):
    name = "mine"
    start_urls = ["data:,"]

    def parse(self, response):
        for sku, price in (("A", int(self.price)), ("B", 5)):
            yield {"sku": sku, "name": "Mug", "price": price, "link": f"http://shop.example/{sku}"}
"""


def test_a_shop_fails_until_its_fields_are_named_and_then_has_versions(cli):
    project = Project(cli, SHOP, **PIPELINE)
    log = project.start("-a", "price=5").wait(code=1).stderr
    assert "none had a value in `title`. The fields that came: sku, name, price, link." in log
    named = "-s", 'DEDUP_FIELDS={"title": "name", "url": "link"}', "-s", "DEDUP_KEY=sku", "-o", "new.jsonl"
    for price in (5, 7):
        project.start("-a", f"price={price}", *named).wait()
    assert [(row.post_id, row.title, row.url[-1], row.extra["price"], row.state) for row in rows(cli)] == [
        (1, "Mug", "A", 5, "superseded"),
        (2, "Mug", "B", 5, "current"),
        (1, "Mug", "A", 7, "current"),
    ]
    assert len((cli.folder / "new.jsonl").read_text().splitlines()) == 3
