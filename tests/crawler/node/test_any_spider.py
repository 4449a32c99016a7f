"""The scheduler in someone else's project, by a change of settings."""

import json
import re
import time

import pytest

from tests.support.cli import ROOT
from tests.support.crawl import frontier_status, post_titles, start_crawl, titles
from tests.support.project import PIPELINE, SCHEDULER, Project
from tests.support.servers import wait_until
from tests.support.site import Reply, Site, listing, post, redirect

POSTS = {"/": listing([f"/post/{n}" for n in range(8)])} | {f"/post/{n}": post(n) for n in range(8)}
PARSE_POST = """
    def parse_post(self, response):
        title, name = response.css("h1::text, .author::text").getall()
        yield {"title": title, "username": name, "url": response.url}
"""


def manual_settings():
    """The settings that the manual tells a scrapy-redis user to write."""
    settings = {}
    exec(
        re.search(r"```python\n(.*?)```", (ROOT / "docs/scrapy-redis.md").read_text(), re.DOTALL)[1], settings
    )
    return {name: value for name, value in settings.items() if name.isupper()} | {"DOWNLOAD_DELAY": 0}


def test_requests_keep_all_their_parts(cli, frontier_url):
    cli.settings = {"REDIS_URL": frontier_url}
    with Site(
        {"/": "home", "/form": "thanks", "/a": "a", "/again": "again", "/low": "", "/high": ""}
    ) as site:
        spider = f"""
        class Draft(scrapy.Item):
            title = scrapy.Field()

        class Mine(scrapy.Spider):
            name = "mine"
            start_urls = [{site.url()!r}]

            def parse(self, response):
                follow = response.follow
                yield follow("/low", self.seen, priority=-5)
                yield scrapy.FormRequest(response.urljoin("/form"), self.seen, formdata={{"q": "茶"}})
                meta = {{"item": Draft(title="t")}}
                yield follow("/a", self.seen, cb_kwargs={{"extra": (1, b"x")}}, meta=meta)
                yield follow("/a", self.seen)
                yield follow("/again", self.seen, dont_filter=True)
                yield follow("/again", self.seen, dont_filter=True)
                yield follow("/missing", self.seen, errback=self.failed)
                yield follow("/high", self.seen, priority=5, headers={{"X-Mine": "yes"}})

            def seen(self, response, extra=None):
                item = repr(type(response.meta.get("item")))
                report(path=response.url.rpartition("/")[2], extra=repr(extra), item=item)

            def failed(self, failure):
                report(path="failed", status=failure.value.response.status)
                yield Request(failure.request.url + "-too", self.seen, errback=self.last)

            def last(self, failure):
                report(path="after errback")
        """
        project = Project(cli, spider, **SCHEDULER)
        project.start().wait()
    reports = project.reports()
    assert sorted(each["path"] for each in reports) == sorted(
        ["high", "form", "a", "again", "again", "failed", "after errback", "low"]
    )
    assert {"path": "a", "extra": "(1, b'x')", "item": "<class 'theirs.spiders.Draft'>"} in reports
    paths = [hit.path for hit in site.hits]
    assert paths[1] == "/high" and paths.index("/low") > paths.index("/missing")
    assert site.hits[1].headers["x-mine"] == "yes"
    assert [(hit.method, hit.body) for hit in site.hits if hit.path == "/form"] == [("POST", b"q=%E8%8C%B6")]


def test_shell_fetch_and_parse_work_in_the_project_and_leave_the_frontier_alone(cli):
    with Site(POSTS) as site:
        url = site.url("/post/1")
        assert cli.run("shell", url, "-c", "response.css('h1::text').get()").stdout == "Post number 1\n"
        assert "<h1>Post number 1</h1>" in cli.run("fetch", url).stdout
        assert "'title': 'Post number 1'" in cli.run("parse", "--spider=site", "--nocolour", url).stdout
    assert not list(cli.folder.glob("data/frontier*"))


def test_errors_in_callbacks_and_pipelines_settle_their_leases(cli):
    with Site(POSTS) as site:
        spider = f"""
        class Flaky:
            def process_item(self, item):
                item["title"] = "Post " + item["title"]
                if item["title"].endswith("2") and not os.path.exists("failed once"):
                    open("failed once", "w").close()
                    raise OSError("their database is away")
                return item

        class Mine(scrapy.Spider):
            name = "mine"
            start_urls = [{site.url()!r}]

            def parse(self, response):
                yield from response.follow_all(css="a")
                if response.url.endswith("/1"):
                    raise KeyError("a bug")
                if "/post/" in response.url:
                    yield {{"title": response.css("h1::text").get()[5:], "url": response.url}}
        """
        pipelines = PIPELINE["ITEM_PIPELINES"] | {"theirs.spiders.Flaky": 100}
        Project(cli, spider, **SCHEDULER, ITEM_PIPELINES=pipelines, RETRY_DELAY=0).start().wait()
    assert titles(cli) == post_titles({0, *range(2, 8)})
    assert [letter.cause for letter in frontier_status(cli).dead_letters] == ["KeyError: 'a bug'"]
    assert set(site.paths().values()) == {1}


def test_a_middleware_that_hands_a_request_back_for_ever_ends_in_a_dead_letter(cli):
    with Site({"/": listing(["/wall"]), "/wall": Reply(status=403)}) as site:
        spider = f"""
        class Again:
            def process_response(self, request, response):
                return request if response.status == 403 else response

        class Mine(scrapy.Spider):
            name = "mine"
            start_urls = [{site.url()!r}]

            def parse(self, response):
                yield from response.follow_all(css="a")
        """
        again = {"theirs.spiders.Again": 543}
        Project(cli, spider, **SCHEDULER, DOWNLOADER_MIDDLEWARES=again, RETRY_DELAY=0).start().wait(60)
    assert site.paths()["/wall"] == 3 and len(frontier_status(cli).dead_letters) == 1


def test_a_crawl_spider_on_two_nodes_fetches_each_post_once(cli, redis_url):
    cli.settings = {"REDIS_URL": redis_url}
    pages = POSTS | {"/robots.txt": "User-agent: *\nDisallow: /post/7", "/post/0": Reply(post(0), wait_s=1)}
    with Site(pages) as site:
        spider = f"""
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule

class Mine(CrawlSpider):
    name = "mine"
    start_urls = [{site.url()!r}]
    rules = [Rule(LinkExtractor(allow="/post/"), "parse_post", follow=True)]
"""
        project = Project(cli, spider + PARSE_POST, **manual_settings(), ROBOTSTXT_OBEY=True)
        for node in [project.start(), project.start()]:
            node.wait()
    assert titles(cli) == post_titles(range(7))
    assert set(site.paths("/post/").values()) == {1}


@pytest.mark.parametrize("as_set", [False, True])
def test_a_redis_spider_takes_pushed_urls_and_ends_when_idle(cli, redis_server, redis_url, as_set):
    cli.settings = {"REDIS_URL": redis_url}
    spider = """
from scrapy_redis.spiders import RedisSpider

class Mine(RedisSpider):
    name = "mine"
    redis_key = "mine:urls"

    def parse(self, response):
        report(job=response.meta["job"])
        yield from response.follow_all(css="a", callback=self.parse_post)
"""
    settings = manual_settings() | {"MAX_IDLE_TIME_BEFORE_CLOSE": 2, "REDIS_START_URLS_AS_SET": as_set}
    project = Project(cli, spider + PARSE_POST, **settings)
    with Site(POSTS) as site, redis_server.client() as client:
        node = project.start()
        wait_until(lambda: frontier_status(cli).nodes)
        (client.sadd if as_set else client.lpush)(
            "mine:urls", json.dumps({"url": site.url(), "meta": {"job": 7}})
        )
        node.wait()
    assert titles(cli) == post_titles(range(8))
    assert project.reports() == [{"job": 7}]


def test_an_idle_worker_fetches_a_pushed_url_within_a_second(cli, redis_server, redis_url):
    cli.settings = {"REDIS_URL": redis_url}
    with Site(POSTS) as site, redis_server.client() as client:
        worker = start_crawl(cli)
        wait_until(lambda: frontier_status(cli).nodes)
        waits = []
        for n in range(4):  # The best of a few: a busy machine may hold any one of them up.
            pushed_at = time.monotonic()
            client.lpush(
                "site:start_urls", site.url(f"/post/{n}") if n else json.dumps({"url": site.url("/post/0")})
            )
            wait_until(lambda n=n: len(titles(cli)) > n)
            waits.append(site.hits[-1].began - pushed_at)
        assert min(waits) < 1
        client.lpush("site:start_urls", "ftp://example.org/", "{broken")
        wait_until(lambda: len(frontier_status(cli).dead_letters) == 2)
    assert worker.returncode is None


def test_a_redirect_chain_keeps_its_cookies_on_another_node(cli, frontier_url):
    cli.settings = {"REDIS_URL": frontier_url}

    def door(hit):
        return post(1) if hit.headers.get("cookie") == "pass=1" else redirect("/stamp")

    with Site({"/post/1": door, "/stamp": redirect("/post/1", **{"Set-Cookie": "pass=1; Path=/"})}) as site:
        first = start_crawl(cli, site.url("/post/1"), DOWNLOAD_DELAY=2)
        wait_until(lambda: site.paths("/stamp"))
        first.process.terminate()
        first.wait()
        start_crawl(cli, site.url("/post/1")).wait()
    assert titles(cli) == post_titles([1])
    assert site.paths()["/stamp"] == 1
