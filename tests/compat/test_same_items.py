"""The same small projects on scrapy-redis and on shardcrawl, twice each, give the same items."""

import json
import shutil

import pytest

from tests.compat import shop
from tests.support.cli import QuickCli
from tests.support.project import SCHEDULER, Project
from tests.support.servers import MissingProgram

STOCK = {
    "SCHEDULER": "scrapy_redis.scheduler.Scheduler",
    "DUPEFILTER_CLASS": "scrapy_redis.dupefilter.RFPDupeFilter",
}
# scrapy-redis forgets a crawl at its end, unless told otherwise. Here a project has to ask for that.
COMMON = {"SCHEDULER_PERSIST": False, "CONCURRENT_REQUESTS_PER_DOMAIN": 4, "ROBOTSTXT_OBEY": True}
PROJECTS = {
    "plain": (shop.PLAIN, {}),
    "CrawlSpider": (shop.CRAWL_SPIDER, {}),
    "SitemapSpider": (shop.SITEMAP_SPIDER, {}),
    "login": (shop.LOGIN, {}),
    "images": (
        shop.IMAGES,
        {"ITEM_PIPELINES": {"scrapy.pipelines.images.ImagesPipeline": 1}, "IMAGES_STORE": "img"},
    ),
    "playwright": (
        shop.PLAYWRIGHT,
        {"DOWNLOAD_HANDLERS": {"http": "scrapy_playwright.handler.ScrapyPlaywrightDownloadHandler"}},
    ),
    "RedisSpider": (shop.REDIS_SPIDER, {}),
}


def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        raise MissingProgram("Install Chromium.")
    return {
        "PLAYWRIGHT_LAUNCH_OPTIONS": {"executable_path": path, "args": ["--disable-background-networking"]},
        "PLAYWRIGHT_DEFAULT_NAVIGATION_TIMEOUT": 0,  # On a loaded machine, the first page takes long.
    }


@pytest.mark.parametrize("name", PROJECTS)
def test_both_stacks_give_the_same_items_twice(name, tmp_path, redis_server, redis_url):
    source, settings = PROJECTS[name]
    settings = COMMON | settings | (browser() if name == "playwright" else {})
    for folder in ("stock", "ours"):
        (tmp_path / folder).mkdir()
    with (
        shop.Shop() as site,
        QuickCli(tmp_path / "stock", REDIS_URL=redis_url, REDIS_START_URLS_KEY="stock") as stock_cli,
        QuickCli(tmp_path / "ours", REDIS_URL=redis_url, REDIS_START_URLS_KEY="ours") as our_cli,
        redis_server.client() as redis,
    ):
        source = source.replace("URL/", site.url())
        # Moving in changes one setting.
        stacks = [
            Project(stock_cli, source, **settings, **STOCK),
            Project(our_cli, source, **settings, **STOCK | SCHEDULER),
        ]
        for _ in range(2):
            if name == "RedisSpider":
                for key in ("stock", "ours"):
                    redis.lpush(key, json.dumps({"url": site.url()}))
            for running in [stack.start("-O", "items.jsonl") for stack in stacks]:
                errors = running.wait().stderr.partition(" ERROR: ")[2]
                assert not errors, errors
            stock, ours = (sorted(stack.lines("items.jsonl"), key=str) for stack in stacks)
            assert ours == stock
            assert shop.names(ours) == (
                ["Drawn /app/first", "Drawn /app/second"] if name == "playwright" else shop.products()
            )
    if name == "images":
        assert all(item["images"] for item in ours)
