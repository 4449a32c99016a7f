"""The `watch` spider on blogs that change while it runs. Each crawl holds several cases, one a host."""

import shutil
import signal
import time
from collections import Counter
from contextlib import closing
from itertools import pairwise

import pytest

from shardcrawl.crawler.extract.rules import SiteRule
from shardcrawl.crawler.frontier import notes, open_frontier
from shardcrawl.crawler.sites import NewSite, Sites, State
from shardcrawl.pipelines.store import open_store
from tests.support.blogs import Blog, by_host
from tests.support.crawl import FAST, config_of, crawl, frontier_status, rows, titles
from tests.support.servers import wait_until
from tests.support.site import Reply, Site, listing, redirect

QUICK = {"WATCH_INTERVAL": 0.2, "WATCH_MIN_INTERVAL": 0.1, "WATCH_MAX_INTERVAL": 0.3, "WATCH_REVISITS": 0}


@pytest.fixture
def sites(cli, request):
    cli.settings = FAST | {"RETRY_DELAY": 0.01}
    if "frontier_url" in request.fixturenames and request.getfixturevalue("frontier_url"):
        cli.settings["REDIS_URL"] = request.getfixturevalue("frontier_url")
        cli.settings["STORE_URL"] = request.getfixturevalue("mysql_url")
    with open_store(config_of(cli)) as store:
        yield Sites(store)


def serve(*blogs):
    return Site(by_host(blogs), hosts=len(blogs))


def add_all(sites, web, **options):
    sites.add(NewSite.at(web.url(host=n + 1), **options) for n in range(len(web.hosts)))


def once(cli, sites, web):
    """Poll every site now. Returns the paths that each host was asked for."""
    sites.poll(site.key for site in sites.scan())
    web.hits = []
    cli.run("crawl", "watch", "-a", "once=1")
    return [[hit.path for hit in web.hits if hit.host == host] for host in web.hosts]


def states(sites):
    return [site.health.state for site in sites.scan()]


def stored(cli, *wanted):
    return set().union(*wanted) <= set(titles(cli))


def test_a_poll_is_one_conditional_request_and_a_new_post_one_more(cli, sites, frontier_url):
    fed, bare, recent = Blog("Fed", 14), Blog("Bare", 14, feed=False), Blog("Recent", 14)
    recent.validator, recent.pager = "Last-Modified", "/older/"
    with serve(fed, bare, recent) as web:
        sites.add([NewSite.at(web.url()), NewSite.at(web.url(host=2))])
        sites.add([NewSite.at(web.url("/feed", host=3), archive=False)])
        once(cli, sites, web)
        assert set(titles(cli)) == fed.titles() | bare.titles() | recent.titles(9)
        assert all(row.is_archive and row.published_at for row in rows(cli))
        web.hits = []
        cli.run("crawl", "watch", "-a", "once=1")
        assert web.hits == []
        assert once(cli, sites, web) == [["/feed"], ["/"], ["/feed"]]
        assert all(hit.sent < 100 for hit in web.hits)  # Each got a 304.
        for blog in (fed, bare, recent):
            blog.publish()
        assert once(cli, sites, web) == [["/feed", "/post/14"], ["/", "/post/14"], ["/feed", "/post/14"]]
        assert [row.is_archive for row in rows(cli)[-4:]] == [True, False, False, False]
        assert all(site.delay_s is not None for site in sites.scan())
        # More is posted than a feed or a front page can show.
        for blog in (fed, bare, recent):
            blog.publish(count=13)
        asked = once(cli, sites, web)
    assert titles(cli) == sorted(fed.titles() | bare.titles() | recent.titles(9))
    pages = [{path[-1] for path in paths if path.startswith(("/page/", "/older/"))} for paths in asked]
    assert pages == [{"2", "3"}] * 3
    assert states(sites) == [State.FINE] * 3


def test_posts_are_found_wherever_a_site_shows_them_and_a_feed_tells_of_an_edit(cli, sites):
    blogs = in_section, in_sitemap, in_index, dead_feed, edited = [
        Blog(f"Blog{n}", 3, feed=n > 2) for n in range(5)
    ]

    def sitemap(hit, root, entry, paths):
        entries = (f"<{entry}><loc>http://{hit.host}:{web.port}{path}</loc></{entry}>" for path in paths)
        return Reply(f"<{root}>{''.join(entries)}</{root}>", headers={"Content-Type": "application/xml"})

    def posts_of(blog):
        return [f"/post/{n}" for n in range(len(blog.posts))]

    for blog in blogs[:3]:
        blog.special["/"] = listing(["/blog/"] if blog is in_section else [])
    in_section.special["/blog/"] = lambda hit: listing(posts_of(in_section))
    in_sitemap.special["/sitemap.xml"] = lambda hit: sitemap(hit, "urlset", "url", posts_of(in_sitemap))
    in_index.special["/posts.xml"] = lambda hit: sitemap(hit, "urlset", "url", posts_of(in_index))
    parts = ["/tags.xml", "/posts.xml", "/authors.xml"]
    in_index.special["/sitemap.xml"] = lambda hit: sitemap(hit, "sitemapindex", "sitemap", parts)
    dead_feed.special["/feed"] = Reply(status=404)
    with serve(*blogs) as web:
        add_all(sites, web, archive=False)
        once(cli, sites, web)
        for blog in blogs:
            blog.publish()
        dead_feed.publish(count=8)  # Its listing overflows before any of its links is known to be a post.
        edited.posts[0]["title"] += ", corrected"
        once(cli, sites, web)
        assert stored(cli, edited.titles(), *(blog.titles(3) for blog in blogs))
        once(cli, sites, web)
        assert once(cli, sites, web) == [["/blog/"], ["/sitemap.xml"], ["/posts.xml"], ["/"], ["/feed"]]
    assert states(sites) == [State.FINE] * 5


def test_sources_that_lie_go_stale_or_die_lose_no_post_and_edits_are_caught(cli, sites):
    blogs = lying, stale, dying, edited = [Blog(name, 3) for name in ("Lying", "Stale", "Dying", "Edited")]
    with serve(*blogs) as web:
        node = cli.start("crawl", "watch", **QUICK | {"WATCH_REVISITS": 2})
        add_all(sites, web, archive=False)
        wait_until(lambda: stored(cli, *(blog.titles() for blog in blogs)))
        lying.lies, stale.feed_ends_at, dying.special["/feed"] = True, 3, redirect("/")
        for blog in blogs:
            blog.publish()
        wait_until(lambda: stored(cli, edited.titles()))
        edited.posts[3]["title"] += ", corrected"
        wait_until(lambda: stored(cli, *(blog.titles() for blog in blogs)))

        def polled_sources():
            return [sites.history(site.key).source.rpartition("/")[2] for site in sites.scan()]

        wait_until(lambda: polled_sources() == ["feed", "", "", "feed"])
        wait_until(
            lambda: (
                {poll.result for poll in sites.history(sites.get(web.url()).key).polls if "feed" in poll.url}
                == {"unchanged"}
            )
        )
        node.process.send_signal(signal.SIGTERM)
        assert "Traceback" not in node.wait().stderr
    assert Counter(row.state for row in rows(cli)) == {"current": 16, "superseded": 1}


def test_health_follows_the_evidence_and_recovers(cli, sites):
    blogs = [Blog(f"Blog{n}", 4) for n in range(9)]
    down, blocked, forbidden, throttled, empty, moved, new_home, quiet, redesigned = blogs
    with serve(*blogs) as web:
        down.special["*"] = Reply(status=503)
        blocked.special["*"] = Reply(status=403)
        forbidden.special["/robots.txt"] = "User-agent: *\nDisallow: /"
        throttled.special["*"] = Reply(status=429, headers={"Retry-After": "0"})
        empty.special["*"] = listing([])
        moved.special["/"] = redirect(web.url(host=7), 301)
        for post in quiet.posts:
            post["at"] -= 200 * 24 * 3600
        cli.settings["ALLOW_PRIVATE_HOSTS"] = 1
        add_all(sites, web)
        sites.remove([sites.get(web.url(host=7)).key])
        log = cli.run("crawl", "watch", "-a", "once=1").stderr
        assert f"{web.url()}: down. " in log and " failed), " in log
        broken = [State.DOWN, State.BLOCKED, State.FORBIDDEN, State.THROTTLED, State.NO_POSTS, State.MOVED]
        assert states(sites) == [*broken, State.QUIET, State.FINE]
        assert all(site.health.why and site.health.next_step for site in sites.page(limit=7))
        assert stored(cli, new_home.titles()) and not frontier_status(cli).dead_letters
        for blog in blogs[:5]:
            blog.special.clear()
        redesigned.author = None
        for blog in (new_home, quiet, redesigned):
            blog.publish(count=3)
        once(cli, sites, web)
    assert states(sites) == [State.FINE] * 5 + [State.MOVED, State.FINE, State.MISREAD]
    assert stored(cli, *(blog.titles() for blog in blogs if blog is not moved))


def test_a_new_rule_reads_the_pages_that_gave_no_post(cli, sites):
    words = ["Salt", "Tide"]
    pages = {f"/{word}": f"<title>Bare</title><div class=big>{word}</div>" for word in words}
    with Site(pages | {"/": listing(pages)}) as web:
        add_all(sites, web)
        once(cli, sites, web)
        assert states(sites) == [State.NO_POSTS]
        sites.add([NewSite.at(web.url(), rule=SiteRule([web.url()], title="div.big"))])
        cli.run("crawl", "watch", "-a", "once=1")
    assert (titles(cli), states(sites)) == (words, [State.FINE])


def test_a_new_post_passes_the_archive_and_a_pause_loses_none_of_it(cli, sites):
    blog = Blog("Big", 100, per_page=100)
    with serve(blog) as web:
        add_all(sites, web)
        key = sites.get(web.url()).key
        node = cli.start("crawl", "watch", DOWNLOAD_DELAY=0.1, **QUICK)
        wait_until(lambda: len(rows(cli)) >= 3)
        blog.publish()
        wait_until(lambda: stored(cli, blog.titles(100)))
        sites.pause([key])
        wait_until(lambda: not any(each.queued or each.leased for each in frontier_status(cli).spiders))
        assert len(rows(cli)) < 90 and min(web.gaps()) >= 0.1
        node.process.terminate()
        node.wait()
        sites.resume([key])
        cli.run("crawl", "watch", "-a", "once=1")
    assert set(titles(cli)) == blog.titles()
    assert max(web.paths("/post/").values()) == 1


def test_nodes_share_the_polls_and_a_kill_loses_none(cli, sites, frontier_url):
    blogs = [Blog(f"Blog{n}", 1) for n in range(4)]
    steady = QUICK | {"WATCH_MIN_INTERVAL": 0.3, "WATCH_INTERVAL": 0.3, "LEASE_SECONDS": 2}
    with serve(*blogs) as web:
        add_all(sites, web, archive=False)
        nodes = [cli.start("crawl", "watch", **steady) for _ in range(2)]
        wait_until(lambda: len(frontier_status(cli).nodes) == 2 and web.paths()["/feed"] >= 20)
        for host in web.hosts:
            times = [hit.began for hit in list(web.hits) if (hit.host, hit.path) == (host, "/feed")]
            assert all(later - earlier >= 0.3 for earlier, later in pairwise(times))
        for blog in blogs:
            blog.publish()
        nodes[0].kill()
        wait_until(lambda: stored(cli, *(blog.titles() for blog in blogs)))
    assert len(rows(cli)) == 8


def test_a_polls_links_outlive_the_loss_of_its_ack(cli, sites, tmp_path_factory):
    """A kill after the answer is recorded leaves the same state as a frontier that loses its last writes."""
    blogs = fed, bare = Blog("Fed", 3), Blog("Bare", 3, feed=False)
    data, backup = cli.folder / "data", tmp_path_factory.mktemp("backup")
    with serve(*blogs) as web:
        add_all(sites, web, archive=False)
        once(cli, sites, web)
        for file in data.glob("frontier.sqlite3*"):
            shutil.copy(file, backup)
        for blog in blogs:
            blog.publish(count=8)
            blog.special = {f"/post/{n}": Reply(status=404) for n in range(3, 11)}
        once(cli, sites, web)
        for file in data.glob("frontier.sqlite3*"):
            file.unlink()
        shutil.copytree(backup, data, dirs_exist_ok=True)
        fed.special, bare.special = {}, {}
        sites.database.execute("UPDATE site_errands SET due_at = 0 WHERE task LIKE '{%'")
        asked = once(cli, sites, web)
    assert titles(cli) == sorted(fed.titles() | bare.titles())
    assert [sum(path.startswith("/post/") for path in paths) for paths in asked] == [8, 8]


def test_a_gap_is_closed_although_its_listing_failed_and_another_gap_came(cli, sites):
    blog = Blog("Fed", 5)
    with serve(blog) as web:
        add_all(sites, web, archive=False)
        once(cli, sites, web)
        for special in ({"/": Reply(status=503)}, {}):
            blog.special = special
            blog.publish(count=12)
            once(cli, sites, web)
    assert titles(cli) == sorted(blog.titles())


def test_a_walk_leaves_the_pager_to_the_archive(cli, sites):
    blog = Blog("Bare", 5, feed=False)
    with serve(blog) as web:
        add_all(sites, web, archive=False)
        once(cli, sites, web)
        blog.publish(count=6)
        blog.special["/page/2"] = listing(["/", "/page/2", "/page/3", "/page/4", "/post/5", "/post/4"])
        [asked] = once(cli, sites, web)
    assert [path for path in asked if not path.startswith("/post/")] == ["/", "/page/2"]


def test_what_a_crawl_has_stored_of_an_archive_is_not_fetched_again(cli, sites):
    blog = Blog("Fed", 20)
    blog.special["/post/2"] = Reply(status=404)
    with serve(blog) as web:
        crawl(cli, web.url())
        blog.special.clear()
        add_all(sites, web)
        [asked] = once(cli, sites, web)
    assert {path for path in asked if path.startswith("/post/")} == {
        f"/post/{n}" for n in (2, *range(15, 20))
    }
    assert titles(cli) == sorted(blog.titles())


def test_archives_are_read_again_when_the_store_has_lost_rows(cli, sites):
    blogs = Blog("Fed", 12), Blog("Lone feed", 12)
    # Crawl times are whole seconds, and a post that seems stored before its site was added is not fetched.
    sites.clock = lambda: time.time() - 1
    with serve(*blogs) as web:
        sites.add([NewSite.at(web.url()), NewSite.at(web.url("/feed", host=2))])
        once(cli, sites, web)
        with closing(open_frontier(config_of(cli))) as frontier:  # As the node does that notices the loss.
            frontier.forget_marks()
            notes.REFILL.put(frontier, "", notes.Refill("new"))
        asked = once(cli, sites, web)
    assert [sum(path.startswith("/post/") for path in paths) for paths in asked] == [12, 12]


def test_bad_input_is_refused_and_a_budget_that_cannot_be_met_is_named(cli, sites):
    assert "sites add" in cli.refused("crawl", "watch", "-a", "once=1")
    assert "-a once" in cli.refused("crawl", "watch", "-a", "once=maybe")
    assert "above WATCH_MAX_INTERVAL" in cli.refused("crawl", "watch", WATCH_MAX_INTERVAL=5)
    with serve(Blog("Private", 1)) as web:
        sites.add([NewSite.at(web.url("/a")), NewSite.at(web.url("/b"))], trusted=False)
        log = cli.run("crawl", "watch", "-a", "once=1", WATCH_INTERVAL=0.1, DOWNLOAD_DELAY=0.1).stderr
        assert web.hits == []
    assert "WATCH_MIN_INTERVAL is 60 s" in log and "0.2 s to poll the 2 sites" in log
    assert {site.health.why for site in sites.scan()} == {"Its address is private."}
