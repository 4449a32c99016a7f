"""Kill any process at any moment, and every item is still stored exactly once."""

import signal
import time

import pytest

from tests.support.crawl import crawl, frontier_status, post_titles, rows, start_crawl, titles
from tests.support.mysql_pair import MysqlPair
from tests.support.project import PIPELINE, SCHEDULER, Project
from tests.support.proxy import Proxy
from tests.support.servers import MysqlServer, RedisServer, wait_until
from tests.support.site import Reply, Site, listing, post

ENGINE_POLL_S = 5  # How often Scrapy's engine asks whether the crawl is over.


def flat(count, wait_s=0.0):
    """A home page that links to every post."""
    posts = {f"/post/{n}": Reply(post(n), wait_s=wait_s) for n in range(count)}
    return {"/": listing(posts)} | posts


def tree(count, wait_s=0.0, children=3):
    """Each post is linked from one parent only, so a lost page loses all below it."""
    return {"/": listing(["/post/0"])} | {
        f"/post/{n}": Reply(
            post(n, [f"/post/{c}" for c in range(children * n + 1, min(count, children * (n + 1) + 1))]),
            wait_s=wait_s,
        )
        for n in range(count)
    }


def fetched(site, count):
    wait_until(lambda: site.paths("/post/").total() >= count, 120, f"{count} fetches")


def hurry(site):
    for reply in site.pages.values():
        if isinstance(reply, Reply):
            reply.wait_s = 0


def tasks_left(cli):
    return sum(spider.queued + spider.leased for spider in frontier_status(cli).spiders)


def all_at_work(cli, count):
    wait_until(lambda: len(frontier_status(cli).nodes) >= count, 120, f"{count} nodes")


def test_nodes_killed_while_they_download_and_before_they_commit_lose_nothing(
    cli, redis_url, mysql_server, mysql_url
):
    cli.settings = {"REDIS_URL": redis_url, "STORE_URL": mysql_url, "LEASE_SECONDS": 3}
    cli.settings |= {"CONCURRENT_REQUESTS": 12, "CONCURRENT_REQUESTS_PER_DOMAIN": 36}
    with Site(flat(200, wait_s=1)) as site:
        downloading, committing, survivor = (start_crawl(cli, site.url()) for _ in range(3))
        all_at_work(cli, 3)
        wait_until(lambda: rows(cli))
        downloading.kill()
        with mysql_server.connect(mysql_url.rpartition("/")[2]) as connection, connection.cursor() as cursor:
            cursor.execute("LOCK TABLES items_0001 WRITE")  # Pages are parsed, but none can be committed.
            time.sleep(2.5)
            committing.kill()
        hurry(site)
        survivor.wait()
    assert titles(cli) == post_titles(range(200))
    assert site.paths("/post/").total() > 200


def test_two_nodes_and_both_servers_crash(cli):
    with RedisServer() as redis, MysqlServer() as mysql, Site(tree(300, wait_s=0.3)) as site:
        cli.settings = {"REDIS_URL": redis.url, "STORE_URL": mysql.new_database(), "LEASE_SECONDS": 4}
        cli.settings |= {"SHARD_SIZE": 70, "CONCURRENT_REQUESTS": 8, "CONCURRENT_REQUESTS_PER_DOMAIN": 24}
        first, second, survivor = (start_crawl(cli, site.url()) for _ in range(3))
        all_at_work(cli, 3)
        for count, victim in ((50, first), (100, redis), (150, second), (200, mysql)):
            fetched(site, count)
            if victim in (redis, mysql):
                victim.crash()
                victim.start()
            else:
                victim.kill()
        hurry(site)
        survivor.wait(240)
        assert titles(cli) == post_titles(range(300))
        assert [row.id for row in rows(cli)] == list(range(1, 301))
    assert sum(count > 1 for count in site.paths("/post/").values()) < 200


def test_no_node_quits_while_the_last_page_is_in_flight(cli, redis_url):
    cli.settings = {"REDIS_URL": redis_url, "LEASE_SECONDS": 4}
    pages = flat(10)
    pages |= {"/": listing(["/slow"]), "/slow": Reply(pages["/"], wait_s=7)}
    with Site(pages) as site:
        nodes = [start_crawl(cli, site.url()) for _ in range(3)]
        wait_until(lambda: any(node.returncode is not None for node in nodes), 120)
        assert titles(cli) == post_titles(range(10))
        for node in nodes:
            node.wait()
    assert site.paths()["/slow"] == 1  # Its lease was renewed.


def test_a_redis_outage_is_never_an_empty_queue(cli):
    with RedisServer() as redis, Site(tree(60, wait_s=0.3)) as site:
        cli.settings = {"REDIS_URL": redis.url, "LEASE_SECONDS": 3, "CONCURRENT_REQUESTS_PER_DOMAIN": 4}
        nodes = [start_crawl(cli, site.url()) for _ in range(2)]
        all_at_work(cli, 2)
        fetched(site, 20)
        redis.crash()
        wait_until(lambda: all("Trying again" in node.stderr for node in nodes))
        time.sleep(ENGINE_POLL_S + 1)
        assert [node.returncode for node in nodes] == [None, None]
        redis.start()
        hurry(site)
        for node in nodes:
            node.wait()
        assert frontier_status(cli).dead_letters == []
    assert titles(cli) == post_titles(range(60))


@pytest.mark.parametrize("server_class", [RedisServer, MysqlServer])
def test_a_node_gives_up_on_a_long_outage_and_the_same_command_resumes(cli, server_class):
    with server_class() as server, Site(tree(60, wait_s=0.1)) as site:
        where = (
            {"REDIS_URL": server.url} if server_class is RedisServer else {"STORE_URL": server.new_database()}
        )
        cli.settings = where | {"OUTAGE_SECONDS": 2, "LEASE_SECONDS": 3, "CONCURRENT_REQUESTS_PER_DOMAIN": 2}
        node = start_crawl(cli, site.url())
        fetched(site, 10)
        server.crash()
        log = node.wait(code=1).stderr
        assert str(server.port) in log.splitlines()[-1]
        assert "Traceback" not in log and MysqlServer.PASSWORD not in log, log
        server.start()
        hurry(site)
        crawl(cli, site.url())
        assert titles(cli) == post_titles(range(60))


def test_a_full_redis_loses_no_link_and_the_crawl_goes_on_when_there_is_room(cli):
    def answer(hit):
        if hit.path == "/":
            return listing(["/hub/0"])
        if hit.path.startswith("/hub/"):  # In a chain: hubs that share a report would all find room.
            hub = int(hit.path[5:])
            return listing([f"/hub/{min(hub + 1, 3)}", *(f"/post/{hub}-{n}" for n in range(500))])
        return post(hit.path[6:]) if hit.path.startswith("/post/") else None

    with RedisServer("--maxmemory", "32mb") as redis, redis.client() as client, Site(answer) as site:
        cli.settings = {"REDIS_URL": redis.url}
        # Someone else's data leaves room for a page or two of links.
        client.set("theirs", "")
        for n in range(100_000):
            if client.info("memory")["used_memory"] > 32 * 2**20 - 500_000:
                break
            client.set(f"theirs:{n}", "x" * 60_000)
        node = start_crawl(cli, site.url())
        wait_until(lambda: "maxmemory" in node.stderr, what="the warning")
        client.config_set("maxmemory", "64mb")
        node.wait()
    assert len(rows(cli)) == 2000


def test_a_slow_redis_costs_no_round_trip_a_link(cli, redis_server, redis_url):
    posts = [f"/post/{n}" for n in range(300)]
    pages = {"/": listing(posts)} | {path: post(n, posts[:100]) for n, path in enumerate(posts)}
    with Proxy(redis_server.port, 0.05) as relay, Site(pages) as site:
        crawl(
            cli, site.url(), REDIS_URL=f"redis://127.0.0.1:{relay.port}/0", CONCURRENT_REQUESTS_PER_DOMAIN=32
        )
    assert len(rows(cli)) == 300
    assert relay.round_trips < 300  # For 30,000 links.


def test_a_stopped_node_hands_its_work_back(cli, frontier_url):
    number = signal.SIGTERM if frontier_url else signal.SIGINT
    cli.settings = {"REDIS_URL": frontier_url, "LEASE_SECONDS": 600, "CONCURRENT_REQUESTS_PER_DOMAIN": 4}
    pages = flat(40, wait_s=0.3)
    pages["/post/0"].wait_s = 500
    with Site(pages) as site:
        node = start_crawl(cli, site.url())
        fetched(site, 8)
        node.process.send_signal(number)
        assert "The same command resumes" in node.wait().stderr
        status = frontier_status(cli)
        assert (status.spiders[0].leased, status.nodes) == (0, [])
        pages["/post/0"].wait_s = 0
        assert "Resuming" in crawl(cli, site.url()).stderr
    assert titles(cli) == post_titles(range(40))
    assert site.paths("/post/").total() == 41


def test_a_page_that_crashes_the_process_is_set_aside_alone(cli, redis_url):
    cli.settings = {"REDIS_URL": redis_url}
    with Site(flat(12)) as site:
        spider = f"""
        class Mine(scrapy.Spider):
            name = "mine"
            start_urls = [{site.url()!r}]

            def parse(self, response):
                if response.url.endswith("/post/0"):
                    os._exit(9)
                yield from response.follow_all(css="a")
                if "/post/" in response.url:
                    yield {{"title": response.css("h1::text").get(), "url": response.url}}
        """
        project = Project(
            cli, spider, **SCHEDULER, **PIPELINE, LEASE_SECONDS=1.5, CONCURRENT_REQUESTS_PER_DOMAIN=8
        )
        codes = []
        while 0 not in codes and len(codes) < 8:
            codes.append(project.start().wait(code=None).returncode)
            project.forget_dead_nodes()
    assert codes[-1] == 0 and set(codes[:-1]) == {9}
    assert titles(cli) == post_titles(range(1, 12))
    assert site.url("/post/0") in cli.run("status").stdout


def test_a_callback_that_blocks_the_event_loop_keeps_its_lease(cli, redis_url):
    cli.settings = {"REDIS_URL": redis_url}
    with Site({"/": post(1)}) as site:
        spider = f"""
        import time
        class Mine(scrapy.Spider):
            name = "mine"
            start_urls = [{site.url()!r}]

            def parse(self, response):
                time.sleep(4.5)
        """
        Project(cli, spider, **SCHEDULER, LEASE_SECONDS=3).start().wait()
    assert site.paths() == {"/": 1}


def test_a_reset_in_mid_crawl_is_said_and_is_no_finish(cli, frontier_url):
    cli.settings = {"REDIS_URL": frontier_url}
    with Site(flat(500)) as site:
        node = start_crawl(cli, site.url(), DOWNLOAD_DELAY=0.2)
        fetched(site, 2)
        cli.run("reset")
        log = node.wait(code=1).stderr
    assert "reset or deleted in mid-crawl" in log.splitlines()[-1] and "Finished" not in log


def test_a_deleted_frontier_is_said_and_never_lets_two_nodes_run_side_by_side(cli):
    with Site(flat(500)) as site:
        first = start_crawl(cli, site.url(), DOWNLOAD_DELAY=0.3)
        fetched(site, 2)
        for path in (cli.folder / "data").glob("frontier.*"):
            path.unlink()
        second = start_crawl(cli, site.url(), DOWNLOAD_DELAY=0.3)
        assert "reset or deleted in mid-crawl" in first.wait(code=1).stderr
        fetched(site, site.paths("/post/").total() + 3)
        second.kill()
    assert min(site.gaps()) >= 0.3


def test_a_replaced_store_is_filled_again(cli, frontier_url):
    cli.settings = {"REDIS_URL": frontier_url}
    with Site(flat(5)) as site:
        crawl(cli, site.url())
        for path in (cli.folder / "data").glob("store.*"):
            path.unlink()
        assert "pages are fetched again" in crawl(cli, site.url()).stderr
    assert titles(cli) == post_titles(range(5))


def test_rows_that_a_failover_loses_are_fetched_again_in_the_same_crawl(cli, redis_url):
    """The lost rows are a killed node's. In the second crawl, no node writes after the failover."""
    not_yet = Reply(reset=True, wait_s=0.2)
    with MysqlPair() as pair, Site() as site:
        for writes_on in (True, False):
            cli.settings = {"REDIS_URL": redis_url, "REDIS_PREFIX": writes_on, "LEASE_SECONDS": 3}
            cli.settings |= {"STORE_URL": pair.new_database(), "RETRY_TIMES": 1000, "RETRY_DELAY": 0}
            site.pages, site.hits = {"/": not_yet, "/late": not_yet}, []
            writer = start_crawl(cli, site.url())
            wait_until(lambda: site.hits)
            pair.cut_replication()
            site.pages |= tree(20) | {"/": listing(["/post/0", "/late"])}
            wait_until(lambda: len(rows(cli)) == 20 and tasks_left(cli) == 1)
            survivor = start_crawl(cli, site.url(), RESTART_SECONDS=3600)
            wait_until(lambda survivor=survivor: "Joining" in survivor.stderr)
            writer.kill()
            pair.failover()
            assert rows(cli) == []
            site.pages["/late"] = post(20) if writes_on else None
            assert "lacks rows" in survivor.wait().stderr
            assert titles(cli) == post_titles(range(20 + writes_on))


def test_nodes_of_one_frontier_cannot_fill_two_stores(cli, redis_url):
    cli.settings = {"REDIS_URL": redis_url}
    start_crawl(cli)
    all_at_work(cli, 1)
    assert "same STORE_URL" in cli.refused("crawl", "site", DATA_DIR="other")
