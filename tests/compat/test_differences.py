"""What a project sets either works as it did, or is named at the start with its fix."""

import itertools

import pytest
import scrapy
from scrapy.settings import Settings
from scrapy_redis.spiders import RedisSpider

from shardcrawl.crawler.node.engine import untested_scrapy
from shardcrawl.crawler.node.feeds import feed_warnings
from shardcrawl.crawler.node.guest.differences import differences
from shardcrawl.crawler.node.throttle import Throttle
from tests.compat import shop
from tests.compat.shop import Shop, names, products
from tests.support.crawl import crawl
from tests.support.project import SCHEDULER, Project
from tests.support.servers import free_port
from tests.support.site import Reply, Site, listing, post

QUIET = {"DOWNLOAD_DELAY": 0, "CONCURRENT_REQUESTS_PER_DOMAIN": 8}


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({}, "a delay of 1 s"),
        ({"DOWNLOAD_DELAY": 0}, "one download at a time"),
        (QUIET | {"DOWNLOAD_DELAY": 2}, "one download at a time"),
        (QUIET | {"DUPEFILTER_CLASS": "scrapy.dupefilters.BaseDupeFilter"}, "dont_filter=True"),
        (QUIET | {"DUPEFILTER_CLASS": "scrapy_redis.dupefilter.RFPDupeFilter"}, "Set REDIS_URL"),
        (QUIET | {"SCHEDULER_QUEUE_CLASS": "scrapy_redis.queue.LifoQueue"}, "DEPTH_PRIORITY"),
        (QUIET | {"SCHEDULER_QUEUE_KEY": "jobs"}, "JOB_NAME"),
        (QUIET | {"DOWNLOAD_SLOTS": {"api": {"delay": 1}}}, "named slot"),
    ],
)
def test_a_difference_is_named_with_its_fix(settings, words):
    (said,) = differences(Settings(settings))
    assert words in said


def test_what_works_as_before_is_not_named():
    class Own(RedisSpider):
        def spider_idle(self):
            pass

    same = {"SCHEDULER_QUEUE_CLASS": "scrapy_redis.queue.PriorityQueue", "RANDOMIZE_DOWNLOAD_DELAY": False}
    assert list(differences(Settings(QUIET | same), RedisSpider)) == []
    assert "Own.spider_idle is not called" in next(differences(Settings(QUIET), Own))


def test_feeds_that_a_kill_would_cut_short_are_named():
    feeds = {
        "a.jsonl": {},
        "file:///tmp/b": {"format": "csv"},
        "c.xml": {"format": "xml"},
        "d.jl": {"format": "jl", "postprocessing": ["scrapy.extensions.postprocessing.GzipPlugin"]},
        "ftp://ann:secret@example.org/e.csv": {"format": "csv"},
    }
    named = [warning.split()[2] for warning in feed_warnings(Settings({"FEEDS": feeds}))]
    assert named == ["c.xml", "d.jl", "ftp://ann:***@example.org/e.csv"]


def test_an_untested_scrapy_gets_a_line(monkeypatch):
    assert untested_scrapy() == []
    monkeypatch.setattr(scrapy, "version_info", (2, 99, 0))
    assert "pip install 'scrapy==2.19.*'" in untested_scrapy()[0]


def test_the_throttle_rises_at_once_and_falls_by_halves():
    throttle = Throttle(start_ms=5000, most_ms=60_000, target_concurrency=2)
    assert [throttle.adjusted(1000, latency, 200) for latency in (8000, 400, 10**6)] == [4000, 600, 60_000]
    assert throttle.adjusted(1000, 10, 503) == 1000
    assert [throttle.slots(interval, 400) for interval in (5000, 200, 1)] == [1, 2, 2]


def test_autothrottle_slows_every_node_down(cli, frontier_url):
    cli.settings = {"REDIS_URL": frontier_url}
    throttle = {
        "AUTOTHROTTLE_ENABLED": True,
        "AUTOTHROTTLE_START_DELAY": 0,
        "AUTOTHROTTLE_TARGET_CONCURRENCY": 0.25,
    }
    with Shop(8, wait_s=0.1) as site:
        project = Project(cli, shop.PLAIN.replace("URL/", site.url()), **SCHEDULER, **QUIET, **throttle)
        for node in [project.start(), project.start()]:
            node.wait()
    began = [hit.began for hit in site.hits if "/product/" in hit.path]
    assert len(began) == 8 and min(after - before for before, after in itertools.pairwise(began)) >= 0.35


def test_autothrottle_slows_our_own_spider_too(cli):
    posts = {f"/post/{n}": Reply(post(n), wait_s=0.05) for n in range(3)}
    with Site({"/blog/": listing(posts)} | posts) as site:
        crawl(
            cli,
            site.url("/blog/"),
            AUTOTHROTTLE_ENABLED=1,
            AUTOTHROTTLE_START_DELAY=0,
            AUTOTHROTTLE_TARGET_CONCURRENCY=0.1,
        )
    assert min(site.gaps()[-2:]) >= 0.4


def test_download_slots_hold_for_pages_and_their_media(cli, frontier_url):
    cli.settings = {"REDIS_URL": frontier_url}
    with Shop(4) as site:
        normal = site.pages

        def answer(hit):
            """The second host holds its products until three have been asked for."""
            reply = normal(hit)
            if hit.host == "127.0.0.2" and hit.path[-1].isdigit():
                reply.until = lambda: sum(h.host == hit.host and h.path[-1].isdigit() for h in site.hits) >= 3
                reply.wait_s = 0.2  # A fourth would come meanwhile.
            return reply

        site.pages = answer
        source = shop.IMAGES.replace('["URL/"]', repr([site.url(), site.url(host=2)]))
        project = Project(
            cli,
            source.replace("image_urls", "file_urls"),
            **SCHEDULER,
            DOWNLOAD_SLOTS={"127.0.0.1": {"delay": 0.15}, "127.0.0.2": {"concurrency": 3}},
            ITEM_PIPELINES={"scrapy.pipelines.files.FilesPipeline": 1},
            FILES_STORE="files",
        )
        _, items = project.crawl()
    assert names(items) == sorted(products(4) * 2) and all(item["files"] for item in items)
    assert len(site.gaps()) == 8 and min(site.gaps()) >= 0.15
    assert site.most_at_once(2) == 3


def test_stats_and_errors_are_scrapys_and_a_middleware_may_download(cli):
    pages = {"/robots.txt": "User-agent: *\nDisallow: /secret", "/": "", "/token": "", "/next": ""}
    with Site(pages) as site:
        spider = f"""
        class Token:
            @classmethod
            def from_crawler(cls, crawler):
                cls.crawler = crawler
                return cls()

            async def process_request(self, request):
                if request.url.endswith("/next"):
                    meta = {{"dont_obey_robotstxt": True}}
                    await self.crawler.engine.download_async(Request({site.url("/token")!r}, meta=meta))

        class Mine(scrapy.Spider):
            name = "mine"
            start_urls = [{site.url()!r}]

            def parse(self, response):
                for url in ("/secret", "/next", "http://127.0.0.1:{free_port()}/"):
                    yield response.follow(url, errback=self.failed)
                if response.url.endswith("/next"):
                    yield {{"title": "Next"}}

            def failed(self, failure):
                report(error=f"{{failure.type.__module__}}.{{failure.type.__name__}}")

            def closed(self, reason):
                report(**self.crawler.stats.get_stats())
        """
        settings = {"ROBOTSTXT_OBEY": True, "RETRY_ENABLED": False, "DOWNLOAD_DELAY": 0.1}
        project = Project(
            cli, spider, **SCHEDULER, **settings, DOWNLOADER_MIDDLEWARES={"theirs.spiders.Token": 1}
        )
        project.start().wait()
    *errors, stats = project.reports()
    assert sorted(each["error"] for each in errors) == [
        "scrapy.exceptions.DownloadConnectionRefusedError",
        "scrapy.exceptions.IgnoreRequest",
    ]
    expected = {"scheduler/enqueued": 4, "scheduler/dequeued": 4, "dupefilter/filtered": 3}
    expected |= {
        "robotstxt/request_count": 2,
        "robotstxt/response_status_count/200": 1,
        "robotstxt/forbidden": 1,
        "response_received_count": 4,
        "item_scraped_count": 1,
    }
    assert {name: stats.get(name) for name in expected} == expected
    assert site.paths() == dict.fromkeys(pages, 1) and min(site.gaps()) >= 0.1
