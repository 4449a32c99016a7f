import subprocess

import pytest

from shardcrawl.crawler.sites import NewSite, Sites
from shardcrawl.pipelines.store import open_store
from tests.support.cli import Cli
from tests.support.crawl import FAST, config_of, crawl, frontier_status, post_titles, rows, titles
from tests.support.scrapyd import Scrapyd
from tests.support.servers import wait_until
from tests.support.site import Reply, Site, listing, page, post

pytestmark = pytest.mark.xdist_group("scrapyd")


@pytest.fixture(scope="module")
def scrapyd():
    with Scrapyd() as server:
        assert server.deploy(1)["spiders"] == 4
        yield server


@pytest.mark.parametrize("module", ["crawler", "pyarrow", "fastapi"])
def test_the_node_has_neither_the_project_nor_its_extras(scrapyd, module):
    done = subprocess.run(
        [scrapyd.python, "-c", f"import {module}"], cwd=scrapyd.home, env=scrapyd.env, capture_output=True
    )
    assert b"No module named" in done.stderr


def test_the_egg_stores_the_same_rows_as_scrapy_crawl(scrapyd, cli, redis_url, mysql_url):
    pages = {f"/p/{n}": post(n) for n in range(12)} | {
        "/p/zh": page("数据库分表的实践", "张三"),
        "/skip": post(99),
    }
    with Site(pages | {"/": listing(pages)}) as site, Cli(scrapyd.home, STORE_URL=mysql_url) as node:
        crawl(cli, site.url(), "follow=/p/")
        settings = FAST | {"REDIS_URL": redis_url, "STORE_URL": mysql_url, "SHARD_SIZE": 5}
        log = scrapyd.wait(scrapyd.schedule("site", settings, start=site.url(), follow="/p/"))
        assert "13 new" in log and "s3cret" not in log
        assert {(row.key, row.url) for row in rows(node)} == {(row.key, row.url) for row in rows(cli)}

        del site.pages["/p/zh"]
        scrapyd.wait(scrapyd.schedule("recheck", settings | {"RECHECK_CONFIRMATIONS": 1}, older_than=0))
        assert [row.author for row in rows(node) if not row.is_valid] == ["张三"]

        site.pages |= {"/": listing(["/p/new"]), "/p/new": post("new")}
        with open_store(config_of(node)) as store:
            Sites(store).add([NewSite.at(site.url())])
        assert "1 new" in scrapyd.wait(scrapyd.schedule("watch", settings, once=1))
        assert "Post number new" in titles(node)


def test_a_cancelled_job_hands_its_work_back_and_a_new_version_goes_on(scrapyd):
    paths = [f"/p/{n}" for n in range(30)]
    pages = {path: Reply(post(n), wait_s=0 if n < 10 else 100) for n, path in enumerate(paths)}
    settings = FAST | {"LEASE_SECONDS": 600}  # Far too long to wait for a lease to expire.
    with Site(pages | {"/": listing(paths)}) as site, Cli(scrapyd.home) as node:
        job = scrapyd.schedule("site", settings, start=site.url())
        wait_until(lambda: len(site.paths("/p/")) >= 18 and len(rows(node)) == 10, 120, step=0.2)
        assert scrapyd.cancel(job) == "running"
        assert "The same command resumes" in scrapyd.wait(job)
        (spider,) = frontier_status(node).spiders
        assert spider.leased == 0 and spider.queued >= 20

        scrapyd.deploy(2)
        site.pages |= {path: post(n) for n, path in enumerate(paths)}
        assert "20 new, 0 duplicate" in scrapyd.wait(scrapyd.schedule("site", settings, start=site.url()))
        assert titles(node) == post_titles(range(30))
        assert all(site.paths()[path] == 1 for path in paths[:10])
