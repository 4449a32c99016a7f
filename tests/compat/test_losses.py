"""What a project that moves in could lose without a word."""

import json
import re

from tests.compat import shop
from tests.compat.shop import Shop, names, products
from tests.support.crawl import frontier_status, rows
from tests.support.project import PIPELINE, SCHEDULER, Project
from tests.support.servers import wait_until
from tests.support.site import Site, listing, page

FLUSH = ("-s", "SCHEDULER_FLUSH_ON_START=1")


def project_for(cli, site, source, **settings):
    return Project(cli, source.replace("URL/", site.url()), **SCHEDULER, **settings)


def test_a_second_crawl_says_what_it_skipped_and_a_flush_fetches_it(cli, frontier_url):
    cli.settings = {"REDIS_URL": frontier_url}
    with Shop() as site:
        project = project_for(cli, site, shop.PLAIN)
        log, items = project.crawl()
        assert names(items) == products() and "Skipped" not in log
        log, items = project.crawl()
        assert items == [] and re.search("WARNING: Skipped 6 pages .* SCHEDULER_FLUSH_ON_START=1", log)
        assert names(project.crawl(*FLUSH)[1]) == products()


def test_what_scrapy_redis_left_is_named_and_its_shared_stats_mislead_no_one(cli, redis_server, redis_url):
    cli.settings = {"REDIS_URL": redis_url}
    with Shop() as site, redis_server.client() as redis:
        redis.zadd("mine:requests", {"pickled": 0})
        redis.hset("mine:stats", mapping={"shardcrawl/seen_before": 7, "shardcrawl/failure": "An old one."})
        source = shop.PLAIN.replace("self.product)", 'self.product, meta={"download_slot": "proxy"})')
        stats = {"STATS_CLASS": "scrapy_redis.stats.RedisStatsCollector"}
        log = project_for(cli, site, source, **stats, **PIPELINE).start().wait(code=1).stderr
        assert "left requests in the Redis key mine:requests" in cli.run("doctor").stdout
    assert "mine:requests" in log and "mine:dupefilter" not in log and "Skipped" not in log
    assert "No item was stored" in log and log.count("download_slot of") == 1


def test_a_flush_never_wipes_a_crawl_that_another_node_is_in(cli, redis_url):
    cli.settings = {"REDIS_URL": redis_url}
    with Shop() as site:
        project = project_for(cli, site, shop.PLAIN, SCHEDULER_FLUSH_ON_START=True, SCHEDULER_PERSIST=False)
        site.is_held = True
        first = project.start("-o", "first.jsonl")
        wait_until(lambda: site.paths("/product/"))
        second = project.start("-o", "second.jsonl", "-a", "section=toys")
        wait_until(lambda: "other arguments" in second.stderr)
        second.process.terminate()  # It leaves first, and must not flush then either.
        log = second.wait().stderr
        site.is_held = False
        first.wait()
    assert "flushes nothing" in log and "other arguments (section)" in log and "JOB_NAME" in log
    assert names(project.lines("first.jsonl") + project.lines("second.jsonl")) == products()
    assert set(site.paths().values()) == {1}


def test_jobs_with_names_keep_their_own_pages(cli):
    with Shop() as site:
        project = project_for(cli, site, shop.PLAIN)
        for job in [project.start("-s", f"JOB_NAME={name}", "-o", f"{name}.jsonl") for name in "ab"]:
            job.wait()
    assert names(project.lines("a.jsonl")) == names(project.lines("b.jsonl")) == products()


def test_a_page_that_is_added_to_a_chain_of_known_pages_is_found(cli):
    def chain(length):
        return {f"/{n}": page(f"Part {n}", links=[f"/{n + 1}"] * (n + 1 < length)) for n in range(length)}

    spider = """
    class Mine(scrapy.Spider):
        name = "mine"
        start_urls = ["URL/0"]

        def parse(self, response):
            yield {"name": response.css("h1::text").get()}
            yield from response.follow_all(css="a")
    """
    with Site(chain(6)) as site:
        project = project_for(cli, site, spider)
        project.crawl()
        site.pages = chain(7)
        assert "Part 6" in names(project.crawl()[1])


def test_pages_whose_items_do_not_fit_stay_unseen(cli):
    with Shop(40) as site:
        project = project_for(cli, site, shop.PLAIN, **PIPELINE, CONCURRENT_REQUESTS_PER_DOMAIN=8)
        assert "name, link" in project.start().wait(code=1).stderr
        project.start("-s", 'DEDUP_FIELDS={"title": "name", "url": "link"}').wait()
    assert sorted(row.title for row in rows(cli)) == products(40)


def test_a_killed_crawl_resumes_with_a_new_login_and_a_whole_feed(cli, frontier_url):
    cli.settings = {"REDIS_URL": frontier_url}
    with Shop(12, wait_s=0.1) as site:
        project = project_for(cli, site, shop.LOGIN, LEASE_SECONDS=2)
        node = project.start("-O", "items.jsonl", "-O", "items.json")
        wait_until(lambda: len(site.paths("/members/product/")) >= 6)
        node.kill()
        assert re.search("The feed items.json is whole only .* `shardcrawl export`", node.stderr)
        assert "items.jsonl is whole only" not in node.stderr
        site.sessions.clear()
        if frontier_url:  # On SQLite the next node finds out by itself.
            project.forget_dead_nodes()
        assert sorted(set(names(project.crawl()[1]))) == products(12)


def test_a_login_on_one_node_holds_on_another(cli, redis_url):
    cli.settings = {"REDIS_URL": redis_url}
    with Shop(30, wait_s=0.4) as site:
        project = project_for(cli, site, shop.LOGIN, CONCURRENT_REQUESTS=1, CONCURRENT_REQUESTS_PER_DOMAIN=2)
        nodes = [project.start("-o", f"{name}.jsonl") for name in "ab"]
        wait_until(lambda: project.lines("a.jsonl") and project.lines("b.jsonl"))
        site.wait_s = 0
        for node in nodes:
            node.wait()
    assert names(project.lines("a.jsonl") + project.lines("b.jsonl")) == products(30)
    assert len(site.sessions) == 1


def test_requests_that_cannot_be_stored_run_once_and_again_if_their_node_dies(cli, frontier_url):
    cli.settings = {"REDIS_URL": frontier_url}
    spider = """
    import fractions
    from itemloaders import ItemLoader
    from itemloaders.processors import TakeFirst

    class Fractions:
        dumps, loads = str, fractions.Fraction

    class Mine(scrapy.Spider):
        name = "mine"

        async def start(self):
            yield Request("URL/", lambda response: self.parse(response))

        def parse(self, response):
            for path in ("/a/", "/b/"):
                yield response.follow(path, self.section, cb_kwargs={"share": fractions.Fraction(1, 2)})

        def section(self, response, share):
            for number in (0, 1, 1):
                loader = ItemLoader()
                loader.default_output_processor = TakeFirst()
                loader.add_value("share", repr(share))
                yield response.follow(f"/product/{number}", self.product, meta={"loader": loader})

        def product(self, response):
            if not os.path.exists("died"):
                open("died", "w").close()
                os._exit(9)
            response.meta["loader"].add_value("name", response.css("h1::text").get())
            yield response.meta["loader"].load_item()
    """
    with Shop() as site:
        serializers = {"fractions.Fraction": "theirs.spiders.Fractions"}
        project = project_for(cli, site, spider, META_SERIALIZERS=serializers, LEASE_SECONDS=2)
        assert "its callback '<lambda>' is not a method" in project.start().wait(code=9).stderr
        project.forget_dead_nodes()
        _, items = project.crawl()
        assert names(items) == products(2) and {item["share"] for item in items} == {"Fraction(1, 2)"}
        look = ("shell", site.url("/product/1"), "-c", "response.css('h1::text').get()")
        assert project.scrapy(*look).wait().stdout == "Product 1\n"
    assert frontier_status(cli).dead_letters == []


def test_nothing_is_fetched_twice_when_the_queue_drains_on_the_way(cli, frontier_url):
    cli.settings = {"REDIS_URL": frontier_url}
    spider = """
    import asyncio

    class Mine(scrapy.Spider):
        name = "mine"
        later = ["URL/third", "URL/list"]

        async def start(self):
            self.crawler.signals.connect(self.idle, scrapy.signals.spider_idle)
            yield Request("URL/first")
            while not os.path.exists("reports.jsonl") or len(self.crawler.engine._slot.scheduler):
                await asyncio.sleep(0.05)
            yield Request("URL/second")
            yield Request("URL/first")

        def idle(self):
            while self.later:
                self.crawler.engine.crawl(Request(self.later.pop()))

        def parse(self, response):
            report(url=response.url)
            yield response.follow("/list")
    """
    with Site(lambda hit: listing([])) as site:
        project_for(cli, site, spider).start().wait()
    assert site.paths() == dict.fromkeys(("/first", "/second", "/third", "/list"), 1)


def test_commands_read_the_project_and_doctor_lists_what_differs(cli, redis_url):
    with Shop() as site:
        settings = {"REDIS_URL": redis_url, "DATA_DIR": "kept", "DEDUP_FIELDS": {"title": "name"}}
        project = project_for(cli, site, shop.PLAIN, **PIPELINE, **settings, SCHEDULER_SERIALIZER="pickle")
        project.start().wait()
    assert cli.run("export").stdout.count("Product") == 6
    assert redis_url.removeprefix("redis://") in cli.run("status").stdout
    findings = {each["text"]: each["level"] for each in json.loads(cli.run("doctor", "--json").stdout)}
    assert [level for text, level in findings.items() if "META_SERIALIZERS" in text] == ["differs"]
    assert any(text.startswith("The store is") and "kept" in text for text in findings)
    cli.folder.joinpath("theirs/settings.py").write_text("REDIS_URL = 'redis://'\nDOWNLOAD_DELAY = 'slow'")
    report = cli.run("doctor", code=1).stdout
    assert "error    DOWNLOAD_DELAY is 'slow'" in report
    cli.folder.joinpath("theirs/settings.py").write_text("import absent")
    assert "theirs.settings" in cli.refused("status")
