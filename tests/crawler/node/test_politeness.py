"""No site is hit faster than allowed, by the server's own log."""

import time
from contextlib import closing
from email.utils import formatdate
from functools import partial

import pytest

from shardcrawl.crawler.frontier import open_frontier
from shardcrawl.crawler.frontier.base import Policy, Report
from shardcrawl.crawler.frontier.redis import RedisFrontier
from shardcrawl.crawler.node.origins import forget_robots
from shardcrawl.crawler.node.politeness import Politeness, retry_after_s
from shardcrawl.pipelines.config import Config
from tests.support.crawl import config_of, crawl, frontier_status, post_titles, rows, start_crawl, titles
from tests.support.project import SCHEDULER, Project
from tests.support.servers import RedisServer, wait_until
from tests.support.site import Reply, Site, listing, post, redirect


def blog(sizes):
    """Host n has `sizes[n - 1]` posts."""

    def answer(hit):
        host = int(hit.host.rpartition(".")[2])
        if hit.path == "/":
            return listing([f"/post/{n}" for n in range(sizes[host - 1])])
        return post(f"{host}-{hit.path[6:]}") if hit.path.startswith("/post/") else None

    return Site(answer, hosts=len(sizes))


def homes(site):
    return " ".join(site.url(host=number) for number in range(1, len(site.hosts) + 1))


def longest_wait_s(cli):
    return max((host.due_in_ms / 1000 for host in frontier_status(cli).hosts), default=0)


def then(*answers):
    """Gives each answer once, and the last for ever."""
    left = list(answers)
    return lambda hit: left.pop(0) if len(left) > 1 else left[0]


def test_four_nodes_share_one_clock_for_pages_retries_redirects_and_robots(cli, frontier_url):
    cli.settings = {"REDIS_URL": frontier_url, "DOWNLOAD_DELAY": 0.4}
    pages = {
        "/robots.txt": redirect("/rules.txt"),
        "/rules.txt": "User-agent: *\nDisallow: /secret\n",
        "/": listing(["/old", "/post/1", "/post/2", "/secret"]),
        "/old": redirect("/post/0"),
        "/post/0": post(0),
        "/post/1": then(Reply(status=503), post(1)),
        "/post/2": then(Reply(reset=True), post(2)),
    }
    with Site(pages) as site:
        for node in [start_crawl(cli, site.url()) for _ in range(4)]:
            node.wait()
    assert titles(cli) == post_titles(range(3))
    assert min(site.gaps()) >= 0.4
    assert [site.paths()[path] for path in ("/robots.txt", "/rules.txt", "/secret")] == [1, 1, 0]


def test_three_nodes_keep_every_gap_on_one_big_host_and_many_small_ones(cli, redis_url):
    cli.settings = {"REDIS_URL": redis_url, "DOWNLOAD_DELAY": 0.25}
    with blog([16] + [5] * 15) as site:
        for node in [start_crawl(cli, homes(site)) for _ in range(3)]:
            node.wait()
    assert len(rows(cli)) == 16 + 5 * 15
    assert min(gap for host in range(1, 17) for gap in site.gaps(host)) >= 0.25


def test_concurrency_holds_over_all_nodes(cli, frontier_url):
    cli.settings = {"REDIS_URL": frontier_url, "CONCURRENT_REQUESTS_PER_DOMAIN": 3}
    posts = {f"/post/{n}": Reply(post(n), wait_s=0.5) for n in range(18)}
    with Site({"/": listing(posts)} | posts) as site:
        for node in [start_crawl(cli, site.url()) for _ in range(2)]:
            node.wait()
    assert site.most_at_once() == 3


def test_a_long_queue_on_a_slow_host_holds_no_fast_host_up(cli, redis_url):
    cli.settings = {"REDIS_URL": redis_url}
    with blog([1000] + [10] * 20) as site:
        (cli.folder / "slow.toml").write_text(f'[[site]]\nstart = "{site.url()}"\ndelay = 2\n')
        start_crawl(cli, None, "sites=slow.toml")
        wait_until(lambda: site.paths("/post/"))
        start_crawl(cli, homes(site).partition(" ")[2])
        wait_until(lambda: sum(row.host != "127.0.0.1" for row in rows(cli)) == 200, 200, step=0.5)
    assert min(site.gaps()) >= 2
    assert len(site.gaps()) < 100  # The fast hosts did not wait for its 1,000.


def test_retry_after_pauses_that_host_alone_on_every_node(cli, redis_url):
    cli.settings = {"REDIS_URL": redis_url, "DOWNLOAD_DELAY": 0.2, "MAX_PAUSE_SECONDS": 6}
    # By host: the header, and the least wait. The last host is never refused.
    asks = {1: ("3", 3), 2: (None, 3), 3: ("soon", 5), 4: ("999999", 6)}
    with blog([3, 3, 3, 3, 25]) as site:
        normal, refused = site.pages, {}

        def answer(hit):
            host = int(hit.host.rpartition(".")[2])
            if hit.path == "/post/1" and host in asks.keys() - refused.keys():
                refused[host] = hit
                header = asks[host][0] or formatdate(time.time() + 4, usegmt=True)
                return Reply(status=429, headers={"Retry-After": header})
            return normal(hit)

        site.pages = answer
        for node in [start_crawl(cli, homes(site)) for _ in range(2)]:
            node.wait()
    for host, (_, least_s) in asks.items():
        since = [hit for hit in site.hits if hit.began > refused[host].began]
        resumed = next(hit for hit in since if hit.host == refused[host].host)
        assert resumed.began - refused[host].began >= least_s
        assert any(hit.host == "127.0.0.5" for hit in since[: since.index(resumed)])
    assert len(rows(cli)) == 37


@pytest.mark.parametrize(
    "first",
    [Reply("", 429, {"Retry-After": 14}, wait_s=1), Reply(post(1), chunk=10, drip_s=0.5)],
    ids=["pause", "drip"],
)
def test_politeness_outlasts_an_outage_that_is_longer_than_a_lease(cli, first):
    with RedisServer() as redis, Site({"/post/1": then(first, post(1))}) as site:
        node = start_crawl(cli, site.url("/post/1"), REDIS_URL=redis.url, LEASE_SECONDS=3, DOWNLOAD_DELAY=0.5)
        wait_until(lambda: site.paths("/post/"))
        redis.crash()
        time.sleep(5)
        redis.start()
        node.wait()
    before, after = (hit for hit in site.hits if hit.path == "/post/1")
    busy_s = 15 if first.status == 429 else before.sent / first.chunk * first.drip_s
    assert after.began - before.began >= busy_s


def test_a_node_that_is_killed_in_the_middle_of_a_429_has_shared_its_pause(cli, frontier_url):
    cli.settings = {"REDIS_URL": frontier_url}
    endless = Reply("Slow down" * 10_000, 429, {"Retry-After": 500}, chunk=200, drip_s=0.5)
    with Site({"/post/1": endless}) as site:
        node = start_crawl(cli, site.url("/post/1"))
        wait_until(lambda: site.paths("/post/") and longest_wait_s(cli) > 400, 50)
        node.kill()
    assert site.hits[-1].ended is None and longest_wait_s(cli) > 400


def test_a_429_that_a_dead_node_never_read_is_covered_by_its_lease(cli, redis_url):
    def kill_and_refuse(hit):
        first.kill()
        killed_at.append(time.time())
        return Reply(status=429, headers={"Retry-After": 40})

    cli.settings, killed_at = {"REDIS_URL": redis_url}, []
    with Site({"/post/1": kill_and_refuse}) as site:
        first = start_crawl(cli, site.url("/post/1"))
        wait_until(lambda: killed_at, 50)
    for later_s, is_due in ((40, False), (62, True)):
        clock = partial(float, (killed_at[0] + later_s) * 1000)
        with closing(RedisFrontier(config_of(cli), Policy(), clock=clock)) as frontier:
            assert bool(frontier.exchange("site", Report(want=1)).leases) == is_due


def test_a_guest_that_dies_on_a_429_has_shared_its_pause(cli):
    with Site({"/": Reply(status=429, headers={"Retry-After": 500})}) as site:
        spider = f"""
        class Dies:
            def process_response(self, request, response):
                os._exit(9)

        class Mine(scrapy.Spider):
            name = "mine"
            start_urls = [{site.url()!r}]
        """
        Project(cli, spider, **SCHEDULER, DOWNLOADER_MIDDLEWARES={"theirs.spiders.Dies": 999}).start().wait(
            code=9
        )
    assert longest_wait_s(cli) > 400


def test_crawl_delay_holds_from_the_first_page(cli):
    with Site(
        {"/robots.txt": "User-agent: shardcrawl\nCrawl-delay: 0.7\n", "/": listing(["/1", "/2"])}
    ) as site:
        crawl(cli, site.url())
    assert len(site.hits) >= 4 and min(site.gaps()) >= 0.7


def test_a_worker_keeps_the_delay_of_the_node_that_started_the_site(cli, redis_url):
    cli.settings = {"REDIS_URL": redis_url}
    with blog([6]) as site:
        start_crawl(cli, DOWNLOAD_DELAY=0)
        wait_until(lambda: frontier_status(cli).nodes)
        crawl(cli, site.url(), DOWNLOAD_DELAY=0.5)
    assert min(site.gaps()) >= 0.5


def test_retries_wait_longer_each_time_and_end_as_a_dead_letter_that_can_be_requeued(cli, frontier_url):
    cli.settings = {"REDIS_URL": frontier_url}
    pages = {"/": listing(["/post/1"]), "/post/1": Reply(status=500)}
    with Site(pages) as site:
        assert "1 dead letter" in crawl(cli, site.url(), RETRY_DELAY=0.3).stderr
        tries = [hit.began for hit in site.hits if hit.path == "/post/1"]
        assert len(tries) == 4
        assert all(tries[n + 1] - tries[n] >= 0.3 * 3**n for n in range(3))
        assert f"{site.url('/post/1')}  HTTP 500" in cli.run("status").stdout
        assert "Requeued 1 dead letter" in cli.run("requeue", "--host", "127.0.0.1").stdout
        pages |= {"/": listing([]), "/post/1": then(Reply(status=500), post(1))}
        crawl(cli, site.url())
    assert titles(cli) == post_titles([1])
    assert frontier_status(cli).dead_letters == []


def test_a_failing_host_is_asked_less_and_less_often(cli):
    posts = {f"/post/{n}": Reply(status=503) for n in range(6)}
    with Site({"/blog/": listing(posts)} | posts) as site:
        crawl(cli, site.url("/blog/"), CONCURRENT_REQUESTS_PER_DOMAIN=1, RETRY_TIMES=0)
    assert all(gap >= least for gap, least in zip(site.gaps()[-4:], (0.25, 0.5, 1, 2), strict=True))


def test_a_host_that_goes_away_for_good_ends_in_dead_letters(cli):
    posts = {f"/post/{n}": Reply(post(n), wait_s=0.2) for n in range(30)}
    with Site({"/": listing(posts)} | posts) as site:
        node = start_crawl(cli, site.url(), HOST_MAX_FAILURES=3, CONCURRENT_REQUESTS_PER_DOMAIN=1)
        wait_until(lambda: site.paths("/post/"))
    node.wait()
    assert frontier_status(cli).spiders[0].dead + len(rows(cli)) >= 30


@pytest.mark.parametrize(
    ("status", "allowed"), [(401, True), (403, True), (404, True), (429, False), (503, False)]
)
def test_the_status_of_robots_txt_is_read_as_the_rfc_says(cli, status, allowed):
    robots = Reply("User-agent: *\nDisallow: /\n", status, {"Retry-After": "0"})
    with Site({"/robots.txt": robots, "/post/1": post(1)}) as site:
        log = crawl(cli, site.url("/post/1"), code=0 if allowed else 1).stderr
    assert bool(site.paths("/post/")) == allowed
    assert allowed or f"robots.txt cannot be read: HTTP {status}" in log.splitlines()[-1]


def test_an_unreadable_robots_txt_ends_the_crawl_even_if_the_host_asks_for_long_pauses(cli):
    with Site({"/robots.txt": Reply(status=503, headers={"Retry-After": 2})}) as site:
        log = crawl(cli, site.url(), code=1, RETRY_ENABLED=0, RETRY_DELAY=0).stderr
    assert "robots.txt cannot be read" in log and len(site.hits) == 1


def test_links_to_a_dead_twin_of_the_site_hold_no_page_up(cli):
    with Site() as site:
        links = [url for n in range(3) for url in (f"https://127.0.0.1:{site.port}/{n}", f"/post/{n}")]
        site.pages = {"/": listing(links)} | {f"/post/{n}": post(n) for n in range(3)}
        start_crawl(cli, site.url(), DOWNLOAD_TIMEOUT=3, RETRY_TIMES=0).wait(timeout=60)
    assert titles(cli) == post_titles(range(3))
    assert ["robots.txt cannot be read" in each.cause for each in frontier_status(cli).dead_letters] == [
        True
    ] * 3


def test_pages_wait_for_a_robots_txt_that_was_up(cli):
    away = [Reply(status=503)] * 2
    pages = {"/robots.txt": then("", *away, ""), "/blog/": listing(["/post/1"])}
    with Site(pages | {"/post/1": Reply(wait_s=500)}) as site:
        first = start_crawl(cli, site.url("/blog/"), LEASE_SECONDS=2)
        wait_until(lambda: site.paths("/post/"))
        first.kill()
        with closing(open_frontier(config_of(cli))) as frontier:  # As when the rules expire.
            forget_robots(frontier, site.url())
        site.pages["/post/1"] = post(1)
        crawl(cli, site.url("/blog/"), RETRY_TIMES=1, RESTART_SECONDS=3600)
    assert titles(cli) == post_titles([1]) and site.paths()["/robots.txt"] == 4


def test_a_huge_robots_txt_is_obeyed_as_far_as_it_is_read(cli):
    robots = "User-agent: *\nDisallow: /post/1\n" + "# filler\n" * 300_000
    with Site({"/robots.txt": robots, "/": listing(["/post/1", "/post/2"]), "/post/2": post(2)}) as site:
        crawl(cli, site.url(), DOWNLOAD_MAXSIZE=100_000)
    assert site.paths("/post/") == {"/post/2": 1}


@pytest.mark.parametrize(
    ("value", "seconds"),
    [("8", 8), (" 0 ", 0), ("Thu, 01 Jan 1970 00:02:00 GMT", 20), ("Thu, 01 Jan 1970 00:00:01 GMT", 0)]
    + [(junk, None) for junk in ("soon", "-5", "", "nan", "1e9", "Thu, 01 Jan 99999999999 00:00:01 GMT")],
)
def test_retry_after_values(value, seconds):
    assert retry_after_s(value, now=100) == seconds


def test_a_retry_after_date_counts_from_the_servers_clock():
    assert retry_after_s("Thu, 01 Jan 1970 00:02:00 GMT", 500, "Thu, 01 Jan 1970 00:01:00 GMT") == 60


def test_waits_are_capped():
    politeness = Politeness.from_config(Config())
    assert politeness.told_to_wait("", float("inf"), 0).seconds == 600
    assert politeness.with_crawl_delay(1000, float("inf")) == 600_000
    assert politeness.after_failure("", 10**6, retry=False).seconds == 30
    assert politeness.retry_wait_ms(10**6) == 300_000
