"""Crawls of sites with walls, far sitemaps, APIs and redirects."""

import gzip
import json

from shardcrawl.crawler.frontier.notes import Renders
from shardcrawl.crawler.spiders.hard.rendering import after_render, is_worth_a_try, shape_of
from shardcrawl.crawler.spiders.hard.walls import with_sighting
from shardcrawl.pipelines.hosts import host_of
from tests.support.crawl import FAST, crawl, post_titles, rows, titles
from tests.support.scripted import as_json, hash_app, shell
from tests.support.site import Reply, Site, listing, page, post, redirect

CONSENT = "<title>Notes</title><h1>Before you continue</h1><p>We use cookies.</p><button>Accept all</button>"
LOGIN = "<h1>Log in</h1><form><input type=password></form>"


def blog(numbers):
    return {"/": listing([f"/post/{n}" for n in numbers])} | {f"/post/{n}": post(n) for n in numbers}


def healths(cli):
    sites = json.loads(cli.run("sites", "list", "--json").stdout)
    return {host_of(site["url"]): json.dumps(site) for site in sites}


def test_a_throttle_page_is_never_stored_and_its_urls_are_fetched_later(cli):
    walls = {
        "127.0.0.1": "<h1>Easy there</h1><p>Too many visits, try later.</p>",
        "127.0.0.2": "<article><h1>Hetkinen vain</h1><p>Liian monta käyntiä, palaa myöhemmin.</p></article>",
        "127.0.0.3": redirect("/busy"),
    }
    walls["127.0.0.4"] = Reply("<h1>提示</h1><p>您的访问过于频繁，请稍后再试</p>", 403)
    asked = dict.fromkeys(walls, 0)

    def answer(hit):
        first = 10 * int(hit.host[-1])
        asked[hit.host] += hit.path.startswith("/post/")
        if hit.path.startswith("/post/") and 2 < asked[hit.host] < 7:
            return walls[hit.host]
        return (blog(range(first, first + 6)) | {"/busy": walls["127.0.0.1"]}).get(hit.path)

    with Site(answer, hosts=4) as site:
        starts = " ".join(site.url(host=n) for n in (1, 2, 3, 4))
        log = crawl(cli, starts, CONCURRENT_REQUESTS_PER_DOMAIN=1, MAX_PAUSE_SECONDS=0.4).stderr
    assert titles(cli) == post_titles(10 * host + n for host in (1, 2, 3, 4) for n in range(6))
    assert all(max(site.gaps(host)) >= 0.4 for host in (1, 2, 3, 4))
    assert "come back later" in log and "one short page at many URLs" in log


def test_a_recheck_takes_no_wall_for_a_new_headline(cli):
    wall = "<article><h1>Hetkinen vain</h1><p>Liian monta käyntiä, palaa myöhemmin.</p></article>"
    with Site(blog(range(4))) as site:
        crawl(cli, site.url())
        site.pages |= {f"/post/{n}": wall for n in range(4)}
        log = cli.run("crawl", "recheck", "-a", "older_than=0", MAX_PAUSE_SECONDS=0.1, **FAST).stderr
    assert "4 not proven" in log and titles(cli) == post_titles(range(4))


def test_a_consent_page_gives_no_row_and_the_sites_health_names_the_cookies_rule(cli):
    def answer(hit):
        if hit.path == "/robots.txt" or hit.host == "127.0.0.3":
            return (blog([1]) | {"/": listing(["/post/1", "/login.html"]), "/login.html": LOGIN}).get(
                hit.path
            )
        if hit.host == "127.0.0.1" or hit.path.startswith("/consent"):
            return CONSENT
        return redirect(f"/consent?back={hit.path}")

    with Site(answer, hosts=3) as site:
        log = crawl(cli, " ".join(site.url(host=n) for n in (1, 2, 3))).stderr
    assert titles(cli) == post_titles([1]) and "consent page" in log and "login page" not in log
    assert {host: "`cookies`" in text for host, text in healths(cli).items()} == {
        "127.0.0.1": True, "127.0.0.2": True, "127.0.0.3": False
    }  # fmt: skip


def test_far_sitemaps_are_read_also_on_a_rerun(cli):
    def urls(*locations, root="urlset"):
        return f"<{root}>{''.join(f'<url><loc>{each}</loc></url>' for each in locations)}</{root}>".encode()

    with Site(hosts=2) as site:
        far = site.url("", host=2)
        named = ("near.xml", "/moved.xml", f"{far}/index1", f"{far}/post/6")
        site.pages = {f"/post/{n}": post(n) for n in range(1, 7)} | {
            "/robots.txt": "".join(f"Sitemap: {each}\n" for each in named),
            "/": listing([]),
            "/near.xml": urls(site.url("/post/1")),
            "/moved.xml": redirect(f"{far}/cdn.xml"),
            "/cdn.xml": urls(site.url("/post/2"), f"{far}/post/5"),
            "/index1": urls(f"{far}/index2", root="sitemapindex"),
            "/index2": urls(f"{far}/index3", root="sitemapindex"),
            "/index3": urls(f"{far}/leaf.gz", root="sitemapindex"),
            "/leaf.gz": Reply(
                gzip.compress(urls(site.url("/post/3"))), headers={"Content-Type": "application/gzip"}
            ),
        }
        crawl(cli, site.url(), ALLOW_PRIVATE_HOSTS=1)
        assert titles(cli) == post_titles([1, 2, 3])
        site.pages["/leaf.gz"].body = gzip.compress(urls(site.url("/post/4")))
        crawl(cli, site.url(), ALLOW_PRIVATE_HOSTS=1)
    assert titles(cli) == post_titles([1, 2, 3, 4])


def test_a_script_redirect_an_api_and_a_paged_post_need_no_browser(cli):
    api = "/wp-json/wp/v2/posts?per_page=100&_fields=link&page="
    with Site(hosts=3) as site:
        home = site.url("/home", host=2)
        site.pages = hash_app("/app", [9]) | {
            "/": shell(f"location.replace('{home}')"),
            "/home": page(
                "Notes", None, ["/", "/post/0"], head='<link rel="https://api.w.org/" href="/wp-json/">'
            ),
            f"{api}1": Reply('[{"link": "/post/1"}]', headers={"Link": "<x>; rel=next"}),
            f"{api}2": as_json([{"link": "/a/77_2.html"}]),
            "/post/1": post(1),
            "/a/77.html": page("潮汐的成因", "张三", ["77_2.html"]),
            "/a/77_2.html": page("潮汐的成因（第2页）", "张三"),
        }
        starts = f"{site.url()} {site.url('/app/', host=3)}"
        log = crawl(cli, starts, ALLOW_PRIVATE_HOSTS=1, RENDER_BROWSER="/no/chromium").stderr
    assert sorted((row.title, row.url) for row in rows(cli)) == [
        ("Post number 1", site.url("/post/1", host=2)),
        ("潮汐的成因", site.url("/a/77.html", host=2)),
    ]
    assert f"1 site: 127.0.0.3:{site.port}. Install Chromium" in log
    assert "no browser" in healths(cli)["127.0.0.3"]


def test_pages_of_one_kind_share_a_shape():
    paths = ("/post/3", "/post/tides", "/#/post/4", "/2024/05/a", "/2025/01/b", "/?p=1", "/?p=2", "/")
    assert [shape_of(f"https://www.example.org{path}").removeprefix("example.org") for path in paths] == [
        *["/post/*"] * 3, *["/*/*/*"] * 2, *["/?p"] * 2, "/"
    ]  # fmt: skip


def test_a_browser_that_finds_nothing_is_given_up_and_sooner_if_it_never_has():
    def renders_until_given_up(learned):
        count = 0
        while is_worth_a_try(learned):
            learned, count = after_render(learned, found_more=False), count + 1
        return count

    assert renders_until_given_up(None) == 3
    assert renders_until_given_up(after_render(Renders(misses=2), found_more=True)) == 20


def test_one_page_under_several_queries_is_not_many_urls():
    def places(*paths):
        notice = None
        for path in paths:
            notice = with_sighting(notice, f"https://example.org{path}", lasts=False)
        return len(notice.places)

    assert (places("/a?x=1", "/a?x=2", "/a/"), places("/?p=1", "/?p=2", "/?p=3")) == (1, 3)
